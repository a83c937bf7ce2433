package statecodec

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFloatsKeepEveryBit(t *testing.T) {
	columns := [][]float64{
		{}, {21.37, -48.2, 0}, {math.Copysign(0, -1)}, {1, math.NaN()}, {math.Float64frombits(0xfff0_0000_dead_beef)},
		{math.Inf(1), math.Inf(-1)}, {math.MaxFloat64, math.SmallestNonzeroFloat64}, {1<<53 - 1, 1 - 1<<53}, {1 << 53}, {0.000001, 1e9},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		scale := math.Pow10(random.IntN(9))
		columns = append(columns, randomFloats(random),
			[]float64{math.Float64frombits(random.Uint64()), math.Float64frombits(random.Uint64())},
			[]float64{float64(int64(random.Uint64())>>random.IntN(64)) / scale, float64(random.IntN(1000)) / scale})
	}
	for _, want := range columns {
		var w ColumnWriter
		w.Floats(want)
		r := NewColumnReader(w.Finish())
		if got := r.Floats(len(want)); !sameFloats(got, want) || r.Finish() != nil {
			t.Errorf("%v came back as %v: %v", want, got, r.Err())
		}
	}
}

// Each case is the last of some columns, and is given the bits for a value that its randomness needs, and one or two more.
func TestColumnsTakeAboutTheBitsThatTheyHold(t *testing.T) {
	const rows, devices = 10_000, 100
	random := rand.New(rand.NewPCG(1, 2))
	ints := func(value func(row int) int64) []int64 {
		values := make([]int64, rows)
		for row := range values {
			values[row] = value(row)
		}
		return values
	}
	hundredths := func(values []int64, terms int) []float64 {
		sums := make([]float64, rows)
		for row := range sums {
			for range terms {
				sums[row] += float64(values[row]) / 100
			}
		}
		return sums
	}
	device, level := ints(func(int) int64 { return 1e12 * random.Int64N(devices) }), map[int64]int64{}
	walks := ints(func(row int) int64 {
		level[device[row]] += random.Int64N(8) - 4
		return level[device[row]] + device[row]/1e10
	})
	count, mean := ints(func(int) int64 { return 40 + random.Int64N(20) }), ints(func(int) int64 { return random.Int64N(1024) })
	sum := ints(func(row int) int64 { return count[row] * mean[row] })
	for name, c := range map[string]struct {
		guides [][]int64
		ints   []int64
		floats []float64
		bits   float64
	}{
		"steady times":           {ints: ints(func(row int) int64 { return 1700000000123456 + int64(row)*10_000 }), bits: 1.1},
		"times in milliseconds":  {ints: ints(func(row int) int64 { return 1700000000000000 + 1000*(int64(row)*10+random.Int64N(4)) }), bits: 4},
		"readings":               {floats: hundredths(mean, 1), bits: 11},
		"interleaved devices":    {guides: [][]int64{device}, floats: hundredths(walks, 1), bits: 4.2},
		"a maximum":              {guides: [][]int64{mean}, ints: ints(func(row int) int64 { return mean[row] + random.Int64N(8) }), bits: 4},
		"a minimum":              {guides: [][]int64{count, sum}, ints: ints(func(row int) int64 { return mean[row] - random.Int64N(8) }), bits: 4},
		"sums of fifty readings": {floats: hundredths(mean, 50), bits: 17},
	} {
		var w ColumnWriter
		for _, guide := range c.guides {
			w.Guide(guide)
		}
		w.Ints(c.ints)
		w.Floats(c.floats)
		if got := float64(8*len(w.Data)) / rows; got > c.bits {
			t.Errorf("%s: %.1f bits for a value, want at most %.1f", name, got, c.bits)
		}
	}
}

func TestColumnsAreNoDenserThanAReaderAllows(t *testing.T) {
	var w ColumnWriter
	column := Texts{}
	for range 1000 {
		column.Bytes = append(column.Bytes, make([]byte, 1000)...)
		column.Ends = append(column.Ends, int32(len(column.Bytes)))
	}
	w.Texts(column)
	dense, padded := NewColumnReader(w.Data), NewColumnReader(w.Finish())
	if got := dense.Texts(1000); got.Bytes != nil || !errors.Is(dense.Finish(), ErrCorrupt) {
		t.Errorf("%d bytes gave %d: %v", len(w.Data), len(got.Bytes), dense.Err())
	}
	if got := padded.Texts(1000); len(got.Bytes) != 1e6 || padded.Finish() != nil {
		t.Errorf("with its zeros it gave %d bytes: %v", len(got.Bytes), padded.Err())
	}
}

type sample struct {
	Uint, Fixed uint64
	Int         int64
	Text        string
	Snapshot    Snapshot
}

func readSample(r *Reader) sample {
	return sample{r.Uint(), r.Fixed(), r.Int(), r.Text(), r.Snapshot()}
}

func TestValuesRoundTripAndNoticeTruncation(t *testing.T) {
	want := sample{math.MaxUint64, 1 << 63, math.MinInt64, "杭州", Snapshot{"": {1}, "key": {2, 3}}}
	var w Writer
	w.Uint(want.Uint)
	w.Fixed(want.Fixed)
	w.Int(want.Int)
	w.Text(want.Text)
	w.Snapshot(want.Snapshot)
	r := NewReader(w.Data)
	if diff := cmp.Diff(want, readSample(r)); diff != "" || r.Err() != nil || r.Left() != 0 {
		t.Errorf("%v, %d bytes left: %s", r.Err(), r.Left(), diff)
	}
	for size := range w.Data {
		r := NewReader(w.Data[:size])
		if readSample(r); !errors.Is(r.Err(), ErrCorrupt) {
			t.Errorf("cut to %d bytes: %v", size, r.Err())
		}
	}
}

func TestCountIsBoundedByTheData(t *testing.T) {
	var w Writer
	w.Uint(1 << 40)
	r := NewReader(w.Data)
	if got := r.Bytes(); len(got) != 0 || !errors.Is(r.Err(), ErrCorrupt) {
		t.Errorf("%d values, %v", len(got), r.Err())
	}
}

func TestSnapshotApply(t *testing.T) {
	s := Snapshot{"kept": {1}, "changed": {2}, "deleted": {3}}
	s.Apply(Snapshot{"changed": {4}, "deleted": {}, "added": {5}})
	if diff := cmp.Diff(Snapshot{"kept": {1}, "changed": {4}, "added": {5}}, s); diff != "" {
		t.Error(diff)
	}
}
