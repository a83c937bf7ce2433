package column

// Batch is a run of rows.
type Batch struct {
	Columns []*Vector
	Len     int
	// Retracts marks the rows that take back an earlier, equal row. It is empty if none does.
	Retracts []bool
	// Origins holds, for each row, the index of the message that it came from, so that a bad
	// value can be reported with its payload. It is empty where rows have no single origin.
	Origins []int32
}

// NewBatch returns an empty batch.
func NewBatch(fields []Field) *Batch {
	b := &Batch{Columns: make([]*Vector, len(fields))}
	for i, f := range fields {
		b.Columns[i] = NewVector(f.Type)
	}
	return b
}

// Retracted reports whether a row takes back an earlier one.
func (b *Batch) Retracted(row int) bool { return len(b.Retracts) > 0 && b.Retracts[row] }

// Weight returns what a row adds to a count, given a batch's Retracts.
func Weight(retracts []bool, row int) int64 {
	if len(retracts) > 0 && retracts[row] {
		return -1
	}
	return 1
}

// Origin returns the index of a row's message, or -1.
func (b *Batch) Origin(row int) int {
	if len(b.Origins) == 0 {
		return -1
	}
	return int(b.Origins[row])
}

// AppendFrom adds a row of a batch with the same columns, without its origin.
func (b *Batch) AppendFrom(from *Batch, row int) {
	for i, v := range b.Columns {
		v.AppendFrom(from.Columns[i], row)
	}
	if retracted := from.Retracted(row); retracted || len(b.Retracts) > 0 {
		b.Retracts = append(b.Retracts, make([]bool, b.Len-len(b.Retracts))...)
		b.Retracts = append(b.Retracts, retracted)
	}
	b.Len++
}

// AppendAll adds every row of a batch with the same columns.
func (b *Batch) AppendAll(from *Batch) { b.AppendRange(from, 0, from.Len) }

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	for _, v := range b.Columns {
		v.Truncate(0)
	}
	b.Len, b.Retracts, b.Origins = 0, b.Retracts[:0], b.Origins[:0]
}

// Size returns the bytes that the values take in memory.
func (b *Batch) Size() int {
	size := len(b.Retracts)
	for _, v := range b.Columns {
		size += v.Size()
	}
	return size
}
