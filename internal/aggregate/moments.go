package aggregate

import (
	"math"
	"math/bits"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

// axis sums one variable's distances from an origin, and their squares. The origin stays near the
// mean, so a large mean costs no precision.
type axis struct{ origin, sum, squares float64 }

// moments are those of a group's pairs. They are linear in the rows, so they take retractions.
type moments struct {
	count    int64
	y, x     axis
	products float64
}

func (m *moments) empty() bool {
	return m.count == 0 && m.y.sum == 0 && m.y.squares == 0 && m.x.sum == 0 && m.x.squares == 0
}

// move changes the origins, and the sums to match.
func (m *moments) move(y, x float64) {
	n, dy, dx := float64(m.count), y-m.y.origin, x-m.x.origin
	m.products += n*dy*dx - dy*m.x.sum - dx*m.y.sum
	m.y = axis{y, m.y.sum - n*dy, m.y.squares + (n*dy-2*m.y.sum)*dy}
	m.x = axis{x, m.x.sum - n*dx, m.x.squares + (n*dx-2*m.x.sum)*dx}
}

// add moves the origins to the means whenever the count has doubled. A mean of half the rows is
// within a standard deviation of the mean of all.
func (m *moments) add(args []*column.Vector, row int, weight int64) {
	y, yRest := split(args[0], row)
	x, xRest := split(args[len(args)-1], row)
	if m.empty() {
		m.y.origin, m.x.origin = y, x
	}
	w, dy, dx := float64(weight), y-m.y.origin+yRest, x-m.x.origin+xRest
	m.y.sum, m.y.squares = m.y.sum+w*dy, m.y.squares+w*dy*dy
	m.x.sum, m.x.squares = m.x.sum+w*dx, m.x.squares+w*dx*dx
	m.products += w * dy * dx
	if m.count += weight; m.count > 0 && bits.OnesCount64(uint64(m.count)) == 1 {
		m.move(m.y.mean(m.count), m.x.mean(m.count))
	}
}

// split returns a number as the nearest double and the rest, which a BIGINT beyond 2^53 has.
func split(v *column.Vector, row int) (nearest, rest float64) {
	if isFloat(v.Type) {
		return v.Floats[row], 0
	}
	high, low := float64(v.Ints[row]&^0xffffffff), float64(v.Ints[row]&0xffffffff)
	nearest = high + low
	return nearest, high - nearest + low
}

func (m *moments) merge(other moments) {
	if other.empty() {
		return
	}
	if m.empty() {
		*m = other
		return
	}
	y, x := m.y.origin, m.x.origin
	if n := float64(other.count); m.count+other.count != 0 {
		total := float64(m.count + other.count)
		y += (m.y.sum + other.y.sum + n*(other.y.origin-y)) / total
		x += (m.x.sum + other.x.sum + n*(other.x.origin-x)) / total
	}
	m.move(y, x)
	other.move(y, x)
	m.count, m.products = m.count+other.count, m.products+other.products
	m.y.sum, m.y.squares = m.y.sum+other.y.sum, m.y.squares+other.y.squares
	m.x.sum, m.x.squares = m.x.sum+other.x.sum, m.x.squares+other.x.squares
}

func (a axis) mean(count int64) float64 { return a.origin + a.sum/float64(count) }

// scatter is the sum of the squared distances from the mean. It is NaN if it isn't finite.
func (a axis) scatter(count int64) float64 {
	return max(0, finite(a.squares-a.sum*(a.sum/float64(count))))
}

func (m *moments) coscatter() float64 { return finite(m.products - m.y.sum*(m.x.sum/float64(m.count))) }

func finite(value float64) float64 {
	if math.IsInf(value, 0) {
		return math.NaN()
	}
	return value
}

// A statistic is worked out from the moments of one row or more, if it is defined for them.
type statistic func(m *moments) (value float64, defined bool)

// covariance divides by the count, less the degrees of freedom that are lost.
func covariance(lost int64) statistic {
	return func(m *moments) (float64, bool) { return m.coscatter() / float64(m.count-lost), m.count > lost }
}

func correlation(m *moments) (float64, bool) {
	y, x := m.y.scatter(m.count), m.x.scatter(m.count)
	return min(1, max(-1, m.coscatter()/(math.Sqrt(y)*math.Sqrt(x)))), y != 0 && x != 0
}

func slope(m *moments) (float64, bool) {
	x := m.x.scatter(m.count)
	return m.coscatter() / x, x != 0
}

func intercept(m *moments) (float64, bool) {
	slope, defined := slope(m)
	return m.y.mean(m.count) - slope*m.x.mean(m.count), defined
}

func bindPair(of statistic) binder {
	return func(args []*expr.Expr) (Function, error) {
		f := Function{State: momentsState("y_origin", "y_sum", "y_squares", "x_origin", "x_sum", "x_squares", "products"), Result: double, Results: of.results()}
		for _, arg := range args {
			var err error
			if !arg.Type.IsInteger() {
				if arg, err = asDouble(arg); err != nil {
					return f, err
				}
			}
			f.Args = append(f.Args, arg)
		}
		return f, nil
	}
}

// momentsState ships the named sums, which are the first of those in fields. One variable is a
// pair of itself, so it needs only y's.
func momentsState(sums ...string) State {
	state := State{Name: "moments", Partial: []column.Field{{Name: "count", Type: bigint}}, New: func() Accumulator { return &momentSums{} }}
	for _, name := range sums {
		state.Partial = append(state.Partial, column.Field{Name: name, Type: double})
	}
	return state
}

func (m *moments) fields() [7]*float64 {
	return [...]*float64{&m.y.origin, &m.y.sum, &m.y.squares, &m.x.origin, &m.x.sum, &m.x.squares, &m.products}
}

type momentSums struct{ groups []moments }

func (s *momentSums) Grow(groups int) { s.groups = grow(s.groups, groups) }

func (s *momentSums) Add(groups []int32, args []*column.Vector, retracts []bool) {
	for row, group := range groups {
		if group != Skip && !anyNull(args, row) {
			s.groups[group].add(args, row, column.Weight(retracts, row))
		}
	}
}

func (s *momentSums) Merge(groups []int32, partial []*column.Vector) {
	var m moments
	fields := m.fields()
	for row, group := range groups {
		m.count = partial[0].Ints[row]
		for i, v := range partial[1:] {
			*fields[i] = v.Floats[row]
		}
		s.groups[group].merge(m)
	}
}

func (s *momentSums) Export(group int32, partial []*column.Vector) {
	partial[0].AppendInt(s.groups[group].count)
	fields := s.groups[group].fields()
	for i, v := range partial[1:] {
		v.AppendFloat(*fields[i])
	}
}

func (of statistic) results() Results {
	return reading(func(s *momentSums, groups []int32, into *column.Vector, _ func(string)) {
		for _, group := range groups {
			switch value, defined := of(&s.groups[group]); {
			case !defined || s.groups[group].count <= 0:
				into.AppendNull()
			case into.Type.Kind == column.Float:
				into.AppendFloat(float64(float32(value)))
			default:
				into.AppendFloat(value)
			}
		}
	})
}

func (s *momentSums) Size() int { return 64 * cap(s.groups) }
