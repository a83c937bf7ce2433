// Package raw reads a payload that is one bare value. docs/encodings.md describes its rules and options.
package raw

import (
	"errors"
	"fmt"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

const name = "raw"

// Format returns the 'raw' format.
func Format() connectors.Format {
	return codec.Format{Name: name, Options: knownOptions(), NewDecoder: newDecoder}
}

func knownOptions() []connectors.Option {
	return append(scalar.Options(name),
		connectors.Option{Name: "raw.charset", Check: scalar.Only("UTF-8", "no other encoding is read")},
		connectors.Option{Name: "raw.endianness", Check: func(string) error {
			return errors.New("numbers are read as text, such as 21.5, and never as binary: remove the option")
		}},
	)
}

type decoder struct {
	field column.Field
	rules column.TimeRules
}

func newDecoder(fields []column.Field, options connectors.Options) (codec.Decoder, error) {
	if err := scalar.Check(knownOptions(), options); err != nil {
		return nil, err
	}
	if len(fields) != 1 {
		return nil, fmt.Errorf("a bare value fills one physical column, and here are %d: "+
			"take the others from the topic or the arrival, as in device STRING METADATA FROM 'topic.1'", len(fields))
	}
	if f := fields[0]; len(f.Type.Fields) > 0 {
		return nil, fmt.Errorf("column %s is %s, which a bare value can't fill: declare it as STRING, or use 'json'", f.Name, f.Type)
	}
	return decoder{fields[0], scalar.TimeRules(name, options)}, nil
}

func (d decoder) Decode(payload []byte, into []*column.Vector, badValue func(reason string)) (int, error) {
	if len(payload) == 0 { // it clears a retained message, and is no reading
		return 0, errors.New("the payload is empty")
	}
	if d.field.Type.Kind == column.Null {
		into[0].AppendNull()
	} else if err := into[0].AppendReading(payload, d.rules); err != nil {
		into[0].AppendNull()
		badValue(fmt.Sprintf("column %s: %v", d.field.Name, err))
	}
	return 1, nil
}
