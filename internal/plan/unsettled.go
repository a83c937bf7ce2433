package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	analytics "github.com/blinklist/blinklist/internal/sequence/over"
	"github.com/blinklist/blinklist/internal/sql"
)

// unsettled describes rows that come from LEAD. A key's next row may take for ever, so the relation's
// own times never end, and each row says in a column when it was settled. A later group or frame is final
// with the last of its rows, as long as no value that waits decides which rows those are.
type unsettled struct {
	// firm are the anchors that the rows would have without the values that wait.
	firm []anchor
	// waiting are the columns of those values.
	waiting []*expr.Expr
	// when is among the relation's anchors. It is NULL or lastDay while the wait goes on.
	when anchor
	// combined says that rows of LEAD have gone into other rows, which no operator holds back.
	combined bool
}

// settledField is the last result of a machine whose rows wait for later ones: when that wait ended, if it has.
var settledField = column.Field{Name: "when settled", Type: column.Type{Kind: column.Timestamp, Precision: 6}}

// settledAt returns the anchor of rows that are complete when the watermark is so far past a value.
func settledAt(when *expr.Expr, after int64) anchor {
	return anchor{Expr: when, before: endless, after: after, dated: true, family: settledField.Name, nullable: true}
}

func (r *relation) settle(u unsettled, when *expr.Expr, after int64) {
	u.when = settledAt(when, after)
	r.anchors, r.unsettled = append(r.anchors, u.when), &u
}

// decides reports whether a value that waits goes into any of some expressions.
func (u *unsettled) decides(list ...*expr.Expr) bool {
	return slices.ContainsFunc(list, func(e *expr.Expr) bool {
		return slices.ContainsFunc(u.waiting, func(w *expr.Expr) bool { return e.ReadsBetween(w.Index(), w.Index()+1) })
	})
}

// dividesFirmly reports whether the rows are unsettled, and neither their copies nor some keys depend on that.
func (r *relation) dividesFirmly(keys ...*expr.Expr) bool {
	return r.unsettled != nil && !r.unsettled.decides(append((&Transform{Expansions: r.expansions}).Expressions(), keys...)...)
}

// among returns the columns that have been made of those values which wait.
func (u *unsettled) among(values, columns []*expr.Expr) (waiting []*expr.Expr) {
	for i, e := range values {
		if u.decides(e) {
			waiting = append(waiting, columns[i])
		}
	}
	return waiting
}

// moved is for rows that an origin passes on as they are.
func (u unsettled) moved(in input) *unsettled {
	u.firm, u.waiting, u.when.Expr = moveAnchors(u.firm, in.forward()), u.among(in.values, in.columns), in.forward()[u.when.ID()]
	return &u
}

func (u *unsettled) whenOrLastDay(f *formula) *expr.Expr {
	return f.call("COALESCE", u.when.Expr, expr.Integer(column.Timestamp, lastDay))
}

// groupUnsettled is group for rows that divide firmly. It gives no relation unless the keys place a group in time.
func (c *compiler) groupUnsettled(r *relation, at sql.Position, keys []value, calls []call) (*relation, map[expr.ID]*expr.Expr, error) {
	u, firm := r.unsettled, r.clone()
	firm.unsettled, firm.anchors, firm.filters = nil, u.firm, nil
	// A row that is left out for now may yet count, so it keeps its group waiting.
	var later []*expr.Expr
	for _, filter := range r.filters {
		if u.decides(filter) {
			later = append(later, filter)
		} else {
			firm.filters = append(firm.filters, filter)
		}
	}
	_, grouped, err := c.group(firm, at, keys, nil)
	ends := slices.DeleteFunc(slices.Clone(u.firm), func(a anchor) bool { return !a.ends() || grouped[a.ID()] == nil })
	if err != nil || len(ends) == 0 {
		return nil, nil, err
	}
	var f formula
	end, when := slices.MinFunc(ends, func(a, b anchor) int { return cmp.Compare(a.after, b.after) }), u.whenOrLastDay(&f)
	if !r.readsWindow(end.Expr) || r.window.Slide == r.window.Size { // MAX keeps each value, and this leaves it few
		when = f.call("GREATEST", end.Expr, when)
	}
	calls = append([]call{countAll()}, calls...)
	inner := []call{f.aggregate("MAX", when)}
	for _, each := range calls {
		if later != nil {
			each = f.filtered(each, later)
			each.placeholder = expr.Placeholder(each.placeholder.Name()+" FILTER", each.Result, slices.Concat(each.placeholder.Args(), later)...)
		}
		inner = append(inner, each)
	}
	if f.err != nil {
		return nil, nil, c.place(at, f.err)
	}
	next, grouped, err := c.group(firm, at, keys, inner)
	if err != nil {
		return nil, nil, err
	}
	groups := unsettled{firm: next.anchors, combined: true}
	for i, each := range calls {
		result := grouped[inner[1+i].placeholder.ID()]
		grouped[each.placeholder.ID()], groups.waiting = result, append(groups.waiting, result)
	}
	if later != nil {
		next.filters = append(next.filters, f.call(">", groups.waiting[0], expr.Integer(column.BigInt, 0)))
	}
	next.anchors = nil
	for _, a := range groups.firm {
		next.anchors = append(next.anchors, a.widened(0, endless))
	}
	next.stages[len(next.stages)-1].until = placeAnchors(next.anchors)
	next.settle(groups, f.call("GREATEST", grouped[end.ID()], grouped[inner[0].placeholder.ID()]), max(end.after, u.when.after))
	return next, grouped, c.place(at, f.err)
}

// overUnsettled is overWindow's end for rows that divide firmly. One more call finds when the last row of a frame was settled.
func (p *overPlan) overUnsettled(r *relation, s sequencing) (*sequenceOutput, error) {
	var f formula
	u := r.unsettled
	latest := f.aggregate("MAX", u.whenOrLastDay(&f))
	if f.err != nil {
		return nil, p.place(s.at, f.err)
	}
	p.Calls = append(p.Calls, analytics.Call{
		Name: "MAX", Args: []int{p.column(latest.Args[0])}, Result: latest.Result, Aggregate: &latest.Function, Frame: p.widestFrame(),
	})
	s.args, s.results = expressions(p.inputs), append(s.results, column.Field{Name: settledField.Name, Type: latest.Result})
	out, err := p.sequenced(r, s)
	if err != nil {
		return nil, err
	}
	when, firm := out.takeLast(), &relation{anchors: u.firm}
	rows := unsettled{firm: s.anchors(firm, out, 0), waiting: append(u.among(s.carried, out.carried), out.results...), combined: true}
	out.relation.settle(rows, f.call("GREATEST", out.time, when), max(firm.timeAnchor(s.time).after, u.when.after))
	return out, p.place(s.at, f.err)
}

// widestFrame returns a RANGE that holds every row which a call can see.
func (p *overPlan) widestFrame() analytics.Frame {
	frame := analytics.Frame{Range: true, Start: analytics.Bound{Side: -1}}
	for _, call := range p.Calls {
		distance := call.Frame.Start.Distance
		if frame.Measure = call.Frame.Measure; !call.Frame.Range || distance == nil {
			frame.Start.Distance = nil
			break
		}
		if frame.Start.Distance == nil || distance.Ints[0] > frame.Start.Distance.Ints[0] {
			frame.Start.Distance = distance
		}
	}
	return frame
}

// hold is relation for combined rows that must wait until they are settled.
func (l *lowering) hold(r *relation, outputs []*expr.Expr) (*Node, error) {
	when, n := r.unsettled.when, len(outputs)
	r = r.clone()
	r.unsettled = nil
	in, err := l.relation(r, append(slices.Clip(outputs), when.Expr), true)
	if err != nil {
		return nil, err
	}
	return &Node{
		Operation: &Hold{Until: Anchor{Column: n, After: when.after}}, Inputs: []*Node{in}, Columns: in.Columns[:n:n], Changes: in.Changes,
		steps: []string{"hold each row until LEAD has its values"}, meaning: fmt.Sprint(when.after), scopes: in.scopes[:n:n],
	}, nil
}

// waitFor warns of an operator that waits so long past a time for its rows that it never ends.
func (l *lowering) waitFor(lag int64) {
	if lag >= endless {
		l.unbounded = append(l.unbounded, "after LEAD, or by the rows' own time after COUNT_WINDOW, no time ever closes, so what follows keeps all its state")
	}
}
