package flow

import (
	"math"
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/twin"
)

// Series is the recent values of a quantity, one for each step of time, so that those of several sources line up.
type Series struct {
	// Last is the start of the step of the last of the Values. A step with no value has NaN.
	Last   time.Time
	Step   time.Duration
	Values []float64
}

// Put sets the value of the step that a time is in, and keeps that many of the newest steps. With another step it starts anew.
func (s *Series) Put(at time.Time, value float64, step time.Duration, keep int) {
	if step <= 0 || step%time.Microsecond != 0 || keep <= 0 {
		panic("flow: a Series needs a step of whole microseconds, and a length above 0")
	}
	if !isFinite(value) {
		return
	}
	if at = at.Truncate(step).UTC(); s.Step != step || len(s.Values) == 0 || at.Sub(s.Last)/step >= time.Duration(keep) {
		*s = Series{at, step, []float64{value}}
		return
	}
	for ; s.Last.Before(at); s.Last = s.Last.Add(step) {
		s.Values = append(s.Values, math.NaN())
	}
	if back := s.Last.Sub(at) / step; back < time.Duration(keep) {
		for int(back) >= len(s.Values) {
			s.Values = slices.Insert(s.Values, 0, math.NaN())
		}
		s.Values[len(s.Values)-1-int(back)] = value
	}
	s.Values = slices.Delete(s.Values, 0, max(0, len(s.Values)-keep))
}

// At returns the value of the step that a time is in, or NaN.
func (s Series) At(at time.Time) float64 {
	if s.Step <= 0 {
		return math.NaN()
	}
	back := s.Last.Sub(at.Truncate(s.Step)) / s.Step
	if back < 0 || back >= time.Duration(len(s.Values)) {
		return math.NaN()
	}
	return s.Values[len(s.Values)-1-int(back)]
}

// Correlation is Pearson's, over the steps in which both have a value. It is NaN if those are fewer than 3 or than half
// of the longer series, or if one is constant in them.
func (s Series) Correlation(other Series) float64 {
	return twin.Series(s).Correlation(twin.Series(other))
}

// Score is that of [Stats], but by the median and the median distance from it, so earlier outliers don't hide the next.
func (s Series) Score(x float64) float64 {
	const distancesPerDeviation = 1.482602218505602 // of a normal distribution
	values := slices.DeleteFunc(slices.Clone(s.Values), math.IsNaN)
	if len(values) < 2 {
		return 0
	}
	middle := median(values)
	for i, value := range values {
		values[i] = math.Abs(value - middle)
	}
	return score(x-middle, distancesPerDeviation*median(values))
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
