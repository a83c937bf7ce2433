package offload

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// moments is a set of times, as offsets from a base.
type moments [400]bool

func (m *moments) spans(base int64) (runs Spans) {
	for i, in := range m {
		if in && i > 0 && m[i-1] {
			runs[len(runs)-1].Last++
		} else if in {
			runs = append(runs, Span{base + int64(i), base + int64(i)})
		}
	}
	return runs
}

func (m *moments) add(first, last int64) {
	for i := first; i <= last; i++ {
		m[i] = true
	}
}

func TestSpansAreTheUnionUntilTheyAreTooMany(t *testing.T) {
	const size = int64(len(moments{}))
	joins := 0
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		base, longest := []int64{-size / 2, math.MinInt64, math.MaxInt64 - size + 1}[seed%3], 1+random.Int64N(12)
		var set moments
		var got Spans
		for step := range 150 {
			first := random.Int64N(size)
			last := min(first+random.Int64N(longest), size-1)
			set.add(first, last)
			if runs := set.spans(0); len(runs) > maxSpans {
				var gaps []Span
				for i := range runs[1:] {
					gaps = append(gaps, Span{runs[i].Last, runs[i+1].First})
				}
				narrowest := slices.MinFunc(gaps, func(a, b Span) int { return int(a.Last - a.First - b.Last + b.First) })
				set.add(narrowest.First, narrowest.Last)
				joins++
			}
			before, kept := got, slices.Clone(got)
			if got = got.With(Span{base + first, base + last}); !slices.Equal(got, set.spans(base)) || !slices.Equal(before, kept) {
				t.Fatalf("seed %d, step %d: %v became %v, want %v", seed, step, kept, got, set.spans(base))
			}
			start := random.Int64N(size - 8)
			end := start + 1 + random.Int64N(7)
			if want := slices.Contains(set[start:end], true); got.Touch(base+start, base+end) != want {
				t.Fatalf("seed %d, step %d: %v touch %d to %d: want %t", seed, step, got, base+start, base+end, want)
			}
		}
	}
	if joins == 0 {
		t.Error("the spans were never too many")
	}
}

func TestSpansAtTheEndsOfTime(t *testing.T) {
	forever := Spans{{0, math.MaxInt64}}
	if got := forever.With(Span{5, 6}); !slices.Equal(got, forever) {
		t.Errorf("got %v, want %v", got, forever)
	}
	earliest := Span{math.MinInt64, math.MinInt64}
	spans := Spans{earliest}
	for i := range int64(maxSpans) {
		spans = spans.With(Span{10 * i, 10 * i})
	}
	if spans[0] != earliest {
		t.Errorf("the widest gap was closed: %v", spans)
	}
}
