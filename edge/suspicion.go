package edge

import (
	"context"
	"errors"
	"time"

	"github.com/blinklist/blinklist/offload"
)

const (
	// A node that makes no headway for minAskInterval, or two round trips, is asked why. While it
	// holds a lane back, the pauses double.
	minAskInterval, maxAskInterval = time.Second, 3 * time.Second
	// askBytes is about what a question and its answer take.
	askBytes = 400

	// A node is suspect once no packet has followed a question for silencePatience, or once it has
	// been storing a segment or preparing a welcome for stallPatience. A long round trip adds to both.
	silencePatience, stallPatience = 1500 * time.Millisecond, 3 * time.Second
	// Each gateway waits up to patienceSpread more, so that a fleet doesn't move in one instant.
	patienceSpread = 1500 * time.Millisecond
	// answerPatience is long, as on a slow link a question waits behind the segments.
	answerPatience = 30 * time.Second
	// A lane may be held back for holdPatience and up to as long again. Then the fault may be the node's after all.
	holdPatience = 5 * time.Minute

	maxDoublings = 4
	doublingLife = 2 * time.Minute
)

// The reasons to suspect a node.
var (
	errSilent     = errors.New("it has fallen silent")
	errStalled    = errors.New("it does not store the segments")
	errUnanswered = errors.New("it does not answer")
	errHoldsBack  = errors.New("it has held a lane back for minutes")
	errNoWelcome  = errors.New("it has not welcomed the gateway")
)

// patience grows where suspicion proves idle, and shrinks once that is long past.
type patience struct {
	doublings int
	changedAt time.Time
}

func (p *patience) double() { p.doublings, p.changedAt = min(p.doublings+1, maxDoublings), time.Now() }

// outlastedBy reports whether a wait is too long. One that comes near keeps the patience from shrinking.
func (p *patience) outlastedBy(wait, least, spread time.Duration) bool {
	if lapsed := int(min(time.Since(p.changedAt)/doublingLife, maxDoublings)); lapsed > 0 {
		p.doublings, p.changedAt = max(0, p.doublings-lapsed), time.Now()
	}
	limit := least << p.doublings
	if wait > limit/2 {
		p.changedAt = time.Now()
	}
	return wait > limit+spread
}

// headway changes whenever the cloud confirms a segment, or reads some more of one.
type headway struct {
	confirmed [offload.Lanes]uint64
	credited  int64
}

func (c *conversation) headway() headway {
	h := headway{credited: c.Credited()}
	for lane, o := range c.outboxes {
		h.confirmed[lane] = o.state().Confirmed
	}
	return h
}

// suspicion follows one stretch in which segments are unconfirmed and there is no headway.
type suspicion struct {
	*conversation
	from           headway
	began          time.Time
	spread, toHold time.Duration

	askAt       time.Time
	askInterval time.Duration
	// askedAt is zero unless a question is open, and storingSince unless the last answers said so.
	askedAt, storingSince time.Time
}

// watchDelivery ends the connection once another node has taken the place of one that delivers nothing.
func (c *conversation) watchDelivery(ctx context.Context) (err error) {
	for err == nil {
		if err = c.began.Until(ctx, func() bool { return c.unconfirmed(c.sentSoFar()) }); err == nil {
			s := &suspicion{
				conversation: c, from: c.headway(), began: time.Now(), askInterval: max(minAskInterval, 2*c.RoundTrip()),
				spread: c.upTo(patienceSpread), toHold: holdPatience + c.upTo(holdPatience),
			}
			s.askAt = s.began.Add(s.askInterval)
			err = c.watch(ctx, s.look)
		}
	}
	return err
}

func (s *suspicion) look() (over bool, reason error) {
	answer := s.answer.Swap(nil)
	if s.headway() != s.from || !s.unconfirmed(s.sentSoFar()) {
		return true, nil
	}
	if answer != nil && !s.askedAt.IsZero() {
		if !answer.Storing {
			s.storingSince, s.askInterval = time.Time{}, max(s.askInterval, min(2*s.askInterval, maxAskInterval))
		} else if s.storingSince.IsZero() {
			s.storingSince = s.askedAt
		}
		s.askedAt, s.askAt = time.Time{}, time.Now().Add(s.askInterval)
	}
	if s.askedAt.IsZero() && !time.Now().Before(s.askAt) && s.spare.allows(spareAhead) {
		s.askedAt = time.Now()
		s.ask()
	}
	asked, trips := !s.askedAt.IsZero(), 3*s.RoundTrip()
	switch {
	case asked && s.silence.outlastedBy(min(time.Since(s.askedAt), time.Since(s.LastArrival())), max(silencePatience, trips), s.spread):
		return false, errSilent
	case !s.storingSince.IsZero() && s.stall.outlastedBy(time.Since(s.storingSince), max(stallPatience, 2*trips), s.spread):
		return false, errStalled
	case asked && time.Since(s.askedAt) > answerPatience+trips+s.spread:
		return false, errUnanswered
	case time.Since(s.began) > s.toHold:
		return false, errHoldsBack
	}
	return false, nil
}

// ask never waits, though a dead connection may take no more bytes.
func (c *conversation) ask() {
	c.spare.spend(askBytes)
	select {
	case c.questions <- struct{}{}:
	default:
	}
}

func (c *conversation) sendQuestions(ctx context.Context) error {
	for {
		select {
		case <-c.questions:
			if err := c.send(offload.Message{Ask: true}); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// awaitWelcome is sayHello, unless another node is quicker than one that takes too long.
func (c *conversation) awaitWelcome(ctx context.Context) error {
	if !c.hasOthers(c.node) {
		return c.sayHello(c.connection)
	}
	ctx, cancel := context.WithCancel(ctx)
	began, spread, watched := time.Now(), c.upTo(patienceSpread), make(chan error)
	go func() {
		err := c.watch(ctx, func() (bool, error) {
			if c.stall.outlastedBy(time.Since(began), max(stallPatience, 3*c.handshake), spread) {
				return false, errNoWelcome
			}
			return false, nil
		})
		if errors.Is(err, errMoved) {
			c.hangUp(err)
		}
		watched <- err
	}()
	err := c.sayHello(c.connection)
	cancel()
	if moved := <-watched; errors.Is(moved, errMoved) {
		return moved
	}
	return err
}
