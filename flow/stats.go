package flow

import (
	"math"
	"time"
)

// Stats is the mean and variance of some values, by Welford's method. Like [Regression] and [Series] it can be a state or
// a part of one, its zero value is empty, and it passes over NaN and the infinities.
type Stats struct {
	weight, mean float64
	// spread sums the squared distances from the mean, and overlap the squared weights.
	spread, overlap float64
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// Add takes in a value, with the weight 1.
func (s *Stats) Add(x float64) {
	if isFinite(x) {
		s.Merge(Stats{weight: 1, mean: x, overlap: 1})
	}
}

// Merge takes in the values of another.
func (s *Stats) Merge(other Stats) {
	if other.weight == 0 {
		return
	}
	if other.weight > s.weight { // so that the mean moves by the smaller share, and a faded one leaves no rounding behind
		*s, other = other, *s
	}
	step, share := other.mean-s.mean, other.weight/(s.weight+other.weight)
	s.spread += other.spread + step*step*share*s.weight
	s.weight, s.mean, s.overlap = s.weight+other.weight, s.mean+step*share, s.overlap+other.overlap
}

// Fade multiplies the weight of all values so far by keep, from 0 to 1. Before each Add, that weights them exponentially.
func (s *Stats) Fade(keep float64) {
	keep = fraction(keep)
	s.weight, s.spread, s.overlap = s.weight*keep, s.spread*keep, s.overlap*keep*keep
}

// fraction takes NaN for 1.
func fraction(keep float64) float64 {
	if keep < 1 {
		return max(keep, 0)
	}
	return 1
}

// Decay returns what Fade takes to halve weights in each halfLife, once some time has elapsed.
func Decay(elapsed, halfLife time.Duration) float64 {
	return fraction(math.Exp2(-float64(elapsed) / float64(halfLife)))
}

// Weight returns the number of values, as far as they have not faded.
func (s Stats) Weight() float64 { return s.weight }

// Mean is 0 with no values.
func (s Stats) Mean() float64 {
	if s.weight == 0 {
		return 0
	}
	return s.mean
}

// freedom is the weight less what estimating so many parameters uses up, or 0 if next to none is left.
func (s Stats) freedom(parameters int) float64 {
	if left := s.weight - float64(parameters)*s.overlap/s.weight; left > 1e-9*s.weight {
		return left
	}
	return 0
}

// Variance is that of a sample, as VAR_SAMP is, corrected for the weights. It is 0 with fewer than two values.
func (s Stats) Variance() float64 {
	if s.freedom(1) == 0 {
		return 0
	}
	return s.spread / s.freedom(1)
}

// Score returns how many standard deviations a value is above the mean. Ask before adding it. It is 0 with fewer than
// two values, and infinite if they are all one other value.
func (s Stats) Score(x float64) float64 {
	if s.freedom(1) == 0 {
		return 0
	}
	return score(x-s.mean, math.Sqrt(s.Variance()))
}

func score(distance, deviation float64) float64 {
	if distance == 0 {
		return 0
	}
	return distance / deviation
}
