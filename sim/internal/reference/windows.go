package reference

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/sql"
)

var boundNames = []string{"window_start", "window_end", "window_time"}

// window is a set of windows, in microseconds. They start at the offset plus each multiple of the slide.
type window struct {
	size, slide, offset int64
	// columns are window_start, window_end and window_time.
	columns []named
}

// starts returns those of the first and the last window that hold a time.
func (w *window) starts(at int64) (first, last int64) {
	return floorTo(at-w.size-w.offset, w.slide) + w.offset + w.slide, floorTo(at-w.offset, w.slide) + w.offset
}

// isBound reports whether a term is one of the window's columns. The window may be nil.
func (w *window) isBound(e *term) bool {
	return w != nil && slices.ContainsFunc(w.columns, func(c named) bool { return c.term == e })
}

func (c catalog) window(syntax *sql.Window) (relation, error) {
	s, err := c.scopeOf(syntax.Data)
	bounds := s.addWindow(syntax, s.identifier(syntax.Time.Text), mapped(syntax.PartitionBy, s.bind))
	return s.withBounds(bounds), err
}

// withBounds lets a window's columns take the place of those of a window before it.
func (r relation) withBounds(bounds []named) relation {
	end := *bounds[1].term
	for _, bound := range bounds {
		bound.windowEnd = &end
	}
	r.columns = append(slices.DeleteFunc(slices.Clone(r.columns), func(c named) bool { return slices.Contains(boundNames, c.name) }), bounds...)
	return r
}

// addWindow puts each row into its windows, and returns their columns.
func (s *scope) addWindow(syntax *sql.Window, at *term, keys []*term) (bounds []named) {
	length := func(syntax *sql.Expr) int64 {
		if syntax == nil {
			return 0
		}
		n, _ := s.bind(syntax).value.(int64)
		return n
	}
	w := &window{size: length(syntax.Size), slide: length(cmp.Or(syntax.Slide, syntax.Size)), offset: length(syntax.Offset)}
	switch function := syntax.Function.Text; {
	case w.size <= 0 || w.slide <= 0:
		s.relation, bounds = s.windowed(at, []*term{lacking("this use of " + function)}, nil)
	case function == "SESSION":
		s.relation, bounds = s.sessions(at, keys, w.size)
	case function == "CUMULATE":
		s.relation, bounds = s.windowed(at, nil, func(_ *input, at int64) (windows [][]any) {
			start := floorTo(at-w.offset, w.size) + w.offset
			for end := start + w.size; end > at; end -= w.slide {
				windows = append(windows, []any{start, end})
			}
			return windows
		})
	case s.table == nil || s.window != nil || s.grouped || at != s.table.time:
		s.relation, bounds = s.windowed(at, nil, func(_ *input, at int64) (windows [][]any) {
			for start, last := w.starts(at); start <= last; start += w.slide {
				windows = append(windows, []any{start, start + w.size})
			}
			return windows
		})
	default:
		for i, name := range boundNames {
			after := []int64{0, w.size, w.size - millisecond}[i]
			w.columns = append(w.columns, named{name, &term{
				op: name, typ: timestampOf(3), traits: at.with(traits{readsRow: true}), isEventTime: name == "window_time",
				eval: func(in *input) any { return in.windowStart + after },
			}})
		}
		s.window, bounds = w, w.columns
	}
	return bounds
}

// windowed copies each row for the start and end of each of its windows.
func (r relation) windowed(time *term, reads []*term, windows func(row *input, at int64) [][]any) (relation, []named) {
	return r.bounded(append(reads, time), func(w *world) (rows []input) {
		all := r.rows(w)
		rows = make([]input, 0, len(all))
		for i := range all {
			value := time.eval(&all[i])
			if inDoubt(value) || inDoubt(evaluate(reads, &all[i])) {
				w.giveUp("a row's time or zone is in doubt")
			}
			if at, known := value.(int64); known {
				for _, bounds := range windows(&all[i], at) {
					rows = append(rows, w.inWindow(&all[i], bounds))
				}
			}
		}
		return rows
	})
}

func (w *world) inWindow(row *input, bounds []any) input {
	copied := w.row(bounds, row)
	_, end := ends(bounds[1])
	copied.until = max(copied.until, end.(int64))
	return copied
}

// bounded is for rows whose own values are their window's start and end.
func (r relation) bounded(reads []*term, rows func(*world) []input) (relation, []named) {
	start, end := own(0, timestampOf(3)), own(1, timestampOf(3))
	last := lazy(end.typ, []*term{end}, func(in *input) any {
		return overSpans(func(v []any) any { return v[0].(int64) - millisecond }, end.eval(in))
	})
	last.op, last.isEventTime = "window_time", true
	return derived([]relation{r}, reads, rows).carrying(0, r), []named{{boundNames[0], start}, {boundNames[1], end}, {boundNames[2], last}}
}

// sessions gives a row bounds from those that it has with the certain rows, to those that it has with all.
func (r relation) sessions(time *term, keys []*term, gap int64) (relation, []named) {
	return r.bounded(append(keys, time), func(w *world) (rows []input) {
		for _, part := range w.timelines(r.rows(w), keys, time) {
			times := mapped(part, func(row input) int64 { return time.eval(&row).(int64) })
			firsts, lasts := make([]any, len(part)), make([]any, len(part))
			reach(part, times, gap, slices.All, func(i int, sure, possible int64) { firsts[i] = hull([]any{possible, sure}) })
			reach(part, times, gap, slices.Backward, func(i int, sure, possible int64) { lasts[i] = hull([]any{sure + gap, possible + gap}) })
			for i := range part {
				rows = append(rows, w.inWindow(&part[i], []any{firsts[i], lasts[i]}))
			}
		}
		return rows
	})
}

// reach walks rows in one direction, and tells each where its session began: with certain rows alone, and with all.
func reach(rows []input, times []int64, gap int64, walk func([]int64) iter.Seq2[int, int64], tell func(i int, sure, possible int64)) {
	type run struct {
		began, latest int64
		exists        bool
	}
	extended := func(r run, at int64) run {
		if !r.exists || max(at-r.latest, r.latest-at) > gap {
			return run{at, at, true}
		}
		return run{r.began, at, true}
	}
	var sure, possible run
	for i, at := range walk(times) {
		possible = extended(possible, at)
		if tell(i, extended(sure, at).began, possible.began); !rows[i].optional {
			sure = extended(sure, at)
		}
	}
}

// calendar puts each row into its day, week, month, quarter or year, in its own zone.
func (c catalog) calendar(syntax *sql.TableCall) (relation, error) {
	s, err := c.scopeOf(syntax.Data)
	args := append(mapped(syntax.Args, s.bind), constant(varchar, "UTC"), nil)
	unit, _ := args[0].value.(string)
	unit, fromMonday := strings.CutPrefix(strings.ToUpper(unit), "ISO")
	zone, months, days := args[1], unitMonths[unit], int(unitLengths[unit]/day)
	if months+days == 0 {
		return lackingRelation("this unit of CALENDAR"), err
	}
	r, bounds := s.windowed(s.identifier(syntax.Time.Text), []*term{zone}, func(row *input, at int64) [][]any {
		name, _ := zone.eval(row).(string)
		location := zoneNamed(name)
		if location == nil { // a row of an unknown zone is in no window
			return nil
		}
		local := instant(at).In(location)
		year, month, date := local.Date()
		if months > 0 {
			month, date = month-(month-1)%time.Month(months), 1
		} else if fromMonday {
			date -= (int(local.Weekday()) + 6) % 7
		} else if days == 7 {
			date -= int(local.Weekday())
		}
		first := time.Date(year, month, date, 0, 0, 0, 0, time.UTC)
		return [][]any{{firstReaching(first, location), firstReaching(first.AddDate(0, months, days), location)}}
	})
	return r.withBounds(bounds), err
}

// timelines returns each key's rows that have a time, in its order. It gives up if one is in doubt.
func (w *world) timelines(rows []input, keys []*term, time *term) [][]input {
	rows = slices.DeleteFunc(rows, func(row input) bool { return time.eval(&row) == nil })
	if slices.ContainsFunc(rows, func(row input) bool { return inDoubt(time.eval(&row)) }) {
		w.giveUp("a row's time is in doubt")
		return nil
	}
	parts := w.partitions(rows, keys)
	for _, part := range parts {
		sortRows(part, []ordering{{term: time}})
	}
	return parts
}
