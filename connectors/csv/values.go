package csv

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/dialect"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/internal/column"
)

const (
	decimalOption   = "csv.decimal-separator"
	thousandsOption = "csv.thousands-separator"
	dateOrderOption = "csv.date-order"
)

var (
	groupedByPoint = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}\.\d{3}$`)
	localNumber    = regexp.MustCompile(`^[+-]?[\d.,'’\pZ]+$`)
	yearLast       = regexp.MustCompile(`^(\d\d?)[./-](\d\d?)[./-](\d{4})(?:,? +(\d\d?)(:[\d:.,]+)(?:\pZ?([AaPp])[Mm])?(.*))?$`)
)

// values reads cells as the table says that they are spelt.
type values struct {
	rules       column.TimeRules
	nullLiteral string
	dateOrder   string
	// number matches a number with the declared separators. It is nil if none is declared.
	number  *regexp.Regexp
	decimal string
	plain   []byte
}

func newValues(options connectors.Options) (values, error) {
	s := values{rules: scalar.TimeRules(name, options), nullLiteral: options[nullOption], dateOrder: strings.ToLower(options[dateOrderOption])}
	s.rules.Spreadsheet = true
	thousands := options[thousandsOption]
	if s.decimal = cmp.Or(options[decimalOption], "."); s.decimal == thousands {
		return s, fmt.Errorf("'%s' and '%s', which is '.' by default, must differ", thousandsOption, decimalOption)
	}
	if options[decimalOption]+thousands != "" {
		whole := `\d*`
		if mark := map[string]string{",": ",", ".": `\.`, " ": `\pZ`, "'": "['’]"}[thousands]; mark != "" {
			whole += `|[1-9]\d{0,2}(?:` + mark + `\d{3})+`
		}
		s.number = regexp.MustCompile(`^[+-]?(?:` + whole + `)(?:[` + s.decimal + `]\d*)?(?:[eE][+-]?\d+)?$`)
	}
	return s, nil
}

func (s *values) appendCell(v *column.Vector, text []byte, delimiter byte) error {
	kind := v.Type.Kind
	switch {
	case len(text) == 0, string(text) == s.nullLiteral, kind != column.String && dialect.MeansMissing(text):
		v.AppendNull()
		return nil
	case v.Type.IsNumber():
		return s.appendNumber(v, bytes.TrimSpace(text), delimiter)
	}
	err := v.AppendReading(text, s.rules)
	switch {
	case err == nil:
	case kind == column.String:
		return fmt.Errorf("%w; if it was saved on Windows, set 'csv.charset', such as to 'windows-1252'", err)
	case kind == column.Date, kind == column.Timestamp:
		return s.appendYearLast(v, bytes.TrimSpace(text), err)
	}
	return err
}

func (s *values) appendNumber(v *column.Vector, text []byte, delimiter byte) error {
	if s.number == nil {
		// Where semicolons part the fields, commas are usually decimal and points part thousands.
		if point := len(text) - 4; delimiter == ';' && point > 0 && text[point] == '.' && groupedByPoint.Match(text) {
			return fmt.Errorf("the point in %s may part thousands: set '%s' = '.' if it is decimal, or else ',' with '%s' = '.'",
				column.Quote(text), decimalOption, thousandsOption)
		}
		err := v.AppendReading(text, s.rules)
		if err != nil && localNumber.Match(text) && (bytes.Count(text, []byte(".")) > 1 || len(bytes.Trim(text, "+-.0123456789")) > 0) {
			return fmt.Errorf("%w; for decimal commas set '%s' = ',', and for grouped digits '%s'", err, decimalOption, thousandsOption)
		}
		return err
	}
	if !s.number.Match(text) {
		return fmt.Errorf("%s is not a number such as 21%s5; check '%s' and '%s'", column.Quote(text), s.decimal, decimalOption, thousandsOption)
	}
	s.plain = s.plain[:0]
	for _, c := range text {
		if c == s.decimal[0] {
			s.plain = append(s.plain, '.')
		} else if strings.IndexByte("0123456789+-eE", c) >= 0 {
			s.plain = append(s.plain, c)
		}
	}
	return v.AppendReading(s.plain, s.rules)
}

// appendYearLast reads a date such as 31.01.2024 or 1/31/2024 1:04 PM. misfit is the error for anything else.
func (s *values) appendYearLast(v *column.Vector, text []byte, misfit error) error {
	parts := yearLast.FindSubmatch(text)
	if parts == nil {
		return misfit
	}
	day, month := parts[1], parts[2]
	switch s.dateOrder {
	case "mdy":
		day, month = month, day
	case "dmy":
	default:
		return fmt.Errorf("%w; set '%s' = 'dmy' if the day comes first, or 'mdy' if the month does", misfit, dateOrderOption)
	}
	s.plain = fmt.Appendf(s.plain[:0], "%s-%s-%s", parts[3], month, day)
	if hour, err := strconv.Atoi(string(parts[4])); err == nil {
		if half := parts[6]; len(half) > 0 {
			if hour < 1 || hour > 12 {
				return misfit
			}
			if hour %= 12; half[0] == 'P' || half[0] == 'p' {
				hour += 12
			}
		}
		s.plain = fmt.Appendf(s.plain, " %d%s%s", hour, parts[5], parts[7])
	}
	if v.AppendReading(s.plain, s.rules) != nil {
		return fmt.Errorf("%s is not a valid %s with '%s' = '%s'", column.Quote(text), v.Type, dateOrderOption, s.dateOrder)
	}
	return nil
}
