package column

import (
	"math"
	"slices"
	"unicode/utf8"

	"github.com/blinklist/blinklist/statecodec"
)

// Encode returns the batch's stored form. Types are not part of it: the plan knows them.
func (b *Batch) Encode() []byte {
	var w statecodec.ColumnWriter
	w.Count(b.Len)
	w.Spend(statecodec.MaxExpansion * b.Len) // a row takes at least a byte, even with no columns
	w.Flags(b.Retracts, b.Len)
	for _, v := range keysFirst(b.Columns) {
		v.write(&w)
	}
	return w.Finish()
}

// Decode reads a batch of the given fields. It accepts any bytes: every length and offset in a
// result is sound, though a value may be outside its type's range. It shares no memory with data.
func Decode(data []byte, fields []Field) (*Batch, error) {
	r := statecodec.NewColumnReader(data)
	b := NewBatch(fields)
	b.Len = r.Length()
	r.Spend(statecodec.MaxExpansion * int64(b.Len))
	if retracts := r.Flags(b.Len); slices.Contains(retracts, true) {
		b.Retracts = retracts
	}
	for _, v := range keysFirst(b.Columns) {
		v.read(r, b.Len)
	}
	if err := r.Finish(); err != nil {
		return nil, err
	}
	return b, nil
}

// keysFirst puts strings before the other columns, as they mostly name what those measure.
func keysFirst(columns []*Vector) []*Vector {
	isString := func(v *Vector) bool { return v.Type.Kind == String }
	return slices.Concat(slices.DeleteFunc(slices.Clone(columns), func(v *Vector) bool { return !isString(v) }),
		slices.DeleteFunc(slices.Clone(columns), isString))
}

func (v *Vector) write(w *statecodec.ColumnWriter) {
	w.Flags(v.Nulls, v.Len())
	switch v.Type.Kind {
	case Float, Double:
		w.Floats(v.Floats)
	case Decimal:
		// The high half is written without the low half's sign, so it is zero for small values.
		low, high := make([]int64, v.Len()), make([]int64, v.Len())
		for i, d := range v.Decimals {
			low[i], high[i] = int64(d.Lo), d.Hi-int64(d.Lo)>>63
		}
		w.Ints(low)
		w.Details(high)
	case String:
		w.Texts(statecodec.Texts{Bytes: v.Text, Ends: v.Ends})
	case Array:
		lengths := make([]int64, v.Len())
		for i := range lengths {
			start, end := v.Span(i)
			lengths[i] = int64(end - start)
		}
		w.Details(lengths)
	case Row:
	default:
		w.Ints(v.Ints)
	}
	for _, child := range v.Children {
		child.write(w)
	}
}

func (v *Vector) read(r *statecodec.ColumnReader, n int) {
	v.Nulls = r.Flags(n)
	switch v.Type.Kind {
	case Float, Double:
		v.Floats = r.Floats(n)
	case Decimal:
		low, high := r.Ints(n), r.Details(n)
		for i := range high {
			v.Decimals = append(v.Decimals, Int128{Hi: high[i] + low[i]>>63, Lo: uint64(low[i])})
		}
	case String:
		texts := r.Texts(n)
		v.Text, v.Ends = texts.Bytes, texts.Ends
		for i := range v.Ends {
			if !utf8.Valid(v.Bytes(i)) {
				r.Fail("a string is not UTF-8")
			}
		}
	case Array:
		n = v.readEnds(r, n)
	case Row:
	default:
		v.Ints = r.Ints(n)
	}
	for _, child := range v.Children {
		child.read(r, n)
	}
}

func (v *Vector) readEnds(r *statecodec.ColumnReader, n int) (total int) {
	for _, length := range r.Details(n) {
		if length < 0 || length > int64(math.MaxInt32-total) {
			r.Fail("an array has an impossible length")
			return 0
		}
		total += int(length)
		v.Ends = append(v.Ends, int32(total))
	}
	return total
}
