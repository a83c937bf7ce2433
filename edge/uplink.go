package edge

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

const (
	minReconnectInterval = 500 * time.Millisecond
	maxReconnectInterval = 30 * time.Second
	// After longOutage, an attempt no longer repeats packets that draw no answer. The sender may pay for them.
	longOutage = 2 * time.Minute
	// farewellTimeout is how long a stopping gateway waits for its last segments to be confirmed.
	farewellTimeout = 2 * time.Second
)

// errRedial ends a connection that another is to replace at once.
var errRedial = errors.New("connecting anew")

// uplink is what a gateway remembers from one connection to the next.
type uplink struct {
	*Gateway
	// excused is set from when the cloud hangs up on a new connection until one has served.
	excused bool
	// last is the transport of the last connection, and roundTrip what that measured.
	last      offload.Transport
	roundTrip time.Duration
	// preferTCP is set while UDP seems to be blocked. QUIC is then tried again at probeAt.
	preferTCP     bool
	probeAt       time.Time
	probeInterval time.Duration
	// greetingBytes is what it last took to connect and be welcomed. On a slow link both sides repeat themselves.
	greetingBytes int64
	// linkedAt is when the last connection ended, or the uplink began.
	linkedAt time.Time
	// successor is a connection that was made while another was in use.
	successor atomic.Pointer[connection]
	// closing has the ends of connections that nothing else waits for.
	closing sync.WaitGroup

	startedAt time.Time
	// counted is what the last Vitals went by.
	counted     counters
	vitalsShare linkShare

	roster roster
	spare  linkShare
	// silence is the patience with a node that sends no packet, and stall with one that does.
	silence, stall patience
}

// runUplink keeps a connection to the cloud until ctx ends. Its only error is a refused join.
func (g *Gateway) runUplink(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var budget sync.WaitGroup
	budget.Go(func() { g.keepBudget(ctx) })
	u := &uplink{
		Gateway: g, linkedAt: time.Now(), startedAt: time.Now(),
		spare:       linkShare{allowance: g.link.allowance, percent: sparePercent},
		vitalsShare: linkShare{allowance: g.link.allowance, percent: vitalsPercent},
	}
	u.counted, _ = g.count(g.Status())
	err := u.run(ctx)
	if unused := u.successor.Load(); unused != nil {
		unused.Close(nil)
	}
	u.closing.Wait()
	cancel()
	budget.Wait()
	_ = g.link.allowance.Close() // a failure only makes the next run count too much
	return err
}

func (u *uplink) run(ctx context.Context) error {
	for interval, atOnce := minReconnectInterval, false; ctx.Err() == nil && (atOnce || u.awaitLeave(ctx)); {
		began, joining := time.Now(), !u.self().joined()
		lasted, couldMove, err := u.attempt(ctx)
		if atOnce = joining && u.self().joined() || errors.Is(err, errRedial); atOnce || ctx.Err() != nil {
			continue
		}
		if refusal, refused := offload.Refused(err); joining && refused {
			return fmt.Errorf("the cloud refused the join: %w", refusal)
		}
		u.linkDown(err)
		if lasted > maxReconnectInterval {
			began, interval = time.Now(), minReconnectInterval
		}
		// Jitter keeps a fleet from returning all at once.
		pause := interval/2 + u.upTo(interval/2)
		if pause -= time.Since(began); offload.HungUp(err) {
			// A cloud that is stopping may still take a call, and then drop it without a word.
			pause = max(pause, minReconnectInterval/2)
		}
		if couldMove { // the other nodes are up, and would all be called at once
			pause = max(pause, 0) + u.upTo(leaveSpread)
		}
		wake.After(ctx, pause)
		interval = min(2*interval, maxReconnectInterval)
	}
	return nil
}

// attempt connects, and uses the connection until it fails. The silence that may end a connection
// is no part of how long it lasted. couldMove says that it was served by one of several nodes.
func (u *uplink) attempt(ctx context.Context) (lasted time.Duration, couldMove bool, err error) {
	c := &conversation{uplink: u, connection: u.successor.Swap(nil), before: u.link.allowance.Figures(), questions: make(chan struct{}, 1), sending: make(chan struct{}, 1)}
	allowed, release := u.untilSpent(ctx)
	defer release()
	if c.connection == nil {
		c.connection, err = u.reconnect(allowed)
	}
	if err == nil {
		began := time.Now()
		u.notePath(c.Transport() == offload.TCP)
		if err = c.hold(allowed); errors.Is(context.Cause(allowed), errHeld) {
			err = errHeld
		}
		lasted, u.last, u.roundTrip, u.linkedAt = c.LastArrival().Sub(began), c.Transport(), c.RoundTrip(), time.Now()
		if couldMove = c.answered && u.hasOthers(c.node); !intended(err) {
			u.roster.noteFailure(c.node)
		}
		// Some networks let the start of a connection pass, and nothing after it.
		_, refused := offload.Refused(err)
		silent := !intended(err) && !refused && !offload.HungUp(err)
		if silent && (!c.answered || u.last == offload.QUIC && (lasted <= maxReconnectInterval || c.unconfirmed(c.sentSoFar()))) {
			u.notePath(u.last == offload.QUIC)
		}
	} else if u.last == offload.QUIC {
		u.notePath(false) // TCP fails too, so the silence was an outage
	}
	if ctx.Err() == nil {
		c.account(err, lasted, c.bytes())
	}
	return lasted, couldMove, err
}

// intended reports whether the gateway itself chose to end a connection.
func intended(err error) bool {
	return err == nil || errors.Is(err, errRedial) || errors.Is(err, errHeld)
}

// account tells the allowance whether an attempt's bytes were wasted.
func (c *conversation) account(err error, lasted time.Duration, bytes int64) {
	a := c.link.allowance
	switch {
	case intended(err) || c.delivered.Load() || c.answered && lasted > maxReconnectInterval:
		c.excused = false
		a.Served()
	case c.answered && offload.HungUp(err) && !c.excused:
		// The cloud is being restarted. One that hangs up each time would use up the budget.
		c.excused = true
		a.Served()
	default:
		a.Waste(bytes)
	}
	if c.successor.Load() == nil && (c.held() || time.Until(a.NextAttempt(false)) > heldSaveInterval) {
		_ = a.Rest() // a failure only makes a later run count too much
	}
}

// awaitDelivery gives a connected uplink a moment to empty the outboxes.
func (g *Gateway) awaitDelivery(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, farewellTimeout)
	defer cancel()
	for _, o := range g.outboxes {
		_ = o.changed.Until(ctx, func() bool { // what is left goes out after the next start
			state := o.state()
			return !g.linkFigures().connected || state.Confirmed >= state.Last.Number
		})
	}
}
