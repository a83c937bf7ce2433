package judge

import (
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/sim/internal/reference"
)

// These are the product's, as its docs state them.
const (
	heartbeat      = 5 * time.Minute
	maxFuturePanes = 10_000
)

// input is one row's share in one place of a view.
type input struct {
	*delivery
	row *reference.Row
	// windowEnd is just after the row's own time in a composite view, and zero in another that has no window.
	windowEnd time.Duration
	// earlier are the deliveries before it that have its primary key.
	earlier []*delivery
}

// isRepeat reports whether the gateway may have had the row's key before.
func (in input) isRepeat() bool {
	return slices.ContainsFunc(in.earlier, func(d *delivery) bool { return !d.lost() || d.sentAt != never })
}

// wasTaken reports whether the gateway can have given the row to its queries. A repeat is new to a gateway that lost its keys,
// or got none of the earlier ones.
func (in input) wasTaken() bool {
	return in.sentAt != never && (len(in.damaged) > 0 || in.transient || !slices.ContainsFunc(in.earlier, func(d *delivery) bool { return !d.lost() }))
}

// isDelivered reports whether the cloud says that it has the row.
func (v *view) isDelivered(in input) bool {
	return !in.isRepeat() && in.acked < in.delivered[v.priority] && v.gets(in)
}

// lateness is the most by which its gateway's watermark can have been past the window's end when the
// row came. A watermark never passes the time, nor the newest row's by more than the time since.
func (v *view) lateness(in input) time.Duration {
	return min(in.acked, in.published+in.lead) + v.judge.ahead() - in.leastDelay - in.windowEnd
}

// isAwaited reports whether a window that doesn't name the row's gateway in _missing must have it.
func (v *view) isAwaited(in input) bool {
	return v.timed && !in.isRepeat() && !in.lost() && v.lateness(in) < 0 && v.waitsFor(in.tableLogbook, in.windowEnd) && v.speaksFor(in)
}

// waitsFor reports whether a window can't have taken a table for one that is idle and never had a row.
func (v *view) waitsFor(t *tableLogbook, windowEnd time.Duration) bool {
	heardAt := t.heardAt[v.priority]
	return v.judge.Settings.IdleTimeout == 0 || heardAt > 0 && heardAt+v.judge.ahead() < windowEnd
}

// hasExpired reports whether the view's time to live may have taken the row.
func (v *view) hasExpired(in input) bool {
	from := in.published
	if v.Windowed {
		from = in.windowEnd
	} else if v.Composite {
		from = min(from, in.windowEnd)
	}
	return !v.Sink && (v.Windowed || !v.Aggregates) && from <= v.judge.now()+v.judge.ahead()-v.judge.Settings.ViewTTL
}

// excuses returns the kinds of reject, any of which would account for the lack of a row. Marked says
// that the results don't pass its window off as whole.
func (v *view) excuses(in input, marked bool) (kinds []rejects.Kind) {
	settings, late := v.judge.Settings, v.timed && v.lateness(in) >= 0
	wasHeld := func(s span) bool { return in.acked >= s.from && in.sentAt <= s.to }
	if slices.ContainsFunc(in.damaged, wasHeld) && (marked || late || in.tornCommits[in.acked]) {
		kinds = append(kinds, rejects.Damage)
	}
	if in.sheds && marked {
		kinds = append(kinds, rejects.Shed)
	}
	pastRetention := in.acked+v.judge.ahead()-in.windowEnd >= settings.Retention && (late || !v.isAwaited(in))
	misdated := in.acked >= in.misdatesFrom && in.acked-in.sentAt+in.mostSkew+v.judge.ahead() >= settings.Retention
	pastRetention = pastRetention || v.ReadsArrival && misdated
	crowdsFuture := v.judge.futureRows.Load() > maxFuturePanes && v.judge.since(in.row.Time) > in.published+farFuture/2
	pastRetention = pastRetention || v.backfills && marked && !v.owns(in.delivery) && v.judge.now()+v.judge.ahead()-in.windowEnd >= settings.Retention
	pastRetention = pastRetention || v.plan.Local && v.lateness(in) > settings.KeyedLateness
	if v.timed && (pastRetention || in.wasOverdue() && (marked || !v.isAwaited(in)) || crowdsFuture) {
		kinds = append(kinds, rejects.Late)
	}
	return kinds
}

func (l *Logbook) hasReported(kinds ...rejects.Kind) bool {
	return slices.ContainsFunc(kinds, func(kind rejects.Kind) bool { return l.reported[string(kind)] })
}

// mayStayMissing reports whether the gateway has given a reason for windows to name it for good.
func (l *Logbook) mayStayMissing() bool {
	return l.mayHaveLostState() || l.hasReported(rejects.Clock) || l.wasOverdue() && l.hasReported(rejects.Late)
}

func (l *Logbook) mayHaveLostState() bool {
	return l.wasDamaged() || l.sheds && l.hasReported(rejects.Shed) || l.leftAt != never
}

func (l *Logbook) wasDamaged() bool { return len(l.damaged) > 0 && l.hasReported(rejects.Damage) }

// wasOverdue reports whether the cloud may have stopped waiting. A view may have had no word for a
// heartbeat longer than the gateway as a whole.
func (l *Logbook) wasOverdue() bool {
	maxWait := l.judge.Settings.MaxWait
	return maxWait > 0 && l.silence+heartbeat > maxWait || l.leftAt != never
}

// reaches returns the event time that the table's watermark must come to by being idle for a while
// after the end of the data, give or take the job's delay and idle timeout.
func (t *tableLogbook) reaches(end time.Duration) time.Duration {
	const while = 10 * time.Minute
	switch {
	case slices.ContainsFunc(t.judge.Texts, func(text *Text) bool { return text.Settings.IdleTimeout == 0 }):
		return -never
	case t.firstAckedAt == never && t.lastPublished == 0:
		return end
	case t.firstAckedAt == never:
		return -never
	}
	return t.newest + end + while - t.lastPublished
}
