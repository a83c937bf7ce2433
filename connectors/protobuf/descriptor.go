package protobuf

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/blinklist/blinklist/connectors/internal/wire"
)

// The numbers of fields in descriptor.proto.
const (
	setFiles = 1

	filePackage, fileMessages, fileEnums, fileOptions, fileSyntax = 2, 4, 5, 8, 12
	fileJavaPackage, fileFeatures                                 = 1, 50

	anyName                                                      = 1
	messageFields, messageMessages, messageEnums, messageOptions = 2, 3, 4, 7
	messageIsMapEntry                                            = 7

	fieldNumber, fieldLabel, fieldKind, fieldTypeName     = 3, 4, 5, 6
	fieldDefault, fieldOptions, fieldOneof, fieldFeatures = 7, 8, 9, 21
	labelRepeated                                         = 3

	enumValues, enumValueNumber = 2, 2

	featurePresence, presenceImplicit  = 1, 2
	featureEncoding, encodingDelimited = 5, 2
)

// parts is a descriptor's fields by their numbers. What is absent is zero.
type parts map[protowire.Number][]wire.Field

func (p parts) last(number protowire.Number) wire.Field {
	if all := p[number]; len(all) > 0 {
		return all[len(all)-1]
	}
	return wire.Field{}
}

func (p parts) text(number protowire.Number) string { return string(p.last(number).Bytes) }

// parser keeps its first error, and goes on with what it could read.
type parser struct {
	*schema
	err error

	// The file in hand.
	protoPackage, javaPackage string
	presence, encoding        uint64
}

func (p *parser) split(f wire.Field) parts {
	all, r := parts{}, wire.Reader{Rest: f.Bytes}
	for r.Next() {
		all[r.Number] = append(all[r.Number], r.Field)
	}
	p.err = cmp.Or(p.err, r.Err)
	return all
}

// parseSet reads a FileDescriptorSet.
func parseSet(data []byte) (*schema, error) {
	p := parser{schema: &schema{messages: map[string]*message{}, enums: map[string][]enumValue{}}}
	for _, f := range p.split(wire.Field{Bytes: data})[setFiles] {
		file := p.split(f)
		options := p.split(file.last(fileOptions))
		features := p.split(options.last(fileFeatures))
		p.protoPackage = file.text(filePackage)
		p.javaPackage = cmp.Or(options.text(fileJavaPackage), p.protoPackage)
		if p.presence, p.encoding = features.last(featurePresence).Bits, features.last(featureEncoding).Bits; file.text(fileSyntax) == "proto3" {
			p.presence = presenceImplicit
		}
		p.addTypes(p.protoPackage, file[fileMessages], file[fileEnums], 0)
	}
	if p.err == nil && len(p.messages) == 0 {
		return nil, errors.New("it defines no message")
	}
	return p.schema, p.err
}

// maxNameBytes bounds a full name, which every type within it repeats.
const maxNameBytes = 512

func (p *parser) qualify(scope string, definition parts) string {
	full := strings.TrimPrefix(scope+"."+definition.text(anyName), ".")
	if len(full) > maxNameBytes {
		p.err = fmt.Errorf("a name has more than %d bytes", maxNameBytes)
	}
	return full
}

func (p *parser) addTypes(scope string, messages, enums []wire.Field, depth int) {
	if depth > maxDepth {
		p.err = fmt.Errorf("its definitions nest more than %d deep", maxDepth)
	}
	for i := 0; i < len(enums) && p.err == nil; i++ {
		definition := p.split(enums[i])
		var values []enumValue
		for _, f := range definition[enumValues] {
			value := p.split(f)
			values = append(values, enumValue{strings.ToValidUTF8(value.text(anyName), "?"), int32(value.last(enumValueNumber).Bits)})
		}
		p.enums[p.qualify(scope, definition)] = values
	}
	for i := 0; i < len(messages) && p.err == nil; i++ {
		definition := p.split(messages[i])
		m := &message{name: p.qualify(scope, definition), protoPackage: p.protoPackage, javaPackage: p.javaPackage}
		m.isMapEntry = p.split(definition.last(messageOptions)).last(messageIsMapEntry).Bits != 0
		for _, f := range definition[messageFields] {
			m.fields = append(m.fields, p.field(p.split(f)))
		}
		p.messages[m.name] = m
		p.addTypes(m.name, definition[messageMessages], definition[messageEnums], depth+1)
	}
}

func (p *parser) field(definition parts) field {
	f := field{
		name: definition.text(anyName), number: protowire.Number(definition.last(fieldNumber).Bits),
		kind: kind(definition.last(fieldKind).Bits), typeName: strings.TrimPrefix(definition.text(fieldTypeName), "."),
		repeated: definition.last(fieldLabel).Bits == labelRepeated, preset: definition.text(fieldDefault),
	}
	if f.kind == 0 || f.kind >= kind(len(kinds)) {
		p.err = fmt.Errorf("the field %.60q has no known type", f.name)
	}
	if len(definition[fieldOneof]) > 0 { // as is a field that proto3 calls optional
		f.oneof = definition.last(fieldOneof).Bits + 1
	}
	features := p.split(p.split(definition.last(fieldOptions)).last(fieldFeatures))
	f.implicit = cmp.Or(features.last(featurePresence).Bits, p.presence) == presenceImplicit && f.oneof == 0 && f.kind != kindMessage && !f.repeated
	f.delimited = cmp.Or(features.last(featureEncoding).Bits, p.encoding) == encodingDelimited
	return f
}
