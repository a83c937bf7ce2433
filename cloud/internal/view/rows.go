package view

import (
	"cmp"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
)

// firstNames bounds _missing_first. Reading _missing costs the rows times the gateways that they lack.
const firstNames = 8

var completeness = []column.Field{
	{Name: "_complete", Type: column.Type{Kind: column.Boolean}},
	{Name: "_missing_count", Type: column.Type{Kind: column.Int}},
	{Name: "_missing_first", Type: column.ArrayOf(column.Type{Kind: column.String})},
	{Name: "_missing", Type: column.ArrayOf(column.Type{Kind: column.String})},
}

// Relation describes a view to queries.
func Relation(q *plan.Query) plan.Relation {
	if !q.Dated() {
		return plan.Relation{Name: q.Name, Columns: q.Columns}
	}
	return plan.Relation{Name: q.Name, Columns: slices.Concat(q.Columns, completeness), Hidden: len(completeness)}
}

// Scanning is how a query reads a view.
type Scanning struct {
	Report operator.Report
	// Names says that it reads _missing. In a large fleet, that is most of an open window's bytes.
	Names bool
	// Summary says that it reads _missing_count or _missing_first.
	Summary bool
	// Query is nil where it runs in another task.
	Query *plan.Select
}

// Reads returns the Names and Summary of a query's Scanning.
func Reads(query *plan.Select, view plan.Relation) (names, summary bool) {
	fromEnd := func(place int) bool { return query.MayRead(view.Name, len(view.Columns)-place) }
	return fromEnd(1), fromEnd(2) || fromEnd(3)
}

// Scan yields the view's rows as they stand, until yield returns false. It changes nothing.
func (v *View) Scan(how Scanning, yield func(*column.Batch) bool) {
	if v.Rows != nil {
		v.Rows.Scan(yield)
		return
	}
	v.windows(Place{}, func(_ Place, end int64, states []*operator.State, missing []string) bool {
		return finish(v.Query, how, end, states, missing, yield)
	})
}

func finish(q *plan.Query, how Scanning, end int64, states []*operator.State, missing []string, yield func(*column.Batch) bool) bool {
	rows := operator.Finish(q, end, states, how.Report)
	if q.Window == nil {
		return yield(rows)
	}
	return withCompleteness(rows, how, func(int) []string { return missing }, yield)
}

// Place names a window, or a pane of a view that has none. The zero value is before all.
type Place struct {
	Scope string `json:"scope"`
	At    int64  `json:"at"`
}

// Compare gives the order in which a view is read.
func (p Place) Compare(other Place) int {
	return cmp.Or(cmp.Compare(p.Scope, other.Scope), cmp.Compare(p.At, other.At))
}

type windowVisitor func(place Place, end int64, states []*operator.State, missing []string) bool

// windows visits those after a place.
func (v *View) windows(after Place, visit windowVisitor) {
	if v.Query.Window == nil && v.Query.Aggregates {
		var states []*operator.State
		if s := v.scopes[wholeFleet]; s != nil {
			states = v.statesOf(s, s.panes, map[*pane]*operator.State{})
		}
		if after == (Place{}) {
			visit(Place{Scope: wholeFleet}, 0, states, nil)
		}
		return
	}
	for _, name := range slices.Sorted(maps.Keys(v.scopes)) {
		if name >= after.Scope && !v.windowsOf(v.scopes[name], after, visit) {
			return
		}
	}
}

func (v *View) windowsOf(s *scope, after Place, visit windowVisitor) bool {
	w, done := v.Query.Window, s.ExpiredThrough
	if s.name == after.Scope {
		done = max(done, after.At)
	}
	read := map[*pane]*operator.State{}
	for i, p := range s.panes {
		if i > 0 {
			delete(read, s.panes[i-1])
		}
		if w == nil {
			if p.start > done && !visit(Place{s.name, p.start}, 0, v.statesOf(s, s.panes[i:i+1], read), nil) {
				return false
			}
			continue
		}
		// Each window is made at its first pane.
		for end := max(w.FirstEnd(p.start), done+w.Slide); end <= w.LastEnd(p.start); end += w.Slide {
			beyond, _ := s.search(end)
			if done = end; !visit(Place{s.name, end}, end, v.statesOf(s, s.panes[i:beyond], read), s.missing(w.Start(end), end)) {
				return false
			}
		}
	}
	return true
}

// statesOf keeps the evicted panes that it reads, as the next window may need them too.
func (v *View) statesOf(s *scope, panes []*pane, read map[*pane]*operator.State) []*operator.State {
	states := make([]*operator.State, len(panes))
	for i, p := range panes {
		if p.state == nil && read[p] == nil {
			read[p] = v.stateOf(s, p)
		}
		states[i] = cmp.Or(p.state, read[p])
	}
	return states
}

// withCompleteness yields rows with their hidden columns, in batches of a bounded number of names.
func withCompleteness(rows *column.Batch, how Scanning, missingIn func(row int) []string, yield func(*column.Batch) bool) bool {
	const mostNames = 64 << 10
	for start, end := 0, 0; start < rows.Len; start = end {
		hidden := column.NewBatch(completeness).Columns
		complete, count, first, names := hidden[0], hidden[1], hidden[2], hidden[3]
		for ; end < rows.Len && first.Children[0].Len()+names.Children[0].Len() < mostNames; end++ {
			missing := missingIn(end)
			complete.AppendBool(len(missing) == 0)
			count.AppendInt(int64(len(missing)))
			appendNames(first, missing[:min(len(missing), firstNames)], how.Summary)
			appendNames(names, missing, how.Names)
		}
		some := rows
		if end-start < rows.Len {
			some = &column.Batch{}
			for _, v := range rows.Columns {
				some.Columns = append(some.Columns, column.NewVector(v.Type))
			}
			some.AppendRange(rows, start, end)
		}
		if !yield(&column.Batch{Columns: append(slices.Clip(some.Columns), hidden...), Len: some.Len}) {
			return false
		}
	}
	return true
}

// appendNames leaves the array empty unless it is read.
func appendNames(to *column.Vector, names []string, read bool) {
	for i := 0; read && i < len(names); i++ {
		to.Children[0].AppendString(names[i])
	}
	to.AppendNested()
}
