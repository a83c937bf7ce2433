package plan

import (
	"slices"

	"github.com/blinklist/blinklist/internal/aggregate"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

// formula builds the expressions that the planner writes itself. After an error it gives NULLs.
type formula struct{ err error }

func (f *formula) call(name string, args ...*expr.Expr) (e *expr.Expr) {
	if f.err == nil {
		e, f.err = expr.Call(name, args...)
	}
	if f.err != nil {
		return expr.Null(column.Type{Kind: column.Null})
	}
	return e
}

func (f *formula) aggregate(name string, args ...*expr.Expr) call {
	var bound aggregate.Function
	if f.err == nil {
		bound, f.err = aggregate.Bind(name, false, args)
	}
	return call{Function: bound, placeholder: expr.Placeholder(name, bound.Result, args...)}
}

// filtered returns a call that passes over the rows which some filters leave out.
func (f *formula) filtered(c call, filters []*expr.Expr) call {
	if len(c.Args) == 0 {
		c.Function = f.aggregate("COUNT", always()).Function
	}
	c.Args = slices.Clone(c.Args)
	for i, arg := range c.Args {
		c.Args[i] = f.guarded(arg, filters)
	}
	return c
}

// guarded returns a value that is NULL, and can't fail, for the rows which some filters leave out.
func (f *formula) guarded(e *expr.Expr, filters []*expr.Expr) *expr.Expr {
	return f.call("CASE", f.call("AND", append(slices.Clip(filters), always())...), e, expr.Null(e.Type))
}

func always() *expr.Expr { return expr.Integer(column.Boolean, 1) }

// unnamed returns values that no query can name.
func unnamed(list ...*expr.Expr) (values []value) {
	for _, e := range list {
		values = append(values, value{Expr: e})
	}
	return values
}

// movedValues returns values as they stand in a later relation, which has all that they read.
func movedValues(values []value, to map[expr.ID]*expr.Expr) []value {
	result := make([]value, len(values))
	for i, v := range values {
		result[i] = v
		result[i].Expr, _ = v.Replace(to)
	}
	return result
}
