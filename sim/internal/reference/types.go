package reference

import (
	"math"
	"math/big"

	"github.com/blinklist/blinklist/internal/column"
)

const maxDigits = 38

var (
	boolean  = column.Type{Kind: column.Boolean}
	integer  = column.Type{Kind: column.Int}
	bigint   = column.Type{Kind: column.BigInt}
	double   = column.Type{Kind: column.Double}
	varchar  = column.Type{Kind: column.String}
	date     = column.Type{Kind: column.Date}
	interval = column.Type{Kind: column.Interval}

	largest = [...]int64{column.TinyInt: math.MaxInt8, column.SmallInt: math.MaxInt16, column.Int: math.MaxInt32, column.BigInt: math.MaxInt64}
)

func decimalOf(precision, scale int) column.Type {
	return column.Type{Kind: column.Decimal, Precision: precision, Scale: scale}
}

func timestampOf(precision int) column.Type {
	return column.Type{Kind: column.Timestamp, Precision: precision}
}

func isFloat(t column.Type) bool { return t.Kind == column.Float || t.Kind == column.Double }

func isExact(t column.Type) bool { return t.IsNumber() && !isFloat(t) }

func isTime(t column.Type) bool {
	return t.Kind == column.Date || t.Kind == column.Time || t.Kind == column.Timestamp
}

// wholeDigits returns how many an exact type has before its point.
func wholeDigits(t column.Type) int {
	if t.IsInteger() {
		return len(canonical(largest[t.Kind]))
	}
	return t.Precision - t.Scale
}

// common returns the type that values of two types are brought to.
func common(a, b column.Type) column.Type {
	kind := max(a.Kind, b.Kind) // of two kinds that go together, the wider comes later
	switch {
	case a.Kind == column.Null:
		return b
	case b.Kind == column.Null:
		return a
	case kind == column.Decimal && (isFloat(a) || isFloat(b)):
		return double
	case kind == column.Decimal:
		whole := max(wholeDigits(a), wholeDigits(b))
		precision := min(whole+max(a.Scale, b.Scale), maxDigits)
		return decimalOf(precision, precision-whole)
	}
	t := column.Type{Kind: kind, Precision: max(a.Precision, b.Precision)}
	for i := range min(len(a.Fields), len(b.Fields)) {
		t.Fields = append(t.Fields, column.Field{Name: a.Fields[i].Name, Type: common(a.Fields[i].Type, b.Fields[i].Type)})
	}
	return t
}

func commonOf(terms []*term) (t column.Type) {
	for _, e := range terms {
		t = common(t, e.typ)
	}
	return t
}

func castAll(terms []*term, t column.Type) []*term {
	return mapped(terms, func(e *term) *term { return cast(e, t) })
}

// unified casts terms to their common type.
func unified(terms []*term) []*term { return castAll(terms, commonOf(terms)) }

// powersOfTen go as far as the digits of a double.
var powersOfTen = func() []*big.Rat {
	powers := []*big.Rat{big.NewRat(1, 1)}
	for i := range 400 {
		powers = append(powers, new(big.Rat).Mul(powers[i], big.NewRat(10, 1)))
	}
	return powers
}()

func powerOfTen(n int) *big.Rat {
	if n < 0 {
		return new(big.Rat).Inv(powerOfTen(-n))
	}
	return powersOfTen[min(n, len(powersOfTen)-1)]
}

// A rounding makes a number whole.
type rounding func(*big.Rat) *big.Int

func towardZero(x *big.Rat) *big.Int { return new(big.Int).Quo(x.Num(), x.Denom()) }

func downward(x *big.Rat) *big.Int { return new(big.Int).Div(x.Num(), x.Denom()) }

func upward(x *big.Rat) *big.Int { return new(big.Int).Neg(downward(new(big.Rat).Neg(x))) }

func halfAway(x *big.Rat) *big.Int {
	return towardZero(new(big.Rat).Add(x, big.NewRat(int64(x.Sign()), 2)))
}

// rounded keeps so many digits after the point.
func rounded(x *big.Rat, digits int, round rounding) *big.Rat {
	scale := powerOfTen(digits)
	scaled := new(big.Rat).Mul(x, scale)
	if scaled.IsInt() {
		return x
	}
	return scaled.Quo(scaled.SetInt(round(scaled)), scale)
}

// fit returns an exact number as a DECIMAL or an integer type holds it, or NULL if it is out of range.
func fit(x *big.Rat, t column.Type) any {
	if t.Kind == column.Decimal {
		if x = rounded(x, t.Scale, halfAway); towardZero(x).CmpAbs(powerOfTen(wholeDigits(t)).Num()) >= 0 {
			return nil
		}
		return x
	}
	if n := towardZero(x); n.IsInt64() {
		return fitInteger(n.Int64(), t)
	}
	return nil
}

func fitInteger(n int64, t column.Type) any {
	if n > largest[t.Kind] || n < -largest[t.Kind]-1 {
		return nil
	}
	return n
}

func fitFloat(x float64, t column.Type) float64 {
	if t.Kind == column.Float {
		return float64(float32(x))
	}
	return x
}

func floatBits(t column.Type) int {
	if t.Kind == column.Float {
		return 32
	}
	return 64
}
