package filesystem

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/dialect"
)

// lineCutter makes messages of a followed file's records. Unlike a splitter, it starts at any position,
// looks at nothing beyond a record, and leaves one that may still be being written.
type lineCutter struct {
	table
	batch Batch
	text  *bufio.Reader
	// offset is that of the next byte of text.
	offset int64
	// records has the delimiter that header shows.
	records dialect.Records
	header  []byte // with its line break

	// The last record: where it starts, its first bytes, and its whole size.
	start   int64
	payload []byte
	size    int
	message []byte
}

// cut fills the batch from a position on, and returns the position after it.
func (c *lineCutter) cut(ctx context.Context, t table, file io.ReaderAt, from position, size int64) (next position, err error) {
	if err := c.begin(t, file, from, size); err != nil {
		return from, err
	}
	next = from
	for !c.batch.full() {
		skipping := next.skippedLines < c.skip
		if whole, err := c.next(ctx, skipping); err != nil {
			return from, err
		} else if !whole {
			break
		}
		switch next.last.end = c.offset; {
		case skipping:
			next.skippedLines++
		case len(bytes.TrimSpace(c.payload)) == 0 && c.size == len(c.payload):
		case c.csv != nil && c.csv.Comments && c.payload[0] == '#':
		case c.csv != nil && c.size == len(c.payload) && c.isHeader(c.payload, next.first.end == 0):
			next.headerFrom, next.headerTo = c.start, c.start+int64(c.size)
			c.header = append(append(c.header[:0], c.payload...), '\n')
		default:
			if c.add(); next.first.end == 0 {
				next.first.end = c.offset
			}
		}
	}
	if next.first, err = markAt(file, next.first.end); err == nil {
		next.last, err = markAt(file, next.last.end)
	}
	return next, err
}

func (c *lineCutter) begin(t table, file io.ReaderAt, from position, size int64) error {
	if c.text == nil {
		c.text = bufio.NewReaderSize(nil, bufferBytes)
	}
	c.table, c.offset, c.header = t, from.last.end, c.header[:0]
	c.batch.reset()
	c.batch.topic = []byte(from.name)
	c.text.Reset(io.NewSectionReader(file, c.offset, size-c.offset))
	if start, _ := c.text.Peek(len("\ufeff")); c.offset == 0 && string(start) == "\ufeff" {
		skipped, _ := c.text.Discard(len(start)) // these bytes are buffered
		c.offset = int64(skipped)
	}
	if c.csv == nil {
		return nil
	}
	if c.records.Dialect = *c.csv; from.headerTo == 0 {
		return nil
	}
	header, err := io.ReadAll(io.NewSectionReader(file, from.headerFrom, from.headerTo-from.headerFrom))
	c.isHeader(header, true)
	c.header = append(header, '\n')
	return err
}

// next reads a record, which may be blank, and reports whether it has ended. In a title, quotes mean nothing.
func (c *lineCutter) next(ctx context.Context, title bool) (whole bool, err error) {
	c.start, c.payload, c.size = c.offset, c.payload[:0], 0
	for at := recordStart; c.offset%bufferBytes != 0 || ctx.Err() == nil; {
		b, err := c.text.ReadByte()
		if errors.Is(err, io.EOF) { // whatever might follow, a whole JSON object stays what it is
			return c.json && !title && c.size == len(c.payload) && bytes.HasPrefix(c.payload, []byte("{")) && json.Valid(c.payload), nil
		} else if err != nil {
			return false, err
		}
		c.offset++
		switch {
		case b == 0 && c.size == 0: // the hole that a writer leaves when it goes on at its old offset after a truncation
			c.start++
			continue
		case b == '\n' && (at != inQuotes || c.size > connectors.MaxPayloadBytes), b == '\r' && at != inQuotes && !title:
			return true, nil
		case c.csv != nil && !title:
			at = at.after(b, &c.records.Dialect)
		}
		if c.size < connectors.MaxPayloadBytes {
			c.payload = append(c.payload, b)
		}
		c.size = min(c.size+1, math.MaxInt32/2)
	}
	return false, ctx.Err()
}

// isHeader reports whether a record says how to read those below it. Above the first row, one that names
// half of the columns does too: the format then rejects each row with the reason, and reads none by position.
func (c *lineCutter) isHeader(record []byte, atTop bool) bool {
	r := &c.records
	if r.Reset(r.UTF8(record)); atTop {
		trial := *c.csv
		if _, found := trial.TakeSepLine(record); found {
			r.Delimiter = trial.Delimiter
			return true
		}
	}
	if atTop || len(c.header) == 0 {
		r.LearnDelimiter(c.columns)
	}
	return r.Next() && (r.Names(c.columns) || atTop && !r.HasNumber() && len(c.columns) > 1 && 2*len(r.Missing(c.columns)) <= len(c.columns))
}

// add puts the header before the record, as a message must mean the same wherever it is decoded.
func (c *lineCutter) add() {
	c.message = append(append(c.message[:0], c.header...), c.payload...)
	c.batch.add(0, c.message[:min(len(c.message), connectors.MaxPayloadBytes)], len(c.header)+c.size)
}
