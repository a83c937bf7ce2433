package tojson

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
)

// The tags that change how an item is read. Tags 0 and 1004 hold a time or a date as text already.
const (
	epochSeconds    = 1
	positiveBignum  = 2
	negativeBignum  = 3
	decimalFraction = 4
	epochDays       = 100
)

// maxBignumBytes is more than any column holds, and bounds the time that spelling one takes.
const maxBignumBytes = 128

func (c *CBOR) simple(h head) {
	switch value, isFloat := h.number(); {
	case isFloat:
		c.text = AppendFloat(c.text, value)
	case h.info == 20 || h.info == 21:
		c.text = strconv.AppendBool(c.text, h.info == 21)
	case h.info == 24 && h.argument < 32:
		c.fail("a simple value below 32 takes two bytes")
	default: // null, undefined, and those that have no meaning yet
		c.text = append(c.text, "null"...)
	}
}

func (h head) number() (value float64, is bool) {
	switch {
	case h.major == unsigned:
		return float64(h.argument), true
	case h.major == negative:
		return -1 - float64(h.argument), true
	case h.major == simple && h.info == 25:
		return halfFloat(h.argument), true
	case h.major == simple && h.info == 26:
		return float64(math.Float32frombits(uint32(h.argument))), true
	default:
		return math.Float64frombits(h.argument), h.major == simple && h.info == 27
	}
}

func halfFloat(bits uint64) (value float64) {
	switch exponent, fraction := int(bits>>10&31), float64(bits&1023); {
	case exponent == 0:
		value = math.Ldexp(fraction, -24)
	case exponent < 31:
		value = math.Ldexp(fraction+1024, exponent-25)
	case fraction == 0:
		value = math.Inf(1)
	default:
		value = math.NaN()
	}
	if bits>>15 == 1 {
		return -value
	}
	return value
}

func (c *CBOR) tagged(number uint64, h head) {
	switch value, isNumber := h.number(); {
	case number == epochSeconds && isNumber:
		c.instant(value, time.RFC3339Nano)
	case number == epochDays && isNumber:
		c.instant(value*86400, time.DateOnly)
	case number == positiveBignum || number == negativeBignum:
		c.bignum(number, h)
	case number == decimalFraction:
		c.decimal(h)
	default:
		c.item(h)
	}
}

// instant spells a time out, so that no unit is guessed for it. One beyond all years is text that is no time.
func (c *CBOR) instant(seconds float64, layout string) {
	if c.text = append(c.text, '"'); math.Abs(seconds) < 1e12 {
		whole, fraction := math.Modf(seconds)
		c.text = time.Unix(int64(whole), int64(math.Round(fraction*1e6))*1000).UTC().AppendFormat(c.text, layout)
	} else {
		c.text = append(AppendFloat(c.text, seconds), " s"...)
	}
	c.text = append(c.text, '"')
}

func (c *CBOR) bignum(number uint64, h head) {
	if h.major != byteString {
		c.fail("a bignum is not a byte string")
		return
	}
	digits := c.content(h)
	if len(digits) > maxBignumBytes {
		c.fail(fmt.Sprintf("a bignum has more than %d bytes", maxBignumBytes))
		return
	}
	value := new(big.Int).SetBytes(digits)
	if number == negativeBignum {
		value.Not(value)
	}
	c.text = value.Append(c.text, 10)
}

func (c *CBOR) decimal(h head) {
	const malformed = "a decimal fraction is not an array of two integers"
	if h.major != array || h.argument != 2 && h.info != indefinite {
		c.fail(malformed)
	}
	exponent, mantissa := c.head(), c.head()
	switch {
	case mantissa.major <= negative:
		c.integer(mantissa)
	case mantissa.major == tag && (mantissa.argument == positiveBignum || mantissa.argument == negativeBignum):
		c.bignum(mantissa.argument, c.head())
	default:
		c.fail(malformed)
	}
	if exponent.major > negative || c.more(h, 2) {
		c.fail(malformed)
	}
	c.text = append(c.text, 'e')
	c.integer(exponent)
}
