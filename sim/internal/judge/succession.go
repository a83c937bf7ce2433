package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// A destination whose INSERT changes has the rows of several queries, and they don't say whose they are. So it is
// judged by places, each of which one of those queries must explain. The latest of them speaks for all.

// succession returns the INSERTs that have written to a sink's destination, oldest first.
func (v *view) succession() []*view {
	all := slices.DeleteFunc(slices.Clone(v.judge.views), func(other *view) bool { return !other.Sink || other.plan.Destination != v.plan.Destination })
	slices.SortFunc(all, func(a, b *view) int { return cmp.Compare(a.first, b.first) })
	return all
}

// isSucceeded reports whether a later INSERT speaks for this one.
func (v *view) isSucceeded() bool {
	if !v.Sink || !v.changes {
		return false
	}
	all := v.succession()
	return all[len(all)-1] != v
}

// whyNoSuccession says why a destination whose INSERT changes can't be judged, if it can't.
func (j *Judge) whyNoSuccession(v *reference.View, destination string) string {
	for _, text := range j.Texts {
		for i, other := range text.Job.Views {
			switch p := text.Plans[i]; {
			case !other.Sink || p.Destination != destination && other.Name != v.Name:
			case p.Shared || other.Unjudged != "":
				return cmp.Or(other.Unjudged, "several INSERTs write to its destination")
			case p.Destination != destination:
				return "its INSERT changes, and so does its table"
			case p.Backfill:
				return "its INSERT changes, and backfills"
			case !v.HasPlacesOf(other):
				return "its INSERT changes, and is composite, or not by the same windows and keys throughout"
			case other.Aggregates && (!other.Windowed || !p.CatchesUp) || !other.Aggregates && other.Key != nil:
				return "its INSERT changes, and neither appends single rows nor catches up by window"
			}
		}
	}
	return ""
}

// objectToSuccession says what is wrong with the destination's rows. Excuse decides of the lacking ones that have a cause.
func (v *view) objectToSuccession(excuse func(input, []rejects.Kind) bool) string {
	all, got := v.succession(), map[string][]reference.Result{}
	for _, row := range v.got {
		got[row.Identity] = append(got[row.Identity], row)
	}
	for _, query := range all {
		for identity := range query.places {
			got[identity] = slices.Clip(got[identity])
		}
	}
	for _, identity := range slices.Sorted(maps.Keys(got)) {
		judge := v.judgeWindow
		if !v.Aggregates {
			judge = v.judgeRows
		}
		if problem := judge(all, identity, got[identity], excuse); problem != "" {
			return problem
		}
	}
	return ""
}

// rowsOf returns the rows that a query must have written for one place, and those that it may have.
func (v *view) rowsOf(identity string, must func(input) bool, excuse func(input, []rejects.Kind) bool) (needed, possible []reference.Row) {
	for i := 0; v.places[identity] != nil && i < len(v.places[identity].inputs); i++ {
		in := v.places[identity].inputs[i]
		if kinds := v.excuses(in, true); must(in) && (len(kinds) == 0 || !excuse(in, kinds)) {
			needed, possible = append(needed, *in.row), append(possible, *in.row)
		} else if v.mayCount(in) {
			possible = append(possible, *in.row)
		}
	}
	return needed, possible
}

// judgeRows has each reading written once, by the version that it came under.
func (v *view) judgeRows(all []*view, identity string, got []reference.Result, excuse func(input, []rejects.Kind) bool) string {
	var needed, possible []reference.Row
	for _, query := range all {
		must, may := query.rowsOf(identity, func(in input) bool { return query.isDelivered(in) && query.waitedFor(in) }, excuse)
		needed, possible = append(needed, must...), append(possible, may...)
	}
	return v.Judge(identity, needed, possible, got)
}

// waitedFor reports whether the query had to live until a gateway had delivered.
func (v *view) waitedFor(in input) bool { return !v.cutShort && (!v.gone || in.leftAt == never) }

// judgeWindow has each written by one version: an earlier one with what came under it, or a later one with all readings.
func (v *view) judgeWindow(all []*view, identity string, got []reference.Result, excuse func(input, []rejects.Kind) bool) string {
	var w *window
	for _, query := range all {
		if w = cmp.Or(w, query.windows[identity]); query.windows[identity] != nil && query.windows[identity].mixed && v.Key != nil {
			return ""
		}
	}
	if w == nil {
		return v.Judge(identity, nil, nil, got)
	}
	problem := v.explain(all, w, identity, got, excuse)
	// An early row of a replaced upsert stays if its successor has none for the key.
	if problem != "" && v.Key != nil && len(got) == 1 && !got[0].Complete && v.explain(all, w, identity, nil, excuse) == "" {
		for _, query := range all {
			if _, may := query.rowsOf(identity, func(input) bool { return false }, excuse); w.end > query.reached && query.former != 0 && query.Judge(identity, nil, may, got) == "" {
				return ""
			}
		}
	}
	if problem == "" && v.Key != nil && v.Completes && len(got) == 1 && !got[0].Complete && v.mustComplete(w, identity) {
		return fmt.Sprintf("the row %s is still not complete", identity)
	}
	return problem
}

func (v *view) mustComplete(w *window, identity string) bool {
	return v.former == 0 && w.end > v.bornAt && w.end <= v.due && v.hasSureRow(identity) &&
		!slices.ContainsFunc(v.judge.logbooks, func(l *Logbook) bool { return v.mayName(l)(w) })
}

func (v *view) hasSureRow(identity string) bool {
	must, may := v.rowsOf(identity, v.isDelivered, always)
	return v.Judge(identity, must, may, nil) != ""
}

// explain returns "" if some query that may have written a window gives these rows, or else the objection of the latest.
func (v *view) explain(all []*view, w *window, identity string, got []reference.Result, excuse func(input, []rejects.Kind) bool) string {
	if len(got) == 0 && (v.Key == nil && w.end > v.due || mayBeUnwritten(all, w.end)) {
		return ""
	}
	problem := fmt.Sprintf("the row %s is of a window that ends after its INSERT was removed", identity)
	complete := slices.ContainsFunc(got, func(row reference.Result) bool { return row.Complete })
	for _, query := range all {
		if w.end > query.endedAt {
			continue
		}
		must, may := query.rowsOf(identity, func(in input) bool {
			p := query.placing(in.delivery)
			arrived := !in.isRepeat() && in.acked < in.delivered[query.priority] && query.waitedFor(in)
			return arrived && !p.later && (!p.earlier || query.hasScanned(in.Logbook) && query.speaksFor(in)) || complete && query.isAwaited(in)
		}, excuse)
		if problem = query.Judge(identity, must, may, got); problem == "" {
			break
		}
	}
	return problem
}

// mayBeUnwritten reports whether a window may end at a time when the destination had no INSERT.
func mayBeUnwritten(all []*view, end time.Duration) bool {
	from := -never
	for i, query := range all {
		if end > from && end <= query.bornAt && (i == 0 || all[i-1].endedAt != query.bornAt) {
			return true
		}
		from = query.reached
	}
	return all[len(all)-1].former != 0 && end > from
}

// closeSuccession excuses only the losses that were reported, and tells of those.
func (v *view) closeSuccession() (notes []string) {
	if v.objectToSuccession(func(input, []rejects.Kind) bool { return false }) == "" {
		return nil
	}
	causes := map[string]bool{}
	if problem := v.objectToSuccession(reportedInto(causes)); problem != "" {
		v.judge.Breach(report.CountedOnce, "in %s, %s", v.Name, problem)
		return nil
	}
	return []string{v.lossNote("it lacks readings for good", causes)}
}
