package column

import (
	"bytes"
	"math"
	"strconv"
)

// AppendJSON adds a row to dst as a JSON value. Numbers keep all their digits, and times are
// ISO 8601 in UTC. NaN and the infinities, which JSON lacks, are strings.
func (v *Vector) AppendJSON(dst []byte, row int) []byte {
	if v.Nulls[row] {
		return append(dst, "null"...)
	}
	switch v.Type.Kind {
	case Boolean:
		return strconv.AppendBool(dst, v.Ints[row] != 0)
	case Float, Double:
		return appendJSONFloat(dst, v.Floats[row], floatBits(v.Type.Kind))
	case String:
		return appendJSONString(dst, v.Bytes(row))
	case Date, Time:
		return append(v.AppendText(append(dst, '"'), row), '"')
	case Timestamp:
		return append(appendTime(append(dst, '"'), v.Ints[row], "2006-01-02T15:04:05", v.Type.Precision), `Z"`...)
	case Interval:
		dst = appendDecimal(append(dst, `"PT`...), Int128Of(v.Ints[row]), 6)
		return append(bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte(".")), `S"`...)
	case Array:
		dst = append(dst, '[')
		start, end := v.Span(row)
		for i := start; i < end; i++ {
			if i > start {
				dst = append(dst, ',')
			}
			dst = v.Children[0].AppendJSON(dst, i)
		}
		return append(dst, ']')
	case Row:
		return AppendJSONObject(dst, v.Type.Fields, v.Children, row)
	default:
		return v.AppendText(dst, row)
	}
}

// AppendJSONObject adds one row of the vectors to dst as an object with the fields' names.
func AppendJSONObject(dst []byte, fields []Field, vectors []*Vector, row int) []byte {
	dst = append(dst, '{')
	for i, f := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(appendJSONString(dst, f.Name), ':')
		dst = vectors[i].AppendJSON(dst, row)
	}
	return append(dst, '}')
}

func appendJSONFloat(dst []byte, value float64, size int) []byte {
	value = rounded(value, size)
	switch magnitude := math.Abs(value); {
	case math.IsNaN(value) || math.IsInf(value, 0):
		return append(appendJavaFloat(append(dst, '"'), value, size), '"')
	case magnitude == 0 || magnitude >= 1e-6 && magnitude < 1e21:
		return appendPlainFloat(dst, value, size)
	default:
		return strconv.AppendFloat(dst, value, 'e', -1, size)
	}
}

func appendJSONString[T string | []byte](dst []byte, text T) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, `\n`...)
		case c == '\r':
			dst = append(dst, `\r`...)
		case c == '\t':
			dst = append(dst, `\t`...)
		case c < ' ' || c == 0x7f:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
