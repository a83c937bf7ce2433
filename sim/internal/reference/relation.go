package reference

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sql"
)

// relation is a query with the views that it reads written out, so all of its terms are over one table's rows.
// A job's query has at most one window and one grouping. Relations share their slices, and never change them.
type relation struct {
	table  *Table
	window *window
	// where filters the rows, and having the groups.
	where, having []*term
	grouped       bool
	keys          []*term
	columns       []named
	// unjudged says why it doesn't have this shape.
	unjudged string
}

type named struct {
	name string
	*term
}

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

func (r *relation) setWindow(function string, size, slide, offset *sql.Expr) {
	length := func(syntax *sql.Expr) int64 {
		if syntax == nil {
			return 0
		}
		n, _ := (&scope{relation: *r}).bind(syntax).value.(int64)
		return n
	}
	w := &window{size: length(size), slide: length(slide), offset: length(offset)}
	if function != "TUMBLE" && function != "HOP" || r.window != nil || r.grouped || r.table.time == nil || w.size <= 0 || w.slide <= 0 {
		r.unjudged = "the reference evaluator lacks this use of " + function
	}
	for i, name := range []string{"window_start", "window_end", "window_time"} {
		after := []int64{0, w.size, w.size - millisecond}[i]
		bound := &term{op: name, typ: timestampOf(3), eval: func(in *input) any { return in.windowStart + after }}
		if bound.readsRow = true; r.table.time != nil {
			bound.traits = bound.with(r.table.time.traits)
		}
		w.columns = append(w.columns, named{name, bound})
	}
	r.window = w
}

func (r relation) renamed(names []sql.Name) relation {
	r.columns = slices.Clone(r.columns)
	for i := range min(len(names), len(r.columns)) {
		r.columns[i].name = names[i].Text
	}
	return r
}

func (r *relation) filter(condition *term) {
	if r.grouped {
		r.having = append(slices.Clip(r.having), condition)
	} else {
		r.where = append(slices.Clip(r.where), condition)
	}
}

func (r *relation) group(keys []*term) {
	if r.grouped {
		r.unjudged = "the reference evaluator lacks aggregates over aggregates"
	}
	r.grouped, r.keys = true, keys
}

// selected applies a query's clauses to the relation in its FROM.
func (r relation) selected(q *sql.Select, qualifier string) relation {
	s := &scope{relation: r, qualifier: qualifier}
	if q.Where != nil {
		s.filter(s.bind(q.Where))
	}
	var keys []*term
	var keySyntax []*sql.Expr
	for _, key := range q.GroupBy {
		if key.Kind != sql.Call || key.Text != "TUMBLE" && key.Text != "HOP" {
			keySyntax = append(keySyntax, key)
			continue
		}
		lengths := append(slices.Clone(key.Args[1:]), nil) // the slide, the size and any offset
		if key.Text == "TUMBLE" {
			lengths = slices.Insert(lengths, 0, lengths[0])
		}
		s.setWindow(key.Text, lengths[1], lengths[0], lengths[2])
		keys = append(keys, s.window.columns[0].term)
	}
	s.aliases = s.items(q.Items)
	for _, key := range keySyntax {
		if n, err := strconv.Atoi(key.Text); key.Kind == sql.Number && err == nil && n >= 1 && n <= len(s.aliases) {
			keys = append(keys, s.aliases[n-1].term)
		} else {
			keys = append(keys, s.bind(key))
		}
	}
	if q.Grouped || q.Having != nil || s.sawAggregate {
		s.groupBy(keys, q.Items)
	}
	if q.Having != nil {
		s.filter(s.bind(q.Having))
	}
	if q.Distinct {
		s.groupBy(termsOf(s.aliases), q.Items)
	}
	if len(q.OrderBy) > 0 || q.Limit >= 0 || q.Offset > 0 {
		s.unjudged = "the reference evaluator lacks ORDER BY, LIMIT and OFFSET"
	}
	s.columns = s.aliases
	return s.relation
}

// groupBy binds the select list again, now that some of its parts are keys.
func (s *scope) groupBy(keys []*term, items []sql.Item) {
	s.group(keys)
	s.ownKeys, s.aliases = keys, nil
	s.aliases = s.items(items)
}

// asKey makes the two zeros one value, if the term is one of the query's keys. That is all that sets a
// group's rows apart, so whatever else needs no aggregate can be computed from any one of them.
func (s *scope) asKey(e *term) *term {
	if !holdsFloat(e.typ) || !slices.ContainsFunc(s.ownKeys, e.same) {
		return e
	}
	return strict(e.typ, []*term{e}, func(v []any) any { return unsignZeros(v[0]) })
}

func holdsFloat(t column.Type) bool {
	return isFloat(t) || slices.ContainsFunc(t.Fields, func(f column.Field) bool { return holdsFloat(f.Type) })
}

func unsignZeros(value any) any {
	switch v := value.(type) {
	case float64:
		if v == 0 {
			return math.Abs(v)
		}
	case []any:
		return mapped(v, unsignZeros)
	}
	return value
}

func (s *scope) items(items []sql.Item) (list []named) {
	for _, item := range items {
		switch syntax := item.Value; {
		case syntax.Kind == sql.Identifier || syntax.Kind == sql.Field:
			list = append(list, named{cmp.Or(item.Alias.Text, syntax.Text), s.bind(syntax)})
		case syntax.Kind != sql.Star:
			list = append(list, named{cmp.Or(item.Alias.Text, unnamed(len(list))), s.bind(syntax)})
		case len(syntax.Args) == 0 || s.qualifies(syntax.Args[0]):
			for _, c := range s.columns {
				list = append(list, named{c.name, s.asKey(c.term)})
			}
		default:
			row := s.bind(syntax.Args[0])
			for _, f := range row.typ.Fields {
				list = append(list, named{f.Name, s.asKey(field(row, f.Name))})
			}
			s.unjudged = cmp.Or(s.unjudged, row.unjudged)
		}
	}
	return list
}

func unnamed(position int) string { return "EXPR$" + strconv.Itoa(position) }

func termsOf(columns []named) []*term { return mapped(columns, func(c named) *term { return c.term }) }
