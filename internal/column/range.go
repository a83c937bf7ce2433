package column

import "slices"

// AppendRange is AppendFrom for the rows from start up to end, a column at a time.
func (b *Batch) AppendRange(from *Batch, start, end int) {
	if start == end {
		return
	}
	for i, v := range b.Columns {
		v.appendRange(from.Columns[i], start, end)
	}
	retracts := len(from.Retracts) > 0 && slices.Contains(from.Retracts[start:end], true)
	if retracts || len(b.Retracts) > 0 {
		b.Retracts = append(b.Retracts, make([]bool, b.Len+end-start-len(b.Retracts))...)
	}
	if retracts {
		copy(b.Retracts[b.Len:], from.Retracts[start:end])
	}
	b.Len += end - start
}

func (v *Vector) appendRange(from *Vector, start, end int) {
	// Whatever lies under a NULL is not copied.
	if end-start == 1 || v.Type.Kind == Array || slices.Contains(from.Nulls[start:end], true) {
		for row := start; row < end; row++ {
			v.AppendFrom(from, row)
		}
		return
	}
	v.Nulls = append(v.Nulls, from.Nulls[start:end]...)
	switch v.Type.Kind {
	case Float, Double:
		v.Floats = append(v.Floats, from.Floats[start:end]...)
	case Decimal:
		v.Decimals = append(v.Decimals, from.Decimals[start:end]...)
	case Row:
		for i, child := range v.Children {
			child.appendRange(from.Children[i], start, end)
		}
	case String:
		first, _ := from.Span(start)
		shift, before := int32(len(v.Text)-first), len(v.Ends)
		v.Text, v.Ends = append(v.Text, from.Text[first:from.Ends[end-1]]...), append(v.Ends, from.Ends[start:end]...)
		for i := before; i < len(v.Ends); i++ {
			v.Ends[i] += shift
		}
	default:
		v.Ints = append(v.Ints, from.Ints[start:end]...)
	}
}
