package plan

import (
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/aggregate"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	analytics "github.com/blinklist/blinklist/internal/sequence/over"
)

// overPlan is a window while its calls are added.
type overPlan struct {
	*compiler
	analytics.Window
	inputs []value
}

func (p *overPlan) column(e *expr.Expr) int { return include(&p.inputs, value{Expr: e}) }

// overWindow answers calls that share their keys and order. Its results are theirs, in order.
func (c *compiler) overWindow(r *relation, calls []*analyticCall, carried []*expr.Expr) (*sequenceOutput, error) {
	p, first := &overPlan{compiler: c}, calls[0]
	s := sequencing{at: first.syntax.At, keys: first.keys, carried: carried, keepsTimes: true, meaning: "over 1 " + first.window()}
	var names []string
	for _, call := range calls {
		if err := p.add(call); err != nil {
			return nil, c.place(call.syntax.At, err)
		}
		if s.meaning += call.meaning + meaningOf(call.args...); !slices.Contains(names, call.syntax.Text) {
			names = append(names, call.syntax.Text)
		}
		s.results = append(s.results, column.Field{Name: call.syntax.Text, Type: call.result})
	}
	p.Whole = !p.streams(r, first)
	for i, key := range first.order {
		if ordering := first.syntax.Over.OrderBy[i]; p.Whole || i > 0 {
			p.Order = append(p.Order, analytics.Key{Column: p.column(key), Descending: ordering.Descending, NullsFirst: ordering.NullsFirst})
		}
	}
	s.args, s.logic, s.what = expressions(p.inputs), p.Logic, "work out "+strings.Join(names, ", ")+" over the rows"+ofEach(first.keys)
	if p.Whole {
		return c.overPartitions(r, s)
	}
	s.time, s.grows = first.order[0], p.growth()
	s.what += " by " + s.time.String()
	switch {
	case p.Holds():
		return p.overHolding(r, s)
	case r.dividesFirmly(slices.Concat(r.filters, first.keys, first.order)...):
		return p.overUnsettled(r, s)
	default:
		return c.sequenced(r, s)
	}
}

// overHolding is for LEAD. A row is complete as soon as the one that it waited for is.
func (p *overPlan) overHolding(r *relation, s sequencing) (*sequenceOutput, error) {
	s.results, s.lag = append(s.results, settledField), endless
	out, err := p.sequenced(r, s)
	if err != nil {
		return nil, err
	}
	when, rows := out.takeLast(), unsettled{firm: s.anchors(r, out, 0)}
	for i, call := range p.Calls {
		if call.Name == "LEAD" {
			rows.waiting = append(rows.waiting, out.results[i])
		}
	}
	out.relation.settle(rows, when, 1+r.timeAnchor(s.time).lag)
	return out, nil
}

func ofEach(keys []*expr.Expr) string {
	var names []string
	for _, key := range keys {
		names = append(names, key.String())
	}
	if names == nil {
		return ""
	}
	return " of each " + strings.Join(names, ", ")
}

func (p *overPlan) add(a *analyticCall) error {
	frame := frameOf(a.syntax)
	own := len(a.args) - len(distancesOf(frame))
	call, reads, err := overFunction(a.syntax, a.args[:own])
	if err != nil {
		return err
	}
	if overUsages[call.Name] == "" {
		if call.Frame, err = p.frame(a, frame, a.args[own:]); err != nil {
			return err
		}
	}
	if call.Name == "APPROX_COUNT_DISTINCT" && call.Frame.Slides() { // a sketch can't forget, and the frame has the values anyway
		exact, err := aggregate.Bind("COUNT", true, reads)
		if call.Name, call.Aggregate = "COUNT", &exact; err != nil {
			return err
		}
	}
	for _, e := range reads {
		call.Args = append(call.Args, p.column(e))
	}
	p.Calls = append(p.Calls, call)
	return nil
}

// streams reports whether the calls can be answered as event time passes.
func (p *overPlan) streams(r *relation, first *analyticCall) bool {
	if p.job == nil || len(first.order) == 0 || first.syntax.Over.OrderBy[0].Descending {
		return false
	}
	time, _ := anchorOf(r.anchors, first.order[0])
	return time.isTime && !slices.ContainsFunc(p.Calls, func(c analytics.Call) bool { return c.WholePartition() })
}

// growth says why one key's state has no bound, if it has none.
func (p *overPlan) growth() string {
	for _, call := range p.Calls {
		switch {
		case call.Aggregate != nil && call.Aggregate.State.Grows && !call.Frame.Slides():
			return call.Name + " with OVER from UNBOUNDED PRECEDING keeps its values"
		case call.Name == "LEAD" && call.IgnoreNulls:
			return "LEAD with IGNORE NULLS keeps every row until a value comes"
		}
	}
	return ""
}

// lastDay is 9999-12-31, in microseconds.
const lastDay = 253_402_214_400_000_000

// overPartitions sorts whole partitions. One that lies in a window can be finished with it: that key
// is then its time, which all of its rows share. If an outer join makes it NULL the next stands in, and at last the end of time.
func (c *compiler) overPartitions(r *relation, s sequencing) (*sequenceOutput, error) {
	until, left := partitionAnchors(r.anchors, s.keys, true)
	if until == nil {
		s.grows = "OVER keeps every row, as it is not ordered by event time or needs the whole partition"
		return c.sequenced(r, s)
	}
	var keys []*expr.Expr
	var time anchor
	for _, key := range until {
		a := r.timeAnchor(s.keys[key.Column])
		if !a.ends() {
			continue
		}
		if keys, time = append(keys, a.Expr), a.merged(time, nil); !a.nullable {
			break
		}
	}
	var err error
	if s.time, err = expr.Call("COALESCE", append(keys, expr.Integer(column.Timestamp, lastDay))...); err != nil {
		return nil, c.place(s.at, err)
	}
	r, time.Expr, time.lag = r.clone(), s.time, time.after-1
	r.anchors = append([]anchor{time}, r.anchors...)
	out, err := c.sequenced(r, s)
	if err == nil {
		out.relation.anchors = moveAnchors(left, pairUp(s.carried, out.carried))
	}
	return out, err
}
