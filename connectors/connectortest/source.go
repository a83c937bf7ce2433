package connectortest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
)

// Sender is the outside system of a source under test, with a topic or the like that is new and empty.
type Sender struct {
	// Config has the source's Options, and a Dial unless it is the real one.
	Config connectors.Config
	// Send sends payloads, which are lines of text, in order. It doesn't wait for the source, which may
	// not be running. It is nil for a source that makes its own messages.
	Send func(payloads ...string)
	// Down takes the system away, and Up brings it back. They are nil if nothing can go away.
	Down, Up func()
	// Lossy says that what the source misses or doesn't store never comes again.
	Lossy bool
	// Lazy says that payloads may still be on their way to the system when Send returns.
	Lazy bool
}

// TestSource checks what a gateway relies on in a source. Each of its subtests opens a Sender.
func TestSource(t *testing.T, spec *connectors.SourceSpec, open func(t *testing.T) Sender) {
	for _, c := range []struct {
		name string
		test func(*reader)
	}{
		{"order", testSourceOrder},
		{"passing run", testPassingSource},
		{"restart", testSourceRestart},
		{"blocked handler", testBlockedHandler},
		{"down and up", testSourceOutage},
		{"oversized", testOversizedMessage},
		{"probe", testProbe},
		{"stop", testSourceStop},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(newReader(t, spec, open(t))) })
	}
}

// sendNumbered sends payloads that differ from all before them.
func (r *reader) sendNumbered(count int) {
	r.skipIf(r.Send == nil, "the source makes its own messages")
	first := len(r.sent)
	for range count {
		r.sent = append(r.sent, fmt.Sprintf(`{"n":%d}`, len(r.sent)))
	}
	r.Send(r.sent[first:]...)
}

func (r *reader) skipIf(unfit bool, reason string) {
	if unfit {
		r.t.Skip(reason)
	}
}

func testSourceOrder(r *reader) {
	r.start()
	r.sendNumbered(300)
	r.expectAll()
}

func testPassingSource(r *reader) {
	r.Config.Identity = ""
	r.start()
	r.sendNumbered(10)
	r.expectAll()
}

// A crash may come before a message is stored, or between that and its acknowledgement.
func testSourceRestart(r *reader) {
	r.skipIf(r.Lossy, "the sender keeps nothing")
	r.start()
	for _, last := range []handling{unstored, unacknowledged, acknowledged} {
		r.sendNumbered(10)
		r.expectAll()
		r.handleAs(last)
		r.sendNumbered(10)
		r.awaitMessages()
		r.stop()
		r.sendNumbered(10)
		r.start()
	}
	r.expectAll()
	r.stop()
	r.start()
	r.sendNumbered(1)
	r.expectAll()
}

func testBlockedHandler(r *reader) {
	r.start()
	r.handleAs(blocked)
	r.sendNumbered(1)
	r.awaitMessages()
	r.sendNumbered(200)
	r.handleAs(acknowledged)
	r.expectAll()
}

func testSourceOutage(r *reader) {
	r.skipIf(r.Down == nil, "nothing can go away")
	r.start()
	r.sendNumbered(10)
	r.expectAll()
	r.Down()
	r.await("Disconnected", func() bool { return !r.subscribed })
	r.Up()
	r.await("Subscribed", func() bool { return r.subscribed })
	r.sendNumbered(10)
	r.expectAll()

	r.stop()
	r.Down()
	r.launch()
	r.await("Disconnected at the start", func() bool { return r.lastErr != nil })
	r.Up()
	r.await("Subscribed", func() bool { return r.subscribed })
	r.sendNumbered(10)
	r.expectAll()
}

func testOversizedMessage(r *reader) {
	r.start()
	r.sendNumbered(1)
	for _, size := range []int{connectors.MaxPayloadBytes, connectors.MaxPayloadBytes + 1000} {
		r.sent = append(r.sent, strings.Repeat("x", size))
		r.Send(r.sent[len(r.sent)-1])
	}
	r.sendNumbered(1)
	r.expectAll()
}

func testProbe(r *reader) {
	r.start()
	var probe func()
	r.locked(func() { probe = r.probe })
	r.skipIf(probe == nil, "nothing can be on its way")
	probe()
	r.await("Probed", func() bool { return len(r.probedAt) == 1 })

	r.handleAs(blocked)
	r.sendNumbered(1)
	r.awaitMessages()
	r.sendNumbered(5)
	probe()
	r.handleAs(acknowledged)
	r.await("Probed", func() bool { return len(r.probedAt) == 2 })
	r.stop()
	if handled := r.probedAt[1]; handled < len(r.sent) && !r.Lazy {
		r.t.Errorf("Probed came after %d of the %d messages that were sent before the probe", handled, len(r.sent))
	}
	probe()
}

// A source stops when it has only begun, when it is quiet, and in the middle of a backlog.
func testSourceStop(r *reader) {
	r.launch()
	r.stop()
	r.start()
	r.stop()
	r.start()
	r.handleAs(blocked)
	if r.Send != nil {
		r.sendNumbered(100)
	}
	r.awaitMessages()
	r.stop()
	if r.lastAck != nil {
		r.lastAck()
	}
	if err := r.source.Forget(r.t.Context()); err != nil {
		r.t.Errorf("Forget: %v", err)
	}
}
