package report

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/output"
)

const (
	screenWidth = 100
	// maxParagraph is in cells.
	maxParagraph = 6 * screenWidth
)

// screen gathers text for a terminal. Its methods make what they are given visible.
type screen struct {
	text bytes.Buffer
	err  error
}

func (s *screen) flush(w io.Writer) error {
	if s.err != nil {
		return s.err
	}
	_, err := s.text.WriteTo(w)
	return err
}

func (s *screen) blank() { s.text.WriteByte('\n') }

// paragraph wraps text, with lead before its first line and as many spaces before the others.
func (s *screen) paragraph(lead, text string) {
	for text = clip(text, maxParagraph); text != ""; lead = strings.Repeat(" ", len(lead)) {
		line, rest := cutAt(text, screenWidth-len(lead))
		if space := strings.LastIndexByte(line, ' '); rest != "" && rest[0] != ' ' && space > 0 {
			line, rest = text[:space], text[space:]
		}
		s.text.WriteString(lead + line + "\n")
		text = strings.TrimLeft(rest, " ")
	}
}

// command keeps a command whole and on one line, to be copied.
func (s *screen) command(lead, text string) {
	if text != "" {
		s.text.WriteString(lead + visible(text) + "\n")
	}
}

// table prints rows under the first one. The columns from 1 to figures hold ASCII, and are set right.
func (s *screen) table(rows [][]string, figures int) {
	fields := make([]column.Field, len(rows[0]))
	for i := range fields {
		if i >= 1 && i <= figures {
			alignRight(rows, i)
		}
		fields[i] = column.Field{Name: rows[0][i], Type: column.Type{Kind: column.String}}
	}
	batch := column.NewBatch(fields)
	for _, row := range rows[1:] {
		for i, cell := range row {
			batch.Columns[i].AppendString(cell)
		}
		batch.Len++
	}
	if err := output.Print(&s.text, "table", fields, batch); err != nil {
		s.err = err
	}
}

func alignRight(rows [][]string, i int) {
	widest := 0
	for _, row := range rows {
		widest = max(widest, len(row[i]))
	}
	for _, row := range rows {
		row[i] = fmt.Sprintf("%*s", widest, row[i])
	}
}
