package infer

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
)

var (
	numberLike = regexp.MustCompile(`^[ +\-.]*\d[\d\pZ.,:/'’+\-eETZ]*$`)
	sepLine    = regexp.MustCompile(`^(?i)sep=([\t -~])$`)
)

// layout is where a table starts in CSV text. It only has to find the columns' names, as the
// format and the file reader do the rest.
type layout struct {
	// cells are those of the header, or of the first row, which is on line.
	cells     []string
	line      int
	hasHeader bool
	// guessed says that nothing tells the header from a row.
	guessed bool
}

type record struct {
	cells []string
	line  int
}

func (r record) filled() int { return countOf(r.cells, func(cell string) bool { return cell != "" }) }

func (r record) hasNumber() bool { return slices.ContainsFunc(r.cells, numberLike.MatchString) }

// guessLayout adds the options that it finds to those that are set.
func guessLayout(lines [][]byte, options connectors.Options, live bool) layout {
	text := bytes.TrimPrefix(bytes.Join(lines, []byte("\n")), []byte("\ufeff"))
	if !utf8.Valid(text) && options["csv.charset"] == "" {
		text, _ = charmap.Windows1252.NewDecoder().Bytes(text) // every byte has a meaning
	}
	delimiters := "\t;|," // the comma loses a tie, as it may be decimal
	if first, _, _ := bytes.Cut(text, []byte("\n")); sepLine.Match(first) {
		delimiters, text = string(first[4:]), text[len(first):]
	}
	if set := options["csv.field-delimiter"]; set != "" {
		delimiters = strings.ReplaceAll(set, `\t`, "\t")
	}
	delimiter, width, most := rune(delimiters[len(delimiters)-1]), 1, 0
	for _, c := range delimiters {
		if w, n := usualWidth(split(text, c)); w > 1 && n > most {
			delimiter, width, most = c, w, n
		}
	}
	records := split(text, delimiter)
	if 3*most < len(records) { // a few values have a comma
		width = 1
	}
	if delimiter != ',' || bytes.ContainsAny(text, ";\t") {
		options["csv.field-delimiter"] = strings.ReplaceAll(string(delimiter), "\t", `\t`)
	}
	l := findStart(records, width)
	if live && l.guessed && len(records) == len(lines) { // a message of one record has no header
		l.hasHeader, l.guessed = false, false
	}
	return l
}

// split returns the records that aren't blank.
func split(text []byte, delimiter rune) (records []record) {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.TrimLeadingSpace = delimiter, -1, true, delimiter > ' '
	for len(records) < firstRecords {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) || len(cells) == 0 {
			break
		}
		r := record{cells: cells}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if r.line, _ = reader.FieldPos(0); r.filled() > 0 {
			records = append(records, r)
		}
	}
	return records
}

// usualWidth returns the most frequent width above 1, and how many records have it.
func usualWidth(records []record) (width, most int) {
	counts := map[int]int{}
	for _, r := range records {
		if w := len(r.cells); w > 1 {
			if counts[w]++; counts[w] >= most {
				width, most = w, counts[w]
			}
		}
	}
	return width, most
}

// findStart takes for the header the fullest record above the first with numbers, if it names most fields.
func findStart(records []record, width int) layout {
	var header record
	for _, r := range records {
		switch {
		case len(r.cells) < width-1 || len(r.cells) > width+1:
		case !r.hasNumber():
			if r.filled() > header.filled() {
				header = r
			}
		case len(r.cells) != width || header.cells == nil && 2*r.filled() < width:
		case 2*header.filled() >= r.filled() && header.filled() >= min(2, r.filled()):
			return layout{cells: header.cells, line: header.line, hasHeader: true}
		default:
			return layout{cells: r.cells, line: r.line}
		}
	}
	return layout{cells: header.cells, line: max(1, header.line), hasHeader: true, guessed: true}
}

// columns returns those that can be declared, all as text.
func (l layout) columns(t *table) (columns []field) {
	switch {
	case l.guessed:
		t.note("The first record is taken for a header, though no numbers show that it is one.")
	case !l.hasHeader:
		t.note("There is no header, so fields are taken by position. Give the columns names.")
	}
	for i, name := range l.cells {
		if !l.hasHeader {
			name = fmt.Sprintf("field_%d", i+1)
		} else if !usableName(name) || countOf(l.cells, func(other string) bool { return other == name }) > 1 {
			if name != "" {
				t.note("Field %d is left out, as %.40q is repeated or can't be a name.", i+1, name)
			}
			continue
		}
		if len(columns) == maxShapes {
			t.note("The fields after the first %d are left out.", maxShapes)
			break
		}
		columns = append(columns, field{Name: name, Type: column.Type{Kind: column.String}})
	}
	return columns
}
