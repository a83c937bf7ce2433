package reference

import (
	"math"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sql"
)

// timeline is the table of a function that takes each key's rows in order of time.
type timeline struct {
	data       relation
	time       *term
	keys, args []*term
}

// moment is a key's rows of one time.
type moment struct {
	at   int64
	rows []*input
}

func timelineOf(data *scope, syntax *sql.TableCall) timeline {
	return timeline{data.relation, data.identifier(syntax.Time.Text), mapped(syntax.PartitionBy, data.bind), mapped(syntax.Args, data.bind)}
}

// integer returns a constant argument, or 0 if it was left out.
func (s timeline) integer(i int) (n int64) {
	if i < len(s.args) {
		n, _ = s.args[i].value.(int64)
	}
	return n
}

// each returns the relation, with no columns yet, of what an operator makes of each key's moments.
func (s timeline) each(operator func(w *world, moments []moment) []input) relation {
	reads := slices.Concat(s.args, []*term{s.time})
	return derived([]relation{s.data}, slices.Concat(reads, s.keys), func(w *world) (made []input) {
		rows := slices.DeleteFunc(s.data.rows(w), func(row input) bool { return s.time.eval(&row) == nil })
		if !w.certain(rows, reads...) {
			return nil
		}
		for _, part := range w.partitions(rows, s.keys) {
			sortRows(part, []ordering{{term: s.time}})
			var moments []moment
			for i := range part {
				if at := s.time.eval(&part[i]).(int64); i == 0 || at > moments[len(moments)-1].at {
					moments = append(moments, moment{at: at})
				}
				last := &moments[len(moments)-1]
				last.rows = append(last.rows, &part[i])
			}
			made = append(made, operator(w, moments)...)
		}
		return made
	})
}

// after returns the watermark at which a later time is as final as the moment's own. It is a little late, to be safe.
func (m moment) after(at int64) int64 { return max(m.rows[0].until, m.at) - m.at + at + millisecond }

// timed adds a row that waits for a timer, if that may have fired.
func (w *world) timed(rows []input, row input, m moment, at int64) []input {
	possibly, _ := w.fired(at)
	_, surely := w.fired(m.after(at))
	if row.optional = !surely; !possibly {
		return rows
	}
	return append(rows, row)
}

// inAnyPart reads a term in a row that stands for any one of its parts.
func inAnyPart(e *term) *term {
	return &term{op: "any of", typ: e.typ, args: []*term{e}, traits: e.with(traits{readsRow: true, readsAggregate: true}), eval: func(in *input) any {
		values := mapped(in.parts, e.eval)
		if len(values) == 1 || !inDoubt(values) && !slices.ContainsFunc(values, func(v any) bool { return order(v, values[0]) != 0 }) {
			return values[0]
		}
		return vague{"one of " + canonical(values), func(got any) bool { return slices.ContainsFunc(values, func(v any) bool { return allows(v, got) }) }}
	}}
}

// passing gives a relation the table's columns, and then its rows' own values.
func (s timeline) passing(r relation, added ...column.Field) relation {
	for _, c := range s.data.columns {
		r.columns = append(r.columns, named{c.name, inAnyPart(c.term)})
	}
	for i, f := range added {
		r.columns = append(r.columns, named{f.Name, own(i, f.Type)})
	}
	return r
}

// timedBy makes a column the event time.
func (r relation) timedBy(name string) relation {
	r.time = find(r.columns, name)
	r.time.isEventTime = true
	return r
}

func (s timeline) times(names ...string) []column.Field {
	return mapped(names, func(name string) column.Field { return column.Field{Name: name, Type: s.time.typ} })
}

func countWindow(data *scope, syntax *sql.TableCall) relation {
	s := timelineOf(data, syntax)
	size, slide := int(s.integer(0)), int(s.integer(len(s.args)-1))
	r := s.passing(s.each(func(w *world, moments []moment) (rows []input) {
		var places []moment
		for _, m := range moments {
			places = append(places, slices.Repeat([]moment{m}, len(m.rows))...)
		}
		for n := 0; n*slide+size <= len(places) && w.spend(size); n++ {
			members := places[n*slide:][:size]
			first, last := members[0], members[size-1]
			for _, m := range members {
				row := w.row([]any{int64(n + 1), first.at, last.at, last.at}, m.rows...)
				row.until = last.after(last.at)
				rows = append(rows, row)
			}
		}
		return rows
	}), append([]column.Field{{Name: "window_number", Type: bigint}}, s.times(boundNames...)...)...).timedBy("window_end").timedBy("window_time")
	r.time = inAnyPart(s.time) // which FIRST_VALUE goes by
	return r
}

func deadband(data *scope, syntax *sql.TableCall) relation {
	s := timelineOf(data, syntax)
	pair, silence := castAll(s.args[:2], double), s.integer(2)
	// A reading may be off by the rounding of its type.
	rounding := map[bool]float64{false: 0x1p-51, true: 0x1p-23}[s.args[0].typ.Kind == column.Float]
	return s.passing(s.each(func(w *world, moments []moment) (rows []input) {
		var last float64
		var lastAt int64
		for _, m := range moments {
			slices.SortFunc(m.rows, func(a, b *input) int { return order(evaluate(pair, a), evaluate(pair, b)) })
			for _, row := range m.rows {
				values := evaluate(pair, row)
				x, known := values[0].(float64)
				band, _ := values[1].(float64)
				stays := compare(x, last) == 0 || math.Abs(x-last)+rounding*max(math.Abs(x), math.Abs(last)) < band
				if known && (rows == nil || !stays || silence > 0 && m.at >= lastAt+silence) {
					alike := slices.DeleteFunc(slices.Clone(m.rows), func(other *input) bool { return order(evaluate(pair, other), values) != 0 })
					rows, last, lastAt = append(rows, w.row(nil, alike...)), x, m.at
				}
			}
		}
		return rows
	})).timedBy(syntax.Time.Text)
}

// where returns the rows in which a condition has a value.
func (m moment) where(condition *term, value bool) []*input {
	return slices.DeleteFunc(slices.Clone(m.rows), func(row *input) bool { return condition.eval(row) != value })
}

func alarm(data *scope, syntax *sql.TableCall) relation {
	s := timelineOf(data, syntax)
	raise, lower := s.args[0], s.args[1]
	// testimony gives the rows that speak for a change, and whether the moment rules one out.
	testimony := func(m moment, raised bool) (witnesses []*input, against bool) {
		if raised {
			return m.where(lower, true), len(m.where(raise, true))+len(m.where(lower, false)) > 0
		}
		return m.where(raise, true), len(m.where(raise, true)) == 0 && len(m.where(raise, false)) > 0
	}
	return s.passing(s.each(func(w *world, moments []moment) (rows []input) {
		raised, since, changed := false, int64(0), int64(math.MinInt64)
		for i, m := range moments {
			witnesses, against := testimony(m, raised)
			at := m.at + s.integer(map[bool]int{false: 2, true: 3}[raised])
			for _, later := range moments[i:] {
				if against || later.at > at || len(witnesses) == 0 {
					break
				}
				_, against = testimony(later, raised)
			}
			if m.at <= changed || against || len(witnesses) == 0 {
				continue
			}
			if raised, changed = !raised, at; raised {
				since = at
			}
			row := w.row([]any{map[bool]string{true: "raised", false: "cleared"}[raised], since, at}, witnesses...)
			if row.until, row.needs = m.after(at), max(row.needs, at); moments[len(moments)-1].at >= at {
				rows = append(rows, row)
			} else {
				rows = w.timed(rows, row, m, at)
			}
		}
		return rows
	}), append([]column.Field{{Name: "alarm_state", Type: varchar}}, s.times("alarm_since", "alarm_time")...)...).timedBy("alarm_time")
}

func silence(data *scope, syntax *sql.TableCall) relation {
	s := timelineOf(data, syntax)
	return s.passing(s.each(func(w *world, moments []moment) (rows []input) {
		for i, m := range moments {
			at := m.at + s.integer(0)
			silent := w.row([]any{"silent", m.at, at}, m.rows...)
			if silent.until, silent.needs = m.after(at), max(silent.needs, at); i == len(moments)-1 {
				rows = w.timed(rows, silent, m, at)
			} else if next := moments[i+1]; next.at > at {
				heard := w.row([]any{"heard", m.at, next.at}, next.rows...)
				heard.until = next.after(next.at)
				rows = append(rows, silent, heard)
			}
		}
		return rows
	}), append([]column.Field{{Name: "silence_state", Type: varchar}}, s.times("silence_since", "silence_time")...)...).timedBy("silence_time")
}
