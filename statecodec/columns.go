package statecodec

import (
	"math"
	"math/bits"
	"slices"
)

// MaxExpansion bounds the memory that columns take, as a multiple of their encoded size. Where they
// would be denser, the writer adds zeros, which zstd takes out again.
const MaxExpansion = 16

// ColumnWriter writes columns, but not their lengths. It keeps the integers that it is given, to
// guess later columns from, so they must not change.
type ColumnWriter struct {
	Writer
	guides guides
	spent  int
}

// ColumnReader reads what a ColumnWriter wrote, by the same calls. After a failure, columns are nil.
type ColumnReader struct {
	Reader
	guides      guides
	size, spent int64
}

// NewColumnReader reads all of data. The columns share no memory with it.
func NewColumnReader(data []byte) *ColumnReader {
	return &ColumnReader{Reader: Reader{data: data}, size: int64(len(data))}
}

// Spend counts memory that the reader will take, besides that of the columns.
func (w *ColumnWriter) Spend(bytes int) { w.spent += bytes }

// Spend reports whether the data may take so many more bytes of memory, and otherwise fails.
func (r *ColumnReader) Spend(bytes int64) bool {
	if bytes < 0 || bytes > MaxExpansion*r.size-r.spent {
		r.Fail("the values are larger than the data allows")
	} else {
		r.spent += bytes
	}
	return r.err == nil
}

// Length reads what Count wrote for the length of columns, whose values may take less than a byte each.
func (r *ColumnReader) Length() int {
	n := r.Uint()
	if n > uint64(min(MaxExpansion*r.size, math.MaxInt32)) {
		r.Fail("a length is larger than the data allows")
		return 0
	}
	return int(n)
}

// Finish returns the encoded columns.
func (w *ColumnWriter) Finish() []byte {
	return append(w.Data, make([]byte, max(0, (w.spent+MaxExpansion-1)/MaxExpansion-len(w.Data)))...)
}

// Finish returns the first failure, which it is if more than the writer's zeros are left.
func (r *ColumnReader) Finish() error {
	padded := (r.spent+MaxExpansion-1)/MaxExpansion == r.size
	if r.Left() > 0 && (!padded || slices.Max(r.data) > 0) {
		r.Fail("there are more columns than belong here")
	}
	return r.err
}

// Guide offers a column that the reader knows too, such as a key, for guessing later ones of its length.
func (w *ColumnWriter) Guide(values []int64) { w.guides.add(values) }

// Guide must be called where the writer's was.
func (r *ColumnReader) Guide(values []int64) { r.guides.add(values) }

// Ints writes integers. They guide later columns.
func (w *ColumnWriter) Ints(values []int64) {
	w.Details(values)
	w.Guide(values)
}

// Ints reads n integers.
func (r *ColumnReader) Ints(n int) []int64 {
	values := r.Details(n)
	r.Guide(values)
	return values
}

// Details writes integers that say nothing of later columns.
func (w *ColumnWriter) Details(values []int64) {
	w.Spend(8 * len(values))
	w.integers(values, w.guides[len(values)])
}

// Details reads n such integers.
func (r *ColumnReader) Details(n int) []int64 {
	if !r.Spend(8 * int64(n)) {
		return nil
	}
	values := make([]int64, n)
	if r.integers(values, r.guides[n]); r.err != nil {
		return nil
	}
	return values
}

// Flags writes n flags, of which any past the end of values are not set. Usually none is, which takes a byte.
func (w *ColumnWriter) Flags(values []bool, n int) {
	w.Spend(n)
	some := slices.Contains(values, true)
	if w.Bool(some); !some {
		return
	}
	packed := make([]byte, (n+7)/8)
	for i, set := range values {
		if set {
			packed[i/8] |= 1 << (i % 8)
		}
	}
	w.Data = append(w.Data, packed...)
}

// Flags reads n flags.
func (r *ColumnReader) Flags(n int) []bool {
	var packed []byte
	if r.Spend(int64(n)) && r.Bool() {
		packed = r.take((n + 7) / 8)
	}
	if r.err != nil {
		return nil
	}
	values := make([]bool, n)
	for i := 0; i < n && packed != nil; i++ {
		values[i] = packed[i/8]>>(i%8)&1 != 0
	}
	return values
}

var decimalScales = [...]float64{1, 10, 100, 1e3, 1e4, 1e5, 1e6}

// nearest returns the integer that is next to a value at a scale, and how many doubles lie between the two.
func nearest(value, scale float64) (scaled, correction int64) {
	if math.Abs(value*scale) < 1<<53 {
		scaled = int64(math.Round(value * scale))
	}
	return scaled, int64(math.Float64bits(value) - math.Float64bits(float64(scaled)/scale))
}

// bestDigits weighs each further decimal against the corrections that it saves, in a sample.
func bestDigits(values []float64) (best int) {
	rows := []int{0}
	if len(values) > 1 {
		rows = append(sampleRows(len(values)), 0)
	}
	for digits, least := 0, math.MaxInt; digits < len(decimalScales) && len(values) > 0; digits++ {
		cost, wrong, all := 10*digits*len(rows)/3, 0, int64(0)
		for _, row := range rows {
			if _, correction := nearest(values[row], decimalScales[digits]); correction != 0 {
				cost, wrong, all = cost+bits.Len64(zigzag(correction)), wrong+1, all|correction
			}
		}
		if cost -= wrong * bits.TrailingZeros64(uint64(all)); cost < least { // a common factor is free
			best, least = digits, cost
		}
		if wrong == 0 {
			break
		}
	}
	return best
}

// Floats writes doubles without loss. Sensors report few decimals, so each goes as a scaled integer
// and a correction, which is zero for a reading and small for a sum of readings.
func (w *ColumnWriter) Floats(values []float64) {
	digits, exact := bestDigits(values), true
	scaled, corrections := make([]int64, len(values)), make([]int64, len(values))
	for i, v := range values {
		scaled[i], corrections[i] = nearest(v, decimalScales[digits])
		exact = exact && corrections[i] == 0
	}
	if exact {
		w.Count(2 * digits)
		w.Ints(scaled)
		return
	}
	w.Count(2*digits + 1)
	w.Ints(scaled)
	w.Details(corrections)
}

// Floats reads n doubles.
func (r *ColumnReader) Floats(n int) []float64 {
	mode := r.Uint()
	if mode/2 >= uint64(len(decimalScales)) {
		r.Fail("an unknown encoding of doubles")
	}
	scaled, corrections := r.Ints(n), []int64(nil)
	if mode%2 == 1 {
		corrections = r.Details(n)
	}
	if r.err != nil {
		return nil
	}
	values := make([]float64, n)
	for i, v := range scaled {
		if values[i] = float64(v) / decimalScales[mode/2]; corrections != nil {
			values[i] = math.Float64frombits(math.Float64bits(values[i]) + uint64(corrections[i]))
		}
	}
	return values
}
