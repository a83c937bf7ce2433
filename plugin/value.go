package plugin

import "math"

// The tags that values start with.
const (
	nullTag = iota
	falseTag
	trueTag
	intTag
	floatTag
	textTag
	bytesTag
	timeTag
	arrayTag
	rowTag
	endTag
)

// Time is microseconds since 1970 in UTC, as time.UnixMicro takes them. For a TIME they count from midnight.
type Time int64

// Row is a ROW, or a row of a decoder's table. Fields go by name: one that is left out is NULL, and one that the job
// doesn't declare is passed over.
type Row []Field

// Field is one of a Row's.
type Field struct {
	Name  string
	Value any
}

// Value is an argument, or a part of one. The zero Value is NULL. For NULL each method returns its zero value, and for
// a value of another type it panics.
type Value struct{ encoded []byte }

// ValueOf returns the Value of anything that a Func may return. With it, a test can call a Func.
func ValueOf(value any) Value { return Value{appendValue(nil, value)} }

// IsNull reports whether it is NULL.
func (v Value) IsNull() bool { return len(v.encoded) == 0 || v.encoded[0] == nullTag }

// body returns what follows the tag, which is one of two.
func (v Value) body(what string, tag, other byte) []byte {
	if v.IsNull() {
		return nil
	}
	if v.encoded[0] != tag && v.encoded[0] != other {
		panic("the value is not " + what + "; compare the function's declaration")
	}
	return v.encoded[1:]
}

// Bool returns a BOOLEAN.
func (v Value) Bool() bool {
	return v.body("a BOOLEAN", falseTag, trueTag) != nil && v.encoded[0] == trueTag
}

// Int returns a TINYINT, SMALLINT, INT or BIGINT.
func (v Value) Int() int64 { return int64(number(v.body("an integer", intTag, intTag))) }

// Float returns a FLOAT or DOUBLE.
func (v Value) Float() float64 {
	return math.Float64frombits(number(v.body("a FLOAT or DOUBLE", floatTag, floatTag)))
}

// Time returns a TIMESTAMP, DATE or TIME.
func (v Value) Time() Time { return Time(number(v.body("a time", timeTag, timeTag))) }

// Bytes returns BYTES, or those of a STRING.
func (v Value) Bytes() []byte {
	body := v.body("a STRING or BYTES", textTag, bytesTag)
	return body[min(4, len(body)):]
}

// Text returns a STRING, or the digits of a DECIMAL.
func (v Value) Text() string { return string(v.Bytes()) }

// Elements returns those of an ARRAY.
func (v Value) Elements() (elements []Value) {
	for rest := v.body("an ARRAY", arrayTag, arrayTag); len(rest) > 1; {
		var element Value
		element, rest = cut(rest)
		elements = append(elements, element)
	}
	return elements
}

// Field returns one of a ROW's, or NULL if it has none of that name.
func (v Value) Field(name string) Value {
	for rest := v.body("a ROW", rowTag, rowTag); len(rest) > 1; {
		var key, value Value
		key, rest = cut(rest)
		if value, rest = cut(rest); string(key.Bytes()) == name {
			return value
		}
	}
	return Value{}
}

// cut takes the first value off what the host has written.
func cut(data []byte) (first Value, rest []byte) {
	size := 0
	for depth := 0; size == 0 || depth > 0; size++ {
		switch data[size] {
		case intTag, floatTag, timeTag:
			size += 8
		case textTag, bytesTag:
			size += 4 + int(number(data[size+1:size+5]))
		case arrayTag, rowTag:
			depth++
		case endTag:
			depth--
		}
	}
	return Value{data[:size:size]}, data[size:]
}

func number(b []byte) uint64 {
	switch len(b) {
	case 4:
		return uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24
	case 8:
		return number(b[:4]) | number(b[4:])<<32
	}
	return 0
}

func appendNumber(dst []byte, tag byte, n uint64) []byte {
	return append(dst, tag, byte(n), byte(n>>8), byte(n>>16), byte(n>>24), byte(n>>32), byte(n>>40), byte(n>>48), byte(n>>56))
}

func appendSized[T string | []byte](dst []byte, tag byte, data T) []byte {
	n := len(data)
	return append(append(dst, tag, byte(n), byte(n>>8), byte(n>>16), byte(n>>24)), data...)
}

func appendArray[T any](dst []byte, elements []T) []byte {
	dst = append(dst, arrayTag)
	for _, element := range elements {
		dst = appendValue(dst, element)
	}
	return append(dst, endTag)
}

func appendValue(dst []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return append(dst, nullTag)
	case bool:
		if v {
			return append(dst, trueTag)
		}
		return append(dst, falseTag)
	case float64:
		return appendNumber(dst, floatTag, math.Float64bits(v))
	case float32:
		return appendNumber(dst, floatTag, math.Float64bits(float64(v)))
	case string:
		return appendSized(dst, textTag, v)
	case []byte:
		return appendSized(dst, bytesTag, v)
	case Time:
		return appendNumber(dst, timeTag, uint64(v))
	case Value:
		if v.IsNull() {
			return append(dst, nullTag)
		}
		return append(dst, v.encoded...)
	case Row:
		dst = append(dst, rowTag)
		for _, field := range v {
			dst = appendValue(appendSized(dst, textTag, field.Name), field.Value)
		}
		return append(dst, endTag)
	case []any:
		return appendArray(dst, v)
	case []Row:
		return appendArray(dst, v)
	case []Value:
		return appendArray(dst, v)
	case []int64:
		return appendArray(dst, v)
	case []float64:
		return appendArray(dst, v)
	case []string:
		return appendArray(dst, v)
	}
	return appendNumber(dst, intTag, uint64(integer(value)))
}

func integer(value any) int64 {
	switch v := value.(type) {
	case int:
		return int64(v)
	case int8:
		return int64(v)
	case int16:
		return int64(v)
	case int32:
		return int64(v)
	case int64:
		return v
	case uint8:
		return int64(v)
	case uint16:
		return int64(v)
	case uint32:
		return int64(v)
	case uint:
		return integer(uint64(v))
	case uint64:
		if v > math.MaxInt64 {
			panic("an integer is too large for a BIGINT; return its digits, as a DECIMAL")
		}
		return int64(v)
	}
	panic("the result has a type that plugin.Func doesn't list")
}
