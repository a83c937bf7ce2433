package reference

import (
	"math"
	"math/big"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
)

// A variance divides by the number of rows, less one of these.
const (
	population = 0
	sample     = 1
)

const (
	// meanTolerance is how far a running mean may be off, as a share of its size.
	meanTolerance = 1e-13
	// The products of values beyond these may overflow or vanish on the way.
	largestFactor  = 1e150
	smallestNormal = 1e-307
)

// spread is a variance, or with root a standard deviation.
func spread(lost int, root bool) definition {
	return func(args []*term) (column.Type, compute) {
		t := averageType(args[0].typ)
		if t.IsInteger() {
			t = bigint
		}
		return t, func(rows [][]any) any {
			if len(rows) <= lost {
				return nil
			}
			if !isFloat(t) {
				return exactSpread(firsts(rows), lost, root, t)
			}
			x := seriesOf(rows, 0)
			return asType(overSpans(func(v []any) any {
				variance := max(v[0].(float64), 0) / float64(len(rows)-lost)
				if root {
					return math.Sqrt(variance)
				}
				return variance
			}, x.times(x)), t)
		}
	}
}

func exactSpread(values []any, lost int, root bool, t column.Type) any {
	squares := exactSum(mapped(values, func(value any) any { x := exact(value); return new(big.Rat).Mul(x, x) }))
	total, x := exactSum(values), new(big.Rat)
	x.Sub(squares, x.Quo(x.Mul(total, total), exact(int64(len(values)))))
	x.Quo(x, exact(int64(len(values)-lost)))
	if root { // one more digit, rounded down, is enough to round by
		digits := t.Scale + 1
		x.Quo(x.SetInt(new(big.Int).Sqrt(downward(x.Mul(x, powerOfTen(2*digits))))), powerOfTen(digits))
	}
	return fit(x, t)
}

// series is one argument of some rows, as distances from its mean.
type series struct {
	distances     []float64
	mean, largest float64
	varies        bool
}

func seriesOf(rows [][]any, argument int) series {
	values := mapped(rows, func(values []any) float64 { return approximate(values[argument]) })
	var s series
	var shift float64 // from the first value to the mean, which keeps the digits that a large mean would take
	for _, x := range values {
		shift += (x - values[0]) / float64(len(values))
		s.largest, s.varies = max(s.largest, math.Abs(x)), s.varies || x != values[0]
	}
	s.mean, s.distances = values[0]+shift, mapped(values, func(x float64) float64 { return x - values[0] - shift })
	return s
}

// times returns the sum of the products of two series' distances.
func (x series) times(y series) any {
	if !isFinite(x.largest) || !isFinite(y.largest) {
		return math.NaN()
	}
	if max(x.largest, y.largest) > largestFactor {
		return vague{}
	}
	var xy, xx, yy, slack float64
	for i, dx := range x.distances {
		dy := y.distances[i]
		xy, xx, yy = xy+dx*dy, xx+dx*dx, yy+dy*dy
		slack += meanTolerance*(math.Abs(dx)*y.largest+math.Abs(dy)*x.largest) + smallestNormal
	}
	return around(xy, tolerance*math.Sqrt(xx)*math.Sqrt(yy)+slack)
}

func ofPairs(apply func(y, x series) any) definition {
	return func([]*term) (column.Type, compute) {
		return double, unlessEmpty(func(rows [][]any) any { return apply(seriesOf(rows, 0), seriesOf(rows, 1)) })
	}
}

func covariance(lost int) func(y, x series) any {
	return func(y, x series) any {
		if len(x.distances) <= lost {
			return nil
		}
		return overSpans(func(v []any) any { return v[0].(float64) / float64(len(x.distances)-lost) }, x.times(y))
	}
}

// ratio is a function of sums of products, and NULL unless the series that it divides by vary.
func ratio(varies bool, apply func(v []float64) float64, sums ...any) any {
	switch spoilt := slices.ContainsFunc(sums, isNaN); {
	case spoilt && varies:
		return math.NaN()
	case spoilt:
		return orNull(math.NaN()) // both rules hold
	case slices.ContainsFunc(sums, isVague):
		return vague{}
	case !varies:
		return nil
	default:
		return overSpans(func(v []any) any { return apply(mapped(v, approximate)) }, sums...)
	}
}

func correlation(y, x series) any {
	return ratio(x.varies && y.varies, func(v []float64) float64 { return v[0] / math.Sqrt(v[1]) / math.Sqrt(v[2]) }, x.times(y), x.times(x), y.times(y))
}

func slope(y, x series) any {
	return ratio(x.varies, func(v []float64) float64 { return v[0] / v[1] }, x.times(y), x.times(x))
}

func intercept(y, x series) any {
	return ratio(x.varies, func(v []float64) float64 { return v[2] - v[0]/v[1]*v[3] },
		x.times(y), x.times(x), around(y.mean, tolerance*y.largest), around(x.mean, tolerance*x.largest))
}
