package expr

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/column"
)

// Lengths and instants in microseconds.
const (
	millisecond = int64(1000)
	second      = 1000 * millisecond
	minute      = 60 * second
	hour        = 60 * minute
	day         = 24 * hour

	firstInstant    = -62135596800 * second   // the start of the year 1
	lastInstant     = 253402300800*second - 1 // the end of the year 9999
	longestInterval = 10000 * 366 * day
)

var timeFunctions = map[string]function{
	"EXTRACT":       {"EXTRACT(unit FROM timestamp)", 2, 2, bindExtract},
	"YEAR":          extractor("YEAR"),
	"QUARTER":       extractor("QUARTER"),
	"MONTH":         extractor("MONTH"),
	"WEEK":          extractor("WEEK"),
	"DAYOFYEAR":     extractor("DOY"),
	"DAYOFMONTH":    extractor("DAY"),
	"DAYOFWEEK":     extractor("DOW"),
	"HOUR":          extractor("HOUR"),
	"MINUTE":        extractor("MINUTE"),
	"SECOND":        extractor("SECOND"),
	"TIMESTAMPADD":  {"TIMESTAMPADD(unit, integer, timestamp)", 3, 3, bindTimestampAdd},
	"TIMESTAMPDIFF": {"TIMESTAMPDIFF(unit, earlier, later)", 3, 3, bindTimestampDiff},
	"TO_TIMESTAMP_LTZ": {
		"TO_TIMESTAMP_LTZ(number, precision): 0 for seconds, 3 for milliseconds or 6 for microseconds; " +
			"or TO_TIMESTAMP_LTZ(string [, constant pattern [, zone]])", 1, 3, bindZonedReading,
	},
}

// unit is a fixed length of time, or a number of months.
type unit struct{ length, months int64 }

var units = map[string]unit{
	"MILLISECOND": {length: millisecond}, "SECOND": {length: second}, "MINUTE": {length: minute},
	"HOUR": {length: hour}, "DAY": {length: day}, "WEEK": {length: 7 * day},
	"MONTH": {months: 1}, "QUARTER": {months: 3}, "YEAR": {months: 12},
}

var parts = map[string]func(time.Time) int{
	"YEAR":        time.Time.Year,
	"QUARTER":     func(t time.Time) int { return (int(t.Month()) + 2) / 3 },
	"MONTH":       func(t time.Time) int { return int(t.Month()) },
	"WEEK":        func(t time.Time) int { _, week := t.ISOWeek(); return week },
	"DOY":         time.Time.YearDay,
	"DAY":         time.Time.Day,
	"DOW":         func(t time.Time) int { return int(t.Weekday()) + 1 },
	"ISODOW":      func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 },
	"HOUR":        time.Time.Hour,
	"MINUTE":      time.Time.Minute,
	"SECOND":      time.Time.Second,
	"MILLISECOND": func(t time.Time) int { return t.Nanosecond() / 1e6 },
	"MICROSECOND": func(t time.Time) int { return t.Nanosecond() / 1e3 },
	"EPOCH":       nil, // too large for an int on 32-bit machines
}

// FloorMod returns how far a value is past the multiple of a positive step at or below it.
func FloorMod(value, step int64) int64 {
	rest := value % step
	if rest < 0 {
		rest += step
	}
	return rest
}

// FloorDiv divides by a positive step, and rounds down.
func FloorDiv(value, step int64) int64 { return (value - FloorMod(value, step)) / step }

func calendar(instant int64) time.Time { return time.UnixMicro(instant).UTC() }

// resolution returns the distance between neighbouring values of a DATE, TIME or TIMESTAMP.
func resolution(t column.Type) int64 {
	if t.Kind == column.Date {
		return day
	}
	return [...]int64{1e6, 1e5, 1e4, 1e3, 100, 10, 1}[t.Precision]
}

func lookUpUnit[T any](table map[string]T, name *Expr) (T, error) {
	text, _ := name.constantText()
	found, known := table[text]
	if !known {
		return found, &Error{"the unit " + name.brief() + " is not supported here", "the units are " + strings.Join(slices.Sorted(maps.Keys(table)), ", ")}
	}
	return found, nil
}

func extractor(part string) function {
	return function{"a call with one DATE or TIMESTAMP", 1, 1, func(_ string, args []*Expr) (*Expr, error) {
		name, err := parse(varchar, part)
		if err != nil {
			return nil, err
		}
		return bindExtract("EXTRACT", []*Expr{name, args[0]})
	}}
}

func bindExtract(name string, args []*Expr) (*Expr, error) {
	part, err := lookUpUnit(parts, args[0])
	if err != nil {
		return nil, err
	}
	text, _ := args[0].constantText()
	if clock := text == "HOUR" || text == "MINUTE" || strings.HasSuffix(text, "SECOND"); !clock || args[1].Type.Kind != column.Time {
		if args, err = conform(args, varchar, timestamp); err != nil {
			return nil, err
		}
	}
	return operation(name, bigint, func(f *frame, row int) error {
		if t := calendar(f.args[1].Ints[row]); part == nil {
			f.out.AppendInt(t.Unix())
		} else {
			f.out.AppendInt(int64(part(t)))
		}
		return nil
	}, args...), nil
}

// floor returns the start of the unit that holds an instant. As in Flink, weeks start on Sunday.
func (u unit) floor(instant int64) int64 {
	if u.months == 0 {
		const sunday = 3 * day
		return instant - FloorMod(instant-sunday, u.length)
	}
	year, month, _ := calendar(instant).Date()
	return time.Date(year, month-(month-1)%time.Month(u.months), 1, 0, 0, 0, 0, time.UTC).UnixMicro()
}

// add moves an instant by a count of units. A day that the new month lacks becomes its last.
func (u unit) add(instant, count int64) (int64, bool) {
	if u.months == 0 {
		return instant + count*u.length, count <= longestInterval/u.length && count >= -longestInterval/u.length
	}
	if count > 120_000 || count < -120_000 {
		return 0, false
	}
	year, month, date := calendar(instant).Date()
	last := time.Date(year, month+time.Month(count*u.months)+1, 0, 0, 0, 0, 0, time.UTC)
	return last.UnixMicro() - int64(max(last.Day()-date, 0))*day + FloorMod(instant, day), true
}

// between counts the whole units from one instant to another.
func (u unit) between(from, to int64) int64 {
	if u.months == 0 {
		return (to - from) / u.length
	}
	if to < from {
		return -u.between(to, from)
	}
	a, b := calendar(from), calendar(to)
	months := int64(b.Year()-a.Year())*12 + int64(b.Month()-a.Month())
	if reached, _ := (unit{months: 1}).add(from, months); reached > to {
		months--
	}
	return months / u.months
}

func bindTimeRounding(name string, args []*Expr) (*Expr, error) {
	if !isInstant(args[0].Type) || args[1].Type.Kind != column.String {
		return nil, errArguments
	}
	u, err := lookUpUnit(units, args[1])
	if err != nil {
		return nil, err
	}
	up := name != "FLOOR"
	return operation(name, args[0].Type, func(f *frame, row int) error {
		start := u.floor(f.args[0].Ints[row])
		if up && start != f.args[0].Ints[row] {
			return f.appendInteger(u.add(start, 1))
		}
		return f.appendInteger(start, true)
	}, args...), nil
}

// shifted returns a type that holds a time of type t moved by multiples of a length.
func shifted(t column.Type, length int64) column.Type {
	for length%resolution(t) != 0 {
		if t.Kind == column.Date {
			t.Kind = column.Timestamp
		} else {
			t.Precision++
		}
	}
	return t
}

func bindTimestampAdd(name string, args []*Expr) (*Expr, error) {
	u, err := lookUpUnit(units, args[0])
	if err != nil {
		return nil, err
	}
	if args, err = conform(args, varchar, bigint, timestamp); err != nil {
		return nil, err
	}
	return operation(name, shifted(args[2].Type, u.length), func(f *frame, row int) error {
		return f.appendInteger(u.add(f.args[2].Ints[row], f.args[1].Ints[row]))
	}, args...), nil
}

func bindTimestampDiff(name string, args []*Expr) (*Expr, error) {
	u, err := lookUpUnit(units, args[0])
	if err != nil {
		return nil, err
	}
	if args, err = conform(args, varchar, timestamp); err != nil {
		return nil, err
	}
	return operation(name, bigint, func(f *frame, row int) error {
		f.out.AppendInt(u.between(f.args[1].Ints[row], f.args[2].Ints[row]))
		return nil
	}, args...), nil
}

func bindIntervalArithmetic(name string, a, b *Expr) (*Expr, error) {
	if b.Type.Kind != column.Interval && (name == "+" || name == "*") {
		a, b = b, a
	}
	additive := (name == "+" || name == "-") && b.Type.Kind == column.Interval
	switch {
	case additive && a.Type.Kind == column.Interval, name == "*" && a.Type.IsInteger():
		return operation(name, interval, integerKernel(name[0]), a, b), nil
	case !additive || !isTemporal(a.Type):
		return nil, errArguments
	}
	length, _ := b.constantInteger()
	t := shifted(a.Type, cmp.Or(length, millisecond)) // every interval is whole milliseconds
	if t.Kind != column.Time {
		return operation(name, t, integerKernel(name[0]), a, b), nil
	}
	sign := int64(1)
	if name == "-" {
		sign = -1
	}
	return operation(name, t, func(f *frame, row int) error {
		f.out.AppendInt(FloorMod(f.args[0].Ints[row]+sign*f.args[1].Ints[row], day))
		return nil
	}, a, b), nil
}

func bindEpoch(name string, args []*Expr) (*Expr, error) {
	precision, known := int64(3), true
	if len(args) == 2 {
		precision, known = args[1].constantInteger()
	}
	if !known || precision != 0 && precision != 3 && precision != 6 || !isNumeric(args[0]) {
		return nil, errArguments
	}
	t := timestampOf(max(3, int(precision)))
	ticks := args[0]
	var err error
	if precision == 0 {
		if ticks, err = bindArithmetic("*", []*Expr{ticks, Integer(column.BigInt, 1000)}); err != nil {
			return nil, err
		}
	}
	if ticks, err = Cast(fold(ticks), bigint, false); err != nil {
		return nil, err
	}
	return operation(name, t, func(f *frame, row int) error {
		return f.appendInteger(multiply(f.args[0].Ints[row], resolution(t)))
	}, ticks), nil
}

// IsInstant reports whether microseconds since 1970 are within the range of a TIMESTAMP.
func IsInstant(t int64) bool { return t >= firstInstant && t <= lastInstant }
