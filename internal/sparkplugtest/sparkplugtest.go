// Package sparkplugtest builds Sparkplug B payloads for tests. Each function returns fields, which join end to end.
package sparkplugtest

import (
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Number returns a varint field.
func Number(field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), value)
}

// Nested returns a field that holds its parts.
func Nested(field protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), slices.Concat(parts...))
}

// Payload returns a message with a time in milliseconds and a sequence number.
func Payload(time int64, seq int, metrics ...[]byte) []byte {
	return slices.Concat(Number(1, uint64(time)), slices.Concat(metrics...), Number(3, uint64(seq)))
}

// Metric returns a metric of a payload or of a template.
func Metric(fields ...[]byte) []byte { return Nested(2, fields...) }

// Name, and the functions after it, return a metric's fields.
func Name(name string) []byte { return Nested(1, []byte(name)) }

// Alias returns the field alias.
func Alias(alias uint64) []byte { return Number(2, alias) }

// Type returns the field datatype.
func Type(datatype uint64) []byte { return Number(4, datatype) }

// Int returns the field int_value.
func Int(value int32) []byte { return Number(10, uint64(uint32(value))) }

// Double returns the field double_value.
func Double(value float64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(nil, 13, protowire.Fixed64Type), math.Float64bits(value))
}

// BdSeq returns the metric that ties a death to a birth.
func BdSeq(number uint64) []byte { return Metric(Name("bdSeq"), Type(4), Number(11, number)) }
