package column

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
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
		return AppendJSONString(dst, v.Bytes(row))
	case Date, Time:
		return append(v.AppendText(append(dst, '"'), row), '"')
	case Timestamp:
		return append(appendDateTime(append(dst, '"'), v.Ints[row], 'T', v.Type.Precision), `Z"`...)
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
		dst = append(appendEscaped(append(dst, '"'), f.Name), '"', ':')
		dst = vectors[i].AppendJSON(dst, row)
	}
	return append(dst, '}')
}

// AppendJSONString adds text to dst in quotes.
func AppendJSONString(dst, text []byte) []byte {
	plain := PlainJSONPrefix(text)
	return append(appendEscaped(append(append(dst, '"'), text[:plain]...), text[plain:]), '"')
}

// AppendJSONDouble adds a DOUBLE to dst as AppendJSON does.
func AppendJSONDouble(dst []byte, value float64) []byte { return appendJSONFloat(dst, value, 64) }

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

// PlainJSONPrefix returns how many of the first bytes are printable ASCII other than a quote or a backslash.
func PlainJSONPrefix(text []byte) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i+8 <= len(text); i += 8 {
		// Each term sets the high bit of a byte that stops the prefix. A carry can spoil only the bytes after such a one.
		word := binary.LittleEndian.Uint64(text[i:])
		stops := word | (word + ones) | (word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)
		if stops &= highBits; stops != 0 {
			return i + bits.TrailingZeros64(stops)/8
		}
	}
	for i < len(text) && text[i] >= ' ' && text[i] <= '~' && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

func appendEscaped[T string | []byte](dst []byte, text T) []byte {
	const hex = "0123456789abcdef"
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
	return dst
}
