package reference

import (
	"cmp"
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/column"
)

// View is a materialized view, or an INSERT INTO.
type View struct {
	// Name is the sink's for an Alert or a Sink, whose rows have the sink's physical columns.
	Name string
	// Tables are all that it reads, and Table is the first.
	Table  *Table
	Tables []*Table
	// An Alert is written by each gateway, and a Sink by the cloud. That may have a Key, in Columns, and Completes says that it has _complete.
	Alert, Sink, Completes bool
	Key                    []int
	// Composite says that it is more than a window and a grouping over one table. Then it has no Places, is neither
	// Windowed nor Aggregates, and only Evaluate can judge it.
	Composite bool
	// SinkOptions are as written.
	SinkOptions map[string]string
	// Windowed says that it aggregates by window, and so has _complete and _missing.
	Windowed, Aggregates bool
	// ReadsArrival says that its result depends on when messages arrived.
	ReadsArrival bool
	// Unjudged says why it can't be evaluated. Then no row has a Place, and no result is objected to.
	Unjudged string
	Columns  []string

	relation
	// identifying are the columns of an identity, and steady those of them that don't depend on arrival times.
	identifying, steady []int
	// oneWindow says that an identity names its window.
	oneWindow bool
}

// Place is where a row has an effect.
type Place struct {
	// Identity is the text of the columns that depend on no aggregate. For an alert with no aggregate it leaves
	// out those that depend on arrival times.
	Identity string
	// Group names the whole grouping key, with its window. It is empty if the view has no aggregate.
	Group string
	// These are zero unless the view is Windowed.
	WindowStart, WindowEnd time.Time
}

// newView takes the sink of an INSERT, or nil.
func newView(name string, r relation, sink *Table) *View {
	terms := append(r.needs(), termsOf(r.columns)...)
	keep(terms...)
	all := traitsOf(terms)
	v := &View{Name: name, Table: r.tables[0], Tables: r.tables, Composite: r.source != nil || r.sets != nil || all.readsQuery, relation: r}
	if !v.Composite {
		v.Aggregates, v.Windowed = r.grouped, slices.ContainsFunc(r.keys, r.window.isBound)
	}
	if sink != nil {
		v.Sink, v.SinkOptions, v.Completes = sink.isWrittenByCloud(), sink.Options, slices.ContainsFunc(sink.payload, isCompleteness)
		v.Alert = !v.Sink
		for _, name := range sink.keyNames {
			v.Key = append(v.Key, slices.IndexFunc(r.columns, func(c named) bool { return c.name == name }))
		}
	}
	for i, c := range r.columns {
		v.Columns = append(v.Columns, c.name)
		if c.readsAggregate || c.readsArrival && v.repeats() {
			continue
		}
		v.identifying, v.oneWindow = append(v.identifying, i), v.oneWindow || r.window.isBound(c.term)
		if !c.readsArrival {
			v.steady = append(v.steady, i)
		}
	}
	v.ReadsArrival, v.Unjudged = all.readsArrival, cmp.Or(r.unjudged, all.unjudged)
	switch {
	case v.Unjudged != "":
	case v.Sink && v.ReadsArrival:
		v.Unjudged = "it reads arrival times, and is written to a sink"
	case v.Composite && v.ReadsArrival:
		v.Unjudged = "it reads arrival times, and is more than one window and grouping"
	case v.Composite:
	case traitsOf(r.table.primaryKey).readsArrival:
		v.Unjudged = "its table's primary key depends on arrival times"
	case v.repeats() && !v.takesSameRows():
		v.Unjudged = "which rows raise it depends on arrival times"
	}
	return v
}

// repeats reports whether the view's rows leave at least once, so that their number means nothing.
func (v *View) repeats() bool { return v.Alert && !v.Aggregates }

// windows returns the starts of a row's first and last windows, and the step between them. With no window there is one.
func (v *View) windows(row Row) (first, last, step int64) {
	if v.window == nil {
		return 0, 0, 1
	}
	at, known := v.table.time.eval(&input{values: row.values}).(int64)
	if !known {
		return 1, 0, 1
	}
	first, last = v.window.starts(at)
	return first, last, v.window.slide
}

// copies appends a row once for each of its windows in which it passes the filters, or only for the one that starts then.
func (v *View) copies(list []input, row Row, only *int64) []input {
	first, last, step := v.windows(row)
	if only != nil {
		first, last = max(first, *only), min(last, *only)
	}
	for start := first; start <= last; start += step {
		list = append(list, input{values: row.values, windowStart: start})
		in := &list[len(list)-1]
		if slices.ContainsFunc(v.where, func(condition *term) bool { return condition.eval(in) != true }) {
			list = list[:len(list)-1]
		}
	}
	return list
}

// Places returns none for a row that is filtered out before any grouping. It ignores filters of the groups.
// In a view with no aggregate, the windows of a HOP may give one place several times.
func (v *View) Places(row Row) []Place {
	if v.Unjudged != "" || v.Composite {
		return nil
	}
	copies := v.copies(nil, row, nil)
	places := make([]Place, 0, len(copies))
	for i := range copies {
		in := &copies[i]
		place := Place{Identity: v.identityOf(v.identifying, in), Group: v.groupOf(in)}
		if v.Windowed {
			place.WindowStart, place.WindowEnd = instant(in.windowStart), instant(in.windowStart+v.window.size)
		} else if v.Aggregates && slices.Contains(places, place) {
			continue
		}
		places = append(places, place)
	}
	return places
}

func (v *View) groupOf(in *input) string {
	if !v.Aggregates {
		return ""
	}
	return canonical(evaluate(v.keys, in))
}

func (v *View) identityOf(columns []int, in *input) string {
	return v.describe(columns, func(i int) any { return v.columns[i].eval(in) })
}

// describe writes some columns of a row as name=value, which is both canonical and fit to be shown.
func (v *View) describe(columns []int, cell func(i int) any) string {
	text := make([]byte, 0, 160)
	for n, i := range columns {
		if n > 0 {
			text = append(text, ", "...)
		}
		text = append(append(text, v.Columns[i]...), '=')
		value := cell(i)
		if at, is := value.(int64); is && v.columns[i].typ.Kind == column.Timestamp {
			text = instant(at).AppendFormat(text, time.RFC3339Nano)
		} else if is && isTime(v.columns[i].typ) {
			text = append(text, spell(at, v.columns[i].typ)...)
		} else {
			text = appendCanonical(text, value)
		}
	}
	return string(text)
}
