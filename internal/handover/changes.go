package handover

import (
	"bytes"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
)

// changes nets rows against their retractions, so that a result that is revised between two seals
// crosses the link once.
type changes struct {
	rows   column.Index
	counts []int
	bytes  int
	packed []byte
}

func (c *changes) add(b *column.Batch) {
	for row := range b.Len {
		c.packed = column.Pack(c.packed[:0], b.Columns, row)
		number := c.rows.Number(c.packed)
		if int(number) == len(c.counts) {
			c.counts = append(c.counts, 0)
		}
		if c.counts[number]++; b.Retracted(row) {
			c.counts[number] -= 2
		}
	}
	c.bytes = c.rows.Size() + 8*cap(c.counts)
}

// flush yields the retractions and then the new rows, and forgets them. A batch is valid during the call.
//
// The cloud may get batches long apart, and a twin must not be gone meanwhile. So its two rows stay together.
func (c *changes) flush(feed *plan.Query, yield func(*column.Batch)) {
	var order []int32
	for _, sign := range []int{-1, 1} {
		for number, count := range c.counts {
			for range count * sign {
				order = append(order, int32(number))
			}
		}
	}
	if len(order) == 0 {
		*c = changes{}
		return
	}
	fields, together := feed.Local.Root.Columns, func(int32, int32) bool { return false }
	if feed.ReportsTwins() {
		names := column.NewVector(fields[0].Type)
		for number := range c.counts {
			names.AppendFromKey(c.rows.Key(int32(number)))
		}
		byName := func(a, b int32) int { return bytes.Compare(names.Bytes(int(a)), names.Bytes(int(b))) }
		slices.SortStableFunc(order, byName)
		together = func(a, b int32) bool { return c.counts[a] < 0 && c.counts[b] > 0 && byName(a, b) == 0 }
	}
	b := column.NewBatch(fields)
	for i, number := range order {
		packed := c.rows.Key(number)
		if b.Len > 0 && b.Size()+len(packed) > stepBytes && (len(packed) > stepBytes || !together(order[i-1], number)) {
			yield(b)
			b.Reset()
		}
		column.Unpack(string(packed), b.Columns)
		b.Len, b.Retracts = b.Len+1, append(b.Retracts, c.counts[number] < 0)
	}
	yield(b)
	*c = changes{}
}
