package column

import (
	"cmp"
	"fmt"
	"time"
)

// Lengths and instants in microseconds.
const (
	second = int64(time.Second / time.Microsecond)
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour

	startOfYear1     = -62135596800 * second
	startOfYear2000  = 946684800 * second
	startOfYear2100  = 4102444800 * second
	startOfYear10000 = 253402300800 * second
)

// TimeRules say how to read a timestamp that doesn't explain itself. The zero value tells an
// epoch number's unit by its size, and takes a time with no zone as UTC.
type TimeRules struct {
	// Unit is zero, or one of time.Second, Millisecond, Microsecond and Nanosecond.
	Unit time.Duration
	Zone *time.Location
	// Spreadsheet says that the text may be a spreadsheet's, which counts days from 1900.
	Spreadsheet bool
}

// AppendTimestamp is AppendParsed for a TIMESTAMP, under the given rules.
func (v *Vector) AppendTimestamp(text []byte, rules TimeRules) error {
	text = trimSpace(text)
	var (
		n     numeral
		value int64
		ok    bool
	)
	if n.read(text) {
		guess := n.unitBySize()
		value, ok = n.epoch(cmp.Or(rules.Unit, guess))
		if rules.Unit != 0 && rules.Unit != guess && (!ok || !thisCentury(value)) {
			if other, fits := n.epoch(guess); fits && thisCentury(other) {
				return fmt.Errorf("%s is not a plausible time in the declared unit, %s; it looks like %s",
					Quote(text), unitNames[rules.Unit], unitNames[guess])
			}
		}
		if rules.Spreadsheet && rules.Unit == 0 && len(n.whole) == 5 {
			return fmt.Errorf("%s may be a spreadsheet's day number; export it as a date, or declare the timestamp-unit", Quote(text))
		}
		// 20240102030405 is a date without separators, not milliseconds into the 27th century.
		if rules.Unit == 0 && len(n.whole) == 14 && (string(n.whole[:2]) == "19" || string(n.whole[:2]) == "20") {
			ok = false
		}
	} else {
		value, ok = parseDateTime(text, rules.Zone)
	}
	if !ok || value < startOfYear1 || value >= startOfYear10000 {
		return v.misfit(text)
	}
	v.AppendInt(cutToPrecision(value, v.Type.Precision))
	return nil
}

// AppendInstant adds a TIMESTAMP that is given in microseconds. With an error it adds nothing.
func (v *Vector) AppendInstant(value int64) error {
	if value < startOfYear1 || value >= startOfYear10000 {
		return fmt.Errorf("%d seconds from 1970 are outside the years 0001 to 9999", value/second)
	}
	v.AppendInt(cutToPrecision(value, v.Type.Precision))
	return nil
}

var unitNames = map[time.Duration]string{
	time.Second: "seconds", time.Millisecond: "milliseconds", time.Microsecond: "microseconds", time.Nanosecond: "nanoseconds",
}

func thisCentury(value int64) bool { return value >= startOfYear2000 && value < startOfYear2100 }

// unitBySize is right for every time from 1973 to 5138.
func (n *numeral) unitBySize() time.Duration {
	switch seconds, _, ok := n.scaled(0); {
	case !ok || seconds.Hi != 0 || seconds.Lo >= 1e17:
		return time.Nanosecond
	case seconds.Lo >= 1e14:
		return time.Microsecond
	case seconds.Lo >= 1e11:
		return time.Millisecond
	default:
		return time.Second
	}
}

// epoch returns n units as microseconds, rounded towards the past.
func (n *numeral) epoch(unit time.Duration) (int64, bool) {
	scale := -3
	for ; unit > time.Nanosecond; unit /= 1000 {
		scale += 3
	}
	magnitude, rest, ok := n.scaled(scale)
	if n.negative && rest != nothing {
		magnitude = magnitude.Add(Int128Of(1))
	}
	value, fits := n.signed(magnitude).Int64()
	return value, ok && fits
}

func cutToPrecision(value int64, precision int) int64 {
	if precision >= 6 {
		return value
	}
	step := int64(powersOfTen[6-precision].Lo)
	rest := value % step
	if rest < 0 {
		rest += step
	}
	return value - rest
}

// timeText reads the parts of a date or time. After the first mistake, bad stays set.
type timeText struct {
	rest []byte
	bad  bool
}

func (t *timeText) done() bool { return !t.bad && len(t.rest) == 0 }

func (t *timeText) take(c byte) bool {
	if len(t.rest) == 0 || t.rest[0] != c {
		return false
	}
	t.rest = t.rest[1:]
	return true
}

func (t *timeText) expect(c byte) { t.bad = !t.take(c) || t.bad }

func (t *timeText) number(fewestDigits, mostDigits, largest int) int {
	value, i := 0, 0
	for ; i < mostDigits && i < len(t.rest) && isDigit(t.rest[i]); i++ {
		value = value*10 + int(t.rest[i]-'0')
	}
	t.rest, t.bad = t.rest[i:], t.bad || i < fewestDigits || value > largest
	return value
}

// date reads only dates that start with the year, since 01/02/2024 has two meanings.
func (t *timeText) date() int64 {
	year, separator := t.number(4, 4, 9999), byte('/')
	if !t.take(separator) {
		separator = '-'
		t.expect(separator)
	}
	month := t.number(1, 2, 12)
	t.expect(separator)
	dayOfMonth := t.number(1, 2, 31)
	date := time.Date(year, time.Month(month), dayOfMonth, 0, 0, 0, 0, time.UTC)
	t.bad = t.bad || year == 0 || month == 0 || dayOfMonth == 0 || dayOfMonth > 28 && date.Day() != dayOfMonth
	return date.UnixMicro()
}

func (t *timeText) clock() int64 {
	value := int64(t.number(1, 2, 23)) * hour
	t.expect(':')
	value += int64(t.number(2, 2, 59)) * minute
	if !t.take(':') {
		return value
	}
	value += int64(t.number(2, 2, 59)) * second
	if t.take('.') || t.take(',') {
		before := len(t.rest)
		fraction := int64(t.number(1, 9, 999_999_999))
		value += fraction * int64(powersOfTen[9-(before-len(t.rest))].Lo) / 1000
	}
	return value
}

// offset reads a zone: Z, UTC, GMT, +08, +0800 or +08:00.
func (t *timeText) offset() int64 {
	t.take(' ')
	switch string(t.rest) {
	case "Z", "z", "UTC", "GMT":
		t.rest = nil
		return 0
	}
	sign := int64(-1)
	if !t.take('-') {
		sign = 1
		t.expect('+')
	}
	value := int64(t.number(2, 2, 18)) * hour
	if t.take(':') || len(t.rest) > 0 {
		value += int64(t.number(2, 2, 59)) * minute
	}
	return sign * value
}

func parseDateTime(text []byte, zone *time.Location) (int64, bool) {
	t := timeText{rest: text}
	value := t.date()
	if t.take('T') || t.take(' ') || t.take('t') {
		value += t.clock()
		if len(t.rest) > 0 {
			value -= t.offset()
			return value, t.done()
		}
	}
	if zone != nil {
		wall := time.UnixMicro(value).UTC()
		year, month, dayOfMonth := wall.Date()
		value = time.Date(year, month, dayOfMonth, wall.Hour(), wall.Minute(), wall.Second(), wall.Nanosecond(), zone).UnixMicro()
	}
	return value, t.done()
}

// parseDate also reads a whole timestamp, and keeps the day that is written there.
func parseDate(text []byte) (int64, bool) {
	t := timeText{rest: text}
	value := t.date()
	if t.done() {
		return value, true
	}
	_, ok := parseDateTime(text, nil)
	return value, ok
}

func parseTime(text []byte, precision int) (int64, bool) {
	t := timeText{rest: text}
	value := t.clock()
	return cutToPrecision(value, precision), t.done()
}
