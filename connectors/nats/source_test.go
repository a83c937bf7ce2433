package nats

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/connectortest"
	"github.com/blinklist/blinklist/connectors/internal/brokertest"
)

func TestSource(t *testing.T) {
	t.Parallel()
	connectortest.TestSource(t, Connector().Source, func(t *testing.T) connectortest.Sender {
		t.Parallel()
		b, line := startBroker(t, nil), new(brokertest.Line)
		config := b.config()
		config.Dial = line.Dial
		return connectortest.Sender{Config: config, Send: func(payloads ...string) { b.send("a.x", payloads...) }, Down: line.Down, Up: line.Up}
	})
}

func TestStartupModes(t *testing.T) {
	t.Parallel()
	b := startBroker(t, nil)
	b.send("a.x", "0")
	between := time.Now().Add(2 * time.Millisecond)
	<-time.After(time.Until(between)) // the server stamps messages by its clock
	b.send("a.other", "other")
	b.send("a.y", "1")
	var stopped []connectors.Config
	for want, pairs := range map[string][]string{
		"0 1": nil,
		"":    {modeOption, "latest-offset"},
		"1":   {modeOption, "timestamp", timestampOption, fmt.Sprint(between.UnixMilli())},
	} {
		r := b.read(b.config(append(pairs, "subject", "a.x;a.y")...))
		r.Expect(want, "")
		r.Stop()
		stopped = append(stopped, r.Config)
	}
	if left := b.stream().CachedInfo().State.Consumers; left != 0 {
		t.Errorf("%d consumers are left behind", left)
	}
	b.send("a.x", "later")
	for _, config := range stopped {
		b.read(config).Expect("later", "")
	}
}

func TestLossesAreReported(t *testing.T) {
	t.Parallel()
	for _, restarts := range []bool{false, true} {
		t.Run(fmt.Sprint("restarts=", restarts), func(t *testing.T) {
			t.Parallel()
			b := startBroker(t, nil)
			r := b.read(b.config())
			expect := func(payloads, gap string) {
				if t.Helper(); restarts {
					r.Stop()
					r = b.read(r.Config)
				}
				r.Expect(payloads, gap)
			}
			b.send("a.x", "1")
			b.send("a.other", "2")
			r.Expect("1", "")
			must(t, b.stream().Purge(t.Context()))
			expect("", "")

			b.send("a.x", "3", "4", "5")
			must(t, b.stream().Purge(t.Context(), jetstream.WithPurgeKeep(1)))
			expect("5", "messages 3 to 4 of the stream s")
			b.send("a.x", "6")
			must(t, b.stream().Purge(t.Context()))
			expect("", "messages 6 to 6 of the stream s")

			must(t, b.streams.DeleteStream(t.Context(), "s"))
			b.create(jetstream.StreamConfig{Name: "s", Subjects: []string{"a.>"}})
			b.send("a.x", "a", "b", "c", "d", "e", "f", "g")
			expect("a b c d e f g", "replaced by a new one")
		})
	}
}

func TestRestoredStreamIsNotCountedAgain(t *testing.T) {
	then := time.Unix(1e9, 0)
	at := position{Version: positionVersion, Stream: "s", Created: then, Next: 10, Stored: then.Add(time.Hour)}
	for last, want := range map[uint64]uint64{20: 10, 5: 6} {
		now, gap := at.fit(&jetstream.StreamInfo{
			Config: jetstream.StreamConfig{Name: "s"}, Created: then.Add(2 * time.Hour),
			State: jetstream.StreamState{Msgs: last, FirstSeq: 1, LastSeq: last, FirstTime: then.Add(time.Minute)},
		})
		if now.Next != want || (gap != "") != (want < at.Next) {
			t.Errorf("with %d messages it goes on at %d, with the gap %q", last, now.Next, gap)
		}
	}
}

func TestStreamsThatCannotBeRead(t *testing.T) {
	t.Parallel()
	b := startBroker(t, nil)
	b.create(jetstream.StreamConfig{Name: "queue", Subjects: []string{"q.x"}, Retention: jetstream.WorkQueuePolicy})
	for words, pairs := range map[string][]string{
		"no stream takes the subject b": {"subject", "a.x;b"},
		"both have some":                {"subject", "*.x"},
		"retention WorkQueue":           {"subject", "q.x"},
		"stream not found":              {"stream", "other"},
	} {
		wantError(t, b.read(b.config(pairs...)).Await(connectors.Disconnected).Err, words)
	}
}

// A server hangs up on a client that it has too many bytes for.
func TestBacklogOfLargeMessagesIsRead(t *testing.T) {
	t.Parallel()
	b := startBroker(t, &server.Options{MaxPayload: 256 << 10, MaxPending: 8 << 20})
	want := slices.Concat(slices.Repeat([]string{"small"}, 300), slices.Repeat([]string{strings.Repeat("x", 200<<10)}, 100))
	b.send("a.x", want...)
	config := b.config()
	dial := config.Dial
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return slowConn{conn}, err
	}
	if got, gaps := b.read(config).Drain(); !slices.Equal(got, want) || gaps != "" {
		t.Errorf("got %d of %d messages, and the gaps %q", len(got), len(want), gaps)
	}
}

type slowConn struct{ net.Conn }

func (c slowConn) Read(into []byte) (int, error) {
	time.Sleep(time.Millisecond)
	return c.Conn.Read(into)
}
