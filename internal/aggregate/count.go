package aggregate

import (
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

// Count returns COUNT(*).
func Count() Function {
	state := State{Name: "count", Partial: []column.Field{{Name: "count", Type: bigint}}, New: func() Accumulator { return &counter{} }}
	return Function{State: state, Result: bigint, Results: reading((*counter).results)}
}

func bindCount(args []*expr.Expr) (Function, error) {
	f := Count()
	f.Args = args
	return f, nil
}

type counter struct{ counts []int64 }

func (c *counter) Grow(groups int) { c.counts = grow(c.counts, groups) }

func (c *counter) Add(groups []int32, args []*column.Vector, retracts []bool) {
	for row, group := range groups {
		if group != Skip && !anyNull(args, row) {
			c.counts[group] += column.Weight(retracts, row)
		}
	}
}

func (c *counter) Merge(groups []int32, partial []*column.Vector) {
	for row, group := range groups {
		c.counts[group] += partial[0].Ints[row]
	}
}

func (c *counter) Export(group int32, partial []*column.Vector) {
	partial[0].AppendInt(c.counts[group])
}

func (c *counter) results(groups []int32, into *column.Vector, _ func(string)) {
	for _, group := range groups {
		into.AppendInt(c.counts[group])
	}
}

func (c *counter) Size() int { return 8 * cap(c.counts) }
