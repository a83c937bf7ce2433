package offload

import (
	"strconv"
)

// A payload travels as its shape and its numbers, since a device's messages mostly differ in digits
// only. The shape is the payload with one digit in the place of each of its first maxNumbers numbers:
//
//	1 to 9    that many digits, with leading zeros
//	0         up to 14 digits with no leading zero; the number is kept times 10,000
//	0.1 to 0.4  the same, with that many decimals
const (
	maxNumbers  = 64
	maxWhole    = 14
	maxPadded   = 9
	maxDecimals = 4
)

var powersOfTen = [...]uint64{1, 10, 100, 1e3, 1e4}

func isDigit(c byte) bool { return c-'0' <= 9 }

// cutDigits returns the value of the digits that text starts with, up to so many, and their count.
func cutDigits(text []byte, most int) (value uint64, count int) {
	for text = text[:min(most, len(text))]; count < len(text) && isDigit(text[count]); count++ {
		value = value*10 + uint64(text[count]-'0')
	}
	return value, count
}

// shred appends a payload's shape and its numbers.
func shred(payload, shape []byte, numbers []int64) ([]byte, []int64) {
	for range maxNumbers {
		plain := 0
		for plain < len(payload) && !isDigit(payload[plain]) {
			plain++
		}
		if shape, payload = append(shape, payload[:plain]...), payload[plain:]; len(payload) == 0 {
			break
		}
		if payload[0] == '0' && len(payload) > 1 && isDigit(payload[1]) {
			value, count := cutDigits(payload, maxPadded)
			shape, numbers, payload = append(shape, '0'+byte(count)), append(numbers, int64(value)), payload[count:]
			continue
		}
		value, count := cutDigits(payload, maxWhole)
		shape, value, payload = append(shape, '0'), value*powersOfTen[maxDecimals], payload[count:]
		if hasDecimals(payload) {
			fraction, count := cutDigits(payload[1:], maxDecimals)
			shape, value, payload = append(shape, '.', '0'+byte(count)), value+fraction*powersOfTen[maxDecimals-count], payload[1+count:]
		}
		numbers = append(numbers, int64(value))
	}
	return append(shape, payload...), numbers
}

func hasDecimals(rest []byte) bool { return len(rest) > 1 && rest[0] == '.' && isDigit(rest[1]) }

// slot is a number's place in a shape.
type slot struct {
	before []byte // the text since the last slot
	// padded is the count of digits, or 0 if there are no leading zeros.
	padded, decimals int
}

// template is a shape, taken apart.
type template struct {
	slots []slot
	end   []byte
}

func parseShape(shape []byte) (t template) {
	for at := 0; at < len(shape) && len(t.slots) < maxNumbers; at++ {
		if !isDigit(shape[at]) {
			continue
		}
		s := slot{before: shape[:at], padded: int(shape[at] - '0')}
		if shape = shape[at+1:]; s.padded == 0 && hasDecimals(shape) {
			s.decimals, shape = min(int(shape[1]-'0'), maxDecimals), shape[2:]
		}
		t.slots, at = append(t.slots, s), -1
	}
	t.end = shape
	return t
}

// fill appends the slot's text and its number.
func (s slot) fill(payload []byte, number uint64) []byte {
	if payload = append(payload, s.before...); s.padded > 0 {
		return appendPadded(payload, number, s.padded)
	}
	if payload = strconv.AppendUint(payload, number/powersOfTen[maxDecimals], 10); s.decimals > 0 {
		payload = appendPadded(append(payload, '.'), number/powersOfTen[maxDecimals-s.decimals], s.decimals)
	}
	return payload
}

// appendPadded appends a number's last digits.
func appendPadded(text []byte, number uint64, digits int) []byte {
	text = append(text, make([]byte, digits)...)
	for i := range digits {
		text[len(text)-1-i], number = '0'+byte(number%10), number/10
	}
	return text
}
