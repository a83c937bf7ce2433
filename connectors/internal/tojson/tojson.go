// Package tojson lets a format be read by way of JSON text, so that its columns follow JSON's rules.
package tojson

import (
	"math"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/connectors/json"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

// NewDecoder returns a JSON decoder that reads times as a format's scalar.Options say.
func NewDecoder(format string, fields []column.Field, options connectors.Options) (codec.Decoder, error) {
	known, renamed := scalar.Options(format), connectors.Options{}
	if err := scalar.Check(known, options); err != nil {
		return nil, err
	}
	for i, option := range scalar.Options("json") {
		if value, set := options[known[i].Name]; set {
			renamed[option.Name] = value
		}
	}
	return codec.Of(json.Format()).NewDecoder(fields, renamed)
}

// AppendFloat spells a number that is not finite as the JSON decoder knows it, so that it is a bad value.
func AppendFloat(dst []byte, value float64) []byte {
	switch {
	case math.IsNaN(value):
		return append(dst, "NaN"...)
	case math.IsInf(value, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(value, -1):
		return append(dst, "-Infinity"...)
	default:
		return column.AppendJSONDouble(dst, value)
	}
}
