package fleet

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/blinklist/blinklist/sim/internal/report"
)

// patience is how long a healed fleet may go without getting nearer to its final results. It is
// several heartbeats and attempts to connect.
const patience = 30 * time.Minute

// heal waits, with no more data and no more faults, until the results are final.
func (f *fleet) heal(progress func(float64)) error {
	least, progressAt := int64(math.MaxInt64), f.now()
	for step := time.Second; !f.breached(); step = min(step+step/4, max(time.Minute, (f.now()-f.duration)/16)) {
		f.rest(step)
		progress(1)
		if err := f.observe(); err != nil {
			return err
		}
		waiting, left := f.undelivered()
		if waiting == "" && f.plan.Changes != nil {
			var err error
			if waiting, err = f.unsettled(); err != nil {
				return err
			}
		}
		if waiting == "" && len(f.destinations)+len(f.replies) > 0 {
			var err error
			if waiting, left, err = f.cloud.unwritten(); err != nil {
				return err
			}
		}
		if waiting == "" {
			if err := errors.Join(f.noteDroppedReplies(), f.judge.Check(true)); err != nil {
				return err
			}
			if waiting = f.judge.Waiting(f.duration); waiting == "" {
				return nil
			}
		}
		if left < least {
			least, progressAt = left, f.now()
		}
		if stalled := f.now() - progressAt; stalled > f.patience() {
			f.judge.Breach(report.Progress, "nothing has come nearer for %s: %s", stalled.Round(time.Second), waiting)
		}
	}
	return nil
}

// rest ends early once a backlog has drained. Under a small link budget, that may not last until the next look.
func (f *fleet) rest(most time.Duration) {
	drained := func(g *gateway) bool {
		agent := g.agent.Load()
		return g.history.status.BacklogSegments > 0 && agent != nil && agent.Status().BacklogSegments == 0
	}
	for left := most; left > 0; left -= time.Minute {
		time.Sleep(min(left, time.Minute))
		if slices.ContainsFunc(f.gateways, drained) {
			return
		}
	}
}

// patience adds the waits that the job, its rollouts, the budgets and the cloud's clock call for.
func (f *fleet) patience() time.Duration {
	wait, settings := time.Duration(0), f.judge.Settings
	for _, g := range f.gateways {
		own := g.history.status.Settings
		needed := max(own.SyncInterval, settings.SyncInterval) + 3*own.Keepalive
		if own.LinkBytes > 0 {
			needed += 2 * day
		}
		wait = max(wait, needed)
	}
	delays := time.Duration(0)
	for _, t := range f.texts {
		sum := time.Duration(0)
		for _, source := range t.job.Sources {
			sum += source.Table.WatermarkDelay
		}
		delays = max(delays, sum)
	}
	for _, fault := range f.plan.Faults {
		if fault.On == f.cloud.name {
			wait += fault.By.Abs()
		}
	}
	return patience + wait + delays + f.longestRollout() + settings.IdleTimeout
}

// undelivered names something that has yet to arrive, if anything, and measures all of that.
func (f *fleet) undelivered() (waiting string, left int64) {
	if !f.cloud.serves() {
		waiting = errDown.Error()
	}
	for _, g := range f.gateways {
		status, alerts := g.history.status, 0
		for _, table := range status.Tables {
			alerts += table.QueuedAlerts
		}
		// A ready gateway's last rejects come with a later segment.
		if !status.Ready {
			g.history.unreadyAt = f.now()
		}
		if g.logbook.Delivered(max(time.Duration(g.startedAt.Load()), g.history.unreadyAt)) && g.agent.Load() != nil && alerts == 0 {
			continue
		}
		queued, _ := g.logbook.Unacknowledged()
		left += 1 + int64(queued)<<20 + status.BacklogBytes + int64(alerts)
		waiting = fmt.Sprintf("%s has %d messages at its broker, %d segments and %d alerts to send, and has delivered through %s. Its link: %s. Its problems: %q",
			g.name, queued, status.BacklogSegments, alerts, g.history.account.Delivered.Sub(f.start), status.Link, status.Problems)
	}
	return waiting, left
}
