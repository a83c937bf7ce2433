package plan

import (
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/aggregate"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

func isRanking(name string) bool {
	return name == "ROW_NUMBER" || name == "RANK" || name == "DENSE_RANK"
}

// ranking is the origin of a Rank.
type ranking struct {
	input
	call   *analyticCall
	number *expr.Expr
	until  []Anchor
}

func (s *scope) rankingCall(syntax *sql.Expr) (*analyticCall, error) {
	if len(syntax.Args) > 0 || syntax.Filter != nil || syntax.Over.Frame != nil {
		return nil, problem(syntax.Text+" takes no arguments, FILTER or frame", "write "+syntax.Text+"() OVER (PARTITION BY keys ORDER BY value)")
	}
	return &analyticCall{result: column.Type{Kind: column.BigInt}, meaning: syntax.Text}, nil
}

// ranked is overWindow for one ranking.
func (c *compiler) ranked(r *relation, calls []*analyticCall, carried []*expr.Expr) (*sequenceOutput, error) {
	call := calls[0]
	o := &ranking{input: take(r, 0, "ranked", slices.Concat(carried, call.keys, call.order)...), call: call}
	o.number = expr.Column(len(o.columns), call.syntax.Text+"()", call.result, call.meaning+call.window())
	out := &sequenceOutput{relation: over(o, len(o.columns)+1, r), carried: o.columns[:len(carried)], results: []*expr.Expr{o.number}}
	var anchors []anchor
	if o.until, anchors = partitionAnchors(r.anchors, call.keys, true); o.until != nil {
		out.relation.changes = max(r.changes, Revises)
	} else if time, descending := o.timeOrder(); time.isTime && !descending {
		// Only an earlier row changes a row's number.
		anchors, out.relation.changes = []anchor{time.widened(0, 0)}, max(r.changes, Revises)
	} else {
		out.relation.changes = Updates
	}
	out.relation.anchors = moveAnchors(anchors, o.forward())
	return out, c.spend(call.syntax.At, out.relation.size())
}

// timeOrder returns the anchor that the rows are ordered by first, if there is one.
func (o *ranking) timeOrder() (time anchor, descending bool) {
	if len(o.call.order) == 0 {
		return time, false
	}
	ordering := o.call.syntax.Over.OrderBy[0]
	if time, _ = anchorOf(o.relation.anchors, o.call.order[0]); time.nullable && ordering.NullsFirst {
		return anchor{}, false // a row with no time can come whenever, and goes before all others
	}
	return time, ordering.Descending
}

// limit returns the highest number that the filters let through, or -1, and the filters that it doesn't make needless.
func (o *ranking) limit(filters []*expr.Expr) (limit int64, rest []*expr.Expr) {
	limit = -1
	for _, filter := range filters {
		most, bounds, exactly := o.bound(filter)
		if bounds && (limit < 0 || most < limit) {
			limit = max(most, 0)
		}
		if !exactly {
			rest = append(rest, filter)
		}
	}
	return limit, rest
}

// bound reads a filter such as number <= 3. Exactly says that it lets every lower number through.
func (o *ranking) bound(filter *expr.Expr) (most int64, bounds, exactly bool) {
	args, operator := filter.Args(), filter.Name()
	if operator == "AND" {
		most, _ = o.limit(args)
		return most, most >= 0, false
	}
	if len(args) != 2 {
		return 0, false, false
	}
	if args[1].ID() == o.number.ID() {
		args, operator = []*expr.Expr{args[1], args[0]}, map[string]string{">": "<", ">=": "<=", "=": "="}[operator]
	}
	constant := args[1].Constant()
	if args[0].ID() != o.number.ID() || constant == nil || !constant.Type.IsInteger() || constant.Nulls[0] {
		return 0, false, false
	}
	if most = max(constant.Ints[0], 0); operator == "<" {
		most--
	}
	bounds = operator == "<" || operator == "<=" || operator == "="
	return most, bounds, bounds && (operator != "=" || most == 1)
}

func (o *ranking) lower(l *lowering, d *demand) (*Node, error) {
	forward, keys := o.forward(), map[expr.ID]*expr.Expr{}
	plan := &Rank{Function: o.call.syntax.Text, Until: o.until}
	var own []*expr.Expr
	for _, key := range o.call.keys {
		e := forward[key.ID()]
		keys[e.ID()], own, plan.Keys = key, append(own, e), append(plan.Keys, e.Index())
	}
	for i, key := range o.call.order {
		e, ordering := forward[key.ID()], o.call.syntax.Over.OrderBy[i]
		own, plan.Order.Keys = append(own, e), append(plan.Order.Keys, OrderKey{e.Index(), ordering.Descending, ordering.NullsFirst})
	}
	filters := d.push(keys)
	plan.Order.Limit, d.filters = o.limit(d.filters)
	used := d.uses(own...)
	plan.Numbered = used[len(o.columns)]
	time, descending := o.timeOrder()
	byTime := time.isTime && !descending
	timed := o.until != nil || byTime && (d.timed || l.waits)
	if r := o.relation; plan.Order.Limit == 1 && plan.Function == "ROW_NUMBER" && time.isTime && len(o.call.order) == 1 &&
		r.origin == nil && r.stages == nil && l.job != nil && (o.until != nil || !timed) {
		return o.lowerAsAggregate(l, filters, used, descending)
	}
	in, err := l.input(o.input, filters, used, timed)
	if err != nil {
		return nil, err
	}
	if byTime && o.until == nil {
		plan.Time = &Anchor{Column: plan.Order.Keys[0].Column, After: time.after}
	}
	return l.rank(in, plan), nil
}

// lowerAsAggregate is for a key's first or latest row, which merges, so that a gateway ships only its own.
func (o *ranking) lowerAsAggregate(l *lowering, filters []*expr.Expr, used []bool, descending bool) (*Node, error) {
	r, name := o.relation.clone(), map[bool]string{false: "FIRST_VALUE", true: "LAST_VALUE"}[descending]
	r.filters = append(r.filters, filters...)
	var keys []value
	for _, key := range o.call.keys {
		keys = append(keys, value{Expr: key})
	}
	kept := []*expr.Expr{o.call.order[0]}
	for i, e := range o.values {
		if used[i] && !slices.ContainsFunc(slices.Concat(kept, o.call.keys), func(other *expr.Expr) bool { return other.ID() == e.ID() }) {
			kept = append(kept, e)
		}
	}
	row, err := expr.Call("ROW", kept...)
	if err != nil {
		return nil, l.place(o.call.syntax.At, err)
	}
	f, err := aggregate.Bind(name, false, []*expr.Expr{row, kept[0]})
	if err != nil {
		return nil, l.place(o.call.syntax.At, err)
	}
	chosen := call{f, expr.Placeholder(name, f.Result, row, kept[0])}
	groups, grouped, err := l.group(r, o.call.syntax.At, keys, []call{chosen})
	if err != nil {
		return nil, err
	}
	row = grouped[chosen.placeholder.ID()]
	for i, e := range kept {
		grouped[e.ID()] = row.Field(i)
	}
	found, err := expr.Call("IS DISTINCT FROM", row.Field(0), expr.Null(kept[0].Type)) // no row without a time is chosen
	if err != nil {
		return nil, l.place(o.call.syntax.At, err)
	}
	var outputs []*expr.Expr
	for _, e := range o.values {
		outputs = append(outputs, grouped[e.ID()])
		if grouped[e.ID()] == nil {
			outputs[len(outputs)-1] = expr.Null(e.Type)
		}
	}
	groups.filters = append(groups.filters, found)
	return l.relation(groups, append(outputs, expr.Integer(column.BigInt, 1)), false)
}

func (l *lowering) rank(in *Node, plan *Rank) *Node {
	n := &Node{
		Operation: plan, Inputs: []*Node{in}, Changes: Updates, scopes: append(slices.Clip(in.scopes), ""),
		Columns: append(slices.Clip(in.Columns), column.Field{Name: plan.Function, Type: column.Type{Kind: column.BigInt}}),
		meaning: fmt.Sprint(plan.Keys, plan.Order, plan.Function, plan.Numbered, plan.Until, plan.Time),
	}
	var keys, order []column.Field
	var scopes []string
	for _, key := range plan.Keys {
		keys, scopes = append(keys, in.Columns[key]), append(scopes, in.scopes[key])
	}
	for _, key := range plan.Order.Keys {
		order = append(order, column.Field{Name: in.Columns[key.Column].Name + map[bool]string{true: " DESC"}[key.Descending]})
	}
	l.partition(scopes)
	step := "number the rows"
	if plan.Order.Limit >= 0 {
		step = fmt.Sprint("keep the first ", plan.Order.Limit)
	}
	if keys != nil {
		step += " of each " + nameList(keys)
	}
	if n.steps = []string{step}; order != nil {
		n.steps[0] += " by " + nameList(order)
	}
	if plan.Until != nil || plan.Time != nil {
		n.Changes = max(in.Changes, Revises)
	}
	switch keepsAll := plan.Order.Limit < 0 || in.Changes == Revises; {
	case plan.Until != nil || in.Changes == Updates:
	case keepsAll:
		l.unbounded = append(l.unbounded, plan.Function+" with no window keeps every row")
	case keys != nil && !l.expires(in):
		l.unbounded = append(l.unbounded, plan.Function+" keeps rows for every "+nameList(keys))
	}
	return n
}
