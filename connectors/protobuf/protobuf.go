// Package protobuf reads Protocol Buffers messages by a descriptor set. docs/protobuf.md describes its rules.
//
// It reads the descriptors itself, and makes a plan of them for a table's columns. The library's dynamic
// messages would allocate for every field, and add to each gateway's binary.
package protobuf

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

const (
	name           = "protobuf"
	setOption      = "protobuf.descriptor-set"
	fileOption     = "protobuf.descriptor-set-file"
	messageOption  = "protobuf.message-class-name"
	defaultsOption = "protobuf.read-default-values"

	// maxDepth bounds the nesting of columns, and of messages' definitions.
	maxDepth = 32
	// maxRowBytes bounds what one payload decodes to, as two bytes can be a wide ROW of defaults.
	maxRowBytes = 8 << 20
	maxReports  = 100

	howToMake = "make one with `protoc --include_imports --descriptor_set_out=FILE.desc FILE.proto`"
)

// Format returns the 'protobuf' format.
func Format() connectors.Format {
	return codec.Format{Name: name, Options: knownOptions(), Binary: true, NewDecoder: newDecoder}
}

func knownOptions() []connectors.Option {
	return append(scalar.Options(name),
		connectors.Option{Name: setOption, Check: func(value string) error {
			_, err := decodeSet(value)
			return err
		}},
		connectors.Option{Name: fileOption, Check: func(string) error {
			return fmt.Errorf("the blinklist command puts that file into a job as it reads the job's own file; "+
				"otherwise give the file's bytes, in base64, as '%s'", setOption)
		}},
		connectors.Option{Name: messageOption, Required: true},
		connectors.Option{Name: defaultsOption, Check: scalar.OneOf("true", "false")},
		connectors.Option{
			Name:  "protobuf.ignore-parse-errors",
			Check: scalar.Only("true", "a bad payload never stops a job, but is counted and kept as a reject"),
		},
	)
}

func decodeSet(text string) (*schema, error) {
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		return nil, fmt.Errorf("it is not base64; to name a file, use '%s'", fileOption)
	}
	s, err := parseSet(data)
	if err != nil {
		return nil, fmt.Errorf("it is no descriptor set (%w); %s", err, howToMake)
	}
	return s, nil
}

func newDecoder(fields []column.Field, options connectors.Options) (codec.Decoder, error) {
	if err := scalar.Check(knownOptions(), options); err != nil {
		return nil, err
	}
	if _, given := options[setOption]; !given {
		return nil, fmt.Errorf("add '%s' = 'FILE.desc', which describes the messages; %s", fileOption, howToMake)
	}
	s, _ := decodeSet(options[setOption]) // it has been checked
	root, err := s.findMessage(options[messageOption])
	if err != nil {
		return nil, err
	}
	p := planner{schema: s, readsDefaults: strings.EqualFold(options[defaultsOption], "true")}
	plan, err := p.planRow(root, fields, "", 0)
	if err != nil {
		return nil, err
	}
	return &decoder{root: plan, name: root.name, rules: scalar.TimeRules(name, options)}, nil
}
