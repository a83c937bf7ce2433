package aggregate

import (
	"math"
	"slices"
	"sort"

	"github.com/DataDog/sketches-go/ddsketch/mapping"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

func bindPercentile(args []*expr.Expr) (Function, error) {
	f, err := percentiles(args, func(values *column.Vector, at int) float64 { return values.Floats[at] }, double)
	f.State = multisetState("values", newMultiset, double)
	f.State.Grows = true
	if len(args) == 3 && err == nil {
		if !args[2].Type.IsInteger() {
			return f, errArguments
		}
		f.Args, f.State.New = append(f.Args, args[2]), func() Accumulator { return &weighted{} }
	}
	return f, err
}

// weighted counts each value as often as its second argument says. As in Flink, a frequency below
// 1 leaves the row out.
type weighted struct{ multiset }

func (w *weighted) Add(groups []int32, args []*column.Vector, retracts []bool) {
	for row, group := range groups {
		if frequency := args[1].Ints[row]; group != Skip && !args[1].Nulls[row] && frequency > 0 {
			w.add(group, args[:1], row, frequency*column.Weight(retracts, row))
		}
	}
}

// percentiles returns a function, but for its state, that reads a multiset of the type held.
func percentiles(args []*expr.Expr, number func(values *column.Vector, at int) float64, held column.Type) (Function, error) {
	const example = "0.5 for the median, or ARRAY[0.5, 0.99]"
	value, err := asDouble(args[0])
	if err != nil {
		return Function{}, err
	}
	fractions, err := constants(args[1], double, "a percentile's fractions", example)
	if err != nil {
		return Function{}, err
	}
	if slices.ContainsFunc(fractions.Floats, func(p float64) bool { return !(p >= 0 && p <= 1) }) {
		return Function{}, &expr.Error{Message: "a percentile's fraction must be from 0 to 1", Hint: "write " + example}
	}
	result, isArray := double, args[1].Type.Kind == column.Array
	if isArray {
		result = column.ArrayOf(double)
	}
	results := func(a hasSet, groups []int32, into *column.Vector, fail func(string)) {
		r, out := ranking{set: a.set(), values: column.NewVector(held), number: number}, into
		if isArray {
			out = into.Children[0]
		}
		for _, group := range groups {
			total := r.rank(group)
			if total == math.MaxInt64 {
				fail("the frequencies add up to more than a BIGINT holds")
			}
			if total == 0 || total == math.MaxInt64 {
				into.AppendNull()
				continue
			}
			for _, fraction := range fractions.Floats {
				out.AppendFloat(r.percentile(fraction, total))
			}
			if isArray {
				into.AppendNested()
			}
		}
	}
	return Function{Args: []*expr.Expr{value}, Result: result, Results: reading(results)}, nil
}

// ranking is one group's values in order.
type ranking struct {
	set     *multiset
	entries []int32
	through []int64 // how many rows have each entry's value or a lower one
	values  *column.Vector
	number  func(values *column.Vector, at int) float64
}

// rank takes up a group, and returns how many rows it has.
func (r *ranking) rank(group int32) (total int64) {
	r.entries, r.through = r.set.present(group, r.entries[:0]), r.through[:0]
	slices.SortFunc(r.entries, r.set.byValue)
	for _, entry := range r.entries {
		total = saturated(total, r.set.counts[entry])
		r.through = append(r.through, total)
	}
	return total
}

// at returns the value with a rank, counting from 1.
func (r *ranking) at(rank float64) float64 {
	i := sort.Search(len(r.through)-1, func(i int) bool { return float64(r.through[i]) >= rank })
	r.values.Truncate(0)
	r.set.read(r.entries[i], r.values)
	return r.number(r.values, 0)
}

// percentile interpolates between the two nearest values. The conversions keep processors from
// fusing operations, which would make them disagree in the last bit.
func (r *ranking) percentile(fraction float64, total int64) float64 {
	position := float64(fraction*float64(total-1)) + 1
	below, above := math.Floor(position), math.Ceil(position)
	low, high := r.at(below), r.at(above)
	if low == high || below == above {
		return low
	}
	return float64((above-position)*low) + float64((position-below)*high)
}

// APPROX_PERCENTILE is a DDSketch: it counts numbers in buckets whose widths grow with their
// distance from zero. The library maps numbers to buckets. A multiset stands in for its stores,
// which can't tell their size, be cut in pieces, or be read safely from a stranger.
var buckets, _ = mapping.NewLogarithmicMapping(0.01) // it fails only outside 0 to 1

// A bucket's number is stored and sent. It has its values' sign, and sorts as they do.
const (
	bucketOfOne    = 1 << 16 // the doubles need 35,500 on each side of it
	infiniteBucket = 2 * bucketOfOne
	nanBucket      = infiniteBucket + 1
)

func bucketOf(value float64) int64 {
	switch {
	case value < 0:
		return -bucketOf(-value)
	case math.IsNaN(value):
		return nanBucket
	case math.IsInf(value, 1):
		return infiniteBucket
	case value < buckets.MinIndexableValue():
		return 0
	default:
		return bucketOfOne + int64(buckets.Index(min(value, buckets.MaxIndexableValue())))
	}
}

func middleOf(bucket int64) float64 {
	switch {
	case bucket >= nanBucket || bucket <= -nanBucket:
		return math.NaN()
	case bucket < 0:
		return -middleOf(-bucket)
	case bucket == infiniteBucket:
		return math.Inf(1)
	case bucket == 0:
		return 0
	default:
		return buckets.Value(int(bucket - bucketOfOne))
	}
}

func bindApproxPercentile(args []*expr.Expr) (Function, error) {
	f, err := percentiles(args, func(values *column.Vector, at int) float64 { return middleOf(values.Ints[at]) }, bigint)
	f.State = bucketedState("logarithmic buckets", func(v *column.Vector, row int) int64 { return bucketOf(v.Floats[row]) })
	return f, err
}
