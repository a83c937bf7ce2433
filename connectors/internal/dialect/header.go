package dialect

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/blinklist/blinklist/internal/column"
)

// Find returns the cell that best matches a name, or -1, and whether another matches as well.
func (r *Records) Find(name string) (found int, twice bool) {
	found = -1
	best := unlike
	for i := range r.Width() {
		switch match := compare(bytes.TrimSpace(r.Cell(i)), name); {
		case match > best:
			found, best, twice = i, match, false
		case match == best && found >= 0:
			twice = true
		}
	}
	return found, twice
}

const (
	unlike = iota
	sameWords
	sameLetters
	same
)

// compare lets "Zone Name" stand for zone_name. It runs for every cell of data, and most differ at once.
func compare(text []byte, name string) int {
	switch {
	case string(text) == name:
		return same
	case len(text) == 0 || name == "" || text[0]|name[0] < utf8.RuneSelf && text[0]|0x20 != name[0]|0x20:
		return unlike
	case bytes.EqualFold(text, []byte(name)):
		return sameLetters
	case slices.EqualFunc(bytes.FieldsFunc(text, partsWords), bytes.FieldsFunc([]byte(name), partsWords), bytes.EqualFold):
		return sameWords
	}
	return unlike
}

func partsWords(c rune) bool { return c == '_' || unicode.IsSpace(c) }

// Missing returns the columns that the record doesn't name.
func (r *Records) Missing(fields []column.Field) (names []string) {
	for _, f := range fields {
		if cell, _ := r.Find(f.Name); cell < 0 {
			names = append(names, f.Name)
		}
	}
	return names
}

// Names reports whether the record names all the columns, and so is a header.
func (r *Records) Names(fields []column.Field) bool {
	for _, f := range fields {
		if cell, _ := r.Find(f.Name); cell < 0 {
			return false
		}
	}
	return len(fields) > 0
}

// LearnDelimiter looks at the next record. If the delimiter isn't settled, and the record is a header
// only with another of the usual ones, it changes to that.
func (r *Records) LearnDelimiter(fields []column.Field) {
	line := r.Rest
	if end := bytes.IndexAny(line, "\r\n"); end >= 0 {
		line = line[:end]
	}
	if r.Settled || !bytes.ContainsAny(line, ";\t|") {
		return
	}
	trial := Records{Dialect: r.Dialect}
	for _, delimiter := range []byte{r.Delimiter, ';', '\t', '|'} {
		trial.Delimiter = delimiter
		if trial.Reset(r.Rest); delimiter != r.Quote && trial.Next() && trial.Names(fields) {
			r.Delimiter = delimiter
			return
		}
	}
}

// HasNumber reports whether any cell starts as a number or a date does.
func (r *Records) HasNumber() bool {
	for i := range r.Width() {
		if StartsAsNumber(r.Cell(i)) {
			return true
		}
	}
	return false
}

// StartsAsNumber reports whether text starts as a number or a date does.
func StartsAsNumber(text []byte) bool {
	text = bytes.TrimLeft(text, " +-.")
	return len(text) > 0 && text[0] >= '0' && text[0] <= '9'
}

var missingMarkers = [][]byte{
	{}, []byte("NA"), []byte("N/A"), []byte("#N/A"), []byte("NaN"), []byte("null"), []byte("None"), []byte(`\N`),
}

// MeansMissing reports whether text stands for NULL outside STRING columns.
func MeansMissing(text []byte) bool {
	text = bytes.TrimSpace(text)
	for _, marker := range missingMarkers {
		if len(marker) == len(text) && bytes.EqualFold(marker, text) {
			return true
		}
	}
	return false
}
