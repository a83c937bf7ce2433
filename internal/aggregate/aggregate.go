// Package aggregate holds the aggregate functions. Each keeps a partial result for many groups,
// and partial results merge in any order.
package aggregate

import (
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

// Skip, in place of a row's group, leaves the row out.
const Skip = -1

// Accumulator holds a State for groups numbered from 0.
// Export, Size and a Function's Results don't change it, so several goroutines may call them at once.
type Accumulator interface {
	// Grow adds empty groups, until there are this many.
	Grow(groups int)
	// Add takes in each row of args for its group, or takes it back if it is marked in retracts,
	// which may be empty. A row with a NULL argument has no effect.
	Add(groups []int32, args []*column.Vector, retracts []bool)
	// Merge takes in each row of partial for its group. It accepts any values, and a row of NULLs
	// has no effect.
	Merge(groups []int32, partial []*column.Vector)
	// Export appends a group's partial result.
	Export(group int32, partial []*column.Vector)
	// Size returns the bytes held, in constant time.
	Size() int
}

// State describes what an aggregate keeps.
type State struct {
	// Name is the same for two states that would hold the same, given the same arguments. So the
	// median and the 99th percentile of a column are kept and shipped once.
	Name string
	// Partial are the columns of a partial result. They are stored and sent between machines.
	Partial []column.Field
	// Listed says that those columns are arrays of one length, whose elements at one place make
	// an entry. Entries merge one by one, so a partial result can be cut anywhere.
	Listed bool
	// Distinct says that an entry is some values and then their count, and that the values alone
	// decide which entries merge. So a group's entries can be kept apart, by their values.
	Distinct bool
	// Grows says that the state holds every distinct value, and so has no bound of its own.
	Grows bool
	New   func() Accumulator
}

// Results appends the groups' final results. One that fails is NULL, and passed to fail.
type Results func(a Accumulator, groups []int32, into *column.Vector, fail func(reason string))

// Function is an aggregate, bound to its arguments.
type Function struct {
	// Args are what the accumulator takes: the call's arguments, cast, and without the constants.
	Args   []*expr.Expr
	State  State
	Result column.Type
	// Once, with DISTINCT, is the state that Results reads. Tally fills it from State.
	Once    *State
	Results Results

	// weighted says that Once takes each value as often as it came.
	weighted bool
}

// reading gives a method the form of Results.
func reading[A Accumulator](results func(A, []int32, *column.Vector, func(string))) Results {
	return func(a Accumulator, groups []int32, into *column.Vector, fail func(string)) {
		results(a.(A), groups, into, fail)
	}
}

var (
	bigint = column.Type{Kind: column.BigInt}
	double = column.Type{Kind: column.Double}
)

func isFloat(t column.Type) bool { return t.Kind == column.Float || t.Kind == column.Double }

func grow[T any](values []T, length int) []T {
	return append(values, make([]T, length-len(values))...)
}

func anyNull(vectors []*column.Vector, row int) bool {
	return slices.ContainsFunc(vectors, func(v *column.Vector) bool { return v.Nulls[row] })
}
