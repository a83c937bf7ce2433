package edge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/blinklist/blinklist/edge/internal/allowance"
	"github.com/blinklist/blinklist/offload"
)

const (
	// A held gateway saves more often, so that it gets free even if it never runs for an hour.
	saveInterval, heldSaveInterval = time.Hour, 5 * time.Minute

	// A connection in the reserve may send 1/batchShare of the budget, however far that is ahead of
	// the pace. It then has batchGrace to hear the confirmations, and of a larger budget.
	batchShare = 400
	batchGrace = 15 * time.Second
)

var errHeld = errors.New("held back by the link budget")

// savedAllowance is the document in allowanceFile.
type savedAllowance struct {
	allowance.State
	// Wall is what the machine's own clock read, in microseconds.
	Wall int64 `json:"wall"`
}

func (g *Gateway) openAllowance() {
	var saved savedAllowance
	if err := g.loadDocument(allowanceFile, &saved); err != nil {
		saved = savedAllowance{}
		g.log.Warn("the count of the last day's link bytes starts anew", "error", err)
	}
	g.link.allowance = allowance.New(saved.State, func(state allowance.State) error {
		return g.saveDocument(allowanceFile, savedAllowance{state, g.host.Wall().UnixMicro()})
	})
	g.dateAllowance()
	g.link.allowance.SetBudget(g.settings().LinkBytes)
	if figures := g.link.allowance.Figures(); figures.Level == allowance.Reserve && !g.clock.now().Trusted {
		g.link.overslept = g.host.Wall().Sub(time.UnixMicro(saved.Wall)) > time.Until(figures.Lifts)
	}
}

func (g *Gateway) dateAllowance() {
	if now := g.clock.now(); now.Trusted {
		g.link.allowance.SetTime(now.Time)
	}
}

// keepBudget follows the settings and the passing of time, until ctx ends.
func (g *Gateway) keepBudget(ctx context.Context) {
	a, savedAt := g.link.allowance, time.Now()
	for ctx.Err() == nil {
		settingsChanged := g.settingsChanged.Wait()
		a.SetBudget(g.settings().LinkBytes)
		g.reports.Raise() // for the room that tables have
		changed := a.Changed.Wait()
		figures := a.Figures()
		g.setProblem("link budget", g.budgetProblem(figures))

		due := savedAt.Add(saveInterval)
		var lifts <-chan time.Time
		if figures.Level != allowance.Open {
			due, lifts = savedAt.Add(heldSaveInterval), time.After(time.Until(figures.Lifts))
		}
		select {
		case <-time.After(time.Until(due)):
			savedAt, _ = time.Now(), a.Save() // a failure only makes a later run count too much
		case <-lifts:
		case <-changed:
		case <-settingsChanged:
		case <-ctx.Done():
		}
	}
}

// budgetProblem seldom changes its words, as each change is logged and reported.
func (g *Gateway) budgetProblem(f allowance.Figures) error {
	if f.Level == allowance.Open {
		return nil
	}
	until := fmt.Sprintf("for up to %d h of running time", (time.Until(f.Lifts)+time.Hour-1)/time.Hour)
	if now := g.clock.now(); now.Trusted {
		until = "until " + time.UnixMicro(now.Time).Add(time.Until(f.Lifts)+time.Minute).UTC().Format("2006-01-02 15:04 UTC")
	}
	budget, advice := humanize.Bytes(uint64(f.Budget)), "give this gateway a larger --link"
	g.update(func() {
		if g.cloudSettings.LinkBytes != 0 {
			advice = "raise or unset --link with `blinklist settings`"
		}
	})
	if f.Level == allowance.Spent {
		return fmt.Errorf("all of the %s a day is used, so nothing is sent or received %s; %s", budget, until, advice)
	}
	return fmt.Errorf("only the reserve of the %s a day is left, so all but priority queries wait on the disk %s; %s", budget, until, advice)
}

// held reports whether no more than the reserve is left.
func (g *Gateway) held() bool { return g.link.allowance.Figures().Level != allowance.Open }

// awaitRoom holds back a lane that may not use the reserve.
func (g *Gateway) awaitRoom(ctx context.Context, _ int64) error {
	return g.link.allowance.Changed.Until(ctx, func() bool { return !g.held() })
}

func (g *Gateway) priorityWaits() bool {
	state := g.outboxes[offload.Priority].state()
	return state.Confirmed < state.Last.Number
}

// awaitLeave waits until the budget allows an attempt to connect, and reports false if ctx ends first.
func (u *uplink) awaitLeave(ctx context.Context) bool {
	for ctx.Err() == nil {
		changed, sealed := u.link.allowance.Changed.Wait(), u.outboxes[offload.Priority].changed.Wait()
		var due <-chan time.Time
		at, ever := u.nextLeave()
		if !ever {
			at = time.Time{}
		}
		if u.update(func() { u.link.nextAttempt = at }); ever && time.Until(at) <= 0 {
			return true
		} else if ever {
			due = time.After(time.Until(at))
		}
		if u.held() {
			u.linkDown(errHeld)
		}
		select {
		case <-due:
		case <-changed:
		case <-sealed:
		case <-ctx.Done():
		}
	}
	return false
}

// nextLeave returns when an attempt is allowed, or false if not before the level changes.
func (u *uplink) nextLeave() (at time.Time, ever bool) {
	a := u.link.allowance
	urgent, paced := u.priorityWaits() || !u.self().joined(), a.NextCall()
	if urgent {
		paced = a.NextAlarm(0)
	}
	if at = a.NextAttempt(urgent); paced.After(at) && !u.link.overslept {
		at = paced
	}
	if affordable := a.Affords(u.greetingBytes); affordable.After(at) {
		at = affordable
	}
	return at, a.Figures().Level != allowance.Spent
}

// untilSpent returns a context that ends with errHeld once the budget is spent, in a handshake too.
func (g *Gateway) untilSpent(ctx context.Context) (_ context.Context, release func()) {
	a := g.link.allowance
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		if a.Changed.Until(ctx, func() bool { return a.Figures().Level == allowance.Spent }) == nil {
			cancel(errHeld)
		}
	}()
	return ctx, func() { cancel(nil) }
}

// noteHeard puts off the next call. A held gateway must remember that through a crash.
func (u *uplink) noteHeard() {
	u.link.overslept = false
	if u.link.allowance.Heard(); u.held() {
		_ = u.link.allowance.Save() // a failure only makes a later run call early
	}
}

// keepPace returns the priority lane's Admit. It ends a connection that has sent its batch and is
// ahead of the reserve's pace, so that a steady view can't leave the gateway deaf for a day.
func (c *conversation) keepPace() func(context.Context, int64) error {
	a, begun := c.link.allowance, false
	before := a.Figures().Sent
	return func(ctx context.Context, inFlight int64) error {
		allowed := func() bool {
			figures := a.Figures()
			return !begun || figures.Sent-before+inFlight <= figures.Budget/batchShare || time.Until(a.NextAlarm(inFlight)) <= 0
		}
		if !allowed() {
			grace, cancel := context.WithTimeoutCause(ctx, batchGrace+c.RoundTrip(), errHeld)
			defer cancel()
			if a.Changed.Until(grace, allowed) != nil && !allowed() {
				return context.Cause(grace)
			}
		}
		begun = begun || inFlight > 0
		return nil
	}
}

// hangUpWhenHeld ends a connection whose keepalives would use up the reserve.
func (c *conversation) hangUpWhenHeld(ctx context.Context) error {
	// Alarms come in bursts, and these few keepalives cost much less than connecting again.
	linger := min(8*c.keepalive, 2*time.Minute)
	for {
		changed, progressed := c.link.allowance.Changed.Wait(), c.outboxes[offload.Priority].changed.Wait()
		var quiet <-chan time.Time
		if c.held() && !c.priorityWaits() {
			quiet = time.After(linger)
		}
		select {
		case <-quiet:
			return errHeld
		case <-changed:
		case <-progressed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
