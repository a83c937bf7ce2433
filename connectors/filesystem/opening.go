package filesystem

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/connectors/internal/dialect"
	"github.com/blinklist/blinklist/internal/column"
)

// maxOpeningRecords is how far down a header is looked for.
const maxOpeningRecords = 100

// opening says which of a file's first lines are no part of its table. A decoder can't tell, as it
// sees one record at a time, and a title is only known by the header that follows it.
type opening struct {
	// through is the last line to pass over, but for the records that start on the other two.
	through, sepLine, header int
}

func (o opening) skips(line int) bool {
	return line <= o.through && line != o.sepLine && line != o.header
}

// sample is a record at the start of a file.
type sample struct {
	line, lastLine int
	width          int
	cells          [][]byte // without the blank ones at the end
	missing        []string // the columns that it doesn't name
	hasNumber      bool
}

// readOpening looks at the start of a CSV file, and sets the delimiter that it shows. With skip below 0,
// the table leaves it to find a title. An error comes with its line.
func readOpening(start []byte, d *dialect.Dialect, fields []column.Field, skip int) (o opening, line int, err error) {
	start = bytes.ReplaceAll(bytes.ReplaceAll(d.UTF8(start), []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	if _, found := d.TakeSepLine(start); found {
		o.sepLine = 1
	}
	if o.through = max(skip, o.sepLine); len(fields) == 0 {
		return o, 0, nil
	}
	lines := bytes.SplitAfterN(start, []byte("\n"), o.through+1)
	if len(lines) <= o.through {
		return o, 0, nil
	}
	samples := readSamples(lines[o.through], o.through, d, fields, skip < 0)
	header := slices.IndexFunc(samples, func(s sample) bool { return len(s.missing) == 0 })
	switch {
	case skip >= 0 && header != 0:
		return o, 0, nil
	case header < 0:
		line, err = checkHeadless(samples, len(fields))
		return o, line, err
	}
	h := samples[header]
	for _, s := range samples[:header] {
		if (s.width == len(fields) || s.width == h.width) && !bytes.HasPrefix(s.cells[0], []byte("#")) && s.mayBeData() {
			return o, s.line, fmt.Errorf("this may be data, but it is above the header: set 'skip-lines' = '%d' if it is a title, or '0' if it is data", h.line-1)
		}
	}
	o.header, o.through = h.line, h.lastLine
	below := samples[header+1:]
	if first := slices.IndexFunc(below, func(s sample) bool { return s.hasNumber }); first > 0 {
		for i := 0; i < first && below[i].holdsUnitsOf(below[first]); i++ {
			o.through = below[i].lastLine
		}
	}
	return o, 0, nil
}

// readSamples returns the first records that aren't blank, as read with the delimiter of the first header.
// That may be below them if titled. text has no CR, and follows some lines.
func readSamples(text []byte, lines int, d *dialect.Dialect, fields []column.Field, titled bool) (samples []sample) {
	r := dialect.Records{Dialect: *d}
	for rest, searching := text, true; len(rest) > 0 && len(samples) < maxOpeningRecords; {
		if r.Reset(rest); searching {
			r.LearnDelimiter(fields)
		}
		if r.Delimiter != d.Delimiter {
			d.Delimiter = r.Delimiter
			settled := *d
			settled.Settled = true
			return readSamples(text, lines, &settled, fields, titled)
		}
		if !r.Next() { // a title may have a stray quote
			_, rest, _ = bytes.Cut(rest, []byte("\n"))
			continue
		}
		s := sample{line: lines + 1 + bytes.Count(text[:len(text)-len(rest)], []byte("\n")), width: r.Width(), hasNumber: r.HasNumber()}
		s.lastLine, rest = s.line+bytes.Count(r.Raw, []byte("\n")), r.Rest
		for i := range r.Filled() {
			s.cells = append(s.cells, bytes.Clone(bytes.TrimSpace(r.Cell(i))))
		}
		if len(s.cells) > 0 {
			s.missing = r.Missing(fields)
			samples, searching = append(samples, s), searching && titled && len(s.missing) > 0
		}
	}
	return samples
}

func (s sample) filled() (n int) {
	for _, cell := range s.cells {
		n += min(len(cell), 1)
	}
	return n
}

func (s sample) mayBeData() bool {
	return s.filled() == s.width || s.hasNumber && 2*s.filled() >= s.width
}

func (s sample) numberAt(i int) bool { return i < len(s.cells) && dialect.StartsAsNumber(s.cells[i]) }

// holdsUnitsOf reports whether s has words only where a row has numbers, or in brackets. A single
// bare word, however often it stands there, is more likely a logger's sign for a bad value.
func (s sample) holdsUnitsOf(row sample) bool {
	bracketed, words := false, map[string]bool{}
	for i, cell := range s.cells {
		switch {
		case len(cell) == 0 || string(cell) == "-":
		case cell[0] == '[' || cell[0] == '(':
			bracketed = true
		case dialect.MeansMissing(cell) || !row.numberAt(i):
			return false
		default:
			words[string(cell)] = true
		}
	}
	return (bracketed || len(words) >= 2) && s.width == row.width
}

// checkHeadless looks, in a file with no header of the table's, for a record that would wrongly pass as data.
func checkHeadless(samples []sample, columns int) (line int, err error) {
	for i, s := range samples {
		if s.hasNumber && s.mayBeData() {
			break
		}
		if !s.hasNumber && (2*len(s.missing) <= columns || s.filled() > 1 && s.mayBeData() && s.headsNumbers(samples[i+1:])) {
			return s.line, fmt.Errorf("this looks like a header, but it lacks %s: name the table's columns as the header does, "+
				"or set 'skip-lines' = '%d' to take the fields by position, or '0' if it is data", strings.Join(s.missing, ", "), s.lastLine)
		}
		if s.mayBeData() && s.width > 1 {
			break
		}
	}
	if len(samples) > 1 {
		s, next := samples[0], samples[1]
		if columns > 1 && s.width == columns && len(s.cells) == 1 && !s.numberAt(0) && (next.line > s.lastLine+1 || bytes.Contains(s.cells[0], []byte(" "))) {
			return s.line, fmt.Errorf("this may be a title: set 'skip-lines' = '%d' if it is, or '0' if it is data", next.line-1)
		}
	}
	return 0, nil
}

// headsNumbers reports whether s has a word above each column that has only numbers in two or more rows.
func (s sample) headsNumbers(rows []sample) (found bool) {
	for i, cell := range s.cells {
		numbers, words := 0, 0
		for _, row := range rows {
			if row.numberAt(i) {
				numbers++
			} else if i < len(row.cells) && !dialect.MeansMissing(row.cells[i]) {
				words++
			}
		}
		if numbers >= 2 && words == 0 {
			if found = !dialect.MeansMissing(cell); !found {
				return false
			}
		}
	}
	return found
}
