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

// splitter cuts text into records, and keeps at most connectors.MaxPayloadBytes of one.
type splitter struct {
	text *bufio.Reader
	csv  *dialect.Dialect // nil where every line is a record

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
	case c == d.Delimiter:
		return cellStart
	default:
		return inCell
	}
}

// fill reads until the batch is full, and reports whether the text may go on.
func (s *splitter) fill(b *Batch) (more bool, err error) {
	for !b.full() {
		first := s.line == 0
		found, err := s.next()
		if found && first && s.csv == nil {
			err = s.checkJSONLines()
		}
		if !found || err != nil {
			return false, err
		}
		b.add(s.line, s.payload, s.size)
		s.takePlainLines(b)
	}
	return true, nil
}

// next reads the next record that isn't blank, without its line break.
func (s *splitter) next() (found bool, err error) {
	at := recordStart
	s.begin()
	for {
		c, err := s.text.ReadByte()
		if err != nil {
			err = endError(err, at)
			return found && err == nil, err
		}
		if c == '\r' || c == '\n' && !s.afterCR {
			s.breaks++
		}
		s.afterCR = c == '\r'
		if (c == '\r' || c == '\n') && at != inQuotes {
			if found {
				return true, nil
			}
			at = recordStart
			s.begin()
			continue
		}
		if s.csv != nil {
			at = at.after(c, s.csv)
		}
		if len(s.payload) < connectors.MaxPayloadBytes {
			s.payload = append(s.payload, c)
		}
		s.size = max(s.size, s.size+1) // stops short of overflowing on 32 bits
		found = found || c != ' ' && c != '\t'
	}
}

// takePlainLines is the quick way through records that are buffered whole, and neither blank nor quoted.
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
		if rest[0] <= ' ' || bytes.IndexByte(record, '\r') >= 0 || s.csv != nil && bytes.IndexByte(record, s.csv.Quote) >= 0 {
			break
		}
		s.breaks++
		b.add(s.breaks, record, len(record))
		rest = rest[end+1:]
	}
	s.afterCR = s.afterCR && len(rest) == len(buffered)
	_, _ = s.text.Discard(len(buffered) - len(rest)) // these bytes are buffered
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

// checkJSONLines looks at a file's first record for one JSON document spread over many lines, which
// would give a reject for each. A first line that is merely damaged passes.
func (s *splitter) checkJSONLines() error {
	const advice = "write one object on each line, as `jq -c '.[]'` does for an array and `jq -c .` for objects"
	line := bytes.TrimSpace(s.payload)
	if len(line) == 0 || line[0] != '{' && line[0] != '[' {
		return nil
	}
	if s.size > len(s.payload) {
		if line[0] == '[' && !s.moreText() {
			return fmt.Errorf("the file is one JSON array of %d bytes, over the limit of %d for a record; %s",
				s.size, connectors.MaxPayloadBytes, advice)
		}
		return nil
	}
	last := line[len(line)-1]
	unfinished := last == '{' || last == '[' || last == ','
	if unfinished && (line[0] == '[' || len(line) == 1 || s.nextIsIndented()) {
		return errors.New("the file is JSON spread over several lines, not JSON Lines; " + advice)
	}
	return nil
}

// ahead returns the next few bytes. A failure to read shows again when they are read for good.
func (s *splitter) ahead() []byte {
	text, _ := s.text.Peek(8)
	return bytes.TrimLeft(text, "\r\n")
}

func (s *splitter) moreText() bool { return len(bytes.TrimSpace(s.ahead())) > 0 }

func (s *splitter) nextIsIndented() bool {
	text := s.ahead()
	return len(text) > 0 && (text[0] == ' ' || text[0] == '\t')
}
