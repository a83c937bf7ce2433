// Package json reads and writes JSON payloads. docs/payloads.md describes its rules and options.
package json

import (
	"errors"
	"fmt"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

const (
	name           = "json"
	standardOption = "json.timestamp-format.standard"
)

// Format returns the 'json' format.
func Format() connectors.Format {
	return codec.Format{Name: name, Options: knownOptions(), Keyed: true, NewDecoder: newDecoder, NewEncoder: newEncoder}
}

func knownOptions() []connectors.Option {
	return append(scalar.Options(name),
		connectors.Option{Name: standardOption, Check: func(value string) error {
			if value != "SQL" && value != "ISO-8601" {
				return errors.New("expected 'SQL' or 'ISO-8601'")
			}
			return nil
		}},
		connectors.Option{
			Name:  "json.ignore-parse-errors",
			Check: scalar.Only("true", "a bad payload never stops a job, but is counted and kept as a reject"),
		},
		connectors.Option{
			Name:  "json.fail-on-missing-field",
			Check: scalar.Only("false", "a missing field is NULL or its DEFAULT, which WHERE ... IS NOT NULL can filter"),
		},
	)
}

type encoder struct{ fields []column.Field }

func newEncoder(fields []column.Field, options connectors.Options) (codec.Encoder, error) {
	if err := scalar.Check(knownOptions(), options); err != nil {
		return nil, err
	}
	for _, option := range scalar.Options(name) {
		if _, set := options[option.Name]; set {
			return nil, readingOnly(option.Name)
		}
	}
	if options[standardOption] == "SQL" {
		return nil, readingOnly(standardOption)
	}
	return encoder{fields}, nil
}

func readingOnly(option string) error {
	return fmt.Errorf("'%s' applies only to reading: times are written as ISO 8601 in UTC; "+
		"remove the option, or select the time as a STRING or a number", option)
}

func (e encoder) Append(dst []byte, b *column.Batch, row int) []byte {
	return column.AppendJSONObject(dst, e.fields, b.Columns, row)
}
