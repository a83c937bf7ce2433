package sparkplug

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/blinklist/blinklist/connectors/internal/wire"
	"github.com/blinklist/blinklist/internal/column"
)

// value is a metric's value, or its array's elements, in each of the kinds that can show it.
type value struct {
	layout
	doubles, longs, booleans, strings *column.Vector
}

func newValue() value {
	vector := func(kind column.Kind) *column.Vector { return column.NewVector(column.Type{Kind: kind}) }
	return value{doubles: vector(column.Double), longs: vector(column.BigInt), booleans: vector(column.Boolean), strings: vector(column.String)}
}

func (v *value) reset() {
	v.layout = layout{}
	for _, vector := range []*column.Vector{v.doubles, v.longs, v.booleans, v.strings} {
		vector.Truncate(0)
	}
}

// exact returns the vector that loses least of the value, or nil if there is none.
func (v *value) exact() *column.Vector {
	switch v.family {
	case signed, unsigned, moment:
		return v.longs
	case floating:
		return v.doubles
	case boolean:
		return v.booleans
	case textual, binaryData, tabular:
		return v.strings
	}
	return nil
}

func (v *value) has(vector *column.Vector) bool {
	return vector == v.exact() || vector == v.doubles && (v.family == signed || v.family == unsigned)
}

// read leaves no value after an error.
func (v *value) read(m *metric) (err error) {
	if v.reset(); m.null || m.value.Number == 0 {
		return nil
	}
	t := cmp.Or(m.datatype, evidentType(&m.value))
	if t == typeUnknown {
		return errors.New("its value needs a datatype, and no birth that was seen gives one; " + rebirthAdvice)
	} else if !t.isKnown() {
		return fmt.Errorf("its datatype %d is not one of Sparkplug 3.0's", t)
	}
	if v.layout = datatypes[t]; v.isArray && m.value.Is(bytesValue, delimited) {
		err = v.addArray(m.value.Bytes)
	} else {
		err = v.addSingle(&m.value)
	}
	if err != nil {
		err = fmt.Errorf("its value is no %s: %w", v.name, err)
		v.reset()
	}
	return err
}

var errOtherField = errors.New("it is in the field of another type")

func (v *value) addSingle(f *wire.Field) error {
	switch {
	case v.isArray:
		return errOtherField
	case v.exact() == v.longs && (f.Is(intValue, varint) || f.Is(longValue, varint)):
		return v.addInteger(f.Bits)
	case v.family == floating && f.Is(floatValue, protowire.Fixed32Type):
		v.addFloat(f.Bits, 4)
	case v.family == floating && f.Is(doubleValue, protowire.Fixed64Type):
		v.addFloat(f.Bits, 8)
	case v.family == boolean && f.Is(booleanValue, varint):
		v.booleans.AppendBool(f.Bits != 0)
	case v.family == textual && f.Is(stringValue, delimited):
		return v.addText(f.Bytes)
	case v.family == binaryData && f.Is(bytesValue, delimited):
		v.strings.AppendString(base64.StdEncoding.EncodeToString(f.Bytes))
	case v.family == tabular && f.Is(dataSetValue, delimited):
		text, err := dataSetJSON(f.Bytes)
		v.strings.AppendBytes(text)
		return err
	default:
		return errOtherField
	}
	return nil
}

// addInteger takes a negative number in two's complement of its own width, of 32 bits or of 64: all are in use.
func (v *value) addInteger(bits uint64) error {
	spare := 64 - 8*v.width
	number, fits := int64(bits), bits<<spare>>spare == bits
	if v.family == signed {
		number = number << spare >> spare
		fits = fits || bits == uint64(number) || bits == uint64(uint32(number))
	}
	if !fits {
		return fmt.Errorf("%d is out of range", bits)
	}
	if v.family == unsigned && number < 0 {
		v.longs.AppendNull()
		v.doubles.AppendFloat(float64(bits))
	} else {
		v.longs.AppendInt(number)
		v.doubles.AppendFloat(float64(number))
	}
	return nil
}

func (v *value) addFloat(bits uint64, width int) {
	number := math.Float64frombits(bits)
	if width == 4 {
		number = float64(math.Float32frombits(uint32(bits)))
	}
	if math.IsNaN(number) || math.IsInf(number, 0) {
		v.doubles.AppendNull()
	} else {
		v.doubles.AppendFloat(number)
	}
}

func (v *value) addText(text []byte) error {
	if !utf8.Valid(text) {
		return errors.New("it is not UTF-8")
	}
	v.strings.AppendBytes(text)
	return nil
}

var errManyElements = fmt.Errorf("it has more than %d elements", maxElements)

func (v *value) addArray(data []byte) error {
	switch {
	case v.family == boolean:
		return v.addBooleans(data)
	case v.family == textual:
		return v.addTexts(data)
	case len(data)%v.width != 0:
		return fmt.Errorf("%d bytes are no whole number of elements", len(data))
	case len(data)/v.width > maxElements:
		return errManyElements
	}
	for ; len(data) > 0; data = data[v.width:] {
		var element [8]byte
		copy(element[:], data[:v.width])
		if bits := binary.LittleEndian.Uint64(element[:]); v.family == floating {
			v.addFloat(bits, v.width)
		} else {
			_ = v.addInteger(bits) // it has just the type's width
		}
	}
	return nil
}

// addBooleans reads a count, and then a bit for each from every byte's highest on.
func (v *value) addBooleans(data []byte) error {
	if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > 8*uint64(len(data)-4) {
		return errors.New("it has fewer bits than it counts")
	}
	count := int(binary.LittleEndian.Uint32(data))
	if count > maxElements {
		return errManyElements
	}
	for i := range count {
		v.booleans.AppendBool(data[4+i/8]&(0x80>>(i%8)) != 0)
	}
	return nil
}

// addTexts reads strings that each end in a zero byte.
func (v *value) addTexts(data []byte) error {
	for len(data) > 0 {
		if v.strings.Len() == maxElements {
			return errManyElements
		}
		var text []byte
		text, data, _ = bytes.Cut(data, []byte{0})
		if err := v.addText(text); err != nil {
			return err
		}
	}
	return nil
}
