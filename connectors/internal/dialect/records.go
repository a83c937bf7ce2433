package dialect

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/blinklist/blinklist/internal/column"
)

// Records cuts text into records and cells. Unlike encoding/csv, it takes any quote
// character and bare CR, and allocates nothing for a payload.
type Records struct {
	Dialect
	// Raw is the current record as it was written, and Rest what follows it.
	Raw, Rest []byte
	Err       error

	number int    // of the current record in the payload, from 1
	text   []byte // the current record's cells, without their quotes
	cells  []cell
	// spaced says that a space follows each of the record's delimiters, and so is part of them.
	spaced bool
}

type cell struct {
	start, end int
	quoted     bool
}

// Reset starts on a text.
func (r *Records) Reset(text []byte) { r.Rest, r.number, r.Err = text, 0, nil }

// Width is the number of cells in the current record.
func (r *Records) Width() int { return len(r.cells) }

// Cell is valid until the next record is read.
func (r *Records) Cell(i int) []byte {
	c := r.cells[i]
	if r.trim || r.spaced && !c.quoted {
		return bytes.TrimSpace(r.text[c.start:c.end])
	}
	return r.text[c.start:c.end]
}

// Quoted reports whether a cell was written in quotes.
func (r *Records) Quoted(i int) bool { return r.cells[i].quoted }

// Filled is the width without the blank cells at the end.
func (r *Records) Filled() int {
	n := r.Width()
	for n > 0 && len(bytes.TrimSpace(r.Cell(n-1))) == 0 {
		n--
	}
	return n
}

// Located says which record an error is about, unless the text has only one.
func (r *Records) Located(err error) error {
	if r.number == 1 && len(r.Rest) == 0 {
		return err
	}
	return fmt.Errorf("record %d: %w", r.number, err)
}

// Next reads a record. It returns false at the end, or with Err set. A comment is a blank record.
func (r *Records) Next() bool {
	if len(r.Rest) == 0 {
		return false
	}
	r.text, r.cells, r.spaced = r.text[:0], r.cells[:0], false
	r.number++
	if r.Comments && r.Rest[0] == '#' {
		for len(r.Rest) > 0 && !isBreak(r.Rest[0]) {
			r.Rest = r.Rest[1:]
		}
	}
	all, tight := r.Rest, r.keepSpaces
	for {
		start, padded := len(r.text), len(r.Rest) > 0 && r.Pads(r.Rest[0])
		quoted, err := r.readCell()
		if err != nil {
			r.Err = r.Located(err)
			return false
		}
		if len(r.cells) > 0 {
			r.spaced, tight = r.spaced || padded, tight || !padded && !quoted && len(r.text) > start
		}
		r.cells = append(r.cells, cell{start, len(r.text), quoted})
		if !r.take(r.Delimiter) {
			r.Raw, r.spaced = all[:len(all)-len(r.Rest)], r.spaced && !tight
			r.take('\r')
			r.take('\n')
			return true
		}
	}
}

func isBreak(c byte) bool { return c == '\n' || c == '\r' }

func (r *Records) take(c byte) bool {
	if len(r.Rest) == 0 || r.Rest[0] != c {
		return false
	}
	r.Rest = r.Rest[1:]
	return true
}

func (r *Records) skipPadding() {
	for len(r.Rest) > 0 && r.Pads(r.Rest[0]) {
		r.Rest = r.Rest[1:]
	}
}

func (r *Records) readCell() (quoted bool, err error) {
	rest := r.Rest
	if r.skipPadding(); !r.take(r.Quote) {
		end := 0
		for end < len(rest) && rest[end] != r.Delimiter && !isBreak(rest[end]) {
			end++
		}
		r.text, r.Rest = append(r.text, rest[:end]...), rest[end:]
		return false, nil
	}
	for {
		end := bytes.IndexByte(r.Rest, r.Quote)
		if end < 0 {
			r.Rest = nil
			return true, errors.New("a quoted field is never closed")
		}
		r.text, r.Rest = append(r.text, r.Rest[:end]...), r.Rest[end+1:]
		if !r.take(r.Quote) {
			break
		}
		r.text = append(r.text, r.Quote)
	}
	if r.skipPadding(); len(r.Rest) == 0 || r.Rest[0] == r.Delimiter || isBreak(r.Rest[0]) {
		return true, nil
	}
	hint := r.DelimiterHint(r.Rest[:1])
	if hint == "" {
		hint = "a quote inside a quoted field must be doubled"
	}
	return true, fmt.Errorf("a closing quote is followed by %s: %s", column.Quote(r.Rest), hint)
}

var usualDelimiters = []struct {
	delimiter      byte
	plural, option string
}{{';', "semicolons", ";"}, {'\t', "tabs", `\t`}, {'|', "bars", "|"}, {',', "commas", ","}}

// DelimiterHint names the usual delimiter, other than the one in use, that text has most of.
func (d *Dialect) DelimiterHint(text []byte) (hint string) {
	most := 0
	for _, other := range usualDelimiters {
		if n := bytes.Count(text, []byte{other.delimiter}); n > most && other.delimiter != d.Delimiter {
			most = n
			hint = fmt.Sprintf("if %s separate the fields, set '%s' = '%s'", other.plural, delimiterOption, other.option)
		}
	}
	return hint
}
