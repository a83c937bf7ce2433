package expr

import (
	"slices"

	"github.com/blinklist/blinklist/internal/column"
)

// Name returns an operation's name, as it was given to Call or Placeholder.
func (e *Expr) Name() string { return e.name }

// Args returns an operation's arguments, which must not be changed.
func (e *Expr) Args() []*Expr { return e.args }

// Walk visits the expression and, wherever visit returns true, its arguments.
func (e *Expr) Walk(visit func(*Expr) bool) {
	if visit(e) {
		for _, arg := range e.args {
			arg.Walk(visit)
		}
	}
}

// Reads reports whether the expression uses an input column at or after an index.
func (e *Expr) Reads(from int) bool {
	for _, arg := range e.args {
		if arg.Reads(from) {
			return true
		}
	}
	return e.index >= from
}

// ReadsBetween reports whether the expression uses an input column at from <= index < to.
func (e *Expr) ReadsBetween(from, to int) bool {
	return e.index >= from && e.index < to || slices.ContainsFunc(e.args, func(arg *Expr) bool { return arg.ReadsBetween(from, to) })
}

// MarkColumns sets the flag of each input column that the expression uses, if it has one.
func (e *Expr) MarkColumns(used []bool) {
	if e.index >= 0 && e.index < len(used) {
		used[e.index] = true
	}
	for _, arg := range e.args {
		arg.MarkColumns(used)
	}
}

// HasPlaceholder reports whether any part of the expression is a placeholder.
func (e *Expr) HasPlaceholder() bool {
	return e.index < 0 && e.constant == nil && e.kernel == nil || slices.ContainsFunc(e.args, (*Expr).HasPlaceholder)
}

// Among returns strings that a column must be one of for a condition to hold, or nil if the condition names none.
func (e *Expr) Among(index int) (values []string) {
	constants := e.among
	switch {
	case e.name == "AND":
		for i := 0; i < len(e.args) && values == nil; i++ {
			values = e.args[i].Among(index)
		}
		return values
	case e.name == "OR":
		for _, arg := range e.args {
			some := arg.Among(index)
			if values = append(values, some...); some == nil {
				return nil
			}
		}
		return values
	case e.name == "=" && len(e.args) == 2 && e.args[1].index == index:
		constants = e.args[:1]
	case len(e.args) == 0 || e.args[0].index != index:
		return nil
	case e.name == "=":
		constants = e.args[1:]
	}
	for _, c := range constants {
		if c.constant == nil || c.Type.Kind != column.String {
			return nil
		}
		values = append(values, string(c.constant.Bytes(0)))
	}
	return values
}
