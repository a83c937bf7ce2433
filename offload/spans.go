package offload

import (
	"cmp"
	"slices"
)

const maxSpans = 32

// Span is a stretch of time. It includes both of its ends.
type Span struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// Touches reports whether the span has a time t with start <= t < end.
func (s Span) Touches(start, end int64) bool { return s.First < end && s.Last >= start }

// Spans are in order, apart, and few.
type Spans []Span

// With adds a span. Spans that touch are joined, and so are the two nearest if there are too many.
func (all Spans) With(added Span) Spans {
	all = append(slices.Clip(all), added)
	slices.SortFunc(all, func(a, b Span) int { return cmp.Compare(a.First, b.First) })
	joined, nearest := Spans{all[0]}, 1
	for _, s := range all[1:] {
		if last := &joined[len(joined)-1]; s.First <= last.Last || s.First-1 == last.Last {
			last.Last = max(last.Last, s.Last)
		} else {
			joined = append(joined, s)
		}
	}
	if len(joined) > maxSpans {
		gap := func(i int) uint64 { return uint64(joined[i].First - joined[i-1].Last) } // it may exceed an int64
		for i := 2; i < len(joined); i++ {
			if gap(i) < gap(nearest) {
				nearest = i
			}
		}
		joined[nearest-1].Last = joined[nearest].Last
		joined = slices.Delete(joined, nearest, nearest+1)
	}
	return joined
}

// Touch reports whether any span has a time t with start <= t < end.
func (all Spans) Touch(start, end int64) bool {
	return slices.ContainsFunc(all, func(s Span) bool { return s.Touches(start, end) })
}
