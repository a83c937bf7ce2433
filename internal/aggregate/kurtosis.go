package aggregate

import (
	"fmt"
	"math/bits"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

func bindKurtosis(args []*expr.Expr) (Function, error) {
	value, err := asDouble(args[0])
	state := State{
		Name: "powers", Partial: []column.Field{{Name: "count", Type: bigint}, {Name: "origin", Type: double}},
		New: func() Accumulator { return &powerSums{} },
	}
	for i := range len(powers{}.sums) {
		state.Partial = append(state.Partial, column.Field{Name: fmt.Sprint("power", i+1), Type: double})
	}
	return Function{Args: []*expr.Expr{value}, State: state, Result: double, Results: reading((*powerSums).kurtosis)}, err
}

// powers sums the first four powers of the distances from an origin, which stays near the mean as an axis's does.
type powers struct {
	count  int64
	origin float64
	sums   [4]float64
}

func (p *powers) empty() bool { return p.count == 0 && p.sums == [4]float64{} }

// move changes the origin, and the sums to match by the binomial theorem.
func (p *powers) move(origin float64) {
	n, d, s := float64(p.count), p.origin-origin, p.sums
	p.origin, p.sums = origin, [4]float64{
		s[0] + d*n,
		s[1] + d*(2*s[0]+d*n),
		s[2] + d*(3*s[1]+d*(3*s[0]+d*n)),
		s[3] + d*(4*s[2]+d*(6*s[1]+d*(4*s[0]+d*n))),
	}
}

func (p *powers) centre() { p.move(p.origin + p.sums[0]/float64(p.count)) }

func (p *powers) add(value float64, weight int64) {
	if p.empty() {
		p.origin = value
	}
	power := float64(weight)
	for i := range p.sums {
		power *= value - p.origin
		p.sums[i] += power
	}
	if p.count += weight; p.count > 0 && bits.OnesCount64(uint64(p.count)) == 1 {
		p.centre()
	}
}

func (p *powers) merge(other powers) {
	if other.empty() {
		return
	}
	if p.empty() {
		*p = other
		return
	}
	if total := p.count + other.count; total != 0 {
		p.move(p.origin + (p.sums[0]+other.sums[0]+float64(other.count)*(other.origin-p.origin))/float64(total))
	}
	other.move(p.origin)
	p.count += other.count
	for i, sum := range other.sums {
		p.sums[i] += sum
	}
}

type powerSums struct{ groups []powers }

func (s *powerSums) Grow(groups int) { s.groups = grow(s.groups, groups) }

func (s *powerSums) Add(groups []int32, args []*column.Vector, retracts []bool) {
	for row, group := range groups {
		if group != Skip && !args[0].Nulls[row] {
			s.groups[group].add(args[0].Floats[row], column.Weight(retracts, row))
		}
	}
}

func (s *powerSums) Merge(groups []int32, partial []*column.Vector) {
	for row, group := range groups {
		p := powers{count: partial[0].Ints[row], origin: partial[1].Floats[row]}
		for i, v := range partial[2:] {
			p.sums[i] = v.Floats[row]
		}
		s.groups[group].merge(p)
	}
}

func (s *powerSums) Export(group int32, partial []*column.Vector) {
	p := &s.groups[group]
	partial[0].AppendInt(p.count)
	partial[1].AppendFloat(p.origin)
	for i, v := range partial[2:] {
		v.AppendFloat(p.sums[i])
	}
}

func (s *powerSums) kurtosis(groups []int32, into *column.Vector, _ func(string)) {
	for _, group := range groups {
		// Measured from zero, the origin reaches the mean exactly, and not only the nearest double.
		p := s.groups[group]
		p.origin = 0
		if p.centre(); p.count <= 0 || p.sums[1] <= 0 {
			into.AppendNull()
		} else {
			into.AppendFloat(finite(p.sums[3] / p.sums[1] / p.sums[1] * float64(p.count)))
		}
	}
}

func (s *powerSums) Size() int { return 48 * cap(s.groups) }
