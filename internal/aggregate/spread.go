package aggregate

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/decimal"
	"github.com/blinklist/blinklist/internal/expr"
)

// spread is a variance or a standard deviation.
type spread struct {
	lost int64 // degrees of freedom: 1 for a sample, 0 for a population
	root bool
}

// bind gives the type that AVG would, as Flink does, except that any integer gives a BIGINT.
func (s spread) bind(args []*expr.Expr) (Function, error) {
	t := args[0].Type
	switch {
	case isFloat(t):
		return Function{Args: args, State: momentsState("origin", "sum", "squares"), Result: t, Results: statistic(s.ofFloats).results()}, nil
	case !t.IsNumber():
		return Function{}, errArguments
	}
	state := State{Name: "squares", Partial: exactSumFields(t), New: func() Accumulator { return &exactSquares{} }}
	for i := range len(wideSquares{}) {
		state.Partial = append(state.Partial, column.Field{Name: fmt.Sprintf("squares%d", i), Type: bigint})
	}
	result := bigint
	if t.Kind == column.Decimal {
		result = column.Type{Kind: column.Decimal, Precision: decimal.MaxPrecision, Scale: max(6, t.Scale)}
	}
	results := func(e *exactSquares, groups []int32, into *column.Vector, fail func(string)) {
		s.ofExact(e, t.Scale, groups, into, fail)
	}
	return Function{Args: args, State: state, Result: result, Results: reading(results)}, nil
}

func (s spread) ofFloats(m *moments) (float64, bool) {
	value := m.y.scatter(m.count) / float64(m.count-s.lost)
	if s.root {
		value = math.Sqrt(value)
	}
	return value, m.count > s.lost
}

// wideSquares is a two's-complement integer, lowest word first. It holds 2^63 squares of 38 digits.
type wideSquares [5]uint64

func (w *wideSquares) add(other wideSquares, sign int64) {
	flip := uint64(sign >> 63)
	carry := flip & 1
	for i := range w {
		w[i], carry = bits.Add64(w[i], other[i]^flip, carry)
	}
}

func square(value column.Int128) (result wideSquares) {
	if value.Hi < 0 {
		value = value.Neg()
	}
	result[1], result[0] = bits.Mul64(value.Lo, value.Lo)
	if high := uint64(value.Hi); high != 0 {
		var middle wideSquares
		result[3], result[2] = bits.Mul64(high, high)
		middle[2], middle[1] = bits.Mul64(high, value.Lo)
		result.add(middle, 1)
		result.add(middle, 1)
	}
	return result
}

// exactSquares sums integers or decimals, and their squares, with no rounding at all.
type exactSquares struct {
	exactSum
	squares []wideSquares
}

func (e *exactSquares) Grow(groups int) {
	e.exactSum.Grow(groups)
	e.squares = grow(e.squares, groups)
}

func (e *exactSquares) Add(groups []int32, args []*column.Vector, retracts []bool) {
	e.exactSum.Add(groups, args, retracts)
	for row, group := range groups {
		if group != Skip && !args[0].Nulls[row] {
			e.squares[group].add(square(unscaled(args[0], row)), column.Weight(retracts, row))
		}
	}
}

func (e *exactSquares) Merge(groups []int32, partial []*column.Vector) {
	e.exactSum.Merge(groups, partial)
	var squares wideSquares
	for row, group := range groups {
		for i, v := range partial[len(partial)-len(squares):] {
			squares[i] = uint64(v.Ints[row])
		}
		e.squares[group].add(squares, 1)
	}
}

func (e *exactSquares) Export(group int32, partial []*column.Vector) {
	e.exactSum.Export(group, partial)
	for i, v := range partial[len(partial)-len(wideSquares{}):] {
		v.AppendInt(int64(e.squares[group][i]))
	}
}

func (e *exactSquares) Size() int { return e.exactSum.Size() + 40*cap(e.squares) }

// ofExact works out (n×squares - sum²) / (n×(n-lost)), or its root, to one binary place more than
// the result has. It then rounds as AVG does: an integer down, and a decimal's half up.
func (s spread) ofExact(e *exactSquares, scale int, groups []int32, into *column.Vector, fail func(string)) {
	power := func(digits int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(digits)), nil) }
	up, down := power(into.Type.Scale), power(2*scale)
	if up.Lsh(up, 1); s.root {
		up.Mul(up, up)
	}
	half, limit := big.NewInt(1), power(decimal.MaxPrecision)
	if into.Type.IsInteger() {
		half, limit = new(big.Int), new(big.Int).SetUint64(1<<63)
	}
	var value, other, word big.Int
	load := func(to *big.Int, top int64, lower ...uint64) {
		to.SetInt64(top)
		for _, w := range lower {
			to.Add(to.Lsh(to, 64), word.SetUint64(w))
		}
	}
	for _, group := range groups {
		n, sum, squares := e.counts[group], e.sums[group], e.squares[group]
		if n <= s.lost {
			into.AppendNull()
			continue
		}
		load(&value, int64(squares[4]), squares[3], squares[2], squares[1], squares[0])
		load(&other, sum.carry+sum.low.Hi>>63, uint64(sum.low.Hi), sum.low.Lo)
		value.Sub(value.Mul(&value, word.SetInt64(n)), other.Mul(&other, &other))
		other.Mul(other.Mul(other.SetInt64(n), word.SetInt64(n-s.lost)), down)
		if value.Div(value.Mul(&value, up), &other); s.root && value.Sign() > 0 {
			value.Sqrt(&value)
		}
		switch value.Rsh(value.Add(&value, half), 1); {
		case value.Sign() < 0 || value.Cmp(limit) >= 0:
			into.AppendNull()
			fail("the result is out of the range of " + into.Type.String())
		case into.Type.IsInteger():
			into.AppendInt(value.Int64())
		default:
			high := other.Rsh(&value, 64).Int64()
			into.AppendDecimal(column.Int128{Hi: high, Lo: value.Sub(&value, other.Lsh(&other, 64)).Uint64()})
		}
	}
}
