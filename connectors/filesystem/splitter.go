package filesystem

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/dialect"
)

// maxRecordBytes is where a record is taken to have no end.
const maxRecordBytes = 16 << 20

// splitter cuts text into records, and keeps at most connectors.MaxPayloadBytes of one.
type splitter struct {
	text    *bufio.Reader
	csv     *dialect.Dialect // nil where every line is a record
	opening opening
	// document says that records are JSON values and not lines.
	document, inArray bool

	payload []byte
	size    int
	line    int // where the record starts

	breaks  int
	afterCR bool
}

// place is where a byte of a CSV record lies. It tells a record's end from a quoted line break.
type place int

const (
	recordStart place = iota
	cellStart
	inCell
	inQuotes
	afterQuote // which closes the cell, unless another follows
	inComment
)

func (p place) after(c byte, d *dialect.Dialect) place {
	switch {
	case p == inComment, p == recordStart && c == '#' && d.Comments:
		return inComment
	case p == inQuotes && c == d.Quote:
		return afterQuote
	case p == inQuotes, c == d.Quote && p != inCell:
		return inQuotes
	case c == d.Delimiter, p <= cellStart && d.Pads(c):
		return cellStart
	default:
		return inCell
	}
}

// fill reads until the batch is full, and reports whether the text may go on.
func (s *splitter) fill(b *Batch) (more bool, err error) {
	next := s.next
	if s.document {
		next = s.nextValue
	}
	for !b.full() {
		if found, err := next(); !found || err != nil {
			return false, err
		}
		if b.add(s.line, s.payload, s.size); !s.document && s.breaks >= s.opening.through {
			s.takePlainLines(b)
		}
	}
	return true, nil
}

// next reads the next record that isn't blank, without its line break.
func (s *splitter) next() (found bool, err error) {
	at := recordStart
	s.begin()
	for {
		c, err := s.readByte()
		if err != nil {
			err = endError(err, at)
			return found && err == nil, err
		}
		if (c == '\r' || c == '\n') && at != inQuotes {
			if found {
				return true, nil
			}
			at = recordStart
			s.begin()
			continue
		}
		if err := s.keep(c); err != nil {
			return false, err
		}
		if s.opening.skips(s.line) {
			continue
		}
		if s.csv != nil {
			at = at.after(c, s.csv)
		}
		found = found || c != ' ' && c != '\t'
	}
}

func (s *splitter) readByte() (byte, error) {
	c, err := s.text.ReadByte()
	if c == '\r' || c == '\n' && !s.afterCR {
		s.breaks++
	}
	s.afterCR = c == '\r'
	return c, err
}

func (s *splitter) keep(c byte) error {
	if s.size++; s.size <= connectors.MaxPayloadBytes {
		s.payload = append(s.payload, c)
	} else if s.size > maxRecordBytes {
		return fmt.Errorf("this record has no end within %d MiB, and one may have %d KiB; check the format, and look for a quote that is never closed",
			maxRecordBytes>>20, connectors.MaxPayloadBytes>>10)
	}
	return nil
}

// takePlainLines is the quick way through records that are buffered whole, on one line, and not blank.
func (s *splitter) takePlainLines(b *Batch) {
	buffered, _ := s.text.Peek(s.text.Buffered())
	rest := buffered
	if s.afterCR {
		rest = bytes.TrimPrefix(rest, []byte("\n"))
	}
	for end := bytes.IndexByte(rest, '\n'); end > 0 && !b.full(); end = bytes.IndexByte(rest, '\n') {
		record := rest[:end]
		if record[end-1] == '\r' {
			record = record[:end-1]
		}
		if rest[0] <= ' ' || bytes.IndexByte(record, '\r') >= 0 || s.endsInQuotes(record) {
			break
		}
		s.breaks++
		b.add(s.breaks, record, len(record))
		rest = rest[end+1:]
	}
	s.afterCR = s.afterCR && len(rest) == len(buffered)
	_, _ = s.text.Discard(len(buffered) - len(rest)) // these bytes are buffered
}

func (s *splitter) endsInQuotes(line []byte) bool {
	if s.csv == nil || bytes.IndexByte(line, s.csv.Quote) < 0 {
		return false
	}
	at := recordStart
	for _, c := range line {
		at = at.after(c, s.csv)
	}
	return at == inQuotes
}

func (s *splitter) begin() { s.payload, s.size, s.line = s.payload[:0], 0, s.breaks+1 }

func endError(err error, at place) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the compressed file is cut short: %w", err)
	case !errors.Is(err, io.EOF):
		return err
	case at == inQuotes:
		return errors.New("a quote in this record is never closed; close it, or set 'csv.quote-character' to another character")
	default:
		return nil
	}
}
