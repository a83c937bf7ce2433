package column

import (
	"time"
)

// shortDigits always fit an int64, and exactDigits a double.
const shortDigits, exactDigits = 18, 15

// AppendShortNumber is the quick way for the numbers that devices mostly send. It reads one from
// the start of text, as JSON spells it but with no exponent, and returns its length. The value is
// the one that AppendParsed or AppendTimestamp gives. With 0 it has added nothing, and those decide.
func (v *Vector) AppendShortNumber(text []byte, rules *TimeRules) (length int) {
	first := 0
	if len(text) > 0 && text[0] == '-' {
		first = 1
	}
	digits, point := addDigits(0, text, first)
	length, whole, decimals := point, point-first, 0
	if point < len(text) && text[point] == '.' {
		if digits, length = addDigits(digits, text, point+1); length == point+1 {
			return 0
		}
		decimals = length - point - 1
	}
	if whole == 0 || whole > 1 && text[first] == '0' || whole+decimals > shortDigits || length < len(text) && text[length]|0x20 == 'e' {
		return 0
	}
	switch kind, sign := v.Type.Kind, int64(1-2*first); {
	case kind == Double && whole+decimals <= exactDigits:
		v.AppendFloat(float64(sign) * exactQuotient(digits, decimals))
	case kind >= TinyInt && kind <= BigInt && decimals == 0 && digits <= largestInteger(kind):
		v.AppendInt(sign * digits)
	case kind == Timestamp && sign > 0:
		unit, scale := usualUnit(whole)
		if scale < decimals || rules.Unit != 0 && rules.Unit != unit {
			return 0
		}
		value := digits * int64(powersOfTen[scale-decimals].Lo)
		if 6-v.Type.Precision > scale-decimals { // dividing is slow on small processors
			value = cutToPrecision(value, v.Type.Precision)
		}
		v.AppendInt(value)
	default:
		return 0
	}
	return length
}

func addDigits(value int64, text []byte, at int) (sum int64, end int) {
	for ; at < len(text) && isDigit(text[at]); at++ {
		value = value*10 + int64(text[at]-'0')
	}
	return value, at
}

// exactQuotient rounds correctly, as both of its operands are exact doubles.
func exactQuotient(digits int64, decimals int) float64 {
	return float64(digits) / float64(int64(powersOfTen[decimals].Lo))
}

// usualUnit returns the unit of a time from 2001 to 2286 with so many digits, and its microseconds
// as a power of ten, or -1.
func usualUnit(digits int) (unit time.Duration, scale int) {
	switch digits {
	case 10:
		return time.Second, 6
	case 13:
		return time.Millisecond, 3
	case 16:
		return time.Microsecond, 0
	default:
		return 0, -1
	}
}
