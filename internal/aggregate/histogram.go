package aggregate

import (
	"fmt"
	"sort"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

// bucketed counts the rows in each bucket that has any.
type bucketed struct {
	multiset
	bucketOf func(v *column.Vector, row int) int64
	bucket   [1]*column.Vector
}

func bucketedState(name string, bucketOf func(v *column.Vector, row int) int64) State {
	return multisetState(name, func() Accumulator {
		return &bucketed{bucketOf: bucketOf, bucket: [1]*column.Vector{column.NewVector(bigint)}}
	}, bigint)
}

func (b *bucketed) Add(groups []int32, args []*column.Vector, retracts []bool) {
	for row, group := range groups {
		if group != Skip && !args[0].Nulls[row] {
			b.bucket[0].Truncate(0)
			b.bucket[0].AppendInt(b.bucketOf(args[0], row))
			b.add(group, b.bucket[:], 0, column.Weight(retracts, row))
		}
	}
}

// bindHistogram compares in the common type of the value and the bounds, as <= would.
func bindHistogram(args []*expr.Expr) (Function, error) {
	const example = "HISTOGRAM(x, ARRAY[10, 50, 100])"
	if !args[0].Type.IsNumber() || args[1].Type.Kind != column.Array || !elementOf(args[1].Type).IsNumber() {
		return Function{}, errArguments
	}
	t := expr.CommonNumber(args[0].Type, elementOf(args[1].Type))
	value, err := expr.Cast(args[0], t, false)
	if err != nil {
		return Function{}, err
	}
	bounds, err := constants(args[1], t, "a histogram's bounds", example)
	if err != nil {
		return Function{}, err
	}
	for i := 1; i < bounds.Len(); i++ {
		if bounds.Compare(i-1, bounds, i) >= 0 {
			return Function{}, &expr.Error{Message: "each of a histogram's bounds must be above the one before", Hint: "write " + example}
		}
	}
	state := bucketedState(fmt.Sprintf("histogram %x", args[1].ID()), func(v *column.Vector, row int) int64 {
		return int64(sort.Search(bounds.Len(), func(i int) bool {
			return v.Compare(row, bounds, i) <= 0 || len(bounds.Floats) > 0 && v.Floats[row] == bounds.Floats[i] // 0.0 <= -0.0
		}))
	})
	results := func(b *bucketed, groups []int32, into *column.Vector, _ func(string)) {
		b.histograms(groups, bounds.Len()+1, into)
	}
	return Function{Args: []*expr.Expr{value}, State: state, Result: column.ArrayOf(bigint), Results: reading(results)}, nil
}

func (b *bucketed) histograms(groups []int32, length int, into *column.Vector) {
	var entries []int32
	counts, numbers := into.Children[0], column.NewVector(bigint)
	for _, group := range groups {
		for range length {
			counts.AppendInt(0)
		}
		entries = b.present(group, entries[:0])
		numbers.Truncate(0)
		for i, entry := range entries {
			b.read(entry, numbers)
			if bucket := numbers.Ints[i]; bucket >= 0 && bucket < int64(length) {
				counts.Ints[counts.Len()-length+int(bucket)] = b.counts[entry]
			}
		}
		into.AppendNested()
	}
}
