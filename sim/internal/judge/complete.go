package judge

import (
	"maps"
	"slices"
	"time"

	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// furthestMark returns how far a watermark can have come at some time. A table with no rows is carried along by the
// others, so that goes by the least of their delays.
func (v *view) furthestMark(at time.Duration) time.Time {
	delay := never / 2
	for _, t := range v.Tables {
		delay = min(delay, v.judge.logbooks[0].tables[t].leastDelay)
	}
	return v.judge.Start.Add(at + v.judge.ahead() - delay)
}

// noteClaims takes in the complete rows of this look.
func (v *view) noteClaims() {
	mark := v.furthestMark(v.judge.now())
	if slices.ContainsFunc(v.judge.logbooks, func(l *Logbook) bool { return l.hasRun && l.leftAt != never }) { // its later rows wait for no watermark
		mark = v.furthestMark(never / 2)
	}
	for i, row := range v.got {
		if _, seen := v.complete[string(v.last[i])]; row.Complete && !seen {
			v.complete[string(v.last[i])] = reference.Claim{Result: row, Mark: mark}
		}
	}
}

// checkComplete holds complete rows to all rows that come in time, wherever those are. No such row can change them.
// Those of earlier looks are held to those that have been published since, which catches a claim that came too soon.
// That is not enough: the watermark's delay lets rows that come in order arrive well before a wrong claim, which then
// has the right values. So a claim is also held to the time at which it was first seen.
func (v *view) checkComplete() (decided bool) {
	if len(v.complete) == 0 {
		return true
	}
	a := v.evaluate(func(in input) bool {
		if v.plan.Remembers && v.placing(in.delivery).earlier { // only the results at its own time would say that they lack it
			return v.scannedThen[in.Logbook] && v.delivered(always)(in)
		}
		wasDelivered := !in.isRepeat() && in.acked < v.then[in.Logbook] && v.owns(in.delivery)
		return (wasDelivered || !in.row.Time.IsZero() && v.isAwaited(in)) && !v.hasExpired(in) && len(v.excuses(in, false)) == 0
	}, -never)
	defer v.pay(a)
	if problem := a.JudgeSome(slices.DeleteFunc(slices.Clone(v.got), func(row reference.Result) bool { return !row.Complete })); problem != "" {
		v.judge.Breach(report.Completeness, "in %s, a complete row lacks rows that came in time: %s", v.Name, problem)
	} else if problem := a.JudgeClaims(slices.Collect(maps.Values(v.complete))); problem != "" {
		v.judge.Breach(report.Completeness, "in %s, %s", v.Name, problem)
	}
	return a.Undecided == ""
}
