package mqtt

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/blinklist/blinklist/connectors"
)

const (
	maxEventMessages = 1000

	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 5 * time.Second
	// stableAfter is well above maxBackoff, which is how long each of two clients with one id lasts.
	stableAfter = 30 * time.Second
	// maxPingsUnsubscribed is how many pings a broker may answer while it ignores a SUBSCRIBE.
	maxPingsUnsubscribed = 2
)

type source struct {
	client        *client
	persistent    bool
	delay         time.Duration
	subscriptions subscriptions
	jitter        *rand.Rand
}

func newSource(config connectors.Config) (connectors.Source, error) {
	c, err := newClient(config, roleSource)
	if err != nil {
		return nil, err
	}
	filters, err := parseFilters(config.Options["topic"])
	if err != nil {
		return nil, fmt.Errorf("option 'topic': %w", err)
	}
	if config.Identity == "" {
		for i, filter := range filters { // a passing reader must take no messages from a group
			filters[i] = unshared(filter)
		}
	}
	s := &source{
		client:     c,
		persistent: config.Identity != "",
		delay:      config.Delay,
		subscriptions: subscriptions{
			session: c.id + "@" + c.address,
			wanted:  filters,
			log:     cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
		},
		// Seeded, so that gateways spread out and yet a simulation repeats.
		jitter: rand.New(rand.NewChaCha8(sha256.Sum256([]byte(config.Identity + c.id)))),
	}
	s.subscriptions.restore(config.State)
	return s, nil
}

func (s *source) Run(ctx context.Context, handle func(connectors.Event)) {
	backoff := firstBackoff
	announce := func() { s.subscriptions.announce(handle) }
	for ctx.Err() == nil {
		conn, unanswered, err := s.client.connect(ctx, s.persistent, announce)
		s.subscriptions.noteAttempt(conn, unanswered)
		if err == nil {
			began := time.Now()
			r := receiver{conn: conn, inflight: newInflight(conn), subscriptions: &s.subscriptions, handle: handle, pace: pace{delay: s.delay}}
			err = conn.serve(ctx.Done(), func() error { return r.run(ctx) })
			if time.Since(began) >= stableAfter {
				backoff = firstBackoff
			}
		} else if ctx.Err() != nil {
			return
		}
		handle(connectors.Event{Kind: connectors.Disconnected, Err: cmp.Or(ctx.Err(), s.client.explain(err))})

		pause := backoff + time.Duration(s.jitter.Int64N(int64(backoff)))
		backoff = min(2*backoff, maxBackoff/2)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// Forget replaces the session by a clean one, which ends with its connection.
func (s *source) Forget(ctx context.Context) error {
	if !s.persistent {
		return nil
	}
	s.subscriptions.doubtful = true
	conn, _, err := s.client.connect(ctx, false, func() {})
	if err != nil {
		return s.client.explain(err)
	}
	return conn.serve(ctx.Done(), func() error { return nil })
}

// receiver turns one connection's packets into events.
type receiver struct {
	conn          *connection
	inflight      *inflight
	subscriptions *subscriptions
	handle        func(connectors.Event)

	pace  pace
	batch []connectors.Message
	// pings counts the answers to all pings, and keepalives those that were no probes.
	pings, keepalives int
	// rechecked says that a silent session was subscribed again, only to make sure.
	rechecked bool
}

func (r *receiver) run(ctx context.Context) error {
	// The handler hears of a new session before it has subscriptions, so it can clear its state first.
	r.handle(connectors.Event{Kind: connectors.Connected, Resumed: r.conn.connack.SessionPresent})
	if err := r.subscriptions.begin(r.conn); err != nil {
		return err
	}
	r.reportSubscribed()
	for ctx.Err() == nil {
		if err := r.inflight.awaitRoom(ctx); err != nil {
			return err
		}
		// A broker with a small window would spend the time waiting for us.
		if r.pace.dense && !r.conn.reader.ready() && !r.inflight.isLimited() {
			r.conn.tuner.gather(gatherBytes, r.pace.delay)
		}
		if wait := r.inflight.patience(); wait > 0 && r.conn.reader.quietFor(wait) {
			if r.inflight.stall() {
				r.handle(connectors.Event{Kind: connectors.Received, Full: true})
			}
			continue
		}
		err := r.readBatch()
		r.pace.arrive(len(r.batch), time.Now())
		if ctx.Err() == nil {
			r.deliver()
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// readBatch waits for one packet, and then takes those that came whole with it.
func (r *receiver) readBatch() error {
	for {
		p, err := r.conn.reader.next()
		if err != nil {
			return err
		}
		if p.kind == packets.PUBLISH {
			r.batch = append(r.batch, p.message)
		} else if err := r.control(p); err != nil {
			return err
		}
		if len(r.batch) == maxEventMessages || !r.conn.reader.ready() {
			return nil
		}
	}
}

func (r *receiver) control(p packet) error {
	switch p.kind {
	case packets.PINGRESP:
		if r.pings++; r.conn.isProbe(r.pings) {
			r.deliver()
			r.handle(connectors.Event{Kind: connectors.Probed})
			return nil
		}
		if r.keepalives++; r.keepalives > maxPingsUnsubscribed && r.subscriptions.pending() {
			return errors.New("it doesn't answer the subscription; see its log and its ACL")
		}
		if !r.subscriptions.proven && !r.subscriptions.pending() {
			r.rechecked, r.subscriptions.doubtful = true, true
			return r.subscriptions.begin(r.conn)
		}
	case packets.SUBACK, packets.UNSUBACK:
		if err := r.subscriptions.answer(r.conn, p); err != nil {
			return err
		}
		r.deliver()
		r.reportSubscribed()
	default:
		return unexpected(p)
	}
	return nil
}

func (r *receiver) reportSubscribed() {
	if !r.subscriptions.pending() {
		unsure := r.subscriptions.unsure
		r.handle(connectors.Event{Kind: connectors.Subscribed, State: r.subscriptions.settle(), Unsure: unsure, Probe: r.conn.probe})
	}
}

func (r *receiver) deliver() {
	if len(r.batch) > 0 {
		event := r.inflight.admit(r.batch)
		if r.subscriptions.proven = true; r.rechecked {
			// These came when they were published. They are acknowledged with the rest.
			event.Messages = slices.DeleteFunc(event.Messages, func(m connectors.Message) bool { return m.Retained })
		}
		event.Reply = r.conn.reply
		r.handle(event)
		r.batch = r.batch[:0]
	}
}
