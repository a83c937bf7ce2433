package twin

import (
	"math"
	"time"
)

// Series has a value for each step up to the one that starts at Last. A step with none has NaN.
type Series struct {
	Last   time.Time
	Step   time.Duration
	Values []float64
}

// Correlation is Pearson's, over the steps in which both have a value. It is NaN if those are fewer than 3 or than half
// of the longer series, or if one is constant in them.
func (s Series) Correlation(other Series) float64 {
	if other.Last.After(s.Last) {
		s, other = other, s
	}
	if s.Step != other.Step || s.Step <= 0 {
		return math.NaN()
	}
	a, b := s.Values, other.Values
	a = a[:len(a)-int(min(int64(s.Last.Sub(other.Last)/s.Step), int64(len(a))))]
	both := min(len(a), len(b))
	a, b = a[len(a)-both:], b[len(b)-both:]

	// Sums of the distances from the first pair lose little to cancellation, and are exactly 0 for a constant.
	var n, x0, y0, sx, sy, xx, yy, xy float64
	for i, x := range a {
		y := b[i]
		if math.IsNaN(x) || math.IsNaN(y) {
			continue
		}
		if n++; n == 1 {
			x0, y0 = x, y
		}
		x, y = x-x0, y-y0
		sx, sy, xx, yy, xy = sx+x, sy+y, xx+x*x, yy+y*y, xy+x*y
	}
	if n < 3 || 2*n < float64(max(len(s.Values), len(other.Values))) {
		return math.NaN()
	}
	return max(-1, min(1, (xy-sx*sy/n)/math.Sqrt(xx-sx*sx/n)/math.Sqrt(yy-sy*sy/n)))
}
