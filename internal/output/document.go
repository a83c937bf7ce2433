package output

import (
	"bufio"
	"io"

	"github.com/blinklist/blinklist/internal/column"
)

// PrintDocument writes a whole table as one JSON object, with its columns, its rows and any warning.
func PrintDocument(w io.Writer, fields []column.Field, rows *column.Batch, warning string) error {
	out := bufio.NewWriterSize(w, flushBytes)
	text := append(AppendColumns([]byte(`{"columns":`), fields), `,"rows":[`...)
	for row := range rows.Len {
		text = AppendRow(appendComma(text, row), rows, row)
		if _, err := out.Write(text); err != nil {
			return err
		}
		text = text[:0]
	}
	if text = append(text, ']'); warning != "" {
		text = column.AppendJSONString(append(text, `,"warning":`...), []byte(warning))
	}
	_, _ = out.Write(append(text, "}\n"...)) // Flush returns its error
	return out.Flush()
}

// AppendColumns adds a JSON array with each field's name and SQL type.
func AppendColumns(dst []byte, fields []column.Field) []byte {
	dst = append(dst, '[')
	for i, f := range fields {
		dst = column.AppendJSONString(append(appendComma(dst, i), `{"name":`...), []byte(f.Name))
		dst = append(column.AppendJSONString(append(dst, `,"type":`...), []byte(f.Type.String())), '}')
	}
	return append(dst, ']')
}

// AppendRow adds a row as a JSON array. A BIGINT or DECIMAL is a string, as JavaScript would round the number.
func AppendRow(dst []byte, b *column.Batch, row int) []byte {
	dst = append(dst, '[')
	for i, v := range b.Columns {
		dst = appendExact(appendComma(dst, i), v, row)
	}
	return append(dst, ']')
}

func appendExact(dst []byte, v *column.Vector, row int) []byte {
	switch kind := v.Type.Kind; {
	case v.Nulls[row]:
	case kind == column.BigInt || kind == column.Decimal:
		return append(v.AppendJSON(append(dst, '"'), row), '"')
	case kind == column.Array:
		dst = append(dst, '[')
		start, end := v.Span(row)
		for i := start; i < end; i++ {
			dst = appendExact(appendComma(dst, i-start), v.Children[0], i)
		}
		return append(dst, ']')
	case kind == column.Row:
		dst = append(dst, '{')
		for i, f := range v.Type.Fields {
			dst = appendExact(append(column.AppendJSONString(appendComma(dst, i), []byte(f.Name)), ':'), v.Children[i], row)
		}
		return append(dst, '}')
	}
	return v.AppendJSON(dst, row)
}

// appendComma comes before the item of a list with this index.
func appendComma(dst []byte, index int) []byte { return append(dst, ","[:min(index, 1)]...) }
