package protobuf

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// kind is a field's type, numbered as in descriptor.proto.
type kind uint64

const (
	kindDouble kind = iota + 1
	kindFloat
	kindInt64
	kindUint64
	kindInt32
	kindFixed64
	kindFixed32
	kindBool
	kindString
	kindGroup
	kindMessage
	kindBytes
	kindUint32
	kindEnum
	kindSfixed32
	kindSfixed64
	kindSint32
	kindSint64
)

// kinds has each one's name, its encoding, and the SQL type that errors suggest.
var kinds = [...]struct {
	name     string
	wireType protowire.Type
	sql      string
}{
	kindDouble: {"double", protowire.Fixed64Type, "DOUBLE"}, kindFloat: {"float", protowire.Fixed32Type, "FLOAT"},
	kindInt32: {"int32", protowire.VarintType, "INT"}, kindInt64: {"int64", protowire.VarintType, "BIGINT"},
	kindUint32: {"uint32", protowire.VarintType, "BIGINT"}, kindUint64: {"uint64", protowire.VarintType, "BIGINT or DECIMAL(20)"},
	kindSint32: {"sint32", protowire.VarintType, "INT"}, kindSint64: {"sint64", protowire.VarintType, "BIGINT"},
	kindFixed32: {"fixed32", protowire.Fixed32Type, "BIGINT"}, kindFixed64: {"fixed64", protowire.Fixed64Type, "BIGINT or DECIMAL(20)"},
	kindSfixed32: {"sfixed32", protowire.Fixed32Type, "INT"}, kindSfixed64: {"sfixed64", protowire.Fixed64Type, "BIGINT"},
	kindBool: {"bool", protowire.VarintType, "BOOLEAN"}, kindEnum: {"enum", protowire.VarintType, "STRING or INT"},
	kindString: {"string", protowire.BytesType, "STRING"}, kindBytes: {"bytes", protowire.BytesType, "STRING"},
	kindMessage: {"message", protowire.BytesType, "a ROW of its fields"}, kindGroup: {"group", protowire.StartGroupType, ""},
}

// schema holds types by their full names.
type schema struct {
	messages map[string]*message
	enums    map[string][]enumValue
}

type message struct {
	name, protoPackage, javaPackage string
	fields                          []field
	isMapEntry                      bool
}

type field struct {
	name, typeName string
	number         protowire.Number
	kind           kind
	// oneof counts its message's from 1, and is 0 outside them.
	oneof uint64
	// implicit says that a sender leaves the default value out, so that absence means it.
	implicit, repeated bool
	// delimited says that a message is encoded as a group.
	delimited bool
	// preset spells a default that the definition gives.
	preset string
}

type enumValue struct {
	name   string
	number int32
}

const timestampName = "google.protobuf.Timestamp"

var wrappers = map[string]kind{
	"google.protobuf.DoubleValue": kindDouble, "google.protobuf.FloatValue": kindFloat, "google.protobuf.BoolValue": kindBool,
	"google.protobuf.Int64Value": kindInt64, "google.protobuf.UInt64Value": kindUint64, "google.protobuf.StringValue": kindString,
	"google.protobuf.Int32Value": kindInt32, "google.protobuf.UInt32Value": kindUint32, "google.protobuf.BytesValue": kindBytes,
}

// findMessage takes a message's full name or, as Flink does, that of its class in Java.
func (s *schema) findMessage(name string) (*message, error) {
	if m := s.messages[name]; m != nil {
		return m, nil
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.messages)), func(name string) bool {
		return s.messages[name].isMapEntry || strings.HasPrefix(name, "google.protobuf.")
	})
	if i := slices.IndexFunc(names, func(other string) bool { return s.messages[other].hasClass(name, false) }); i >= 0 {
		return s.messages[names[i]], nil
	}
	if i := slices.IndexFunc(names, func(other string) bool { return s.messages[other].hasClass(name, true) }); i >= 0 {
		return s.messages[names[i]], nil
	}
	return nil, fmt.Errorf("the descriptor set has no message %.100q; set '%s' to one of %.1000s", name, messageOption, strings.Join(names, ", "))
}

func (m *message) hasClass(class string, inOuterClass bool) bool {
	class, inPackage := strings.CutPrefix("."+class, strings.TrimSuffix("."+m.javaPackage, ".")+".")
	if inOuterClass {
		_, class, _ = strings.Cut(class, "$")
	}
	return inPackage && strings.ReplaceAll(class, "$", ".") == strings.TrimPrefix(m.name, m.protoPackage+".")
}

func (m *message) findField(name string) (field, error) {
	var names []string
	for _, f := range m.fields {
		if f.name == name {
			return f, nil
		}
		names = append(names, f.name)
	}
	return field{}, fmt.Errorf("%s has no such field; it has %.1000s", m.name, strings.Join(names, ", "))
}
