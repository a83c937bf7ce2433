package nats

import (
	"cmp"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/brokertest"
)

var must, wantError = brokertest.Must, brokertest.WantError

type broker struct {
	*server.Server
	t       *testing.T
	streams jetstream.JetStream
}

// startBroker starts one with the stream "s", of the subjects a.>. The test's own client signs in with some options.
func startBroker(t *testing.T, options *server.Options, own ...nats.Option) broker {
	options = cmp.Or(options, &server.Options{})
	options.Host, options.Port, options.JetStream, options.StoreDir, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true, t.TempDir(), true
	s, err := server.NewServer(options)
	must(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	conn, err := nats.Connect("", append(own, nats.InProcessServer(s))...)
	must(t, err)
	t.Cleanup(conn.Close)
	b := broker{Server: s, t: t}
	b.streams, err = jetstream.New(conn)
	must(t, err)
	b.create(jetstream.StreamConfig{Name: "s", Subjects: []string{"a.>"}})
	return b
}

func (b broker) create(config jetstream.StreamConfig) {
	_, err := b.streams.CreateOrUpdateStream(b.t.Context(), config)
	must(b.t, err)
}

func (b broker) stream() jetstream.Stream {
	stream, err := b.streams.Stream(b.t.Context(), "s")
	must(b.t, err)
	return stream
}

// config takes names and values of options.
func (b broker) config(pairs ...string) connectors.Config {
	return configOf(b.t, append([]string{"url", b.Addr().String()}, pairs...)...)
}

func configOf(t *testing.T, pairs ...string) connectors.Config {
	options := connectors.Options{"subject": "a.x"}
	for i := 0; i < len(pairs); i += 2 {
		options[pairs[i]] = pairs[i+1]
	}
	return brokertest.Config(t, options)
}

func (b broker) open(pairs ...string) connectors.Sink {
	return brokertest.Open(b.t, Connector(), b.config(pairs...))
}

func (b broker) read(config connectors.Config) *brokertest.Reader {
	return brokertest.Read(b.t, Connector(), config)
}

func (b broker) send(subject string, payloads ...string) {
	for _, payload := range payloads {
		_, err := b.streams.Publish(b.t.Context(), subject, []byte(payload))
		must(b.t, err)
	}
}

func TestOptionsThatDoNotFit(t *testing.T) {
	for words, pairs := range map[string][]string{
		"can't have * or >": {"subject", "a.*"},
		"one dot":           {"subject", "a..{device}"},
		"names no column":   {"subject", "a.{Device}"},
		"two ways":          {"username", "u", "token", "s3cret"},
		"no streams":        {"jetstream", "false", "stream", "s"},
	} {
		_, err := guarantee(configOf(t, pairs...))
		wantError(t, err, words)
	}
	for words, pairs := range map[string][]string{
		"only at the end": {"subject", "a.x; a.>.b"},
		"keeps nothing":   {"jetstream", "false"},
		"go together":     {modeOption, "timestamp"},
	} {
		wantError(t, checkSource(configOf(t, pairs...)), words)
	}
	_, err := parseURLs("nats://u:s3cret/x@host")
	wantError(t, err, "percent-encode")
}

func TestSinkThatFeedsASource(t *testing.T) {
	for filters, want := range map[string]bool{"a.>": true, "b; a.*.c": true, "a.*": false, "a.*.c.>": false, "b.>": false} {
		if feeds(connectors.Options{"subject": "a.{device}.c"}, connectors.Options{"subject": filters}) != want {
			t.Errorf("%s: want %t", filters, want)
		}
	}
}
