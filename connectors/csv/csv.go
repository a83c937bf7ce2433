// Package csv reads CSV payloads. docs/files.md describes its rules and options.
package csv

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/dialect"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/internal/column"
)

const (
	name       = "csv"
	nullOption = "csv.null-literal"
)

// Format returns the 'csv' format. Its decoder takes one or more whole records at a time, and
// remembers the last header that it saw.
func Format() connectors.Format {
	return connectors.Format{Name: name, Options: knownOptions(), NewDecoder: newDecoder}
}

func knownOptions() []connectors.Option {
	return slices.Concat(dialect.Options(), scalar.Options(name), []connectors.Option{
		{Name: nullOption},
		{
			Name:  "csv.ignore-parse-errors",
			Check: scalar.Only("true", "a bad record never stops a job, but is counted and kept as a reject"),
		},
	})
}

type decoder struct {
	positional  layout // as with no header
	records     records
	fields      []column.Field
	rules       column.TimeRules
	nullLiteral string
	layout      layout
	// started says that a header or a row has been accepted.
	started bool
}

func newDecoder(fields []column.Field, options connectors.Options) (connectors.Decoder, error) {
	if err := scalar.Check(knownOptions(), options); err != nil {
		return nil, err
	}
	syntax, err := dialect.New(options)
	if err != nil {
		return nil, err
	}
	d := &decoder{
		records: records{Dialect: syntax}, fields: fields, rules: scalar.TimeRules(name, options),
		nullLiteral: options[nullOption], layout: layout{width: len(fields)},
	}
	d.rules.Spreadsheet = true
	for i, f := range fields {
		if f.Type.Kind == column.Array || f.Type.Kind == column.Row {
			return nil, fmt.Errorf("column %s is %s, which CSV can't hold: declare it as STRING, or use 'json'", f.Name, f.Type)
		}
		d.layout.cells = append(d.layout.cells, i)
	}
	d.positional = d.layout
	return d, nil
}

// Forget implements connectors.Forgetter.
func (d *decoder) Forget() { d.layout, d.started = d.positional, false }

// Decode checks every record before it appends any, so that an error leaves no rows, reports no
// bad values and doesn't change the order of the columns.
func (d *decoder) Decode(payload []byte, into []*column.Vector, badValue func(reason string)) (int, error) {
	payload = bytes.TrimPrefix(payload, []byte("\ufeff"))
	if _, err := d.eachRow(payload, func(layout) {}); err != nil {
		return 0, err
	}
	rows := 0
	last, err := d.eachRow(payload, func(l layout) {
		for i, v := range into {
			if d.fields[i].Type.Kind == column.Null {
				v.AppendNull()
			} else if err := d.appendCell(v, d.records.cell(l.cells[i])); err != nil {
				v.AppendNull()
				badValue(fmt.Sprintf("column %s: %v", d.fields[i].Name, err))
			}
		}
		rows++
	})
	d.layout = last
	return rows, err
}

// eachRow calls row while d.records is at a record of data, and returns the layout at the end.
func (d *decoder) eachRow(payload []byte, row func(layout)) (layout, error) {
	current, r := d.layout, &d.records
	r.reset(payload)
	for r.next() {
		if r.blank() {
			continue
		}
		header, err := findHeader(r, d.fields, !d.started)
		switch {
		case err != nil:
			return current, r.located(err)
		case header.fromHeader:
			current = header
		case r.width() != current.width && len(d.fields) > 0:
			return current, r.located(current.wrongWidth(r))
		default:
			row(current)
		}
		d.started = true
	}
	return current, r.err
}

func (d *decoder) appendCell(v *column.Vector, text []byte) error {
	if len(text) == 0 || string(text) == d.nullLiteral {
		v.AppendNull()
		return nil
	}
	if v.Type.Kind != column.String && meansMissing(text) {
		v.AppendNull()
		return nil
	}
	err := scalar.Append(v, text, d.rules)
	if err != nil && v.Type.IsNumber() && bytes.IndexByte(text, ',') >= 0 {
		return fmt.Errorf("%w; decimal commas and thousands separators are not read", err)
	}
	return err
}

var missingMarkers = [][]byte{
	{}, []byte("NA"), []byte("N/A"), []byte("#N/A"), []byte("NaN"), []byte("null"), []byte("None"), []byte(`\N`),
}

func meansMissing(text []byte) bool {
	text = bytes.TrimSpace(text)
	for _, marker := range missingMarkers {
		if len(marker) == len(text) && bytes.EqualFold(marker, text) {
			return true
		}
	}
	return false
}
