package aggregate

import (
	"slices"

	"github.com/axiomhq/hyperloglog"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

// APPROX_COUNT_DISTINCT lists a group's hashes while they are few, and then keeps a dense
// HyperLogLog sketch. Either depends only on which values there were, so every way of merging
// gives the same estimate. A partial result is a list of marks, and any integer is a valid one:
//
//	0 or more   the top 48 bits of a value's hash
//	below 0     ^(register<<6 | rank), from a sketch
const (
	maxMarks     = 1024
	hashBits     = 48
	registerBits = 14
	registers    = 1 << registerBits
	maxRank      = 64 - registerBits + 1
	sketchBytes  = registers + 96
)

func bindCardinality(args []*expr.Expr) (Function, error) {
	state := State{
		Name: "hyperloglog", Partial: []column.Field{{Name: "marks", Type: column.ArrayOf(bigint)}}, Listed: true,
		New: func() Accumulator { return &cardinality{} },
	}
	return Function{Args: args, State: state, Result: bigint, Results: reading((*cardinality).results)}, nil
}

// cardinality can't take a value back, so it must not be planned over rows that are retracted.
type cardinality struct {
	marks     [][]int64 // sorted
	sketches  []*hyperloglog.Sketch
	heldBytes int
	key       []byte
}

func (c *cardinality) Grow(groups int) {
	c.marks, c.sketches = grow(c.marks, groups), grow(c.sketches, groups)
}

func (c *cardinality) Add(groups []int32, args []*column.Vector, retracts []bool) {
	for row, group := range groups {
		if group != Skip && !args[0].Nulls[row] && column.Weight(retracts, row) > 0 {
			c.key = args[0].AppendKey(c.key[:0], row)
			c.mark(group, int64(column.HashKey(c.key)>>(64-hashBits)))
		}
	}
}

func (c *cardinality) Merge(groups []int32, partial []*column.Vector) {
	for row, group := range groups {
		start, end := partial[0].Span(row)
		for _, mark := range partial[0].Children[0].Ints[start:end] {
			c.mark(group, mark)
		}
	}
}

// mark makes a sketch only for a long list, so a few bytes from the link can't claim 16 KiB.
func (c *cardinality) mark(group int32, mark int64) {
	if sketch := c.sketches[group]; sketch != nil {
		sketch.InsertHash(hashOf(mark))
		return
	}
	marks := c.marks[group]
	at, known := slices.BinarySearch(marks, mark)
	if known {
		return
	}
	c.heldBytes -= 8 * cap(marks)
	if marks = slices.Insert(marks, at, mark); len(marks) > maxMarks {
		c.sketches[group], marks = sketchOf(marks), nil
		c.heldBytes += sketchBytes
	}
	c.marks[group] = marks
	c.heldBytes += 8 * cap(marks)
}

// hashOf returns a hash that does to a sketch what the mark stands for.
func hashOf(mark int64) uint64 {
	if mark >= 0 {
		return uint64(mark) << (64 - hashBits)
	}
	register, rank := uint64(^mark>>6), min(max(^mark&63, 1), maxRank)
	return register<<(64-registerBits) | 1<<(64-registerBits)>>rank
}

func sketchOf(marks []int64) *hyperloglog.Sketch {
	sketch := hyperloglog.NewNoSparse()
	for _, mark := range marks {
		sketch.InsertHash(hashOf(mark))
	}
	return sketch
}

func (c *cardinality) Export(group int32, partial []*column.Vector) {
	out := partial[0].Children[0]
	for _, mark := range c.marks[group] {
		out.AppendInt(mark)
	}
	if sketch := c.sketches[group]; sketch != nil {
		data, _ := sketch.MarshalBinary() // it fails only for a zero Sketch
		for register, rank := range slices.Backward(data[len(data)-registers:]) {
			if rank > 0 {
				out.AppendInt(^(int64(register)<<6 | int64(rank)))
			}
		}
	}
	partial[0].AppendNested()
}

func (c *cardinality) results(groups []int32, into *column.Vector, _ func(string)) {
	for _, group := range groups {
		sketch, marks := c.sketches[group], c.marks[group]
		if len(marks) > 0 && marks[0] < 0 {
			sketch = sketchOf(marks)
		}
		if sketch == nil {
			into.AppendInt(int64(len(marks)))
		} else {
			into.AppendInt(int64(min(sketch.Estimate(), 1<<hashBits))) // Estimate changes only a sparse sketch
		}
	}
}

func (c *cardinality) Size() int {
	return 24*cap(c.marks) + 8*cap(c.sketches) + c.heldBytes + cap(c.key)
}
