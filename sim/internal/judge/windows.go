package judge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// window is what is known of the window that a row of some identity is in.
type window struct {
	start, end time.Duration
	// group and end are those of all its inputs, unless mixed. Only then does _missing speak for them all.
	group string
	mixed bool
	// tables had rows for it, or for a view that reads arrival times, at least near it.
	tables []*tableLogbook
}

func (v *view) noteWindow(at reference.Place, in input) {
	w := v.windows[at.Identity]
	if w == nil {
		w = &window{start: v.judge.since(at.WindowStart), end: in.windowEnd, group: at.Group}
		v.windows[at.Identity] = w
	}
	w.mixed = w.mixed || w.group != at.Group
	if v.byTotals() && !slices.Contains(w.tables, in.tableLogbook) {
		w.tables = append(w.tables, in.tableLogbook)
	}
}

// checkMissing is for a view whose rows can't be told to a window. A gateway's watermark is behind
// its time, so a window must name it until the cloud has all that it had by the window's end.
func (v *view) checkMissing(row reference.Result, text string) {
	w := v.windows[row.Identity]
	if w == nil || v.priority || v.judge.cloudStepped.Load() || w.mixed {
		return
	}
	for _, t := range w.tables {
		if !t.unsteady && t.leftAt == never && v.waitsFor(t, w.end) && t.claimed+time.Second < w.end && !slices.Contains(row.Missing, t.origin.Gateway) {
			v.judge.Breach(report.Completeness, "in %s, a row doesn't name %s, which has delivered only through %s: %s", v.Name, t.origin.Gateway, t.claimed, text)
		}
	}
}

// checkNotEarly catches a false _complete that a revision has since covered up.
func (v *view) checkNotEarly(p *place) {
	for _, in := range p.inputs {
		if in.published > p.completeAt && v.isAwaited(in) {
			v.judge.Breach(report.Completeness, "in %s, the row %s was complete at %s, and %s had a row for it in good time at %s",
				v.Name, p.identity, p.completeAt, in.origin.Gateway, in.published)
			return
		}
	}
}

// dueAt returns the time that a gateway's watermark must come to, for all of the view's tables.
func (v *view) dueAt(l *Logbook, end time.Duration) time.Duration {
	due := end
	for _, t := range v.Tables {
		due = min(due, l.tables[t].reaches(end))
	}
	return due
}

// waiting describes a row that names a gateway which has no more reason to hold it back.
func (v *view) waiting(end time.Duration) string {
	if v.gone && !v.Sink {
		return ""
	}
	if waiting := v.waitingScans(); waiting != "" {
		return waiting
	}
	if v.fetching {
		return "rows of " + v.Name + " still wait for a lookup"
	}
	if !v.timed && (!v.Sink || !v.changes) {
		return ""
	}
	if v.Alert {
		return v.waitingAlerts(end)
	}
	due, named := end, map[string]*Logbook{}
	for _, l := range v.judge.logbooks {
		due, named[l.origin.Gateway] = min(due, v.dueAt(l, end)), l
	}
	if v.Composite && !v.isRunByAll() { // its time stands still
		due = -never
	}
	if v.due = due; v.Sink {
		return v.waitingSink()
	} else if v.Composite {
		return v.waitingComposite(due, named)
	}
	mayName := map[string]func(*window) bool{}
	for name, l := range named {
		mayName[name] = v.mayName(l)
	}
	for text, l := range v.lines {
		w := v.windows[l.Identity]
		if w == nil || w.mixed || w.end > due {
			continue
		}
		for _, name := range l.Missing {
			if named[name] == nil || !named[name].mayStayMissing() && !mayName[name](w) {
				return fmt.Sprintf("a row of %s still waits for %s: %s", v.Name, name, strings.TrimSpace(text))
			}
		}
	}
	return ""
}

func (v *view) isOneWindow(p *place) bool {
	w := v.windows[p.identity]
	return !v.byTotals() && w != nil && !w.mixed
}
