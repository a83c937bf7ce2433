package plan

import (
	"cmp"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// onlyLookedUp reports whether the table is no source, and can only be the right side of a join.
func (t *Table) onlyLookedUp() bool {
	return t.Options["connector"] == "jdbc" || t.Options["connector"] == "http"
}

// lookupJoin returns nil if the join is no lookup. where has the conditions of the query's WHERE.
func (c *compiler) lookupJoin(left *scope, from *sql.From, where []*sql.Expr) (*scope, error) {
	join := from.Join
	right, err := c.lookupSide(left, from)
	if right == nil {
		return nil, err
	}
	if join.Kind != "INNER" && join.Kind != "LEFT" {
		return nil, c.source.Error(from.At, "a "+join.Kind+" JOIN with a lookup table is not supported", "use JOIN or LEFT JOIN")
	}
	if join.On != nil || join.Using != nil {
		where = conjuncts(join.On)
	}
	keys, err := lookupKeys(left, right, join.Using, where)
	if err == nil && slices.ContainsFunc(keys, func(k lookupKey) bool { return left.relation.readsWindow(k.value) }) {
		left.relation = left.relation.nested()
		keys, err = lookupKeys(left, right, join.Using, where)
	}
	if err != nil {
		return nil, err
	}
	found, place, err := left.lookUpRows(right.relation.table, keys, cmp.Or(join.Right.Alias.Text, join.Right.Table.Text), join.Kind == "LEFT")
	if err == nil {
		err = left.addFound(right.relation, found, place, join, keys)
	}
	if err != nil {
		return nil, c.place(from.At, err)
	}
	return left, c.spend(from.At, left.relation.size())
}

// lookupSide returns the scope of the right side, if that is a lookup table or a view that only filters and computes one.
func (c *compiler) lookupSide(left *scope, from *sql.From) (*scope, error) {
	side := from.Join.Right
	if side.Table.Text == "" {
		return nil, nil
	}
	right, err := c.named(side)
	if err != nil {
		return nil, err
	}
	r := right.relation
	switch t := r.table; {
	case c.job == nil || r.origin != nil || r.stages != nil || r.window != nil || r.expansions != nil || !t.isFile() && !t.onlyLookedUp():
		return nil, nil
	case side.AsOf == nil && t.isFile() && (!left.relation.live || from.Join.Kind == "RIGHT" || from.Join.Kind == "FULL"):
		return nil, nil
	case side.AsOf == nil || left.isProcessingTime(side.AsOf):
		return right, nil
	case t.isFile() && t.EventTime >= 0:
		return nil, nil
	}
	if _, err := left.bind(side.AsOf); err != nil {
		return nil, err
	}
	return nil, c.source.Error(side.AsOf.Start(), r.table.Name+" has no versions to take one of at this time",
		"look up its present rows with FOR SYSTEM_TIME AS OF PROCTIME(); versions need a source with a WATERMARK")
}

// isProcessingTime reports whether a value is PROCTIME(), or a column with a message's arrival.
// A column keeps its first name through views and operators.
func (s *scope) isProcessingTime(syntax *sql.Expr) bool {
	if syntax.Kind == sql.Call {
		return syntax.Text == "PROCTIME" && len(syntax.Args) == 0
	}
	e, err := s.bind(syntax)
	if err != nil || e.Index() < 0 || e.Type.Kind != column.Timestamp {
		return false
	}
	for _, t := range s.job.Tables {
		for i, f := range t.Columns {
			value := t.Values[i]
			if f.Name == e.Name() && f.Type.Equal(e.Type) && t.FollowsArrival(value) && !value.ReadsBetween(0, len(t.Payload)) {
				return true
			}
		}
	}
	return false
}

// lookUpRows repeats the scope's rows for each row of a table that has their keys. It returns the
// table's Columns, and a value that is NULL where an outer join found no row.
func (s *scope) lookUpRows(t *Table, keys []lookupKey, name string, outer bool) (found []*expr.Expr, place *expr.Expr, err error) {
	l, values, by, err := s.lookupBy(t, keys)
	if err != nil {
		return nil, nil, err
	}
	// A retraction must find the rows that were given, whatever the table has by then.
	stateless := l.Whole != nil && s.relation.changes == Appends
	var rows *expr.Expr
	if stateless {
		rows = l.Whole.Matches(by, values)
	} else {
		s.relation, rows = s.relation.enriched(l, values, by)
	}
	row, place := s.relation.expand(rows, outer)
	s.relation.expansions[len(s.relation.expansions)-1].what = l.explain(by)
	row = expr.Column(row.Index(), name, row.Type, "looked up"+meaningOf(row))
	for i := range t.Columns {
		if stateless {
			found = append(found, l.Whole.Column(i, row))
		} else {
			found = append(found, row.Field(i))
		}
	}
	return found, place, nil
}

// addFound gives the scope the right side's columns, which are over the table's, and applies the join's conditions.
func (s *scope) addFound(right *relation, found []*expr.Expr, place *expr.Expr, join *sql.Join, keys []lookupKey) error {
	r, moved := s.relation, pairUp(expressions(right.table.relation().columns), found)
	var conditions []*expr.Expr
	for _, filter := range right.filters {
		filter, _ = filter.Replace(moved)
		conditions = append(conditions, filter)
	}
	absent, err := expr.Call("IS NULL", place)
	split := len(r.columns)
	r.columns = slices.Clone(r.columns)
	for _, v := range right.columns {
		computed := v.Index() < 0
		if v.Expr, _ = v.Replace(moved); err == nil && computed && join.Kind == "LEFT" {
			v.Expr, err = expr.Call("CASE", absent, expr.Null(v.Type), v.Expr)
		}
		r.columns = append(r.columns, v)
	}
	if err != nil {
		return err
	}
	equalities, err := r.mergeUsing(join.Using, split)
	if err != nil {
		return err
	}
	s.clause, conditions = "ON", append(conditions, equalities...)
	for _, syntax := range conjuncts(join.On) {
		condition, err := s.condition(syntax)
		if err != nil {
			return err
		}
		conditions = append(conditions, condition)
	}
	switch conditions = withoutImplied(conditions, keys, moved); {
	case len(conditions) == 0:
	case join.Kind == "INNER":
		r.filters = append(r.filters, conditions...)
	case slices.ContainsFunc(conditions, r.readsWindow):
		return problem("a window's columns are not supported in this ON", "test them in WHERE")
	default:
		r.expansions[len(r.expansions)-1].On, err = expr.Call("AND", append(conditions, expr.Integer(column.Boolean, 1))...)
	}
	return err
}

// mergeUsing shows each column of USING once, with the value that it has before split, and returns the equalities.
func (r *relation) mergeUsing(names []sql.Name, split int) (equalities []*expr.Expr, err error) {
	var merged []value
	for _, name := range names {
		left, _ := find(r.columns[:split], name.Text)
		right, _ := find(r.columns[split:], name.Text)
		if left == nil || right == nil {
			return nil, problem("USING needs "+name.Text+" once in its list, and as a column of both sides", "write the condition with ON")
		}
		equal, err := expr.Call("=", left, right)
		if err != nil {
			return nil, err
		}
		for i, v := range r.columns {
			r.columns[i].shadowed = v.shadowed || v.name == name.Text
		}
		equalities, merged = append(equalities, equal), append(merged, value{name: name.Text, Expr: left})
	}
	r.columns = append(merged, r.columns...)
	return equalities, nil
}
