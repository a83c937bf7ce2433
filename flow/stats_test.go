package flow_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/blinklist/blinklist/flow"
)

func exactly(x float64) *big.Rat { return new(big.Rat).SetFloat64(x) }

func product(a, b *big.Rat) *big.Rat { return new(big.Rat).Mul(a, b) }

func rounded(x *big.Rat) float64 {
	f, _ := x.Float64()
	return f
}

// exactFit solves the normal equations in fractions. A row has the inputs and then y, and each row has keep times
// the weight of the next. It also returns the residuals' variance.
func exactFit(rows [][]float64, keep float64) (coefficients []float64, variance float64) {
	n, weight, overlap := len(rows[0]), exactly(1), exactly(0)
	sums := make([][]big.Rat, n+1)
	for i := range sums {
		sums[i] = make([]big.Rat, n+1)
	}
	for _, row := range slices.Backward(rows) {
		row = append([]float64{1}, row...)
		for i := range sums {
			for j := range sums {
				sums[i][j].Add(&sums[i][j], product(weight, product(exactly(row[i]), exactly(row[j]))))
			}
		}
		overlap.Add(overlap, product(weight, weight))
		weight = product(weight, exactly(keep))
	}
	total := rounded(&sums[0][0])
	for pivot := range n {
		for i := range sums {
			factor := new(big.Rat).Quo(&sums[i][pivot], &sums[pivot][pivot])
			for j := 0; j <= n && i != pivot; j++ {
				sums[i][j].Sub(&sums[i][j], product(factor, &sums[pivot][j]))
			}
		}
	}
	for i := range n {
		coefficients = append(coefficients, rounded(new(big.Rat).Quo(&sums[i][n], &sums[i][i])))
	}
	return coefficients, rounded(&sums[n][n]) / (total - float64(n)*rounded(overlap)/total)
}

func expectNear(t *testing.T, what string, got, want, relative float64) {
	t.Helper()
	if !(math.Abs(got-want) <= relative*math.Abs(want)) {
		t.Errorf("%s is %v, and not %v", what, got, want)
	}
}

// A sum of squares would have no digit left of these variances.
func TestStatsAgreeWithFractionsFarFromZero(t *testing.T) {
	for _, keep := range []float64{1, 0.875} {
		random, parts, rows := rand.New(rand.NewPCG(1, 0)), [3]flow.Stats{}, [][]float64{}
		for range 200 {
			rows = append(rows, []float64{1e9 + random.NormFloat64()})
			for i := range parts {
				parts[i].Fade(keep)
			}
			parts[random.IntN(3)].Add(rows[len(rows)-1][0])
			parts[0].Add(math.NaN())
		}
		var all flow.Stats
		for _, part := range parts {
			all.Merge(part)
		}
		mean, variance := exactFit(rows, keep)
		expectNear(t, "the mean", all.Mean(), mean[0], 1e-15)
		expectNear(t, "the variance", all.Variance(), variance, 1e-6)
		expectNear(t, "the score", all.Score(1e9+5), (1e9+5-mean[0])/math.Sqrt(variance), 1e-6)
	}
}

func TestRegressionAgreesWithFractionsOnLargeAndNearlyCollinearInputs(t *testing.T) {
	for _, keep := range []float64{1, 0.9375} {
		random, parts, rows := rand.New(rand.NewPCG(2, 0)), [3]flow.Regression{}, [][]float64{}
		for i := range 100 {
			a := random.NormFloat64()
			inputs := []float64{1.7e9 + float64(i), a, a + 1e-6*random.NormFloat64()}
			y := float64(i)/2 + 3*inputs[1] - inputs[2] + random.NormFloat64()/100
			for i := range parts {
				parts[i].Fade(keep)
			}
			parts[random.IntN(3)].Add(y, inputs...)
			parts[0].Add(1, 1, math.Inf(1), 1)
			rows = append(rows, append(inputs, y))
		}
		var all flow.Regression
		for _, part := range parts {
			all.Merge(part)
		}
		want, variance := exactFit(rows, keep)
		for i, got := range all.Coefficients() {
			expectNear(t, fmt.Sprint("coefficient ", i), got, want[i], 1e-4)
		}
		predicted := want[0] + want[1]*(1.7e9+100) + want[2] + want[3]
		expectNear(t, "the prediction", all.Predict(1.7e9+100, 1, 1), predicted, 1e-7)
		expectNear(t, "the score", all.Score(60, 1.7e9+100, 1, 1), (60-predicted)/math.Sqrt(variance), 1e-4)
	}
}

func TestAnInputThatAddsNothingHasNoSlope(t *testing.T) {
	var r flow.Regression
	for i := range 50 {
		a, b := float64(i)/10, float64(i*i%7)
		r.Add(4+2*a-b, 0.1, a, 3*a+0.7, b)
	}
	expect(t, fmt.Sprintf("%.9f", r.Coefficients()), "[4.000000000 0.000000000 2.000000000 0.000000000 -1.000000000]")
}

func TestTooFewValuesScoreNothing(t *testing.T) {
	var s flow.Stats
	var r flow.Regression
	expect(t, fmt.Sprint(s.Mean(), s.Variance(), s.Score(1), r.Coefficients(), r.Predict(1), r.Score(1, 1), flow.Series{}.Score(1)), "0 0 0 [] 0 0 0")
	s.Add(3)
	r.Add(1, 1)
	r.Add(3, 2)
	expect(t, fmt.Sprintf("%v %v %v %.6f %v", s.Mean(), s.Variance(), s.Score(9), r.Predict(3), r.Score(9, 3)), "3 0 0 5.000000 0")
	s.Add(3)
	expect(t, fmt.Sprint(s.Score(3), s.Score(2), flow.Decay(2*time.Hour, time.Hour), flow.Decay(-time.Hour, time.Hour)), "0 -Inf 0.25 1")
	s.Fade(0)
	s.Add(7)
	expect(t, fmt.Sprint(s.Weight(), s.Mean()), "1 7")
}

func TestSeriesLineUpByTime(t *testing.T) {
	minute := func(n int) time.Time { return time.Unix(int64(60*n+7), 0) }
	series := func(keep int, pairs ...int) (s flow.Series) {
		for pair := range slices.Chunk(pairs, 2) {
			s.Put(minute(pair[0]), float64(pair[1]), time.Minute, keep)
		}
		return s
	}
	a := series(5, 4, 9, 6, 2, 3, 1, 1, 8, 7, 6, 4, 3)
	expect(t, fmt.Sprint(a.Values, a.At(minute(6)), a.At(minute(2)), a.At(minute(8)), series(5, 1, 1, 1e6, 2).Values), "[1 3 NaN 2 6] 2 NaN NaN [2]")
	// The pairs are (1, 2), (3, 4) and (2, 9).
	b := series(5, 2, 50, 3, 2, 4, 4, 5, 50, 6, 9)
	expectNear(t, "the correlation", a.Correlation(b), 2/math.Sqrt(2*26), 1e-15)
	expectNear(t, "the reverse", b.Correlation(a), 2/math.Sqrt(2*26), 1e-15)
	expect(t, fmt.Sprint(a.Correlation(series(5, 6, 1, 7, 2, 8, 3)), a.Correlation(series(5, 3, 1, 4, 1, 6, 1)), a.Correlation(series(5, 1e6, 1))), "NaN NaN NaN")
	expectNear(t, "the score", series(9, 1, 10, 2, 11, 3, 1000, 4, 9, 5, 12).Score(14), 3/1.4826022, 1e-7)
}
