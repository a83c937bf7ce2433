package judge

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// A look at a view costs the rows that it reads and evaluates. Each check and each input pays for
// some, and the next look waits until the last is paid for. So the work grows only as the data does.
const (
	rowsPerCheck = 50
	rowsPerInput = 2
	rowsPerQuery = 50
	// skimmedPerRow inputs can be counted for the cost of evaluating one.
	skimmedPerRow = 8
)

// view follows one view or alert.
type view struct {
	*reference.View
	judge    *Judge
	priority bool

	// places are by identity. A view that reads arrival times has only one.
	places map[string]*place
	// open are the places whose verdict may yet change.
	open map[string]*place
	// lines are the view's rows as last read, and credit is what is paid for, less what was spent.
	lines  map[string]*line
	last   [][]byte
	credit int
}

type line struct {
	reference.Result
	place *place
	count int
}

// place is the part of a view that has one identity.
type place struct {
	identity string
	inputs   []input
	// group is that of all inputs, unless mixed. Only then does _missing speak for all of them.
	group string
	mixed bool
	got   []*line
	// completeAt is when it was first seen to be complete.
	completeAt time.Duration
	// judged are the sizes that were last found right for these rows, so that the work is done once.
	judged [2]int
}

var unjudged = [2]int{-1, -1}

func newView(j *Judge, v *reference.View) *view {
	return &view{View: v, judge: j, priority: j.Priority[v.Name], places: map[string]*place{}, open: map[string]*place{}}
}

func (v *view) byTotals() bool { return v.ReadsArrival && !v.Alert }

// whyNot says why a view's rows are not judged, if they are not.
func (v *view) whyNot() string {
	switch {
	case v.Unjudged != "":
		return v.Unjudged
	case v.Alert && v.Aggregates:
		return "a window's alerts depend on when each gateway's rows came"
	case v.byTotals() && !v.CanTotal():
		return "all that it gives depends on arrival times; add a COUNT(*)"
	}
	return ""
}

func (v *view) place(identity string) *place {
	if v.byTotals() {
		identity = ""
	}
	p := v.places[identity]
	if p == nil {
		p = &place{identity: identity, completeAt: never, judged: unjudged}
		v.places[identity] = p
	}
	v.open[identity] = p
	return p
}

func (v *view) add(d *delivery) {
	if d.table != v.Table || v.whyNot() != "" {
		return
	}
	for i, rows := range [][]reference.Row{d.rows, d.repeats} {
		for r := range rows {
			for _, at := range v.Places(rows[r]) {
				p, in := v.place(at.Identity), input{delivery: d, row: &rows[r], repeat: i > 0}
				if v.Windowed {
					in.windowEnd = v.judge.since(at.WindowEnd)
				}
				if len(p.inputs) == 0 {
					p.group = at.Group
				}
				p.mixed = p.mixed || p.group != at.Group || v.byTotals()
				if n := len(p.inputs); n == 0 || p.inputs[n-1].row != in.row || !v.Aggregates && !v.byTotals() {
					p.inputs, v.credit = append(p.inputs, in), v.credit+rowsPerInput
				}
			}
		}
	}
}

func (v *view) isDue() bool {
	v.credit += rowsPerCheck
	return v.credit >= 0
}

// read queries the view, and opens the places whose rows have changed.
func (v *view) read() error {
	columns := "*"
	if v.Windowed {
		columns = "*, _complete, _missing"
	}
	text, err := v.judge.Query(fmt.Sprintf("SELECT %s FROM `%s`", columns, strings.ReplaceAll(v.Name, "`", "``")))
	if err != nil {
		return fmt.Errorf("reading the view %s: %w", v.Name, err)
	}
	v.last = slices.Collect(bytes.Lines(text))
	v.credit -= rowsPerQuery + len(v.last)
	if v.Unjudged != "" {
		return nil
	}
	counts := make(map[string]int, len(v.last))
	for _, text := range v.last {
		counts[string(text)]++
	}
	for text, l := range v.lines {
		if counts[text] != l.count {
			p := v.place(l.Identity)
			p.got, p.judged = slices.DeleteFunc(p.got, func(other *line) bool { return other == l }), unjudged
			delete(v.lines, text)
		}
	}
	for text, count := range counts {
		if v.lines[text] == nil {
			if err := v.addLine(text, count); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *view) addLine(text string, count int) error {
	result, err := v.Parse([]byte(text))
	if err != nil {
		return fmt.Errorf("reading a row of %s: %w", v.Name, err)
	}
	l := &line{result, v.place(result.Identity), count}
	if v.lines == nil {
		v.lines = map[string]*line{}
	}
	v.lines[text], l.place.got, l.place.judged = l, append(l.place.got, l), unjudged
	if v.Windowed && result.Complete {
		l.place.completeAt = min(l.place.completeAt, v.judge.now())
	}
	if v.Windowed && result.Complete != (len(result.Missing) == 0) {
		v.judge.Breach(report.Completeness, "in %s, _complete and _missing disagree: %s", v.Name, text)
	}
	return nil
}

// marks reports whether the place doesn't claim to have all of a gateway's rows.
func (v *view) marks(p *place, gateway string) bool {
	return !v.Windowed || p.mixed || len(p.got) == 0 || slices.Contains(p.got[0].Missing, gateway)
}

// compare holds a place to the rows that must be in it, and those that may.
func (v *view) compare(p *place, must func(input) bool) (problem string, sizes [2]int) {
	for _, in := range p.inputs {
		if needed := must(in); needed {
			sizes[0], sizes[1] = sizes[0]+1, sizes[1]+1
		} else if in.mayCount() {
			sizes[1]++
		}
	}
	if v.credit -= len(p.inputs) / skimmedPerRow; sizes == p.judged {
		return "", sizes
	}
	v.credit -= sizes[1]
	needed, possible := make([]reference.Row, 0, sizes[0]), make([]reference.Row, 0, sizes[1])
	for _, in := range p.inputs {
		if must(in) {
			needed, possible = append(needed, *in.row), append(possible, *in.row)
		} else if in.mayCount() {
			possible = append(possible, *in.row)
		}
	}
	var got []reference.Result
	for _, l := range p.got {
		got = append(got, slices.Repeat([]reference.Result{l.Result}, l.count)...)
	}
	if v.byTotals() {
		problem = v.JudgeTotals(needed, possible, got)
	} else {
		problem = v.Judge(p.identity, needed, possible, got)
	}
	if problem == "" {
		p.judged = sizes
	}
	return problem, sizes
}

// owed returns the rule for the rows that a place must have: those that the cloud claims to have
// and, with awaited, those of the gateways that it doesn't name. Excuse decides of those with a cause.
func (v *view) owed(p *place, awaited bool, excuse func(input, []rejects.Kind) bool) func(input) bool {
	return func(in input) bool {
		marked := v.marks(p, in.origin.Gateway)
		if !v.isDelivered(in) && (!awaited || marked || !v.isAwaited(in)) || v.hasExpired(in) {
			return false
		}
		kinds := v.excuses(in, marked)
		return len(kinds) == 0 || !excuse(in, kinds)
	}
}

func always(input, []rejects.Kind) bool { return true }

// check judges the open places. While faults are on, a loss need not have been reported yet.
func (v *view) check() {
	if v.whyNot() != "" {
		return
	}
	for identity, p := range v.open {
		problem, sizes := v.compare(p, v.owed(p, true, always))
		if problem != "" {
			guarantee := report.CountedOnce
			if other, _ := v.compare(p, v.owed(p, false, always)); other == "" {
				guarantee, problem = report.Completeness, "it lacks rows of a gateway that is not in its _missing: "+problem
			}
			v.judge.Breach(guarantee, "in %s, %s", v.Name, problem)
		}
		if !p.mixed && p.completeAt != never {
			v.checkNotEarly(p)
		}
		if sizes[0] == len(p.inputs) || !slices.ContainsFunc(p.inputs, func(in input) bool { return !in.lost() && in.acked >= in.delivered[v.priority] }) {
			delete(v.open, identity)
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

// close excuses only the losses that were reported.
func (v *view) close() {
	if v.whyNot() != "" {
		return
	}
	for _, identity := range slices.Sorted(maps.Keys(v.places)) {
		p := v.places[identity]
		reported := func(in input, kinds []rejects.Kind) bool { return in.hasReported(kinds...) }
		if problem, _ := v.compare(p, v.owed(p, true, reported)); problem != "" {
			v.judge.Breach(report.LossReported, "in %s, rows were lost and no reject says so: %s", v.Name, problem)
		}
	}
}

// waiting describes a row that names a gateway which has no more reason to hold it back.
func (v *view) waiting(end time.Duration) string {
	if !v.Windowed || v.Alert {
		return ""
	}
	due, named := end, map[string]*Ledger{}
	for _, l := range v.judge.ledgers {
		due, named[l.origin.Gateway] = min(due, l.tables[v.Table.Name].reaches(end)), l
	}
	for text, l := range v.lines {
		p := l.place
		if p.mixed || len(p.inputs) == 0 || p.inputs[0].windowEnd > due {
			continue
		}
		for _, name := range l.Missing {
			if named[name] == nil || !named[name].mayStayMissing() {
				return fmt.Sprintf("a row of %s still waits for %s: %s", v.Name, name, strings.TrimSpace(text))
			}
		}
	}
	return ""
}
