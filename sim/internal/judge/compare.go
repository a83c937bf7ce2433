package judge

import (
	"fmt"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// compare holds a place to the rows that must be in it, and those that may.
func (v *view) compare(p *place, must func(input) bool) (problem string, sizes [2]int) {
	for _, in := range p.inputs {
		if needed := must(in); needed {
			sizes[0], sizes[1] = sizes[0]+1, sizes[1]+1
		} else if v.mayCount(in) {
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
		} else if v.mayCount(in) {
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
	speaks := v.isOneWindow(p) && len(p.got) > 0
	return func(in input) bool {
		// Marked says that the place doesn't claim to have all of this gateway's rows.
		marked := !speaks || slices.Contains(p.got[0].Missing, in.origin.Gateway)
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
	if v.Composite {
		v.checkComposite()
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
		if p.completeAt != never && v.isOneWindow(p) {
			v.checkNotEarly(p)
		}
		if sizes[0] == len(p.inputs) || !slices.ContainsFunc(p.inputs, func(in input) bool { return !in.lost() && in.acked >= in.delivered[v.priority] }) {
			delete(v.open, identity)
		}
	}
}

// close excuses only the losses that were reported, and tells of those.
func (v *view) close() (notes []string) {
	if v.checkScans(); v.whyNot() != "" || v.isSucceeded() {
		return nil
	}
	if v.Sink && v.changes {
		return v.closeSuccession()
	}
	if v.Sink {
		v.checkSink()
	}
	if v.isWhole() {
		return v.closeComposite()
	}
	lacking, causes := 0, map[string]bool{}
	for _, identity := range slices.Sorted(maps.Keys(v.places)) {
		p := v.places[identity]
		if problem, _ := v.compare(p, v.owed(p, true, func(input, []rejects.Kind) bool { return false })); problem == "" {
			continue
		}
		lacking++
		if problem, _ := v.compare(p, v.owed(p, true, reportedInto(causes))); problem != "" {
			v.judge.Breach(report.LossReported, "in %s, rows were lost and no reject says so: %s", v.Name, problem)
		}
	}
	if len(causes) == 0 {
		return nil
	}
	rows := fmt.Sprintf("%d of its rows lack readings for good, or are absent", lacking)
	if v.byTotals() {
		rows = "it lacks readings for good"
	}
	return []string{v.lossNote(rows, causes)}
}
