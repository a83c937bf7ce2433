package connectortest

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
)

// These only end a test that would hang.
const eventPatience, stopPatience = time.Minute, 10 * time.Second

// handling is what a reader does with the messages that come.
type handling int

const (
	acknowledged handling = iota
	unacknowledged
	unstored
	blocked
)

// reader stands in for a gateway: it stores messages and States, and drops what a sender repeats.
type reader struct {
	Sender
	t      *testing.T
	spec   *connectors.SourceSpec
	sent   []string
	source connectors.Source
	stop   func()

	mutex sync.Mutex
	// changed is closed and replaced whenever anything below has changed.
	changed    chan struct{}
	handling   handling
	came       bool // a message has, since handling was set
	stored     []connectors.Message
	inFlight   map[uint16]string
	subscribed bool
	lastErr    error
	lastAck    func()
	probe      func()
	probedAt   []int // how many messages were stored at each Probed
}

func newReader(t *testing.T, spec *connectors.SourceSpec, sender Sender) *reader {
	sender.Config.Identity = strings.ReplaceAll(t.Name(), "/", "-") + "/1f"
	sender.Config.Log = slog.New(slog.DiscardHandler)
	if sender.Config.Dial == nil {
		sender.Config.Dial = new(net.Dialer).DialContext
	}
	return &reader{Sender: sender, t: t, spec: spec, changed: make(chan struct{}), inFlight: map[uint16]string{}}
}

func (r *reader) start() {
	r.t.Helper()
	r.launch()
	r.await("Subscribed", func() bool { return r.subscribed })
}

// launch runs a new source, from the stored State.
func (r *reader) launch() {
	r.t.Helper()
	config := r.Config
	config.State = bytes.Clone(config.State)
	source, err := r.spec.New(config)
	if err != nil {
		r.t.Fatal(err)
	}
	r.source, r.handling, r.subscribed, r.lastErr = source, acknowledged, false, nil
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	var handlers atomic.Int32
	go func() {
		defer close(done)
		source.Run(ctx, func(e connectors.Event) {
			if handlers.Add(1) > 1 {
				r.t.Error("the handler was called while it was running")
			}
			r.handle(ctx, e)
			handlers.Add(-1)
		})
		if ctx.Err() == nil {
			r.t.Error("Run returned before its context ended")
		}
	}()
	r.stop = func() {
		r.locked(cancel)
		select {
		case <-done:
		case <-time.After(stopPatience):
			r.t.Fatal("Run goes on after its context has ended")
		}
	}
	r.t.Cleanup(r.stop)
}

func (r *reader) locked(change func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	change()
	close(r.changed)
	r.changed = make(chan struct{})
}

// until reports whether a condition, which it tests under the mutex, came true before ctx ended.
func (r *reader) until(ctx context.Context, condition func() bool) bool {
	for ctx.Err() == nil {
		r.mutex.Lock()
		holds, changed := condition(), r.changed
		r.mutex.Unlock()
		if holds {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

func (r *reader) await(what string, condition func() bool) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), eventPatience)
	defer cancel()
	if !r.until(ctx, condition) {
		r.stop()
		r.t.Fatalf("waited in vain for %s, with %d of %d messages; the last error was: %v", what, len(r.stored), len(r.sent), r.lastErr)
	}
}

func (r *reader) handleAs(h handling) { r.locked(func() { r.handling, r.came = h, false }) }

func (r *reader) awaitMessages() {
	r.t.Helper()
	r.await("a message", func() bool { return r.came })
}

func (r *reader) handle(ctx context.Context, e connectors.Event) {
	if len(e.Messages) > 0 {
		r.locked(func() { r.came = true })
		r.until(ctx, func() bool { return r.handling != blocked })
	}
	r.locked(func() {
		if ctx.Err() == nil && r.handling != unstored {
			r.store(e)
		}
	})
}

func (r *reader) store(e connectors.Event) {
	if e.Appends {
		r.Config.State = append(r.Config.State, e.State...)
	} else if e.State != nil {
		r.Config.State = bytes.Clone(e.State)
	}
	switch e.Kind {
	case connectors.Connected:
		if !e.Resumed {
			r.Config.State, r.inFlight = nil, map[uint16]string{}
		}
	case connectors.Subscribed:
		r.subscribed, r.probe = true, e.Probe
	case connectors.Disconnected:
		if r.subscribed, r.lastErr = false, e.Err; e.Err == nil {
			r.t.Error("Disconnected names no cause")
		}
	case connectors.Probed:
		r.probedAt = append(r.probedAt, len(r.stored))
	case connectors.Received:
		if e.Gap != "" && !r.Lossy {
			r.t.Errorf("the source reports a gap: %s", e.Gap)
		}
		for _, m := range e.Messages {
			if m.ID == 0 || !m.Repeat || r.inFlight[m.ID] != string(m.Payload) {
				r.inFlight[m.ID] = string(m.Payload)
				r.stored = append(r.stored, connectors.Message{Payload: bytes.Clone(m.Payload), Size: m.Size})
			}
		}
		if r.lastAck = e.Ack; e.Ack != nil && r.handling == acknowledged {
			e.Ack()
		}
	default:
	}
}

// expectAll waits for all that was sent, which must have come once and in order.
func (r *reader) expectAll() {
	r.t.Helper()
	r.await("all messages", func() bool { return len(r.stored) >= len(r.sent) })
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for i, m := range r.stored {
		if i >= len(r.sent) {
			r.t.Fatalf("after all that was sent came %.40q", m.Payload)
		}
		want := r.sent[i]
		whole := len(m.Payload) == len(want) || len(want) > connectors.MaxPayloadBytes
		if m.Size != len(want) || len(m.Payload) > connectors.MaxPayloadBytes || !whole || !strings.HasPrefix(want, string(m.Payload)) {
			r.t.Fatalf("message %d is %.40q, with %d of %d bytes; want %.40q, of %d", i, m.Payload, len(m.Payload), m.Size, want, len(want))
		}
	}
}
