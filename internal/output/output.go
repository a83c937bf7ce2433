// Package output prints result rows as a table for people, or as CSV or JSON Lines for programs.
package output

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
)

// flushBytes bounds the text that is held while a large batch is printed.
const flushBytes = 64 << 10

// style is one output format. Both methods add whole lines.
type style interface {
	// begin comes before each batch's rows, and adds the header if first.
	begin(dst []byte, b *column.Batch, first bool) []byte
	row(dst []byte, b *column.Batch, row int) []byte
}

// Writer prints batches. It is not safe for concurrent use.
type Writer struct {
	out     io.Writer
	fields  []column.Field
	style   style
	started bool
	buffer  []byte
}

// Check returns an error unless NewWriter knows the format.
func Check(format string) error {
	_, err := newStyle(format, nil)
	return err
}

// Print writes a whole table.
func Print(w io.Writer, format string, fields []column.Field, rows *column.Batch) error {
	table, err := NewWriter(w, format, fields)
	if err != nil {
		return err
	}
	if err := table.Write(rows); err != nil {
		return err
	}
	return table.Close()
}

// NewWriter returns a writer of batches with the given fields.
func NewWriter(w io.Writer, format string, fields []column.Field) (*Writer, error) {
	s, err := newStyle(format, fields)
	if err != nil {
		return nil, err
	}
	return &Writer{out: w, fields: fields, style: s}, nil
}

func newStyle(format string, fields []column.Field) (style, error) {
	switch format {
	case "table":
		return newTable(fields), nil
	case "csv":
		return &csv{CSV{Delimiter: ',', Quote: '"'}, fields}, nil
	case "jsonl":
		return newJSONLines(fields), nil
	}
	return nil, fmt.Errorf("unknown format %q: expected table, csv or jsonl", format)
}

// Write prints a batch's rows before it returns. It refuses retractions, which would look like
// any other row: the caller applies them, or marks them in a column.
func (w *Writer) Write(b *column.Batch) error {
	if slices.Contains(b.Retracts, true) {
		return errors.New("a row that takes back an earlier one can't be printed")
	}
	if b.Len == 0 {
		return nil
	}
	return w.print(b)
}

// Close prints the header if no row came. It leaves the underlying writer open.
func (w *Writer) Close() error {
	if w.started {
		return nil
	}
	return w.print(column.NewBatch(w.fields))
}

func (w *Writer) print(b *column.Batch) error {
	w.buffer = w.style.begin(w.buffer[:0], b, !w.started)
	w.started = true
	for row := range b.Len {
		if w.buffer = w.style.row(w.buffer, b, row); len(w.buffer) >= flushBytes {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return w.flush()
}

func (w *Writer) flush() error {
	if len(w.buffer) == 0 {
		return nil
	}
	_, err := w.out.Write(w.buffer)
	w.buffer = w.buffer[:0]
	return err
}

// jsonLines has what comes before each value.
type jsonLines [][]byte

func newJSONLines(fields []column.Field) (leads jsonLines) {
	names := column.NewVector(column.Type{Kind: column.String})
	for i, f := range fields {
		names.AppendString(f.Name)
		leads = append(leads, append(names.AppendJSON([]byte(",")[:min(i, 1)], i), ':'))
	}
	return leads
}

func (jsonLines) begin(dst []byte, _ *column.Batch, _ bool) []byte { return dst }

func (j jsonLines) row(dst []byte, b *column.Batch, row int) []byte {
	dst = append(dst, '{')
	for i, lead := range j {
		dst = b.Columns[i].AppendJSON(append(dst, lead...), row)
	}
	return append(dst, "}\n"...)
}

// appendUnquoted adds the JSON spelling of a scalar other than a STRING, without any quotes.
func appendUnquoted(dst []byte, v *column.Vector, row int) []byte {
	start := len(dst)
	if dst = v.AppendJSON(dst, row); dst[start] == '"' {
		return append(dst[:start], dst[start+1:len(dst)-1]...)
	}
	return dst
}
