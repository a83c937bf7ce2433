package aggregate

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

// storage says how MIN and MAX hold the values of some kinds.
type storage[T any] struct {
	bytes   int
	read    func(v *column.Vector, row int) T
	write   func(v *column.Vector, value T)
	compare func(a, b T) int
	// passWorse, if set, is a quick way past the rows that are plainly worse than their groups' values.
	passWorse func(e *extreme[T], groups []int32, v *column.Vector, row int) int
	// keep, if set, copies a value over an old one, and returns by how much memory grew.
	keep func(old *T, value T) int
}

var (
	integers = storage[int64]{
		bytes: 8, read: func(v *column.Vector, row int) int64 { return v.Ints[row] },
		write: (*column.Vector).AppendInt, compare: cmp.Compare[int64],
		passWorse: func(e *extreme[int64], groups []int32, v *column.Vector, row int) int {
			return passWorse(e, groups, v.Ints, row)
		},
	}
	floats = storage[float64]{
		bytes: 8, read: func(v *column.Vector, row int) float64 { return v.Floats[row] },
		write: (*column.Vector).AppendFloat, compare: column.CompareFloats,
		passWorse: func(e *extreme[float64], groups []int32, v *column.Vector, row int) int {
			return passWorse(e, groups, v.Floats, row)
		},
	}
	decimals = storage[column.Int128]{
		bytes: 16, read: func(v *column.Vector, row int) column.Int128 { return v.Decimals[row] },
		write: (*column.Vector).AppendDecimal, compare: column.Int128.Cmp,
	}
	texts = storage[[]byte]{
		bytes: 24, read: (*column.Vector).Bytes, write: (*column.Vector).AppendBytes, compare: bytes.Compare,
		keep: func(old *[]byte, value []byte) int {
			before := cap(*old)
			*old = append((*old)[:0], value...)
			return cap(*old) - before
		},
	}
)

// bindExtreme gives MIN if better is -1, and MAX if it is 1.
func bindExtreme(better int) binder {
	return func(args []*expr.Expr) (Function, error) {
		switch t := args[0].Type; t.Kind {
		case column.Array, column.Row:
			return Function{}, errArguments
		case column.Float, column.Double:
			return floats.function(args, better), nil
		case column.Decimal:
			return decimals.function(args, better), nil
		case column.String:
			return texts.function(args, better), nil
		default:
			return integers.function(args, better), nil
		}
	}
}

func (s storage[T]) function(args []*expr.Expr, better int) Function {
	state := State{
		Name: fmt.Sprintf("extreme %d", better), Partial: []column.Field{{Name: "value", Type: args[0].Type}},
		New: func() Accumulator { return &extreme[T]{storage: s, better: better} },
	}
	return Function{Args: args, State: state, Result: args[0].Type, Results: reading((*extreme[T]).results)}
}

// extreme can't take a value back, so it must not be planned over rows that are retracted.
type extreme[T any] struct {
	storage[T]
	better    int
	values    []T
	present   []bool
	keptBytes int
}

func (e *extreme[T]) Grow(groups int) {
	e.values, e.present = grow(e.values, groups), grow(e.present, groups)
}

func (e *extreme[T]) Add(groups []int32, args []*column.Vector, retracts []bool) {
	v := args[0]
	for row := 0; row < len(groups); row++ {
		if e.passWorse != nil {
			if row = e.passWorse(e, groups, v, row); row == len(groups) {
				return
			}
		}
		group := groups[row]
		if group == Skip || v.Nulls[row] || column.Weight(retracts, row) < 0 {
			continue
		}
		value := e.read(v, row)
		if e.present[group] && e.compare(value, e.values[group]) != e.better {
			continue
		}
		if e.present[group] = true; e.keep == nil {
			e.values[group] = value
		} else {
			e.keptBytes += e.keep(&e.values[group], value)
		}
	}
}

func passWorse[T int64 | float64](e *extreme[T], groups []int32, values []T, row int) int {
	for best, present, least := e.values, e.present, e.better < 0; row < len(groups); row++ {
		if group := groups[row]; group != Skip {
			if worse := least && values[row] > best[group] || !least && values[row] < best[group]; !worse || !present[group] {
				break
			}
		}
	}
	return row
}

func (e *extreme[T]) Merge(groups []int32, partial []*column.Vector) { e.Add(groups, partial, nil) }

func (e *extreme[T]) Export(group int32, partial []*column.Vector) { e.result(group, partial[0]) }

func (e *extreme[T]) results(groups []int32, into *column.Vector, _ func(string)) {
	for _, group := range groups {
		e.result(group, into)
	}
}

func (e *extreme[T]) result(group int32, into *column.Vector) {
	if e.present[group] {
		e.write(into, e.values[group])
	} else {
		into.AppendNull()
	}
}

func (e *extreme[T]) Size() int { return e.bytes*cap(e.values) + cap(e.present) + e.keptBytes }
