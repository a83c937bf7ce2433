package expr

import (
	"fmt"
	"math"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/decimal"
)

var (
	boolean   = column.Type{Kind: column.Boolean}
	integer   = column.Type{Kind: column.Int}
	bigint    = column.Type{Kind: column.BigInt}
	double    = column.Type{Kind: column.Double}
	varchar   = column.Type{Kind: column.String}
	interval  = column.Type{Kind: column.Interval}
	timestamp = timestampOf(6)
)

func decimalOf(precision, scale int) column.Type {
	return column.Type{Kind: column.Decimal, Precision: precision, Scale: scale}
}

func timestampOf(precision int) column.Type {
	return column.Type{Kind: column.Timestamp, Precision: precision}
}

func isFloat(t column.Type) bool { return t.Kind == column.Float || t.Kind == column.Double }

func isInstant(t column.Type) bool { return t.Kind == column.Date || t.Kind == column.Timestamp }

func isTemporal(t column.Type) bool { return isInstant(t) || t.Kind == column.Time }

// Fits reports whether an integer kind holds a value.
func Fits(kind column.Kind, value int64) bool {
	largest := int64(math.MaxInt64) >> (64 - 8<<(kind-column.TinyInt))
	return value <= largest && value >= -largest-1
}

// asDecimal returns the DECIMAL that holds every value of an exact type.
func asDecimal(t column.Type) column.Type {
	if t.IsInteger() {
		return decimalOf([...]int{3, 5, 10, 19}[t.Kind-column.TinyInt], 0)
	}
	return t
}

// exact returns an integer or DECIMAL as an unscaled value and its scale.
func exact(v *column.Vector, row int) (column.Int128, int) {
	if v.Type.Kind == column.Decimal {
		return v.Decimals[row], v.Type.Scale
	}
	return column.Int128Of(v.Ints[row]), 0
}

// common returns the narrowest type that holds values of both, if there is one.
func common(a, b column.Type) (column.Type, bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == column.Null || a.Equal(b):
		return b, true
	case a.IsNumber() && b.IsNumber():
		return CommonNumber(a, b), true
	case isInstant(a) && isInstant(b), a.Kind == column.Time && b.Kind == column.Time:
		return column.Type{Kind: b.Kind, Precision: max(a.Precision, b.Precision)}, true
	case a.Kind != b.Kind || len(a.Fields) != len(b.Fields):
		return a, false
	}
	result := column.Type{Kind: a.Kind}
	for i, f := range a.Fields {
		t, ok := common(f.Type, b.Fields[i].Type)
		if !ok {
			return a, false
		}
		result.Fields = append(result.Fields, column.Field{Name: f.Name, Type: t})
	}
	return result, true
}

// CommonNumber returns the type in which two numbers are compared.
func CommonNumber(a, b column.Type) column.Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case b.Kind != column.Decimal:
		return b
	case isFloat(a):
		return double
	}
	a = asDecimal(a)
	whole := max(a.Precision-a.Scale, b.Precision-b.Scale)
	scale := min(max(a.Scale, b.Scale), decimal.MaxPrecision-whole)
	return decimalOf(whole+scale, scale)
}

// commonOf returns the common type of values. A constant string goes with times, as one of them.
func commonOf(values []*Expr) (column.Type, error) {
	var result column.Type
	var spelt *Expr
	for _, e := range values {
		if _, ok := e.constantText(); ok {
			spelt = e
			continue
		}
		next, ok := common(result, e.Type)
		if !ok {
			return result, mismatch(result, e.Type)
		}
		result = next
	}
	switch {
	case spelt == nil || isTemporal(result):
		return result, nil
	case result.Kind == column.Null || result.Kind == column.String:
		return varchar, nil
	default:
		return result, mismatch(result, varchar)
	}
}

func mismatch(a, b column.Type) error {
	return &Error{fmt.Sprintf("%s and %s have no common type", a, b), "CAST one of them to the other's type"}
}

// Unify casts values to their common type, in which equal values have equal keys.
func Unify(values ...*Expr) ([]*Expr, error) {
	t, err := commonOf(values)
	if err != nil {
		return nil, err
	}
	return coerceAll(values, t)
}

func coerceAll(values []*Expr, t column.Type) ([]*Expr, error) {
	result := make([]*Expr, len(values))
	for i, e := range values {
		var err error
		if result[i], err = coerce(e, t); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// coerce is a cast that the user didn't write, so a constant string that doesn't parse is an error at once.
func coerce(e *Expr, t column.Type) (*Expr, error) {
	if text, ok := e.constantText(); ok && isTemporal(t) {
		return parse(t, text)
	}
	return Cast(e, t, false)
}

// Assign casts a value for a column of a sink. Numbers go into any numeric column, and times
// into a column of another precision; other changes of kind need a CAST.
func Assign(e *Expr, t column.Type) (*Expr, error) {
	if _, err := commonOf([]*Expr{e, Null(t)}); err != nil {
		return nil, &Error{fmt.Sprintf("%s can't be written to a column of type %s", e.Type, t), "CAST the value, or change the column's type"}
	}
	return coerce(e, t)
}
