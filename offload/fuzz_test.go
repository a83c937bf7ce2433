package offload

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/blinklist/blinklist/statecodec"
)

// recording is a socket whose other side has said all that it will.
type recording struct {
	net.Conn
	said io.Reader
}

func (r recording) Read(buffer []byte) (int, error) { return r.said.Read(buffer) }
func (recording) Write(data []byte) (int, error)    { return len(data), nil }
func (recording) SetReadDeadline(time.Time) error   { return nil }
func (recording) Close() error                      { return nil }

// FuzzLink reads a stream as the multiplexer's frames, and as each kind of channel. message is put
// in a frame before it, as no mutation would get a checksum right.
func FuzzLink(f *testing.F) {
	var framer statecodec.Framer
	d := dice{rand.New(rand.NewPCG(1, 2))}
	for _, m := range []Message{
		{Trial: []byte{1}, Join: &Join{Secret: []byte("secret")}, Hello: &Hello{Release: "1", Settings: Settings{CPU: 0.5, Keepalive: time.Minute}}},
		{Report: &Report{Problems: []string{"full"}, Offloaded: []Placement{{"job.view", Raw, "hot"}}}},
		{Receipts: []Receipt{{Table: 1, Turn: 2, Bytes: 3, Format: ReplyFormat, Last: Outcome{9, 7, 5, 1, 6, "too large"}}}},
		{Replies: &Replies{1, 2, 9, ReplyFormat, []ReplyColumn{{Name: "a", Type: "ARRAY", Fields: []ReplyColumn{{Type: "TIME", Precision: 3}}}}, []byte{0}}},
		{Now: 1, Joined: &Joined{Name: "a", Labels: map[string]string{"site": "b"}}, Welcome: &[Lanes]Holding{{Position{1, 2}, Prefix{3, 4}}}},
		{Confirmed: []uint64{0, 7}, Waiting: map[QueryID]int64{9: -1}, Fetches: &[]Fetch{{ID: 9, Table: "t"}}, Jobs: &Jobs{Jobs: []Job{{Queries: map[string]QueryID{"v": 9}}}}},
	} {
		text, _ := json.Marshal(m)
		var envelope, lane statecodec.Writer
		e := d.envelope()
		e.Lane, e.Frame = Bulk, []byte("frame")
		e.Write(&envelope)
		lane.Uint(0)
		lane.Bytes(envelope.Data)
		f.Add(text, lane.Data, uint8(0))
		f.Add(text, slices.Concat([]byte{3}, lane.Data[1:len(lane.Data)-len(envelope.Data)], envelope.Data[3:]), uint8(3))
		f.Add(text, slices.Concat(appendFrame(kindPing, []byte{100}), appendFrame(1, []byte("lane")), appendFrame(kindPong, nil),
			appendFrame(0x7f, []byte("unknown")), appendFrame(0, []byte("control")), appendFrame(kindClose, text[:len(text)%2])), uint8(0))
	}
	f.Fuzz(func(t *testing.T, message, stream []byte, held uint8) {
		stream = stream[:min(len(stream), leastWindow)] // more would wait for a channel's reader
		checkMux(t, stream)
		checkCredits(t, stream)
		checkLane(t, stream, []byte("\x05frame")[:held%7])
		var control statecodec.Writer
		control.Bytes(framer.Append(nil, messageFormat(MaxJobsBytes), message))
		checkControl(t, &framer, append(control.Data, stream...))
	})
}

func checkMux(t *testing.T, stream []byte) {
	var want [channels][]byte
	var closing []byte
	for rest := stream; len(rest) > 0 && closing == nil; {
		size, width := binary.Uvarint(rest[1:])
		if width <= 0 || size > maxBodyBytes || int(size) > len(rest)-1-width {
			break
		}
		kind, body := rest[0], rest[1+width:][:size]
		if rest = rest[1+width+len(body):]; kind < channels {
			want[kind] = append(want[kind], body...)
		} else if kind == kindClose {
			closing = body
		}
	}
	socket := recording{said: bytes.NewReader(stream)}
	m := newMux(socket, socket, 0)
	<-m.drained
	for i := range m.pipes {
		got, err := io.ReadAll(&m.pipes[i])
		refusal, _ := Refused(err)
		if !bytes.Equal(got, want[i]) || err == nil || string(refusal) != string(closing) || HungUp(err) != (closing != nil && len(closing) == 0) {
			t.Fatalf("channel %d has %x, and then %v; want %x, and the close %q", i, got, err, want[i], closing)
		}
	}
}

func checkCredits(t *testing.T, stream []byte) {
	const sent = 100_000
	f := flow{roundTrip: func() time.Duration { return time.Second }}
	w := &f.windows[Bulk]
	w.sent = sent
	f.takeCredits(Bulk, bytes.NewReader(stream))
	if size := w.size(time.Second); f.err == nil || w.credited < 0 || w.credited > sent || size < leastWindow || size > firstRisk {
		t.Fatalf("%d of %d bytes are credited, and the window is %d; %v", w.credited, sent, size, f.err)
	}
}

// expectEndOrDamage checks an error's kind, by which the cloud decides whether to refuse a gateway.
func expectEndOrDamage(t *testing.T, err error) {
	t.Helper()
	if !slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, statecodec.ErrCorrupt, statecodec.ErrNewer}, func(kind error) bool { return errors.Is(err, kind) }) {
		t.Fatalf("the error is of no known kind: %v", err)
	}
}

func checkLane(t *testing.T, stream, held []byte) {
	receiver := linkThatHears(t, nil, stream[:min(len(stream), creditBytes-1)]).Receiver(Bulk, held) // it would hear its own credit
	for {
		e, err := receiver.Receive()
		if err != nil {
			expectEndOrDamage(t, err)
			return
		}
		var w statecodec.Writer
		e.Write(&w)
		r := statecodec.NewReader(w.Data)
		if again := ReadEnvelope(r); r.Err() != nil || !reflect.DeepEqual(again, e) {
			t.Fatalf("%+v became %+v, %v", e, again, r.Err())
		}
		if e.Lane != Bulk || len(e.Boots) > MaxBoots || e.Position().Number <= e.After.Number {
			t.Fatalf("%+v was let through", e)
		}
	}
}

func checkControl(t *testing.T, framer *statecodec.Framer, stream []byte) {
	link, echo := linkThatHears(t, framer, stream), linkThatHears(t, framer, nil)
	echo.limit = MaxJobsBytes
	for {
		m, err := link.Receive()
		if err != nil {
			expectEndOrDamage(t, err)
			return
		}
		must(t, echo.Send(m))
		again, err := echo.Receive()
		got, _ := json.Marshal(again)
		if want, _ := json.Marshal(m); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%s became %s, %v", want, got, err)
		}
	}
}
