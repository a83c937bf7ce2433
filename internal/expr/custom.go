package expr

import "github.com/blinklist/blinklist/internal/column"

// Custom returns a call of a user's function, which is given NULLs too. It is never folded, so
// planning runs no user code. The name stands for the function's meaning.
func Custom(name string, t column.Type, call func(args []*column.Vector, row int, out *column.Vector) error, args ...*Expr) *Expr {
	return operation(name, t, func(f *frame, row int) error { return call(f.args, row, f.out) }, args...).takingNull()
}

// Meaning tells a new call from those of other functions with its name.
func (e *Expr) Meaning(meaning string) *Expr {
	e.meaning = meaning
	return e.seal("call " + e.name)
}

// OneOrNone returns an array of the value, or NULL if that is NULL.
func OneOrNone(e *Expr) *Expr { return operation("ONE_OR_NONE", column.ArrayOf(e.Type), construct, e) }
