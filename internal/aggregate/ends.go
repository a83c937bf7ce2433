package aggregate

import (
	"cmp"
	"fmt"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

// bindEnd gives FIRST_VALUE if better is -1, and LAST_VALUE if it is 1.
func bindEnd(better int) binder {
	return func(args []*expr.Expr) (Function, error) {
		t, order := args[0].Type, args[1].Type
		if !order.IsInteger() && order.Kind != column.Date && order.Kind != column.Time && order.Kind != column.Timestamp {
			return Function{}, errArguments
		}
		state := State{
			Name: fmt.Sprintf("end %d", better), Partial: []column.Field{{Name: "value", Type: t}, {Name: "time", Type: order}},
			New: func() Accumulator { return &end{better: better, rival: column.NewVector(t)} },
		}
		return Function{Args: args, State: state, Result: t, Results: reading((*end).results)}, nil
	}
}

// end keeps the lowest or highest pair of a time and a value. Values break ties, so the order of
// arrival never matters. It can't take a value back, so it must not be planned over rows that are
// retracted.
type end struct {
	better    int
	times     []int64
	values    [][]byte // as keys; empty if there is none
	heldBytes int
	rival     *column.Vector
	key       []byte
}

func (e *end) Grow(groups int) { e.times, e.values = grow(e.times, groups), grow(e.values, groups) }

func (e *end) Add(groups []int32, args []*column.Vector, retracts []bool) {
	for row, group := range groups {
		if group == Skip || anyNull(args, row) || column.Weight(retracts, row) < 0 || !e.beaten(group, args, row) {
			continue
		}
		before := cap(e.values[group])
		e.key = args[0].AppendExactKey(e.key[:0], row) // in place, a new group's value would be allocated at each part
		e.times[group], e.values[group] = args[1].Ints[row], append(e.values[group][:0], e.key...)
		e.heldBytes += cap(e.values[group]) - before
	}
}

func (e *end) beaten(group int32, args []*column.Vector, row int) bool {
	if len(e.values[group]) == 0 {
		return true
	}
	order := cmp.Compare(args[1].Ints[row], e.times[group])
	if order == 0 {
		e.rival.Truncate(0)
		e.rival.AppendFromKey(e.values[group])
		order = args[0].Compare(row, e.rival, 0)
	}
	return order == e.better
}

func (e *end) Merge(groups []int32, partial []*column.Vector) { e.Add(groups, partial, nil) }

func (e *end) Export(group int32, partial []*column.Vector) {
	e.result(group, partial[0])
	partial[1].AppendInt(e.times[group])
}

func (e *end) results(groups []int32, into *column.Vector, _ func(string)) {
	for _, group := range groups {
		e.result(group, into)
	}
}

func (e *end) result(group int32, into *column.Vector) {
	if len(e.values[group]) == 0 {
		into.AppendNull()
	} else {
		into.AppendFromKey(e.values[group])
	}
}

func (e *end) Size() int {
	return 8*cap(e.times) + 24*cap(e.values) + e.heldBytes + e.rival.Size() + cap(e.key)
}
