package output

import (
	"bytes"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
)

// CSV spells rows as records. It is not safe for concurrent use.
type CSV struct {
	Delimiter, Quote byte
	// Null is written for NULL. A value that looks the same is quoted.
	Null         string
	DecimalComma bool
	// KeepFormulas leaves out the apostrophe that stops a spreadsheet from running a text.
	KeepFormulas bool

	scratch []byte
}

// Append adds one row of b to dst, with no line break.
func (c *CSV) Append(dst []byte, b *column.Batch, row int) []byte {
	for i, v := range b.Columns {
		if i > 0 {
			dst = append(dst, c.Delimiter)
		}
		switch {
		case v.Nulls[row] && len(b.Columns) == 1 && c.Null == "":
			dst = append(dst, c.Quote, c.Quote) // readers skip an empty line
		case v.Nulls[row]:
			dst = append(dst, c.Null...)
		case v.Type.Kind == column.String:
			dst = c.appendText(dst, v.Bytes(row))
		case v.Type.Kind == column.Array || v.Type.Kind == column.Row:
			c.scratch = v.AppendJSON(c.scratch[:0], row)
			dst = c.appendText(dst, c.scratch)
		default:
			c.scratch = appendUnquoted(c.scratch[:0], v, row)
			if point := bytes.IndexByte(c.scratch, '.'); point >= 0 && c.DecimalComma && v.Type.IsNumber() {
				c.scratch[point] = ','
			}
			dst = c.appendCell(dst, c.scratch, false)
		}
	}
	return dst
}

// appendText quotes empty text to tell it from NULL, the usual delimiters because spreadsheets guess at
// them, and what some readers would trim or take for a comment or a byte order mark.
func (c *CSV) appendText(dst, text []byte) []byte {
	if !c.KeepFormulas && isFormula(text) {
		return c.appendCell(dst, append([]byte{'\''}, text...), true)
	}
	return c.appendCell(dst, text, len(text) == 0 || bytes.ContainsAny(text, ",;\t\r\n") ||
		text[0] == '#' || len(bytes.TrimSpace(text)) < len(text) || bytes.HasPrefix(text, []byte("\ufeff")))
}

func (c *CSV) appendCell(dst, text []byte, quoted bool) []byte {
	if !quoted && bytes.IndexByte(text, c.Delimiter) < 0 && bytes.IndexByte(text, c.Quote) < 0 && string(text) != c.Null {
		return append(dst, text...)
	}
	dst = append(dst, c.Quote)
	for _, letter := range text {
		if dst = append(dst, letter); letter == c.Quote {
			dst = append(dst, letter)
		}
	}
	return append(dst, c.Quote)
}

// isFormula reports whether a spreadsheet would run text. A signed number is harmless.
func isFormula(text []byte) bool {
	text = bytes.TrimLeft(text, " \t\r\n")
	if len(text) == 0 || strings.IndexByte("=+-@", text[0]) < 0 {
		return false
	}
	return text[0] == '=' || text[0] == '@' || len(bytes.Trim(text[1:], "0123456789.")) > 0
}

type csv struct {
	CSV
	fields []column.Field
}

func (c *csv) begin(dst []byte, _ *column.Batch, first bool) []byte {
	if !first {
		return dst
	}
	for i, f := range c.fields {
		if i > 0 {
			dst = append(dst, c.Delimiter)
		}
		dst = c.appendText(dst, []byte(f.Name))
	}
	return append(dst, '\n')
}

func (c *csv) row(dst []byte, b *column.Batch, row int) []byte {
	return append(c.Append(dst, b, row), '\n')
}
