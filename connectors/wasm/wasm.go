// Package wasm reads payloads with a WebAssembly plug-in. docs/plugins.md describes its rules and options.
package wasm

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/connectors/internal/tojson"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plugins"
)

// maxDepth is that of JSON.
const maxRows, maxDepth = 50_000, 64

// Format returns the 'wasm' format.
func Format() connectors.Format { return withPlugins(nil) }

func withPlugins(decoders []*plugins.Plugin) codec.Format {
	known := scalar.Options(plugins.Format)
	for _, name := range []string{plugins.ModuleOption, plugins.FunctionOption, plugins.MemoryOption, plugins.StepsOption} {
		known = append(known, connectors.Option{Name: name}) // the planner checks them
	}
	return codec.Format{
		Name: plugins.Format, Options: known, Keyed: true, WithPlugins: withPlugins,
		NewDecoder: func(fields []column.Field, options connectors.Options) (codec.Decoder, error) {
			settings, _, _ := plugins.ReadSettings(options)
			i := slices.IndexFunc(decoders, func(p *plugins.Plugin) bool { return p.Settings == settings })
			if i < 0 {
				return nil, errors.New("only a job's table can be read with a plug-in")
			}
			inner, err := tojson.NewDecoder(plugins.Format, fields, options)
			return &decoder{plugin: decoders[i], json: inner}, err
		},
	}
}

// decoder spells the plug-in's rows as JSON, so that their columns follow its rules.
type decoder struct {
	plugin *plugins.Plugin
	json   codec.Decoder

	topic, input, output, text []byte
}

func (d *decoder) SetEnvelope(topic []byte, _ int64) { d.topic = topic }

func (d *decoder) Decode(payload []byte, into []*column.Vector, badValue func(reason string)) (rows int, err error) {
	d.input = plugins.AppendSized(plugins.AppendSized(d.input[:0], plugins.Bytes, payload), plugins.Text, d.topic)
	if d.output, err = d.plugin.Call(d.input, d.output); err == nil {
		rows, err = d.spellRows(&plugins.Output{Data: d.output})
	}
	if err == nil && rows > 0 {
		rows, err = d.json.Decode(d.text, into, badValue)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", d.plugin.Name, err)
	}
	return rows, nil
}

var errNoRows = errors.New("it gave neither a row, an array of rows nor NULL")

func (d *decoder) spellRows(o *plugins.Output) (rows int, err error) {
	d.text = d.text[:0]
	switch first := o.Value(); first.Tag {
	case plugins.Null, plugins.End:
	case plugins.Row:
		rows = 1
		d.spell(o, first, 1)
	case plugins.Array:
		d.text = append(d.text, '[')
		for t := o.Next(); t.Tag != plugins.End; t = o.Next() {
			if rows++; t.Tag != plugins.Row {
				return 0, errNoRows
			} else if rows > maxRows {
				return 0, fmt.Errorf("it gave more than %d rows", maxRows)
			}
			d.separate()
			d.spell(o, t, 2)
		}
		d.text = append(d.text, ']')
	default:
		return 0, errNoRows
	}
	return rows, o.Err()
}

func (d *decoder) separate() {
	if last := d.text[len(d.text)-1]; last != '[' && last != '{' {
		d.text = append(d.text, ',')
	}
}

func (d *decoder) spell(o *plugins.Output, t plugins.Token, depth int) {
	if depth > maxDepth {
		t = o.Refuse()
	}
	switch t.Tag {
	case plugins.Null, plugins.End:
		d.text = append(d.text, "null"...)
	case plugins.False, plugins.True:
		d.text = strconv.AppendBool(d.text, t.Tag == plugins.True)
	case plugins.Int:
		d.text = strconv.AppendInt(d.text, t.Int, 10)
	case plugins.Float:
		d.text = tojson.AppendFloat(d.text, t.Float)
	case plugins.Text:
		d.text = column.AppendJSONString(d.text, t.Bytes)
	case plugins.Bytes:
		d.text = append(base64.StdEncoding.AppendEncode(append(d.text, '"'), t.Bytes), '"')
	case plugins.Time:
		d.text = append(time.UnixMicro(t.Int).UTC().AppendFormat(append(d.text, '"'), time.RFC3339Nano), '"')
	case plugins.Array:
		d.text = append(d.text, '[')
		for element := o.Next(); element.Tag != plugins.End; element = o.Next() {
			d.separate()
			d.spell(o, element, depth+1)
		}
		d.text = append(d.text, ']')
	case plugins.Row:
		d.text = append(d.text, '{')
		for name, more := o.Name(); more; name, more = o.Name() {
			d.separate()
			d.text = append(column.AppendJSONString(d.text, name), ':')
			d.spell(o, o.Value(), depth+1)
		}
		d.text = append(d.text, '}')
	}
}
