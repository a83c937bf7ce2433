package reference

import (
	"cmp"
	"math"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sql"
)

// scopeOf returns the names that a FROM clause offers.
func (c catalog) scopeOf(from *sql.From) (*scope, error) {
	r, err := c.from(from, nil)
	return c.scope(r), err
}

func (c catalog) scope(r relation) *scope { return &scope{relation: r, catalog: c} }

// from takes the query's WHERE, which may say what a comma joins by.
func (c catalog) from(from *sql.From, where *sql.Expr) (r relation, err error) {
	name := from.Table.Text
	switch {
	case from.Join != nil:
		return c.join(from.Join, where)
	case from.Query != nil:
		r, err = c.query(from.Query)
	case from.Set != nil:
		r, err = c.setOperation(from.Set)
	case from.Window != nil:
		name = from.Window.Data.Table.Text
		r, err = c.window(from.Window)
	case from.Call != nil && from.Call.Function.Text == "CALENDAR":
		name = from.Call.Data.Table.Text
		r, err = c.calendar(from.Call)
	case from.Call != nil:
		name = from.Call.Data.Table.Text
		r, err = c.tableCall(from.Call)
	case from.Match != nil:
		r, err = c.match(from.Match)
	case from.Unnest != nil:
		r = lackingRelation("an UNNEST that is joined to nothing")
	default:
		r, err = c.lookUp(from.Table)
	}
	return r.aliased(from, name), err
}

func (r relation) aliased(from *sql.From, name string) relation {
	r = r.renamed(from.Columns)
	r.qualified = []qualified{{cmp.Or(from.Alias.Text, name), r.columns}}
	return r
}

// unnest joins each row to the elements of its array.
func (c catalog) unnest(left relation, join *sql.Join) relation {
	array := asArray(c.scope(left).bind(join.Right.Unnest.Array))
	element := own(0, elementType(array))
	var elements relation
	for _, f := range element.typ.Fields {
		elements.columns = append(elements.columns, named{f.Name, field(element, f.Name)})
	}
	if element.typ.Kind != column.Row {
		elements.columns = []named{{cmp.Or(join.Right.Alias.Text, unnamed(0)), element}}
	}
	if join.Right.Unnest.Ordinality {
		elements.columns = append(elements.columns, named{"ORDINALITY", own(1, integer)})
	}
	j := c.newJoin(left, elements.aliased(join.Right, ""), join)
	return j.relation([]*term{array}, func(w *world) (rows []input) {
		lefts := left.rows(w)
		for i := range lefts {
			value := array.eval(&lefts[i])
			if isVague(value) {
				w.giveUp("an array is in doubt")
			}
			values, _ := value.([]any)
			candidates := make([]*input, len(values))
			for n, value := range values {
				row := w.row([]any{value, int64(n + 1)})
				candidates[n] = &row
			}
			rows = j.extend(w, rows, &lefts[i], candidates)
		}
		return rows
	})
}

// setOperation numbers the two sides' rows by the part that they are in.
func (c catalog) setOperation(set *sql.SetOperation) (relation, error) {
	left, err := c.query(set.Left)
	if err != nil {
		return left, err
	}
	right, err := c.query(set.Right)
	var times []*term
	both := derived([]relation{left, right}, nil, func(w *world) []input {
		rows, rights := w.wrapped(left.rows(w)), right.rows(w)
		for i := range rights {
			rows = append(rows, w.row(nil, nil, &rights[i]))
		}
		for i := range rows { // both sides wait as long as the slower
			rows[i].until = min(rows[i].until, math.MaxInt64-w.gaps) + w.gaps
		}
		return rows
	})
	for i := range min(len(left.columns), len(right.columns)) {
		a, b := left.columns[i], right.columns[i]
		either := call("COALESCE", through(0, a.term), through(1, b.term))
		if either.isEventTime = a.isEventTime && b.isEventTime; either.isEventTime {
			both.time, times = cmp.Or(both.time, either), append(times, either)
		}
		both.columns = append(both.columns, named{a.name, either})
	}
	if both.reads = append(both.reads, times...); set.Operator == "UNION" && set.All {
		return both, err
	}
	both = both.distinct()
	r := derived([]relation{both}, nil, func(w *world) (rows []input) {
		groups := both.rows(w)
		for i, g := range groups {
			if g.group.unknown {
				w.giveUp("the rows of " + set.Operator + " are in doubt")
			}
			must, may := sides(g.group.must), sides(g.group.may)
			least, most := copiesOf(set, must[0], must[1], may[1]), copiesOf(set, may[0], may[1], must[1])
			for n := range most {
				rows = append(rows, w.row(nil, &groups[i]))
				rows[len(rows)-1].optional = n >= least
			}
		}
		return rows
	})
	return r.carrying(0, both), err
}

func sides(rows []input) (counts [2]int) {
	for _, row := range rows {
		counts[len(row.parts)-1]++
	}
	return counts
}

// copiesOf takes how often the left side has a row, and the right side: as what adds rows, and as what takes them away.
func copiesOf(set *sql.SetOperation, left, right, subtracted int) int {
	if !set.All {
		left = min(left, 1)
	}
	switch set.Operator {
	case "UNION":
		return min(left+right, 1)
	case "INTERSECT":
		return min(left, right)
	default:
		return max(left-subtracted, 0)
	}
}

// distinct groups by all columns. The relation must have no grouping yet.
func (r relation) distinct() relation {
	s := &scope{relation: r, ownKeys: termsOf(r.columns)}
	s.group(s.ownKeys)
	s.columns = slices.Clone(s.columns)
	for i, c := range s.columns {
		s.columns[i].term = s.asKey(c.term)
	}
	return s.relation
}
