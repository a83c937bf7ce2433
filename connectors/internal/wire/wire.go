// Package wire walks the fields of a Protocol Buffers message, with no schema and no allocation.
package wire

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// ErrMalformed is the only error. The library's own are spelled differently from build to build.
var ErrMalformed = errors.New("it is cut short, or not in Protobuf's binary encoding")

// Field is one occurrence of a field.
type Field struct {
	Number protowire.Number
	Type   protowire.Type
	// Bits is a varint, or a value of fixed width.
	Bits uint64
	// Bytes is a value of BytesType, and points into the message.
	Bytes []byte
}

// Is reports whether f has this number and wire type.
func (f *Field) Is(number protowire.Number, t protowire.Type) bool {
	return f.Number == number && f.Type == t
}

// Reader holds the field that Next has read.
type Reader struct {
	Field
	Rest []byte
	Err  error
}

// Next reads a field. It returns false at the end, or with Err.
func (r *Reader) Next() bool {
	if len(r.Rest) == 0 {
		return false
	}
	number, t, length := protowire.ConsumeTag(r.Rest)
	if r.Number, r.Type = number, t; !r.skip(length) {
		return false
	}
	return r.NextPacked()
}

// NextPacked reads a value of the reader's Type that has no tag before it.
func (r *Reader) NextPacked() bool {
	var length int
	switch r.Bits, r.Bytes = 0, nil; r.Type {
	case protowire.VarintType:
		r.Bits, length = protowire.ConsumeVarint(r.Rest)
	case protowire.Fixed64Type:
		r.Bits, length = protowire.ConsumeFixed64(r.Rest)
	case protowire.Fixed32Type:
		var bits uint32
		bits, length = protowire.ConsumeFixed32(r.Rest)
		r.Bits = uint64(bits)
	case protowire.BytesType:
		r.Bytes, length = protowire.ConsumeBytes(r.Rest)
	default:
		length = protowire.ConsumeFieldValue(r.Number, r.Type, r.Rest)
	}
	return r.skip(length)
}

func (r *Reader) skip(length int) bool {
	if length < 0 {
		r.Rest, r.Err = nil, ErrMalformed
		return false
	}
	r.Rest = r.Rest[length:]
	return true
}
