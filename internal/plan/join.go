package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// joining is the origin of a Join. Its expressions are all over its own columns.
type joining struct {
	sides [2]input
	outer [2]bool
	mark  bool
	keys  [2][]*expr.Expr
	// conditions are all but the equalities of the keys.
	conditions []*expr.Expr
	// anchors are those of both sides, as they come in.
	anchors  []anchor
	bounds   timeBounds
	until    []Anchor
	interval *Interval
}

func (c *compiler) join(from *sql.From, where *[]*sql.Expr) (*scope, error) {
	join, none := from.Join, new([]*sql.Expr)
	leftWhere := where
	if join.Kind == "RIGHT" || join.Kind == "FULL" { // WHERE also sees rows that the left side never had
		leftWhere = none
	}
	left, err := c.scopeWith(join.Left, leftWhere)
	if err != nil {
		return nil, err
	}
	if left.clause = "ON"; join.Right.Unnest != nil {
		return left, left.unnest(join)
	}
	if s, err := c.lookupJoin(left, from, *where); s != nil || err != nil {
		return s, err
	}
	if join.Right.AsOf != nil {
		*where = slices.DeleteFunc(*where, func(syntax *sql.Expr) bool { return left.where([]*sql.Expr{syntax}) == nil })
		return c.temporalJoin(left, from, where)
	}
	right, err := c.scopeOf(join.Right)
	if err != nil {
		return nil, err
	}
	j, s := c.startJoin(left.relation, right.relation, join.Kind)
	if err := j.on(s, join); err != nil {
		return nil, err
	}
	if join.Kind == "INNER" { // what doesn't bind yet is for a later join, or an error for WHERE to report
		*where = slices.DeleteFunc(*where, func(syntax *sql.Expr) bool { return j.add(s, syntax) == nil })
	}
	j.finish(s.relation)
	return s, c.spend(from.At, s.relation.size())
}

// startJoin returns a join with no condition yet, and its scope. The kind may also be MARK.
func (c *compiler) startJoin(left, right *relation, kind string) (*joining, *scope) {
	j := &joining{outer: [2]bool{kind == "LEFT" || kind == "FULL", kind == "RIGHT" || kind == "FULL"}, mark: kind == "MARK"}
	j.sides[0] = takeAll(left, 0, "left")
	j.sides[1] = takeAll(right, len(j.sides[0].columns), "right")
	width := len(j.sides[0].columns) + len(j.sides[1].columns)
	if j.mark {
		width++
	}
	r := over(j, width, left, right)
	for i, side := range j.sides {
		r.columns = append(r.columns, side.named()...)
		for _, a := range moveAnchors(side.relation.anchors, side.forward()) {
			a.family, a.nullable = a.family+fmt.Sprint(" side ", i), a.nullable || j.outer[1-i]
			j.anchors = append(j.anchors, a)
		}
	}
	return j, &scope{compiler: c, relation: r, clause: "ON"}
}

// sideOf returns the one input that an expression reads, or -1.
func (j *joining) sideOf(e *expr.Expr) int {
	switch split := len(j.sides[0].columns); {
	case e.Reads(split) == e.ReadsBetween(0, split):
		return -1
	case e.Reads(split):
		return 1
	default:
		return 0
	}
}

// on applies a join's ON or USING.
func (j *joining) on(s *scope, join *sql.Join) error {
	for _, syntax := range conjuncts(join.On) {
		if err := j.add(s, syntax); err != nil {
			return err
		}
	}
	var merged []value
	r, split := s.relation, len(j.sides[0].relation.columns)
	for _, name := range join.Using {
		var pair [2]*expr.Expr
		for side, columns := range [][]value{r.columns[:split], r.columns[split:]} {
			var err error
			if pair[side], err = (&scope{compiler: s.compiler, relation: &relation{columns: columns}}).identifier(name.Text); err != nil {
				return s.place(name.At, err)
			}
		}
		either, err := expr.Call("COALESCE", pair[:]...)
		if err == nil {
			err = j.equate(pair[0], pair[1])
		}
		if err != nil {
			return s.place(name.At, err)
		}
		if !j.outer[1] {
			either = pair[0]
		}
		for i, v := range r.columns {
			r.columns[i].shadowed = v.shadowed || v.name == name.Text
		}
		merged = append(merged, value{name: name.Text, Expr: either})
	}
	r.columns = append(merged, r.columns...)
	return nil
}

// add binds one condition. With an error, the join has not changed.
func (j *joining) add(s *scope, syntax *sql.Expr) error {
	condition, err := s.condition(syntax)
	if err != nil {
		return err
	}
	if syntax.Kind == sql.Call && syntax.Text == "=" {
		pair, err := s.bindAll(syntax.Args)
		if err == nil && j.sideOf(pair[0])+j.sideOf(pair[1]) == 1 && j.equate(pair[0], pair[1]) == nil {
			return nil
		}
	}
	j.noteBounds(s, syntax)
	j.conditions = append(j.conditions, condition)
	return nil
}

// equate makes keys of two values, one from each side.
func (j *joining) equate(a, b *expr.Expr) error {
	pair, err := expr.Unify(a, b)
	if err != nil {
		return err
	}
	if !pair[0].Type.IsInteger() && pair[0].Type.IsNumber() { // NaN has one key, and a cast may round
		equal, err := expr.Call("=", a, b)
		if err != nil {
			return err
		}
		j.conditions = append(j.conditions, equal)
	}
	if a.Type.Kind == b.Type.Kind && a.Type.Scale == b.Type.Scale && len(a.Type.Fields) == 0 {
		pair = []*expr.Expr{a, b} // their keys agree as they are, and they stay anchors
	}
	j.keys[j.sideOf(a)], j.keys[j.sideOf(b)] = append(j.keys[j.sideOf(a)], pair[0]), append(j.keys[j.sideOf(b)], pair[1])
	return nil
}

func (j *joining) lower(l *lowering, d *demand) (*Node, error) {
	plan := &Join{Outer: j.outer, Mark: j.mark, Until: j.until, Interval: j.interval}
	on := &demand{filters: j.conditions}
	var filters [2][]*expr.Expr
	for i, side := range j.sides {
		if !j.outer[1-i] && (i == 0 || !j.mark) {
			filters[i] = d.push(side.backward())
		}
		if !j.outer[i] && (i == 1 || !j.mark) {
			filters[i] = append(filters[i], on.push(side.backward())...)
		}
	}
	plan.Conditions = on.filters
	own := slices.Concat(j.keys[0], j.keys[1], plan.Conditions)
	n, used, timed := &Node{Operation: plan}, d.uses(own...), j.until != nil || j.interval != nil
	var keyScopes [2][]string
	for i, side := range j.sides {
		in, err := l.input(side, filters[i], used[len(n.Columns):], timed)
		if err != nil {
			return nil, err
		}
		local := take(nil, 0, "key", side.columns...).forward()
		for _, key := range j.keys[i] {
			key, _ = key.Replace(local)
			plan.Keys[i] = append(plan.Keys[i], key)
		}
		if keyScopes[i], n.scopes = scopesOf(plan.Keys[i], in.scopes), append(n.scopes, in.scopes...); j.outer[1-i] {
			clear(n.scopes[len(n.Columns):])
		}
		if !timed && !l.expires(in) {
			l.unbounded = append(l.unbounded, "a join with no window or interval keeps every row")
		}
		n.Inputs, n.Columns, n.Changes = append(n.Inputs, in), append(n.Columns, in.Columns...), max(n.Changes, in.Changes)
	}
	if j.mark {
		n.Columns, n.scopes = append(n.Columns, fields([]value{{name: "matched", Expr: j.matched()}})...), append(n.scopes, "")
	}
	for i, key := range keyScopes[0] {
		if key != keyScopes[1][i] {
			keyScopes[0][i] = ""
		}
	}
	l.partition(keyScopes[0])
	n.Changes, n.steps = j.changes(n.Changes), []string{j.explain(plan.Conditions)}
	n.meaning = fmt.Sprint(j.outer, j.mark, len(j.keys[0]), j.until, j.interval, meaningOf(own...))
	return n, nil
}

func (j *joining) explain(conditions []*expr.Expr) string {
	var parts []string
	for i, key := range j.keys[0] {
		parts = append(parts, key.String()+" = "+j.keys[1][i].String())
	}
	for _, condition := range conditions {
		parts = append(parts, condition.String())
	}
	kind := "join them"
	if j.interval != nil {
		kind += " within an interval"
	} else if j.until != nil {
		kind += " by window"
	}
	if j.outer != [2]bool{} {
		kind += ", keeping unmatched rows,"
	}
	if parts == nil {
		return kind + " in every pair"
	}
	return kind + " on " + strings.Join(parts, " AND ")
}
