package reference

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/column"
)

// cast is TRY_CAST too: they differ only in what is reported.
func cast(e *term, to column.Type) *term {
	if e.typ.Equal(to) {
		return e
	}
	build := strict
	if to.IsNumber() {
		build = monotone
	}
	result := build(to, []*term{e}, func(v []any) any { return convert(v[0], e.typ, to) })
	if result.op == "" {
		result.op = "CAST"
	}
	return result
}

// convert takes a value that is not NULL, and returns NULL if it has no equal in the other type.
func convert(value any, from, to column.Type) any {
	if to.Kind == column.String {
		return bounded(spell(value, from))
	}
	switch v := value.(type) {
	case string:
		return read(strings.Trim(v, " \t\r\n"), to)
	case []any:
		return convertParts(v, from, to)
	case bool:
		if to.Kind == column.Boolean {
			return v
		}
		return convert(int64(orderTruths(v, false)), integer, to)
	}
	switch x, isDouble := value.(float64); {
	case to.Kind == column.Time:
		return floorTo(timeOfDay(value.(int64)), tick(to))
	case isTime(to):
		return floorTo(value.(int64), tick(to))
	case to.Kind == column.Interval:
		return value
	case to.Kind == column.Boolean:
		return approximate(value) != 0
	case isFloat(to):
		if y := fitFloat(approximate(value), to); isFinite(y) || !isFinite(value) {
			return y
		}
		return nil
	case !isDouble:
		return fit(exact(value), to)
	case !isFinite(x):
		return nil
	case to.IsInteger():
		return fit(new(big.Rat).SetFloat64(x), to)
	default:
		return fit(asWritten(x, from), to)
	}
}

// partType returns the type of an ARRAY's or a ROW's part.
func partType(t column.Type, i int) column.Type { return t.Fields[min(i, len(t.Fields)-1)].Type }

func convertParts(parts []any, from, to column.Type) any {
	converted := make([]any, len(parts))
	for i, part := range parts {
		if part == nil {
			continue
		}
		if converted[i] = convert(part, partType(from, i), partType(to, i)); converted[i] == nil {
			return nil
		}
	}
	return converted
}

// asWritten returns the shortest decimal that reads as a finite FLOAT or DOUBLE.
func asWritten(x float64, t column.Type) *big.Rat {
	written, _ := new(big.Rat).SetString(strconv.FormatFloat(x, 'e', -1, floatBits(t)))
	return written
}

// spell writes a value as Flink's CAST to STRING does.
func spell(value any, t column.Type) string {
	switch v := value.(type) {
	case string:
		return v
	case float64:
		return spellFloat(v, floatBits(t))
	case *big.Rat:
		return v.FloatString(t.Scale)
	case []any:
		parts := make([]string, len(v))
		for i, part := range v {
			parts[i] = spell(part, partType(t, i))
		}
		if t.Kind == column.Row {
			return "(" + strings.Join(parts, ", ") + ")"
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case int64:
		return spellInteger(v, t)
	default:
		return strings.ToUpper(canonical(v))
	}
}

func spellInteger(n int64, t column.Type) string {
	fraction := strings.TrimSuffix("."+strings.Repeat("0", t.Precision), ".")
	switch t.Kind {
	case column.Date:
		return instant(n).Format(time.DateOnly)
	case column.Time:
		return instant(n).Format(time.TimeOnly + fraction)
	case column.Timestamp:
		return instant(n).Format(time.DateTime + fraction)
	case column.Interval:
		sign := "+"
		if n < 0 {
			sign, n = "-", -n
		}
		return fmt.Sprint(sign, n/day, " ", instant(n%day).Format(time.TimeOnly+".000"))
	default:
		return canonical(n)
	}
}

// spellFloat is Java's Double.toString.
func spellFloat(x float64, bits int) string {
	if !isFinite(x) {
		return strings.NewReplacer("+", "", "Inf", "Infinity").Replace(canonical(x))
	}
	format := byte('E')
	if size := math.Abs(x); size == 0 || size >= 1e-3 && size < 1e7 {
		format = 'f'
	}
	digits, exponent, scientific := strings.Cut(strconv.FormatFloat(x, format, -1, bits), "E")
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	if power, _ := strconv.Atoi(exponent); scientific {
		return digits + "E" + strconv.Itoa(power)
	}
	return digits
}

var (
	numberSpelling = regexp.MustCompile(`^[-+]?(?:\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	timeSpelling   = regexp.MustCompile(`^(\d{4})[-/](\d\d?)[-/](\d\d?)` +
		`(?:[Tt ](\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?( ?(?:[Zz]|UTC|GMT|([-+])(\d\d)(?::?(\d\d))?))?)?$`)
)

// read is the cast of a string.
func read(text string, to column.Type) any {
	if isTime(to) {
		return readTime(text, to)
	}
	if to.Kind == column.Boolean {
		if i := slices.Index([]string{"true", "t", "yes", "y", "1", "false", "f", "no", "n", "0"}, strings.ToLower(text)); i >= 0 {
			return i < 5
		}
		return nil
	}
	match := numberSpelling.FindStringSubmatch(text)
	x, err := strconv.ParseFloat(text, floatBits(to))
	switch {
	case isFloat(to) && slices.Contains([]string{"NaN", "Infinity", "+Infinity", "-Infinity"}, text):
		return x
	case match == nil || err != nil || to.IsInteger() && match[1] != "":
		return nil
	case isFloat(to):
		return x
	case x == 0: // perhaps by an exponent that is too low to work out
		return fit(new(big.Rat), to)
	}
	if written, ok := new(big.Rat).SetString(text); ok {
		return fit(written, to)
	}
	return nil
}

func readTime(text string, to column.Type) any {
	if to.Kind == column.Time {
		text = "1970-01-01 " + text
	}
	match := timeSpelling.FindStringSubmatch(text)
	if match == nil || strings.Count(text, "/") == 1 || to.Kind == column.Time && match[8] != "" {
		return nil
	}
	match[7] = (match[7] + "000000")[:6]
	n := mapped(match, func(digits string) int { n, _ := strconv.Atoi(digits); return n })
	at := time.Date(n[1], time.Month(n[2]), n[3], n[4], n[5], n[6], n[7]*1000, time.UTC)
	exists := n[1] > 0 && slices.Equal(n[1:7], []int{at.Year(), int(at.Month()), at.Day(), at.Hour(), at.Minute(), at.Second()})
	zone := int64(n[10])*hour + int64(n[11])*minute
	switch {
	case !exists || n[10] > 18 || n[11] > 59:
		return nil
	case to.Kind == column.Date: // the day as it is written
		return fitTime(at.UnixMicro(), to)
	case match[9] == "-":
		return fitTime(at.UnixMicro()+zone, to)
	default:
		return fitTime(at.UnixMicro()-zone, to)
	}
}
