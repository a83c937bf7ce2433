package httpserver

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/wake"
)

// waits say how long a request waits to be taken, and then to be durable, and how long after a port's
// tables have changed an unknown path may be that of one that is about to start.
type waits struct{ taken, durable, settled time.Duration }

var usualWaits = waits{5 * time.Second, 20 * time.Second, 2 * time.Second}

const listenRetry = time.Second

type source struct {
	ports       *ports
	means       connectors.Config
	address     string
	prefix      string // ends in a slash
	security    keyPair
	credentials credentials
	waits       waits
	log         *slog.Logger
	keys        keys
}

// intake joins the requests to a source for as long as that listens.
type intake struct {
	*source
	knocked, probed chan struct{}
	closed          chan struct{}
	heldBytes       atomic.Int64

	mutex sync.Mutex
	// waiting are the requests that have not been taken, and so are sure to be stored nowhere.
	waiting []*request
}

// request is a message on its way to the journal.
type request struct {
	connectors.Message
	key key
	// These are set before durable is closed.
	repeated, conflicts bool
	durable             chan struct{}
}

func (s *source) Run(ctx context.Context, handle func(connectors.Event)) {
	for {
		err := s.listen(ctx, handle)
		if ctx.Err() != nil {
			return
		}
		if handle(connectors.Event{Kind: connectors.Disconnected, Err: err}); !wake.After(ctx, listenRetry) {
			return
		}
	}
}

func (s *source) Forget(context.Context) error { return nil }

func (s *source) listen(ctx context.Context, handle func(connectors.Event)) error {
	in := &intake{source: s, knocked: make(chan struct{}, 1), probed: make(chan struct{}, 1), closed: make(chan struct{})}
	p, err := s.ports.join(in)
	if err != nil {
		return err
	}
	defer s.ports.leave(p, in)
	defer close(in.closed)
	handle(connectors.Event{Kind: connectors.Subscribed, Probe: func() { signal(in.probed) }})
	for {
		select {
		case <-in.knocked:
			in.commit(ctx, handle)
		case <-in.probed:
			in.commit(ctx, handle)
			handle(connectors.Event{Kind: connectors.Probed})
		case <-p.ended:
			return fmt.Errorf("listening on %s: %w", s.address, p.err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// commit hands over all the requests that wait, and returns once they are durable. Those that come
// meanwhile share the next commit, and a repeat is never answered before its original is safe.
func (in *intake) commit(ctx context.Context, handle func(connectors.Event)) {
	in.mutex.Lock()
	none := len(in.waiting) == 0
	if in.mutex.Unlock(); none {
		return
	}
	// A gateway that can take no more holds up this empty event, while the requests can still be refused.
	if handle(connectors.Event{Kind: connectors.Received}); ctx.Err() != nil {
		return
	}
	batch := in.takeWaiting()
	if len(batch) == 0 {
		return
	}
	event := connectors.Event{Kind: connectors.Received, Full: true}
	for _, r := range batch {
		body, known := in.keys.bodies[r.key.name]
		if r.repeated, r.conflicts = known, known && body != r.key.body; !known {
			in.keys.add(r.key)
			event.Messages = append(event.Messages, r.Message)
		}
	}
	event.State, event.Appends = in.keys.change()
	acknowledged := make(chan struct{})
	event.Ack = sync.OnceFunc(func() {
		for _, r := range batch {
			close(r.durable)
		}
		close(acknowledged)
	})
	handle(event)
	select {
	case <-acknowledged:
	case <-ctx.Done():
	}
}

func (in *intake) takeWaiting() (batch []*request) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	batch, in.waiting = in.waiting, nil
	return batch
}

// withdraw reports whether the request had not been taken.
func (in *intake) withdraw(r *request) bool {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	i := slices.Index(in.waiting, r)
	if i >= 0 {
		in.waiting = slices.Delete(in.waiting, i, i+1)
	}
	return i >= 0
}

// store returns nil once the request is durable.
func (in *intake) store(r *request) *refusal {
	in.mutex.Lock()
	in.waiting = append(in.waiting, r)
	in.mutex.Unlock()
	signal(in.knocked)
	if in.await(r, in.waits.taken) {
		return nil
	}
	if in.withdraw(r) {
		return &refusal{http.StatusServiceUnavailable, "the gateway takes no messages just now, and has not stored this one; try again"}
	}
	if in.await(r, in.waits.durable) {
		return nil
	}
	return &refusal{http.StatusGatewayTimeout, "the gateway may or may not have stored this message; try again with the same Idempotency-Key"}
}

func (in *intake) await(r *request, patience time.Duration) (durable bool) {
	select {
	case <-r.durable:
		return true
	case <-in.closed:
	case <-time.After(patience):
	}
	select {
	case <-r.durable:
		return true
	default:
		return false
	}
}
