package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/expr"
)

// origin is an operator at the bottom of a relation. It becomes a Node only once the whole query
// is known, so that its inputs can leave out the rows and columns that nothing wants.
type origin interface {
	lower(l *lowering, d *demand) (*Node, error)
}

// demand is what a stage wants of its origin.
type demand struct {
	// filters are over the origin's columns. It takes out those that it applies.
	filters []*expr.Expr
	used    []bool
	// timed says that something relies on the anchors of its rows.
	timed bool
}

// push takes out the filters that read only the given columns, and returns them over what those stand for.
func (d *demand) push(columns map[expr.ID]*expr.Expr) (pushed []*expr.Expr) {
	d.filters = slices.DeleteFunc(slices.Clone(d.filters), func(filter *expr.Expr) bool {
		e, covered := filter.Replace(columns)
		if covered {
			pushed = append(pushed, e)
		}
		return covered
	})
	return pushed
}

// uses marks the origin's columns that are read above it, or by some expressions of its own.
func (d *demand) uses(own ...*expr.Expr) []bool {
	used := slices.Clone(d.used)
	for _, e := range slices.Concat(d.filters, own) {
		e.MarkColumns(used)
	}
	return used
}

// input is what an origin takes from one relation.
type input struct {
	relation *relation
	values   []*expr.Expr
	// columns are what the values become in the origin's result.
	columns []*expr.Expr
}

// take passes values on, each once, as columns from first on. Their role tells them from those of another input.
func take(r *relation, first int, role string, values ...*expr.Expr) input {
	in, seen := input{relation: r}, map[expr.ID]bool{}
	for _, e := range values {
		if !seen[e.ID()] {
			seen[e.ID()] = true
			in.columns = append(in.columns, columnFor(first+len(in.values), role, e))
			in.values = append(in.values, e)
		}
	}
	return in
}

// takeAll is take for a relation's columns and anchors.
func takeAll(r *relation, first int, role string) input {
	return take(r, first, role, slices.Concat(expressions(r.columns), anchorExpressions(r.anchors))...)
}

func columnFor(index int, role string, e *expr.Expr) *expr.Expr {
	return expr.Column(index, e.Computed(0).Name(), e.Type, fmt.Sprintf("%s %d %x", role, index, e.ID()))
}

func pairUp(from, to []*expr.Expr) map[expr.ID]*expr.Expr {
	pairs := make(map[expr.ID]*expr.Expr, len(from))
	for i, e := range from {
		pairs[e.ID()] = to[i]
	}
	return pairs
}

// forward maps values to their columns, and backward the other way.
func (in input) forward() map[expr.ID]*expr.Expr  { return pairUp(in.values, in.columns) }
func (in input) backward() map[expr.ID]*expr.Expr { return pairUp(in.columns, in.values) }

// named returns the relation's columns, as columns of the origin.
func (in input) named() []value {
	columns, forward := slices.Clone(in.relation.columns), in.forward()
	for i, v := range columns {
		columns[i].Expr = forward[v.ID()]
	}
	return columns
}

// over returns the relation that reads an origin, with no columns yet.
func over(o origin, width int, inputs ...*relation) *relation {
	r := &relation{origin: o, originWidth: width, width: width}
	for _, in := range inputs {
		r.changes, r.fleetWide = max(r.changes, in.changes), cmp.Or(r.fleetWide, in.fleetWide)
		r.beneath, r.live = min(r.beneath+in.size()+width, expr.MaxSize+1), r.live || in.live
	}
	return r
}

// nesting is the origin that only ends a stage, so that another can have a window of its own.
type nesting struct{ input }

func (r *relation) nested() *relation {
	in := takeAll(r, 0, "nested")
	outer := over(nesting{in}, len(in.columns), r)
	outer.columns, outer.anchors = in.named(), moveAnchors(r.anchors, in.forward())
	if r.dividesFirmly(r.filters...) {
		outer.unsettled = r.unsettled.moved(in)
	}
	return outer
}

func (n nesting) lower(l *lowering, d *demand) (*Node, error) {
	filters := d.push(n.backward())
	return l.input(n.input, filters, d.uses(), d.timed)
}
