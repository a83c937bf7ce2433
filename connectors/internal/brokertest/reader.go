package brokertest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
)

// Reader runs a source one event at a time. Between its calls, the source waits in its handler.
type Reader struct {
	// Config has the last State.
	Config connectors.Config
	// Stop returns once the source has.
	Stop func()

	t              testing.TB
	events         chan connectors.Event
	handled        chan struct{}
	handling       bool
	probe          func()
	payloads, gaps []string
}

// Read starts a source.
func Read(t testing.TB, connector connectors.Connector, config connectors.Config) *Reader {
	t.Helper()
	source, err := connector.Source.New(config)
	Must(t, err)
	r := &Reader{Config: config, t: t, events: make(chan connectors.Event), handled: make(chan struct{}, 1)}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		source.Run(ctx, func(e connectors.Event) {
			select {
			case r.events <- e:
			case <-ctx.Done():
			}
			select {
			case <-r.handled:
			case <-ctx.Done():
			}
		})
	})
	r.Stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(r.Stop)
	return r
}

// Await handles events through the next of some kinds, and returns that.
func (r *Reader) Await(kinds ...connectors.EventKind) connectors.Event {
	r.t.Helper()
	for deadline := time.After(time.Minute); ; {
		if r.handling {
			r.handled <- struct{}{}
		}
		select {
		case e := <-r.events:
			if r.handle(e); slices.Contains(kinds, e.Kind) {
				return e
			}
		case <-deadline:
			r.t.Fatalf("waited in vain for an event of the kinds %v", kinds)
		}
	}
}

func (r *Reader) handle(e connectors.Event) {
	if r.handling = true; e.State != nil {
		r.Config.State = slices.Clone(e.State)
	}
	for _, m := range e.Messages {
		r.payloads = append(r.payloads, string(m.Payload))
	}
	if e.Gap != "" {
		r.gaps = append(r.gaps, e.Gap)
	}
	if e.Ack != nil {
		e.Ack()
	}
	if e.Kind == connectors.Subscribed || e.Kind == connectors.Disconnected {
		r.probe = e.Probe
	}
	if e.Err != nil {
		r.t.Log(e.Err)
	}
}

// Drain reads until a probe is answered, and returns the payloads and the gaps that came since it was last called.
func (r *Reader) Drain() (payloads []string, gaps string) {
	r.t.Helper()
	for probed := false; !probed; {
		if r.probe == nil {
			r.Await(connectors.Subscribed)
		}
		r.probe()
		probed = r.Await(connectors.Probed, connectors.Disconnected).Kind == connectors.Probed
	}
	payloads, gaps = r.payloads, strings.Join(r.gaps, "\n")
	r.payloads, r.gaps = nil, nil
	return payloads, gaps
}

// Expect drains the source, which must give these payloads, with spaces between them, and a gap with some words or else none.
func (r *Reader) Expect(payloads, gap string) {
	r.t.Helper()
	got, gaps := r.Drain()
	if strings.Join(got, " ") != payloads || !strings.Contains(gaps, gap) || gap == "" && gaps != "" {
		r.t.Errorf("got %q and the gaps %q, want %q and %q", got, gaps, payloads, gap)
	}
}
