package edge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

const (
	lookInterval = 100 * time.Millisecond
	// minSearchInterval is the first pause between two tries of the other nodes, and minWelcomeWait
	// is how long the first waits to be welcomed. Both double.
	minSearchInterval = time.Second
	minWelcomeWait    = 5 * time.Second
	// leaveSpread is the time over which a fleet comes back from a node that has ended its connections.
	leaveSpread = 2 * time.Second

	// Questions and searches get sparePercent of a link budget, and may run spareAhead of that.
	sparePercent = 2
	spareAhead   = 12 * time.Hour
)

// errMoved ends a connection whose successor is to another node.
var errMoved = fmt.Errorf("%w, to another node", errRedial)

// search is the looking for a successor, beside a connection that is still in use.
type search struct {
	reason error
	cancel func()
	// found gets one value, which is nil if the search was called off.
	found chan *connection
}

// watch calls look until that says it is over, and searches for as long as it gives a reason to.
// It returns errMoved once there is a successor, and the reason still holds.
func (c *conversation) watch(ctx context.Context, look func() (over bool, reason error)) error {
	var current *search
	defer func() { c.callOff(current) }()
	for wake.After(ctx, lookInterval) {
		over, reason := look()
		switch {
		case over:
			return nil
		case reason == nil:
			c.callOff(current)
			current = nil
		case current == nil:
			current = c.startSearch(ctx, reason)
		case len(current.found) > 0 && ctx.Err() == nil:
			next := <-current.found
			current.cancel()
			if current = nil; next != nil {
				return c.moveTo(next, reason)
			}
		}
	}
	return context.Cause(ctx)
}

func (c *conversation) moveTo(next *connection, reason error) error {
	if !errors.Is(reason, errSilent) { // the other node may be no quicker
		c.stall.double()
	}
	c.roster.noteFailure(c.node)
	c.log.Warn("leaving a node of the cloud for another", "address", c.address, "ip", c.ip, "reason", reason)
	c.handOver(next)
	return errMoved
}

// callOff ends a search, if there is one, that has turned out to be needless.
func (c *conversation) callOff(s *search) {
	if s == nil {
		return
	}
	if s.cancel(); errors.Is(s.reason, errSilent) {
		c.silence.double()
	} else {
		c.stall.double()
	}
	c.closing.Go(func() {
		if next := <-s.found; next != nil {
			next.Close(nil)
		}
	})
}

func (c *conversation) startSearch(ctx context.Context, reason error) *search {
	ctx, cancel := context.WithCancel(ctx)
	s := &search{reason, cancel, make(chan *connection, 1)}
	// Some networks let the start of each UDP flow pass, and then every node falls silent alike.
	tcpFirst := c.Transport() == offload.TCP || errors.Is(reason, errSilent) && c.succeeds && time.Since(c.madeAt) <= maxReconnectInterval
	go func() {
		var next *connection
		for pause, wait := minSearchInterval, minWelcomeWait; ; pause, wait = min(2*pause, maxReconnectInterval), min(2*wait, greetingTimeout) {
			if c.spare.allows(spareAhead) {
				next = c.tryOthers(ctx, tcpFirst, wait)
			}
			if next != nil || !wake.After(ctx, pause/2+c.upTo(pause/2)) {
				break
			}
		}
		s.found <- next
	}()
	return s
}

// tryOthers returns a connection that another node has welcomed, if any.
func (c *conversation) tryOthers(ctx context.Context, tcpFirst bool, welcomeWait time.Duration) *connection {
	before := c.bytes()
	defer func() { c.spare.spend(c.bytes() - before) }()
	d, err := c.newDialing()
	if err != nil {
		return nil
	}
	d.except = c.node
	next, err := d.connect(ctx, tcpFirst, c.RoundTrip())
	if err != nil {
		return nil
	}
	// The link works. If it was only down for a while, a new packet is what brings the old connection back.
	c.ask()
	greeting, cancel := context.WithTimeout(ctx, welcomeWait+3*next.handshake)
	defer cancel()
	keep := context.AfterFunc(greeting, func() { next.Close(nil) })
	if err := c.sayHello(next); keep() && err == nil && wake.After(ctx, next.RoundTrip()+lookInterval) {
		next.succeeds = true
		return next
	}
	if ctx.Err() == nil {
		c.roster.noteFailure(next.node)
	}
	c.closing.Go(func() { next.Close(nil) })
	return nil
}

// handOver makes a connection the successor, unless there is one already.
func (u *uplink) handOver(next *connection) {
	if !u.successor.CompareAndSwap(nil, next) {
		next.Close(nil)
	}
}

// hangUp doesn't keep a successor waiting for a dead node's farewell.
func (c *conversation) hangUp(cause error) {
	if errors.Is(cause, errMoved) {
		c.closing.Go(func() { c.Close(nil) })
	} else {
		c.Close(cause)
	}
}

// upTo returns a random time below most.
func (g *Gateway) upTo(most time.Duration) time.Duration {
	return time.Duration(g.host.Random() % uint64(most))
}
