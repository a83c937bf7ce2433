// Package sparkplug reads Eclipse Sparkplug B. docs/sparkplug.md describes its rows.
//
// A data message means little without its node's birth. So the one decoder that sees all of a source's
// messages in order keeps the births, and writes what each message needs of them into its note. Rows are
// made from the message and that note alone, and so are the same wherever and whenever they are made.
package sparkplug

import (
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

const rebirthOption = "sparkplug-b.request-rebirth"

// Every row repeats its topic's ids and its name, so these bound what a payload's rows take.
const (
	maxTopicBytes = 256
	maxNameBytes  = 512
	maxMetrics    = 20_000
	// maxDepth is how deep templates may nest.
	maxDepth    = 8
	maxElements = 1 << 16
)

// Format returns the 'sparkplug-b' format.
func Format() connectors.Format {
	return codec.Format{Name: "sparkplug-b", Options: knownOptions(), Binary: true, NewDecoder: newDecoder}
}

func knownOptions() []connectors.Option {
	return []connectors.Option{{Name: rebirthOption, Check: scalar.OneOf("true", "false")}}
}

func newDecoder(fields []column.Field, options connectors.Options) (codec.Decoder, error) {
	if err := scalar.Check(knownOptions(), options); err != nil {
		return nil, err
	}
	d := &decoder{value: newValue()}
	d.nodes, d.mayRequest = map[string]*node{}, strings.EqualFold(options[rebirthOption], "true")
	for _, field := range fields {
		c, err := findColumn(field)
		if err != nil {
			return nil, err
		}
		d.columns, d.readsValues = append(d.columns, c), d.readsValues || c.isValue
	}
	return d, nil
}
