package column

import (
	"math"
	"math/bits"
	"strconv"
)

const (
	// maxDigits is the widest DECIMAL, and what a scaled number may have at most.
	maxDigits = 38
	// maxExponent is beyond the length of any text, so clamping to it changes no result.
	maxExponent = 1 << 29
)

// powersOfTen holds 10^0 to 10^maxDigits.
var powersOfTen = func() (powers [maxDigits + 1]Int128) {
	powers[0] = Int128Of(1)
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1].timesTenPlus(0)
	}
	return powers
}()

func (a Int128) timesTenPlus(digit byte) Int128 {
	carry, lo := bits.Mul64(a.Lo, 10)
	return Int128{Hi: a.Hi*10 + int64(carry), Lo: lo}.Add(Int128{Lo: uint64(digit)})
}

// numeral is a number in decimal notation, taken apart but not yet rounded to any type.
type numeral struct {
	negative        bool
	whole, fraction []byte
	exponent        int
	// digits is whole and fraction read as one integer. It is right only if short reports so.
	digits uint64
}

// short reports whether the digits fit an int64.
func (n *numeral) short() bool { return len(n.whole)+len(n.fraction) <= shortDigits }

// read reports whether all of text is a number. Hexadecimal, underscores and words are not.
func (n *numeral) read(text []byte) bool {
	n.negative, text = cutSign(text)
	n.whole, text = n.cutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		n.fraction, text = n.cutDigits(text[1:])
	}
	if len(n.whole)+len(n.fraction) == 0 {
		return false
	}
	if len(text) == 0 {
		return true
	}
	if text[0] != 'e' && text[0] != 'E' {
		return false
	}
	negative, text := cutSign(text[1:])
	for _, c := range text {
		if !isDigit(c) {
			return false
		}
		n.exponent = int(min(int64(n.exponent)*10+int64(c-'0'), maxExponent))
	}
	if negative {
		n.exponent = -n.exponent
	}
	return len(text) > 0
}

func (n *numeral) cutDigits(text []byte) (digits, rest []byte) {
	i, value := 0, n.digits
	for ; i < len(text) && isDigit(text[i]); i++ {
		value = value*10 + uint64(text[i]-'0')
	}
	n.digits = value
	return text[:i], text[i:]
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// remainder is what scaling cut off a number.
type remainder uint8

const (
	nothing remainder = iota
	underHalf
	halfOrMore
)

// scaled returns the whole part of |n| × 10^scale, and whether it has at most maxDigits digits.
// Its work is bounded by the text's length, whatever the exponent.
func (n *numeral) scaled(scale int) (magnitude Int128, rest remainder, ok bool) {
	if shift := n.exponent + scale - len(n.fraction); n.short() && shift >= 0 && shift <= 18 {
		hi, lo := bits.Mul64(n.digits, powersOfTen[shift].Lo)
		return Int128{Hi: int64(hi), Lo: lo}, nothing, true
	}
	left := len(n.whole) + n.exponent + scale // digits still to come before the point
	for _, part := range [...][]byte{n.whole, n.fraction} {
		for _, c := range part {
			switch {
			case left > 0 && magnitude.Cmp(powersOfTen[maxDigits-1]) >= 0:
				return Int128{}, nothing, false
			case left > 0:
				magnitude = magnitude.timesTenPlus(c - '0')
			case left == 0 && c >= '5':
				return magnitude, halfOrMore, true
			case c != '0':
				return magnitude, underHalf, true
			}
			left--
		}
	}
	for ; left > 0 && magnitude != (Int128{}); left-- {
		if magnitude.Cmp(powersOfTen[maxDigits-1]) >= 0 {
			return Int128{}, nothing, false
		}
		magnitude = magnitude.timesTenPlus(0)
	}
	return magnitude, nothing, true
}

func (n *numeral) signed(magnitude Int128) Int128 {
	if n.negative {
		return magnitude.Neg()
	}
	return magnitude
}

func parseInteger(text []byte, kind Kind) (int64, bool) {
	var n numeral
	if !n.read(text) {
		return 0, false
	}
	magnitude, rest, ok := n.scaled(0)
	value, fits := n.signed(magnitude).Int64()
	largest := largestInteger(kind)
	return value, ok && fits && rest == nothing && value <= largest && value >= -largest-1
}

func largestInteger(kind Kind) int64 { return math.MaxInt64 >> (64 - 8<<(kind-TinyInt)) }

func parseDecimal(text []byte, t Type) (Int128, bool) {
	var n numeral
	if !n.read(text) {
		return Int128{}, false
	}
	magnitude, rest, ok := n.scaled(t.Scale)
	if rest == halfOrMore {
		magnitude = magnitude.Add(Int128Of(1))
	}
	return n.signed(magnitude), ok && magnitude.Cmp(powersOfTen[min(t.Precision, maxDigits)]) < 0
}

func parseFloat(text []byte, kind Kind) (float64, bool) {
	var n numeral
	if !n.read(text) {
		switch string(text) {
		case "NaN":
			return math.NaN(), true
		case "Infinity", "+Infinity":
			return math.Inf(1), true
		case "-Infinity":
			return math.Inf(-1), true
		}
		return 0, false
	}
	if kind == Double && n.exponent == 0 && len(n.whole)+len(n.fraction) <= exactDigits {
		value := exactQuotient(int64(n.digits), len(n.fraction))
		if n.negative {
			value = -value
		}
		return value, true
	}
	value, err := strconv.ParseFloat(string(text), floatBits(kind))
	return value, err == nil
}

func floatBits(kind Kind) int {
	if kind == Float {
		return 32
	}
	return 64
}
