// Package csv reads and writes CSV payloads. docs/files.md describes its rules and options.
package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/dialect"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

const (
	name           = "csv"
	nullOption     = "csv.null-literal"
	trailingOption = "csv.allow-trailing-comma"
	summaryOption  = "csv.summary-rows"
)

// Format returns the 'csv' format. Its decoder takes one or more whole records at a time, and
// remembers the last header that it saw.
func Format() connectors.Format {
	return codec.Format{Name: name, Options: knownOptions(), NewDecoder: newDecoder, NewEncoder: newEncoder}
}

func knownOptions() []connectors.Option {
	return slices.Concat(dialect.Options(), scalar.Options(name), []connectors.Option{
		{Name: nullOption},
		{Name: formulasOption, Check: scalar.OneOf("true", "false")},
		{Name: trailingOption, Check: scalar.OneOf("true", "false")},
		{Name: summaryOption, Check: scalar.OneOf("reject", "skip", "keep")},
		{Name: decimalOption, Check: scalar.OneOf(".", ",")},
		{Name: thousandsOption, Check: scalar.OneOf(",", ".", " ", "'")},
		{Name: dateOrderOption, Check: scalar.OneOf("ymd", "dmy", "mdy")},
		{
			Name:  "csv.ignore-parse-errors",
			Check: scalar.Only("true", "a bad record never stops a job, but is counted and kept as a reject"),
		},
	})
}

type decoder struct {
	values
	positional layout // as with no header
	layout     layout
	records    dialect.Records
	fields     []column.Field
	trailing   bool
	summaries  string
}

func newDecoder(fields []column.Field, options connectors.Options) (codec.Decoder, error) {
	if err := scalar.Check(knownOptions(), options); err != nil {
		return nil, err
	}
	syntax, err := dialect.New(options)
	if err != nil {
		return nil, err
	}
	d := &decoder{
		fields: fields, layout: layout{syntax: syntax, width: len(fields), named: len(fields)},
		trailing: strings.EqualFold(options[trailingOption], "true"), summaries: strings.ToLower(options[summaryOption]),
	}
	if d.values, err = newValues(options); err != nil {
		return nil, err
	}
	for i, f := range fields {
		if f.Type.Kind == column.Array || f.Type.Kind == column.Row {
			return nil, fmt.Errorf("column %s is %s, which CSV can't hold: declare it as STRING, or use 'json'", f.Name, f.Type)
		}
		d.layout.cells = append(d.layout.cells, i)
	}
	d.positional = d.layout
	return d, nil
}

// Forget implements codec.Forgetter.
func (d *decoder) Forget() { d.layout = d.positional }

// Decode checks every record before it appends any, so that an error leaves no rows, reports no
// bad values and doesn't change the order of the columns.
func (d *decoder) Decode(payload []byte, into []*column.Vector, badValue func(reason string)) (int, error) {
	payload = d.layout.syntax.UTF8(bytes.TrimPrefix(payload, []byte("\ufeff")))
	if bytes.IndexByte(payload, '\n') >= 0 || bytes.IndexByte(payload, '\r') >= 0 { // a single record is checked as it is read
		if _, err := d.eachRow(payload, func(layout) {}); err != nil {
			return 0, err
		}
	}
	rows := 0
	last, err := d.eachRow(payload, func(l layout) {
		for i, v := range into {
			if d.fields[i].Type.Kind == column.Null {
				v.AppendNull()
			} else if err := d.appendField(v, &l, l.cells[i]); err != nil {
				v.AppendNull()
				badValue(fmt.Sprintf("column %s: %v", d.fields[i].Name, err))
			}
		}
		rows++
	})
	if err == nil {
		d.layout = last
	}
	return rows, err
}

// appendField takes quotes to mean text that is not NULL, if the writer doesn't put them around everything.
func (d *decoder) appendField(v *column.Vector, l *layout, cell int) error {
	text := d.records.Cell(cell)
	if l.sparesQuotes && v.Type.Kind == column.String && d.records.Quoted(cell) && (len(text) == 0 || string(text) == d.nullLiteral) {
		v.AppendString(string(text))
		return nil
	}
	return d.appendCell(v, text, l.syntax.Delimiter)
}

// eachRow calls row while d.records is at a record of data, and returns the layout at the end.
func (d *decoder) eachRow(payload []byte, row func(layout)) (layout, error) {
	current, r := d.layout, &d.records
	r.Dialect = current.syntax
	if !current.started {
		payload, _ = r.TakeSepLine(payload)
	}
	for r.Reset(payload); ; {
		if !current.started {
			r.LearnDelimiter(d.fields)
		}
		if current.syntax = r.Dialect; !r.Next() {
			return current, r.Err
		}
		if r.Filled() == 0 {
			continue
		}
		isRow, err := d.classify(&current)
		if err != nil {
			return current, r.Located(err)
		}
		if current.started = true; isRow {
			row(current)
		}
	}
}

// classify tells a row from the other records, and takes the layout of a header.
func (d *decoder) classify(current *layout) (isRow bool, err error) {
	r := &d.records
	switch {
	case len(d.fields) == 0:
		return true, nil
	case r.Names(d.fields):
		return false, current.takeHeader(r, d.fields)
	case !current.started:
		if err := checkFirstRow(r, d.fields); err != nil {
			return false, err
		}
	}
	fits := current.fits(r, d.trailing)
	// Only a file's records follow on from an earlier payload. Devices send no totals or notes.
	if d.layout.started && d.summaries != "keep" {
		if kind := summaryKind(r, fits); kind != "" && d.summaries == "skip" {
			return false, nil
		} else if kind != "" && fits {
			return false, fmt.Errorf("this looks like %s, and is left out: set '%s' = 'skip' if it is, or 'keep' if it is data", kind, summaryOption)
		}
	}
	if !fits {
		return false, current.wrongWidth(r)
	}
	return true, nil
}
