// Package cbor reads CBOR payloads. docs/encodings.md describes its rules and options.
package cbor

import (
	"errors"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/connectors/internal/tojson"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

const name = "cbor"

// Format returns the 'cbor' format.
func Format() connectors.Format {
	return codec.Format{Name: name, Options: scalar.Options(name), Keyed: true, Binary: true, NewDecoder: newDecoder}
}

type decoder struct {
	cbor tojson.CBOR
	json codec.Decoder
}

func newDecoder(fields []column.Field, options connectors.Options) (codec.Decoder, error) {
	inner, err := tojson.NewDecoder(name, fields, options)
	return &decoder{json: inner}, err
}

func (d *decoder) Decode(payload []byte, into []*column.Vector, badValue func(reason string)) (int, error) {
	text, err := d.cbor.Convert(payload)
	if err != nil {
		return 0, err
	}
	rows, err := d.json.Decode(text, into, badValue)
	if err != nil { // the text is valid, so only its shape can be wrong
		return 0, errors.New("expected a CBOR map or an array of maps, found " + column.Quote(text))
	}
	return rows, nil
}
