package plugins

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/blinklist/blinklist/internal/column"
)

// Tag starts each value that passes between the engine and a module. docs/plugins.md has their bytes.
type Tag byte

// The tags.
const (
	Null Tag = iota
	False
	True
	Int
	Float
	Text
	Bytes
	Time
	Array
	Row
	End
)

var tagNames = [...]string{"NULL", "a boolean", "a boolean", "an integer", "a float", "text", "bytes", "a time", "an array", "a row", "an end"}

// ErrMalformed is for output that is not one value.
var ErrMalformed = errors.New("what it wrote is not one whole value")

// AppendSized adds Text or Bytes.
func AppendSized[T string | []byte](dst []byte, tag Tag, data T) []byte {
	return append(binary.LittleEndian.AppendUint32(append(dst, byte(tag)), uint32(len(data))), data...)
}

func appendNumber(dst []byte, tag Tag, bits uint64) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, byte(tag)), bits)
}

func appendValue(dst []byte, v *column.Vector, row int) []byte {
	if v.Nulls[row] {
		return append(dst, byte(Null))
	}
	switch v.Type.Kind {
	case column.Boolean:
		return append(dst, byte(False)+byte(v.Ints[row]))
	case column.Float, column.Double:
		if math.IsNaN(v.Floats[row]) { // processors give it different bits
			return appendNumber(dst, Float, 0x7ff8<<48)
		}
		return appendNumber(dst, Float, math.Float64bits(v.Floats[row]))
	case column.Decimal:
		return AppendSized(dst, Text, v.AppendText(make([]byte, 0, 48), row))
	case column.String:
		return AppendSized(dst, Text, v.Bytes(row))
	case column.Date, column.Time, column.Timestamp:
		return appendNumber(dst, Time, uint64(v.Ints[row]))
	case column.Array:
		dst = append(dst, byte(Array))
		for element, end := v.Span(row); element < end; element++ {
			dst = appendValue(dst, v.Children[0], element)
		}
		return append(dst, byte(End))
	case column.Row:
		dst = append(dst, byte(Row))
		for i, field := range v.Type.Fields {
			dst = appendValue(AppendSized(dst, Text, field.Name), v.Children[i], row)
		}
		return append(dst, byte(End))
	default:
		return appendNumber(dst, Int, uint64(v.Ints[row]))
	}
}

// Token is a value, or the start or end of an array or row.
type Token struct {
	Tag   Tag
	Int   int64 // of a Time too
	Float float64
	Bytes []byte // of Text too
}

// Output reads what a module has written. Once that is found to be malformed, it gives only End.
type Output struct {
	Data      []byte
	malformed bool
}

// Err is for after the one value has been read.
func (o *Output) Err() error {
	if o.malformed || len(o.Data) > 0 {
		return ErrMalformed
	}
	return nil
}

// Refuse marks it as malformed.
func (o *Output) Refuse() Token {
	o.Data, o.malformed = nil, true
	return Token{Tag: End}
}

// Next returns the next token.
func (o *Output) Next() Token {
	if len(o.Data) == 0 || o.Data[0] > byte(End) {
		return o.Refuse()
	}
	t, rest := Token{Tag: Tag(o.Data[0])}, o.Data[1:]
	switch t.Tag {
	case Int, Float, Time:
		if len(rest) < 8 {
			return o.Refuse()
		}
		bits := binary.LittleEndian.Uint64(rest)
		t.Int, t.Float, rest = int64(bits), math.Float64frombits(bits), rest[8:]
	case Text, Bytes:
		if len(rest) < 4 || uint64(binary.LittleEndian.Uint32(rest)) > uint64(len(rest)-4) {
			return o.Refuse()
		}
		size := binary.LittleEndian.Uint32(rest)
		t.Bytes, rest = rest[4:][:size], rest[4+size:]
	default:
	}
	o.Data = rest
	return t
}

// Value is Next, where no End can stand.
func (o *Output) Value() Token {
	t := o.Next()
	if t.Tag == End {
		o.Refuse()
	}
	return t
}

// Name returns that of a row's next field, unless the row ends.
func (o *Output) Name() (name []byte, more bool) {
	t := o.Next()
	if t.Tag != Text && t.Tag != End {
		o.Refuse()
	}
	return t.Bytes, t.Tag == Text
}

// skip passes over the rest of a value.
func (o *Output) skip(first Token) {
	for t, depth := first, 0; ; t = o.Next() {
		switch t.Tag {
		case Array, Row:
			depth++
		case End:
			depth--
		default:
		}
		if depth <= 0 {
			return
		}
	}
}
