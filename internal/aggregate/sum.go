package aggregate

import (
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/decimal"
	"github.com/blinklist/blinklist/internal/expr"
)

// bindSum gives SUM or AVG. Their types are Flink's, except that a sum of integers is a BIGINT,
// where Flink's would wrap around.
func bindSum(average bool) binder {
	return func(args []*expr.Expr) (Function, error) {
		t := args[0].Type
		f := Function{Args: args, State: State{Name: "sum"}, Result: t}
		switch {
		case isFloat(t):
			f.State.Partial = []column.Field{{Name: "count", Type: bigint}, {Name: "sum", Type: double}}
			f.State.New = func() Accumulator { return &floatSum{} }
			f.Results = reading(func(s *floatSum, groups []int32, into *column.Vector, _ func(string)) {
				s.results(average, groups, into)
			})
			return f, nil
		case !t.IsNumber():
			return f, errArguments
		case t.Kind == column.Decimal:
			if f.Result.Precision = decimal.MaxPrecision; average {
				f.Result.Scale = max(6, t.Scale)
			}
		case !average:
			f.Result = bigint
		}
		f.State.Partial, f.State.New = exactSumFields(t), func() Accumulator { return &exactSum{} }
		f.Results = reading(func(s *exactSum, groups []int32, into *column.Vector, fail func(string)) {
			s.results(average, t.Scale, groups, into, fail)
		})
		return f, nil
	}
}

type floatSum struct {
	counter
	sums []float64
}

func (s *floatSum) Grow(groups int) {
	s.counter.Grow(groups)
	s.sums = grow(s.sums, groups)
}

func (s *floatSum) Add(groups []int32, args []*column.Vector, retracts []bool) {
	for row, group := range groups {
		if group != Skip && !args[0].Nulls[row] {
			w := column.Weight(retracts, row)
			s.counts[group] += w
			s.sums[group] += float64(w) * args[0].Floats[row]
		}
	}
}

func (s *floatSum) Merge(groups []int32, partial []*column.Vector) {
	s.counter.Merge(groups, partial)
	for row, group := range groups {
		s.sums[group] += partial[1].Floats[row]
	}
}

func (s *floatSum) Export(group int32, partial []*column.Vector) {
	s.counter.Export(group, partial)
	partial[1].AppendFloat(s.sums[group])
}

func (s *floatSum) results(average bool, groups []int32, into *column.Vector) {
	for _, group := range groups {
		if s.counts[group] <= 0 {
			into.AppendNull()
			continue
		}
		result := s.sums[group]
		if average {
			result /= float64(s.counts[group])
		}
		if into.Type.Kind == column.Float {
			result = float64(float32(result))
		}
		into.AppendFloat(result)
	}
}

func (s *floatSum) Size() int { return s.counter.Size() + 8*cap(s.sums) }

// wideSum is low + carry × 2^128. It can't overflow before a count does, so only the final
// result can be out of range, whatever the order of adding.
type wideSum struct {
	low   column.Int128
	carry int64
}

func (w *wideSum) add(value column.Int128) {
	sum := w.low.Add(value)
	if w.low.Hi >= 0 && value.Hi >= 0 && sum.Hi < 0 {
		w.carry++
	} else if w.low.Hi < 0 && value.Hi < 0 && sum.Hi >= 0 {
		w.carry--
	}
	w.low = sum
}

type exactSum struct {
	counter
	sums []wideSum
}

func exactSumFields(t column.Type) []column.Field {
	wide := column.Type{Kind: column.Decimal, Precision: decimal.MaxPrecision, Scale: t.Scale}
	return []column.Field{{Name: "count", Type: bigint}, {Name: "sum", Type: wide}, {Name: "carry", Type: bigint}}
}

// unscaled returns an integer, or a DECIMAL without its point.
func unscaled(v *column.Vector, row int) column.Int128 {
	if v.Type.Kind == column.Decimal {
		return v.Decimals[row]
	}
	return column.Int128Of(v.Ints[row])
}

func (s *exactSum) Grow(groups int) {
	s.counter.Grow(groups)
	s.sums = grow(s.sums, groups)
}

func (s *exactSum) Add(groups []int32, args []*column.Vector, retracts []bool) {
	v := args[0]
	for row, group := range groups {
		if group == Skip || v.Nulls[row] {
			continue
		}
		value, w := unscaled(v, row), column.Weight(retracts, row)
		if w < 0 {
			value = value.Neg()
		}
		s.counts[group] += w
		s.sums[group].add(value)
	}
}

func (s *exactSum) Merge(groups []int32, partial []*column.Vector) {
	s.counter.Merge(groups, partial)
	for row, group := range groups {
		s.sums[group].add(partial[1].Decimals[row])
		s.sums[group].carry += partial[2].Ints[row]
	}
}

func (s *exactSum) Export(group int32, partial []*column.Vector) {
	s.counter.Export(group, partial)
	partial[1].AppendDecimal(s.sums[group].low)
	partial[2].AppendInt(s.sums[group].carry)
}

func (s *exactSum) results(average bool, scale int, groups []int32, into *column.Vector, fail func(string)) {
	var n decimal.Number
	t, rounding := into.Type, decimal.HalfUp
	if t.IsInteger() {
		rounding = decimal.Down
	}
	for _, group := range groups {
		if s.counts[group] <= 0 {
			into.AppendNull()
			continue
		}
		if n.Set(s.sums[group].low, scale).Carry(s.sums[group].carry); average {
			n.Divide(column.Int128Of(s.counts[group]), 0, t.Scale, rounding)
		}
		result, fits := n.Result(decimal.MaxPrecision, t.Scale)
		switch small, isSmall := result.Int64(); {
		case fits && t.Kind == column.Decimal:
			into.AppendDecimal(result)
		case fits && isSmall && expr.Fits(t.Kind, small):
			into.AppendInt(small)
		default:
			into.AppendNull()
			fail("the result is out of the range of " + t.String())
		}
	}
}

func (s *exactSum) Size() int { return s.counter.Size() + 24*cap(s.sums) }
