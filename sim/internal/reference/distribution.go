package reference

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
)

const (
	exactlyCounted = 1024
	// countError is seven and a half standard errors, as a simulation judges millions of estimates.
	countError = 0.06
)

// percentile may be off by a share of its value.
func percentile(share float64) definition {
	return func(args []*term) (column.Type, compute) {
		t := double
		if args[1].typ.Kind == column.Array {
			t = column.ArrayOf(double)
		}
		return t, func(rows [][]any) any {
			r := rankingOf(rows)
			at := func(fraction any) any { return r.percentile(approximate(fraction), share) }
			switch fractions, several := args[1].value.([]any); {
			case len(r.values) == 0:
				return nil
			case r.passed[len(r.passed)-1] > 1<<53: // more rows than a double can count
				return vague{}
			case several:
				return mapped(fractions, at)
			default:
				return at(args[1].value)
			}
		}
	}
}

// ranking is sorted values. With each goes the number of rows up to and including its own.
type ranking struct{ values, passed []float64 }

func rankingOf(rows [][]any) (r ranking) {
	slices.SortFunc(rows, func(a, b []any) int { return order(a[0], b[0]) })
	passed := 0.0
	for _, row := range rows {
		frequency := 1.0
		if len(row) == 3 {
			frequency = approximate(row[2])
		}
		if frequency >= 1 {
			passed += frequency
			r.values, r.passed = append(r.values, approximate(row[0])), append(r.passed, passed)
		}
	}
	return r
}

// percentile allows for a rank that is rounded to either side of a whole one.
func (r ranking) percentile(fraction, share float64) any {
	last := r.passed[len(r.passed)-1] - 1
	var results []any
	for _, rank := range []float64{fraction * last * (1 - 1e-14), min(fraction*last*(1+1e-14), last)} {
		below, above := r.ranked(math.Floor(rank)), r.ranked(math.Ceil(rank))
		part := rank - math.Floor(rank)
		x := below*(1-part) + above*part
		if part == 0 {
			x = below
		}
		if !isFinite(x) {
			results = append(results, x)
			continue
		}
		size := math.Abs(x)
		if below < 0 && above > 0 {
			size = max(-below, above)
		}
		if size > 1/smallestNormal {
			return vague{}
		}
		results = append(results, x-share*size-smallestNormal, x+share*size+smallestNormal)
	}
	return hull(results)
}

// ranked counts from 0.
func (r ranking) ranked(rank float64) float64 {
	i, _ := slices.BinarySearch(r.passed, rank+1)
	return r.values[i]
}

func histogram(args []*term) (column.Type, compute) {
	t := common(args[0].typ, elementType(args[1]))
	bounds, _ := cast(args[1], column.ArrayOf(t)).value.([]any)
	return column.ArrayOf(bigint), func(rows [][]any) any {
		counts := make([]int64, len(bounds)+1)
		for _, row := range rows {
			x, bucket := convert(row[0], args[0].typ, t), 0
			for bucket < len(bounds) && compare(x, bounds[bucket]) > 0 {
				bucket++
			}
			counts[bucket]++
		}
		return mapped(counts, func(n int64) any { return n })
	}
}

// approximateCount is given each value once.
func approximateCount([]*term) (column.Type, compute) {
	return bigint, func(rows [][]any) any {
		n := int64(len(rows))
		if n <= exactlyCounted {
			return n
		}
		slack := int64(countError * float64(n))
		return span{n - slack, n + slack}
	}
}

type frequent struct {
	item  any
	count int64
}

// byFrequency returns the distinct values, the most frequent first and ties by value.
func byFrequency(values []any) (all []frequent) {
	slices.SortFunc(values, compare)
	for i, value := range values {
		if i == 0 || compare(value, values[i-1]) != 0 {
			all = append(all, frequent{item: unsignZeros(value)})
		}
		all[len(all)-1].count++
	}
	slices.SortStableFunc(all, func(a, b frequent) int { return cmp.Compare(b.count, a.count) })
	return all
}

func top(args []*term) (column.Type, compute) {
	args = withDefaults(args, 3, constant(integer, int64(5)), constant(integer, int64(10000)))
	k, _ := args[1].value.(int64)
	tracked, _ := args[2].value.(int64)
	entry := column.Type{Kind: column.Row, Fields: []column.Field{{Name: "item", Type: args[0].typ}, {Name: "count", Type: bigint}}}
	return column.ArrayOf(entry), func(rows [][]any) any {
		all := byFrequency(firsts(rows))
		exactly := mapped(all[:min(int(k), len(all))], func(f frequent) any { return []any{f.item, f.count} })
		if len(all) <= int(tracked) {
			return exactly
		}
		slack := int64(len(rows)) / (tracked + 1)
		return vague{fmt.Sprintf("%s with counts up to %d lower", canonical(exactly), slack), func(got any) bool {
			entries, is := got.([]any)
			return is && len(entries) <= int(k) && couldBeTop(entries, all, len(entries) == int(k), slack)
		}}
	}
}

// couldBeTop reports whether counts that are too low by at most the slack could give the entries.
func couldBeTop(entries []any, all []frequent, full bool, slack int64) bool {
	left, least := slices.Clone(all), int64(math.MaxInt64)
	for _, entry := range entries {
		pair, _ := entry.([]any)
		if len(pair) != 2 {
			return false
		}
		count, _ := pair[1].(int64)
		i := slices.IndexFunc(left, func(f frequent) bool { return compare(f.item, pair[0]) == 0 })
		if i < 0 || count > least || count > left[i].count || count < left[i].count-slack {
			return false
		}
		left, least = slices.Delete(left, i, i+1), count
	}
	if !full {
		least = 0
	}
	return len(left) == 0 || left[0].count-slack <= least
}
