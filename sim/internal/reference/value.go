package reference

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// A value is one of these. None is ever changed.
//
//	nil       NULL
//	bool      BOOLEAN
//	int64     an integer; or a time or an interval, in microseconds
//	float64   FLOAT, DOUBLE
//	*big.Rat  DECIMAL
//	string    STRING
//	[]any     ARRAY, ROW
//
// What comes from an aggregate may also be a span, or vague.

// order sorts values of one type, or exact numbers. NULL is lowest, -0.0 is below 0.0, and NaN is highest.
func order(a, b any) int {
	if a == nil || b == nil {
		return orderTruths(a != nil, b != nil)
	}
	switch x := a.(type) {
	case bool:
		return orderTruths(x, b.(bool))
	case string:
		return strings.Compare(x, b.(string))
	case float64:
		y := b.(float64)
		if math.IsNaN(x) || math.IsNaN(y) {
			return orderTruths(math.IsNaN(x), math.IsNaN(y))
		}
		return cmp.Or(cmp.Compare(x, y), orderTruths(math.Signbit(y), math.Signbit(x)))
	case []any:
		return slices.CompareFunc(x, b.([]any), order)
	case int64:
		if y, whole := b.(int64); whole {
			return cmp.Compare(x, y)
		}
	}
	return exact(a).Cmp(exact(b))
}

func orderTruths(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}

// compare is order, with the two zeros as one value.
func compare(a, b any) int { return order(unsignZeros(a), unsignZeros(b)) }

func isNaN(value any) bool {
	x, _ := value.(float64)
	return math.IsNaN(x)
}

// isFinite is true of all but NaN and the infinities.
func isFinite(value any) bool {
	x, _ := value.(float64)
	return !math.IsNaN(x) && !math.IsInf(x, 0)
}

// exact takes an integer or a DECIMAL.
func exact(value any) *big.Rat {
	if n, whole := value.(int64); whole {
		return new(big.Rat).SetInt64(n)
	}
	return value.(*big.Rat)
}

// approximate takes any number.
func approximate(value any) float64 {
	switch v := value.(type) {
	case float64:
		return v
	case int64:
		return float64(v)
	default:
		x, _ := exact(v).Float64()
		return x
	}
}

// canonical returns a text that two values of one type share if GROUP BY takes them for one.
func canonical(value any) string { return string(appendCanonical(make([]byte, 0, 64), value)) }

func appendCanonical(text []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return append(text, "NULL"...)
	case bool:
		return strconv.AppendBool(text, v)
	case int64:
		return strconv.AppendInt(text, v, 10)
	case float64:
		return strconv.AppendFloat(text, unsignZeros(v).(float64), 'g', -1, 64)
	case *big.Rat:
		digits, _ := v.FloatPrec()
		return append(text, v.FloatString(digits)...)
	case string:
		return strconv.AppendQuote(text, v)
	case []any:
		text = append(text, '[')
		for i, part := range v {
			if i > 0 {
				text = append(text, ", "...)
			}
			text = appendCanonical(text, part)
		}
		return append(text, ']')
	default:
		return append(text, v.(fmt.Stringer).String()...)
	}
}
