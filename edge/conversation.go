package edge

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/blinklist/blinklist/edge/internal/allowance"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

const (
	// greetingTimeout ends a connection on which the cloud acknowledges packets but says nothing.
	greetingTimeout = time.Minute
	// deliveryTimeout ends one on which segments draw no packet at all, however long the keepalive.
	deliveryTimeout = 45 * time.Second
	// priorityLead bounds how long the priority lane's backlog has a new connection to itself.
	priorityLead = 5 * time.Second
)

// conversation is the use of one connection.
type conversation struct {
	*uplink
	*connection
	// answered says that the cloud has said something, and delivered that it confirmed a segment.
	answered  bool
	delivered atomic.Bool
	// before is the allowance as the attempt to connect began.
	before allowance.Figures

	// begun has the number of each lane's last segment that was sent, or is being.
	begun [offload.Lanes]atomic.Uint64
	began wake.Signal
	// segments counts them in all lanes.
	segments atomic.Uint64

	// sending is filled for a control message. It is no mutex, as a send may wait for the link.
	sending chan struct{}
	// questions has the Ask that is yet to be sent, and answer the Answer that is yet to be looked at.
	questions chan struct{}
	answer    atomic.Pointer[offload.Answer]
}

// bytes returns what the attempt has taken so far.
func (c *conversation) bytes() int64 {
	now := c.link.allowance.Figures()
	return now.Sent + now.Received - c.before.Sent - c.before.Received
}

// hold uses the connection until it fails, and closes it. It returns nil only after a join.
func (c *conversation) hold(ctx context.Context) (err error) {
	defer func() { c.hangUp(err) }()
	defer context.AfterFunc(ctx, func() { c.Close(nil) })()
	unanswered := time.AfterFunc(greetingTimeout, func() { c.Close(nil) })
	defer unanswered.Stop()
	if !c.self().joined() {
		err = c.join(c.Link)
		c.answered = err == nil
		return err
	}
	if err := c.greet(ctx); err != nil {
		return err
	}
	unanswered.Stop()
	if c.roster.noteSuccess(c.node); !c.succeeds {
		c.greetingBytes = c.bytes()
	}
	c.noteHeard()
	defer c.noteHeard()
	defer c.linkUp(c.connection)()

	group, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, func() { c.Close(context.Cause(ctx)) })()
	alarms := c.outboxes[offload.Priority].state().Last.Number
	for lane := range offload.Lane(offload.Lanes) {
		group.Go(func() error { return c.sendSegments(ctx, lane, c.welcome[lane], alarms) })
	}
	duties := []func(context.Context) error{c.listen, c.sendReports, c.sendVitals, c.sendQuestions, c.expectAnswers, c.followKeepalive, c.hangUpWhenHeld}
	if c.Transport() == offload.TCP {
		duties = append(duties, c.returnToQUIC)
	}
	if c.hasOthers(c.node) {
		duties = append(duties, c.watchDelivery)
	}
	for _, duty := range duties {
		group.Go(func() error { return duty(ctx) })
	}
	defer c.offerReceipts(ctx)()
	return group.Wait()
}

func (c *conversation) send(m offload.Message) error {
	c.sending <- struct{}{}
	defer func() { <-c.sending }()
	return c.Send(m)
}

// sayHello waits for a connection's welcome.
func (g *Gateway) sayHello(c *connection) error {
	hello := g.hello()
	if err := c.Send(offload.Message{Hello: hello}); err != nil {
		return err
	}
	answer, err := c.Receive()
	if err != nil {
		return err
	}
	if answer.Renew {
		return g.renew(c.Link)
	}
	if answer.Welcome == nil {
		return errors.New("the cloud's answer to the greeting holds no position")
	}
	c.greeting, c.welcome = hello, answer.Welcome
	g.clock.learn(answer.Now)
	return nil
}

// outdated reports whether the connection before this one got any further after this one's welcome.
func (c *conversation) outdated() bool {
	for lane, o := range c.outboxes {
		if o.state().Confirmed > c.welcome[lane].Last.Number {
			return true
		}
	}
	return !reflect.DeepEqual(c.greeting, c.hello())
}

// greet learns where the cloud stands. Nothing is sent or deleted in any lane unless the cloud's
// history is this gateway's in all of them.
func (c *conversation) greet(ctx context.Context) (err error) {
	if c.welcome == nil {
		err = c.awaitWelcome(ctx)
	} else if c.outdated() {
		err = errRedial
	}
	if err != nil {
		return err
	}
	c.answered = true
	c.dateAllowance()
	defer c.news.Raise() // what is confirmed may make room on the disk
	for lane, o := range c.outboxes {
		at := c.welcome[lane].Last
		if ok, err := o.resumable(ctx, at); err != nil {
			return err
		} else if !ok {
			return offload.Refusal(fmt.Sprintf("the cloud's segment %d of %s (%s lane) did not come from this data folder, which must be "+
				"a clone or an old copy. Nothing is sent or deleted. To go on, %s", at.Number, c.self().Name, o.lane, rejoinAdvice))
		}
	}
	for lane, o := range c.outboxes {
		held := c.welcome[lane].Last.Number
		if confirmed := o.state().Confirmed; held < confirmed {
			c.log.Warn("the cloud lacks segments that it had confirmed, so it must have been restored from a backup; sending those that are kept again",
				"lane", o.lane, "from", held+1, "to", confirmed, "kept_from", o.First())
		}
		err = errors.Join(err, o.resume(ctx, held))
	}
	return err
}

// sendSegments serves a lane. The others start once the priority lane has delivered up to alarms.
func (c *conversation) sendSegments(ctx context.Context, lane offload.Lane, held offload.Holding, alarms uint64) error {
	segments, sender := c.offer(lane, held.Last), c.Sender(lane, held.Prefix)
	if lane == offload.Priority {
		sender.Admit = c.keepPace()
	} else {
		sender.Admit = c.awaitRoom
		lead, cancel := context.WithTimeout(ctx, priorityLead)
		priority := c.outboxes[offload.Priority]
		_ = priority.changed.Until(lead, func() bool { return priority.state().Confirmed >= alarms })
		cancel()
	}
	for {
		// A segment that is held back must not count as offered, or it could never be folded.
		err := segments.await(ctx)
		if err == nil {
			err = sender.Admit(ctx, 0)
		}
		if err != nil {
			return err
		}
		envelope, err := segments.next(ctx)
		if err != nil {
			return err
		}
		c.begun[lane].Store(envelope.After.Number + 1)
		c.segments.Add(1)
		c.began.Raise()
		if err := sender.Send(ctx, envelope); err != nil {
			return err
		}
	}
}

func (c *conversation) listen(ctx context.Context) error {
	for {
		message, err := c.Receive()
		if err != nil {
			return err
		}
		for lane, number := range message.Confirmed[:min(len(message.Confirmed), offload.Lanes)] {
			if number > 0 {
				c.delivered.Store(true)
				c.outboxes[lane].confirm(number)
			}
		}
		if message.Answer != nil {
			c.answer.Store(message.Answer)
		}
		c.upgrader.take(ctx, c, message)
		c.hear(message)
	}
}

// sendReports tells the cloud how the gateway is doing whenever that changes.
func (c *conversation) sendReports(ctx context.Context) error {
	const minInterval = 2 * time.Second
	var told, report offload.Report
	for {
		changed := func() bool {
			report = c.report()
			return !reflect.DeepEqual(told, report)
		}
		if err := c.reports.Until(ctx, changed); err != nil {
			return err
		}
		told = report
		if err := c.send(offload.Message{Report: &report}); err != nil {
			return err
		}
		if !wake.After(ctx, minInterval) {
			return context.Cause(ctx)
		}
	}
}

func (c *conversation) sentSoFar() (numbers [offload.Lanes]uint64) {
	for lane := range numbers {
		numbers[lane] = c.begun[lane].Load()
	}
	return numbers
}

// unconfirmed reports whether any lane's segment of these numbers is yet to be confirmed.
func (c *conversation) unconfirmed(numbers [offload.Lanes]uint64) bool {
	for lane, o := range c.outboxes {
		if o.state().Confirmed < numbers[lane] {
			return true
		}
	}
	return false
}

// expectAnswers keeps a long keepalive from leaving an alarm in a dead connection.
func (c *conversation) expectAnswers(ctx context.Context) error {
	for {
		var awaited [offload.Lanes]uint64
		err := c.began.Until(ctx, func() bool {
			awaited = c.sentSoFar()
			return c.unconfirmed(awaited)
		})
		arrival := c.LastArrival()
		silent := func() bool {
			// A lane that the budget stopped in the middle of a segment awaits nothing.
			return c.LastArrival().Equal(arrival) && c.unconfirmed(awaited) && (c.priorityWaits() || !c.held())
		}
		if err != nil || !wake.After(ctx, deliveryTimeout/2) {
			return context.Cause(ctx)
		}
		// A cloud that holds a lane back is silent too, and no keepalive may come in time to tell.
		if c.keepalive > deliveryTimeout/2 && silent() && c.spare.allows(spareAhead) {
			c.ask()
		}
		if !wake.After(ctx, deliveryTimeout/2) {
			return context.Cause(ctx)
		}
		if silent() {
			return errors.New("timeout: the cloud has stopped answering")
		}
	}
}

// followKeepalive ends a connection whose keepalive is out of date, since QUIC can't change it.
func (c *conversation) followKeepalive(ctx context.Context) error {
	if err := c.settingsChanged.Until(ctx, func() bool { return c.settings().Keepalive != c.keepalive }); err != nil {
		return err
	}
	return errRedial
}
