package csv

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/connectors/internal/dialect"
	"github.com/blinklist/blinklist/internal/column"
)

// layout says where a record holds the table's columns. It is all that a decoder learns.
type layout struct {
	syntax dialect.Dialect
	cells  []int // for each column, the index of its cell
	// named is the width without a header's blank cells at the end.
	width, named int
	fromHeader   bool
	// sparesQuotes says that the header names a column without quotes.
	sparesQuotes bool
	// started says that a header or a row has been accepted.
	started bool
}

// takeHeader takes the order of a record that names every column.
func (l *layout) takeHeader(r *dialect.Records, fields []column.Field) error {
	var cells []int
	for _, f := range fields {
		cell, twice := r.Find(f.Name)
		if twice || slices.Contains(cells, cell) {
			return fmt.Errorf("the header doesn't say which field is column %s: give each field a name of its own", f.Name)
		}
		cells = append(cells, cell)
	}
	l.cells, l.width, l.named, l.fromHeader = cells, r.Width(), r.Filled(), true
	l.sparesQuotes = slices.ContainsFunc(cells, func(cell int) bool { return !r.Quoted(cell) })
	return nil
}

var decimalCommasOnly = regexp.MustCompile(`^[^,]*(\d,\d[^,]*)+$`)

// checkFirstRow refuses what must not pass as data: a header with a mistake, and a record such as
// a;1,5 that has the table's width by two readings.
func checkFirstRow(r *dialect.Records, fields []column.Field) error {
	if !r.HasNumber() {
		if missing := r.Missing(fields); 2*len(missing) <= len(fields) {
			return fmt.Errorf("this looks like a header, but it lacks %s: name the table's columns as the header does",
				strings.Join(missing, ", "))
		}
	}
	for _, other := range []string{";", "\t"} {
		if !r.Settled && len(fields) > 1 && r.Width() == len(fields) && bytes.Count(r.Raw, []byte(other)) == len(fields)-1 && decimalCommasOnly.Match(r.Raw) {
			return errors.New("the commas may be decimal commas: " + r.DelimiterHint(r.Raw) + ", and otherwise to ','")
		}
	}
	return nil
}

// fits takes further blank cells only if told to, as they are also what an unquoted comma pushes out.
func (l *layout) fits(r *dialect.Records, trailing bool) bool {
	return r.Width() == l.width || r.Width() >= l.named && r.Filled() <= l.named && (trailing || r.Width() == l.named)
}

func (l *layout) wrongWidth(r *dialect.Records) error {
	source := "the table"
	if l.fromHeader {
		source = "the header"
	}
	hint := r.DelimiterHint(r.Raw)
	switch {
	case hint != "":
	case !r.Comments && bytes.HasPrefix(r.Raw, []byte("#")):
		hint = "if this is a comment, set 'csv.allow-comments' = 'true'"
	case r.Width() < l.width && l.started:
		hint = "it may be cut short; if it is a note in a file, set '" + summaryOption + "' = 'skip'"
	case r.Width() < l.width:
		hint = "it may be a title, or cut short; in a file, 'skip-lines' passes over a title"
	case r.Filled() <= l.named:
		hint = "if records end in a delimiter, set '" + trailingOption + "' = 'true'; a value that holds one must be quoted"
	case l.fromHeader:
		hint = "a value that holds the delimiter, such as a decimal comma, must be quoted"
	default:
		hint = "declare every field or add a header that names the columns, and quote values that hold the delimiter"
	}
	return fmt.Errorf("%s where %s has %s: %s", count(r.Width(), "field"), source, count(l.width, "column"), hint)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
