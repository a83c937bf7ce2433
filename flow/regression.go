package flow

import (
	"fmt"
	"math"
	"slices"
)

// Regression fits y = b0 + b1·x1 + b2·x2 + ... by least squares, one row at a time. It keeps the means and a triangular
// factor of the centred rows, which Givens rotations update. So it never squares the data, and inputs that are large or
// nearly collinear cost few digits. With k inputs it holds about k²/2 numbers, and a row takes about 3k² steps.
type Regression struct {
	y Stats
	// means are the inputs'. factor has the rows of an upper triangle, with a column for each input and then for y.
	means, factor []float64
}

// Add takes in a row, unless a value is not finite. It panics if the number of inputs is not that of the first row.
func (r *Regression) Add(y float64, inputs ...float64) {
	if isFinite(y) && !slices.ContainsFunc(inputs, func(x float64) bool { return !isFinite(x) }) {
		r.Merge(Regression{y: Stats{weight: 1, mean: y, overlap: 1}, means: inputs})
	}
}

// Merge takes in the rows of another, which has as many inputs.
func (r *Regression) Merge(other Regression) {
	if other.y.weight == 0 {
		return
	}
	width := len(other.means) + 1
	if r.y.weight == 0 {
		*r = Regression{means: slices.Clone(other.means), factor: make([]float64, width*(width+1)/2)}
	}
	r.check(other.means)
	row := make([]float64, 0, width)
	for n, rest := width, other.factor; len(rest) > 0; n, rest = n-1, rest[n:] {
		rotateInto(r.factor[len(r.factor)-len(rest):], append(row[:0], rest[:n]...))
	}
	share := other.y.weight / (r.y.weight + other.y.weight)
	scale := math.Sqrt(share * r.y.weight)
	row = row[:0]
	for i, mean := range other.means {
		row = append(row, scale*(mean-r.means[i]))
		r.means[i] += share * (mean - r.means[i])
	}
	rotateInto(r.factor, append(row, scale*(other.y.mean-r.y.mean)))
	r.y.Merge(other.y)
}

func (r Regression) check(inputs []float64) {
	if len(inputs) != len(r.means) {
		panic(fmt.Sprintf("flow: a Regression of %d inputs was given %d", len(r.means), len(inputs)))
	}
}

// rotateInto adds a row to a triangle of its width, and uses the row up.
func rotateInto(triangle, row []float64) {
	for ; len(row) > 0; triangle, row = triangle[len(row):], row[1:] {
		if row[0] == 0 {
			continue
		}
		length := math.Hypot(triangle[0], row[0])
		cos, sin := triangle[0]/length, row[0]/length
		for i, x := range row {
			triangle[i], row[i] = cos*triangle[i]+sin*x, cos*x-sin*triangle[i]
		}
	}
}

// Fade is that of [Stats].
func (r *Regression) Fade(keep float64) {
	r.y.Fade(keep)
	scale := math.Sqrt(fraction(keep))
	for i := range r.factor {
		r.factor[i] *= scale
	}
}

// Weight returns the number of rows, as far as they have not faded.
func (r Regression) Weight() float64 { return r.y.weight }

// Coefficients returns the intercept and each input's slope, or nil with no rows. An input that is constant, or that
// the earlier ones determine, has the slope 0.
func (r Regression) Coefficients() []float64 {
	coefficients, _ := r.solve()
	return coefficients
}

// solve also returns the standard deviation of the residuals, or NaN if there are too few rows to tell.
func (r Regression) solve() (coefficients []float64, deviation float64) {
	if r.y.weight == 0 {
		return nil, math.NaN()
	}
	k, parameters := len(r.means), 1
	rows, lengths := make([][]float64, k), make([]float64, k)
	rest := slices.Clone(r.factor)
	for i := range rows {
		rows[i], rest = rest[:k+1-i], rest[k+1-i:]
		// What is left of an input beside the earlier ones may be only rounding, theirs or that of its own mean.
		noise := 1e-9*lengths[i] + 1e-14*math.Abs(r.means[i])*math.Sqrt(r.y.weight)
		if math.Abs(rows[i][0]) <= noise {
			rotateInto(rest, rows[i][1:])
			rows[i] = nil
			continue
		}
		for j := i + 1; j < k; j++ {
			lengths[j] = math.Hypot(lengths[j], rows[i][j-i])
		}
		parameters++
	}
	coefficients = make([]float64, 1+k)
	coefficients[0] = r.y.mean
	for i, row := range slices.Backward(rows) {
		if slopes := coefficients[1+i:]; row != nil {
			slopes[0] = (row[k-i] - dot(row[1:], slopes[1:])) / row[0]
			coefficients[0] -= slopes[0] * r.means[i]
		}
	}
	if r.y.freedom(parameters) == 0 {
		return coefficients, math.NaN()
	}
	return coefficients, math.Abs(rest[0]) / math.Sqrt(r.y.freedom(parameters))
}

// dot goes as far as b does.
func dot(a, b []float64) (sum float64) {
	for i := range b {
		sum += a[i] * b[i]
	}
	return sum
}

// Predict returns the fitted y for some inputs, or 0 with no rows.
func (r Regression) Predict(inputs ...float64) float64 {
	y, _ := r.predict(inputs)
	return y
}

func (r Regression) predict(inputs []float64) (y, deviation float64) {
	coefficients, deviation := r.solve()
	if coefficients == nil {
		return 0, deviation
	}
	r.check(inputs)
	for i, x := range inputs {
		y += coefficients[1+i] * (x - r.means[i])
	}
	return y + r.y.mean, deviation
}

// Score returns how many standard deviations of the residuals y is above its prediction. Ask before adding the row.
// It is 0 until there are more rows than coefficients.
func (r Regression) Score(y float64, inputs ...float64) float64 {
	predicted, deviation := r.predict(inputs)
	if math.IsNaN(deviation) {
		return 0
	}
	return score(y-predicted, deviation)
}
