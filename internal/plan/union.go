package plan

import (
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// uniting is the origin of UNION ALL.
type uniting struct{ inputs []input }

func (c *compiler) setOperation(from *sql.From) (*relation, error) {
	left, err := c.query(from.Set.Left)
	if err != nil {
		return nil, err
	}
	right, err := c.query(from.Set.Right)
	if err != nil {
		return nil, err
	}
	if len(left.columns) != len(right.columns) {
		return nil, c.source.Error(from.At, fmt.Sprintf("%s has %d columns on its left and %d on its right", from.Set.Operator, len(left.columns), len(right.columns)),
			"select as many on both sides, with NULL where one has no value")
	}
	sides, values := [2]*relation{left, right}, [2][]*expr.Expr{expressions(left.columns), expressions(right.columns)}
	var r *relation
	if from.Set.Operator == "UNION" {
		r, err = union(sides, values)
	} else {
		r, err = c.compareSides(from, sides, values)
	}
	if err != nil {
		return nil, c.place(from.At, err)
	}
	for i, v := range left.columns {
		r.columns[i].name, r.columns[i].syntax = v.name, v.syntax
	}
	if from.Set.All && from.Set.Operator == "UNION" {
		r.origin.(*uniting).keepAnchors(r)
	}
	if from.Set.All || from.Set.Operator != "UNION" {
		return r, nil
	}
	l := &clauses{items: r.columns}
	if r, err = (&scope{compiler: c}).distinct(r, from.At, l); err == nil {
		r.columns = l.items
	}
	return r, err
}

// union returns the rows of two relations, as values that are cast to common types. Its columns have no names.
func union(sides [2]*relation, values [2][]*expr.Expr) (*relation, error) {
	u := &uniting{[]input{{relation: sides[0]}, {relation: sides[1]}}}
	r := over(u, len(values[0]), sides[:]...)
	for i := range values[0] {
		pair, err := expr.Unify(values[0][i], values[1][i])
		if err != nil {
			return nil, err
		}
		merged := columnFor(i, "union"+meaningOf(pair[1]), pair[0])
		for side := range u.inputs {
			in := &u.inputs[side]
			in.values, in.columns = append(in.values, pair[side]), append(in.columns, merged)
		}
		r.columns = append(r.columns, value{Expr: merged})
		a, isLeft := anchorOf(sides[0].anchors, values[0][i])
		if b, isRight := anchorOf(sides[1].anchors, values[1][i]); isLeft && isRight {
			r.anchors = append(r.anchors, a.merged(b, merged))
		}
	}
	return r, nil
}

// keepAnchors gives the union each side's own anchors, in columns that are NULL for the other side's
// rows, unless the selected columns already say when every row is final.
func (u *uniting) keepAnchors(r *relation) {
	dated := func(in input) bool { return datedOnly(in.relation.anchors) != nil }
	inTime := dated(u.inputs[0]) && dated(u.inputs[1]) || slices.ContainsFunc(r.anchors, func(a anchor) bool { return a.dated })
	if !inTime || slices.ContainsFunc(r.anchors, func(a anchor) bool { return a.ends() && !a.nullable }) {
		return
	}
	for side := range u.inputs {
		own, other := &u.inputs[side], &u.inputs[1-side]
		for _, a := range own.relation.anchors {
			if !a.dated && dated(*own) {
				continue
			}
			column := columnFor(r.width, fmt.Sprint("union side ", side), a.Expr)
			own.values, own.columns = append(own.values, a.Expr), append(own.columns, column)
			other.values, other.columns = append(other.values, expr.Null(a.Type)), append(other.columns, column)
			r.anchors = append(r.anchors, anchor{Expr: column, before: a.before, after: a.after, dated: true, family: fmt.Sprint(a.family, " part ", side), nullable: true})
			r.width, r.originWidth = r.width+1, r.originWidth+1
		}
	}
}

// merged returns the anchor of a value that is that of two others.
func (a anchor) merged(b anchor, value *expr.Expr) anchor {
	return anchor{
		value, max(a.before, b.before), max(a.after, b.after), a.isTime && b.isTime, max(a.lag, b.lag), a.dated || b.dated,
		digest([]byte(a.family + "," + b.family)), a.nullable || b.nullable,
	}
}

func (u *uniting) lower(l *lowering, d *demand) (*Node, error) {
	n, filters := &Node{Operation: &Union{}, steps: []string{"take the rows of both"}}, d.filters
	d.filters = nil
	for _, in := range u.inputs {
		side, err := l.input(in, (&demand{filters: filters}).push(in.backward()), d.used, d.timed)
		if err != nil {
			return nil, err
		}
		if n.Inputs == nil {
			n.Columns, n.scopes = side.Columns, slices.Clone(side.scopes)
		}
		for i, key := range side.scopes {
			if key != n.scopes[i] {
				n.scopes[i] = ""
			}
		}
		n.Inputs, n.Changes = append(n.Inputs, side), max(n.Changes, side.Changes)
	}
	return n, nil
}
