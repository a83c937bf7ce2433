package edge

import (
	"context"
	"math"
	"runtime"
	"time"

	"github.com/blinklist/blinklist/offload"
)

const (
	// closingInterval paces the segments that closing windows cause. No other segment delays one.
	closingInterval = time.Second
	// alarmInterval paces the rows of priority views. The first after a pause leaves at once.
	alarmInterval     = 250 * time.Millisecond
	heartbeatInterval = 5 * time.Minute
	never             = time.Duration(math.MaxInt32) * time.Second
)

// taskLanes are those that the task seals to. When both are sealed it is in this order, so all
// that is below the bulk lane's Sealed has been sealed for the priority lane too.
var taskLanes = [...]offload.Lane{offload.Priority, offload.Bulk}

// sealDue returns when a lane should next be sealed.
func (l *loop) sealDue(lane offload.Lane) time.Time {
	// A gateway that was given no job beats too, or the cloud could not tell that it has nothing to deliver.
	wait, beats, cheap := never, lane == offload.Bulk && l.holdsJobs && len(l.jobs.Jobs) == 0, l.watermarksAreCheap(lane)
	for _, t := range l.task.tables {
		interval := t.settings.SyncInterval
		if l.limits.SyncInterval > 0 {
			interval = l.limits.SyncInterval
		}
		if lane == offload.Bulk && (len(l.task.samples) > 0 || t.raw.size() > 0) {
			wait = min(wait, interval)
		}
		for view := range t.viewsOn(lane) {
			switch beats = beats || view.plan.Window != nil && cheap; {
			case view.outputBytes() == 0:
			case view.plan.Priority && !view.plan.Aggregates:
				wait = min(wait, alarmInterval)
			default:
				wait = min(wait, interval)
			}
		}
		beats = beats || lane == offload.Bulk
	}
	switch {
	case l.diskFull:
		wait = never
	case l.closesWindow(lane, cheap):
		wait = min(wait, l.closedAt[lane].Add(closingInterval).Sub(l.sealedAt[lane]))
	case wait == never && beats:
		wait = heartbeatInterval
	}
	return l.sealedAt[lane].Add(wait)
}

// A priority segment may use the link's reserve, and stands ahead of later alarms. So one that
// would hold only watermarks waits until it costs neither, or closes the last window that had rows.
func (l *loop) watermarksAreCheap(lane offload.Lane) bool {
	return lane == offload.Bulk || l.task.hasWindowsOn(lane) && !l.priorityWaits() && l.linkFigures().connected && !l.held()
}

func (l *loop) closesWindow(lane offload.Lane, cheap bool) bool {
	for _, t := range l.task.tables {
		for view := range t.viewsOn(lane) {
			settles := view.shipped.Watermark < view.owedThrough && view.owedThrough <= t.progress(view).Watermark
			if (cheap || settles) && t.closedWindow(view, l.cloudWaits) {
				return true
			}
		}
	}
	return false
}

// seal moves all of the task's output to the outboxes.
func (l *loop) seal(ctx context.Context) error {
	if l.task.unsealedBytes(offload.Priority) > 0 || l.task.lost[offload.Priority] {
		if err := l.sealLane(ctx, offload.Priority); err != nil {
			return err
		}
	}
	if len(l.task.tables) == 0 && len(l.task.samples) == 0 && time.Now().Before(l.sealDue(offload.Bulk)) {
		return l.commit(ctx)
	}
	return l.sealLane(ctx, offload.Bulk)
}

func (l *loop) sealLane(ctx context.Context, lane offload.Lane) error {
	if err := l.commit(ctx); err != nil {
		return err
	}
	if l.followLanes(); l.closesWindow(lane, true) {
		l.closedAt[lane] = time.Now()
	}
	outbox, sealed := l.outboxes[lane], l.journal.Next()
	runtime.LockOSThread()
	segments, err := l.task.seal(lane, &l.framer, outbox.state().Sealed, sealed, l.clock.now())
	runtime.UnlockOSThread()
	if err != nil {
		return err
	}
	if l.sealedAt[lane] = time.Now(); lane == offload.Bulk {
		l.tryPartials()
	}
	defer l.folder.nudge.Raise()
	l.publish()
	upTo := sealPoint{Sealed: sealed, LastIDs: l.task.lastIDs(lane), Positions: l.task.positions(lane)}
	return l.persist(ctx, func() error { return outbox.add(segments, upTo) })
}

// overMemoryBudget reports whether the views' output must be sealed to free memory.
func (l *loop) overMemoryBudget() bool {
	limit := stateBytes(l.limits)
	if l.task.unsealedBytes(offload.Bulk)+l.task.unsealedBytes(offload.Priority) <= limit {
		return false
	}
	for _, t := range l.task.tables {
		for _, view := range t.views {
			if view.unsealedBytes(offload.Partials) > limit/4 {
				view.costs.spilledAt = time.Now()
			}
		}
	}
	return true
}
