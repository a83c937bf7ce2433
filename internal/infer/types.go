package infer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
)

var (
	timeName  = regexp.MustCompile(`(?i:time|date|epoch|stamp|seen|(^|[^a-z])(ts|t|at|when|created|updated)($|[^a-z]))|[a-z](At|Ts)$`)
	labelName = regexp.MustCompile(`(?i:(^|[^a-z])(id|no|nr|code|key|serial|imei|eui|port|year|month|day|hour|minute|second)$)|[a-z](Id|ID|Port)$`)
	countName = regexp.MustCompile(`(?i)(count|counter|cnt|seq|sequence|index)$`)
	keyName   = regexp.MustCompile(`(?i:(^|[^a-z])(id|dev|device|station|sensor|site|host|name|serial|eui)$)|[a-z](Id|ID|Name|Eui)$`)

	almostNumber     = regexp.MustCompile(`(?i)\pN|inf|nan`)
	leadingZero      = regexp.MustCompile(`^\s*[+-]?0\d`)
	epoch            = regexp.MustCompile(`^\s*[1-3]\d{9}(\d{3}){0,3}(\.\d+)?\s*$`)
	fraction         = regexp.MustCompile(`:\d\d[.,](\d+)`)
	zoned            = regexp.MustCompile(`:\d\d.*([Zz]|UTC|GMT|[+-][\d:]+)\s*$`)
	longNumber       = regexp.MustCompile(`^\s*[+-]?\d{16,}\s*$`)
	longerThanBigInt = regexp.MustCompile(`\d{19}`)
)

// typist chooses types for the shapes of one table.
type typist struct {
	// fits reports whether the table's format reads text as a type, and whether it is then NULL.
	fits func(text string, t column.Type) (fits, null bool)
	// complete says that there will be no other values than those seen.
	complete bool
	// separators has the decimal and thousands separators, if they are declared.
	separators string
}

func fitsAsReading(text string, t column.Type) (fits, null bool) {
	return column.NewVector(t).AppendReading([]byte(text), column.TimeRules{}) == nil, false
}

// values returns the examples that are not NULL, as NA may be.
func (y typist) values(s *shape) []string {
	return slices.DeleteFunc(s.all(), func(text string) bool {
		_, null := y.fits(text, column.Type{Kind: column.Double})
		return null
	})
}

func (s *shape) all() (examples []string) {
	for _, ends := range s.examples {
		examples = append(examples, ends[:]...)
	}
	slices.Sort(examples)
	return slices.Compact(examples)
}

// misfit returns a value that keeps what are mostly numbers from being a column of them.
// plain says that the others can be cast, and that no number is lost by that.
func (y typist) misfit(s *shape) (example string, found, plain bool) {
	values := y.values(s)
	words := slices.DeleteFunc(slices.Clone(values), func(text string) bool { return y.fitting([]string{text}, column.Double) == 1 })
	if len(words) == 0 || 2*len(words) > len(values) || labelName.MatchString(s.name) {
		return "", false, false
	}
	return words[0], true, y.separators == "" && !slices.ContainsFunc(words, almostNumber.MatchString)
}

func countOf(values []string, holds func(string) bool) (n int) {
	for _, text := range values {
		if holds(text) {
			n++
		}
	}
	return n
}

func (y typist) fitting(values []string, kind column.Kind) int {
	t := column.Type{Kind: kind}
	if kind == column.Decimal {
		t.Precision = 38
	}
	return countOf(values, func(text string) bool {
		fits, _ := y.fits(text, t)
		return fits
	})
}

// scalar returns the narrowest type that holds every example, and is likely to hold what comes later.
func (y typist) scalar(s *shape) column.Type {
	values := y.values(s)
	all := func(holds func(string) bool) bool { return countOf(values, holds) == len(values) }
	fit := func(kind column.Kind) bool { return y.fitting(values, kind) == len(values) }
	isNumber := func(text string) bool { return y.fitting([]string{text}, column.Double) == 1 }
	switch {
	case len(values) == 0:
	case all(func(text string) bool { return strings.EqualFold(text, "true") || strings.EqualFold(text, "false") }):
		return column.Type{Kind: column.Boolean}
	case all(func(text string) bool { return !strings.Contains(text, ":") }) && fit(column.Date):
		return column.Type{Kind: column.Date}
	case fit(column.Time):
		return column.Type{Kind: column.Time, Precision: precision(values)}
	case all(func(text string) bool {
		return !isNumber(text) || epoch.MatchString(text) && timeName.MatchString(s.name)
	}) && fit(column.Timestamp):
		return column.Type{Kind: column.Timestamp, Precision: precision(values)}
	case fit(column.Double) && countOf(values, leadingZero.MatchString) == 0:
		return y.number(s, values)
	}
	return column.Type{Kind: column.String}
}

func (y typist) number(s *shape, values []string) column.Type {
	label, long := labelName.MatchString(s.name), countOf(values, longNumber.MatchString) > 0
	whole := !slices.ContainsFunc(values, func(text string) bool { return strings.ContainsAny(text, cmp.Or(y.separators, ".")[:1]+"eE") })
	switch {
	case label && s.quoted > 0:
		return column.Type{Kind: column.String}
	case whole && (y.complete || label || long || countName.MatchString(s.name)) &&
		countOf(values, longerThanBigInt.MatchString) == 0 && y.fitting(values, column.BigInt) == len(values):
		return column.Type{Kind: column.BigInt}
	case !long:
		return column.Type{Kind: column.Double}
	case whole && y.fitting(values, column.Decimal) == len(values):
		return column.Type{Kind: column.Decimal, Precision: 38}
	}
	return column.Type{Kind: column.String}
}

func precision(values []string) int {
	for _, text := range values {
		if digits := fraction.FindStringSubmatch(text); digits != nil && len(digits[1]) > 3 || len(text) > 14 && epoch.MatchString(text) {
			return 6
		}
	}
	return 3
}

// leaf is a scalar that a query can reach without UNNEST.
type leaf struct {
	*shape
	path   string
	kind   column.Kind
	nested bool
	// always says that every row had a value.
	always bool
}

// spell returns the type of a shape as SQL, and its leaves. rows is how many rows the table had.
func (y typist) spell(s *shape, path string, depth, rows int) (text string, leaves []leaf) {
	switch count := s.count(); {
	case count == 0 && !s.textual || s.open:
	case count == s.scalars:
		t := y.scalar(s)
		always := count == rows && len(y.values(s)) == len(s.all())
		return t.String(), []leaf{{shape: s, path: path, kind: t.Kind, nested: depth > 1, always: always}}
	case count == s.arrays && s.element != nil:
		text, _ = y.spell(s.element, path, depth, rows)
		return "ARRAY<" + text + ">", nil
	case count == s.objects && len(s.fields) > 0 && !s.keysVary():
		var fields []string
		for _, f := range s.fields {
			text, inner := y.spell(f, path+"."+quoteName(f.name), depth+1, rows)
			fields, leaves = append(fields, quoteName(f.name)+" "+text), append(leaves, inner...)
		}
		if text = strings.Join(fields, ", "); len(text) > 80 {
			indent := "\n" + strings.Repeat("  ", depth)
			text = indent + "  " + strings.Join(fields, ","+indent+"  ") + indent
		}
		return fmt.Sprintf("ROW<%s>", text), leaves
	}
	return "JSON", nil
}
