// Package senml reads the sensor measurement lists of RFC 8428. docs/encodings.md describes its rules.
package senml

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/connectors/internal/tojson"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

// The fields of a record. Those up to baseName can be columns, and those from it on hold for later records too.
const (
	name = iota
	unit
	time
	value
	stringValue
	booleanValue
	dataValue
	sum
	updateTime
	baseName
	baseUnit
	baseTime
	baseValue
	baseSum
	version
	fieldCount
)

var (
	labels     = [fieldCount]string{"n", "u", "t", "v", "vs", "vb", "vd", "s", "ut", "bn", "bu", "bt", "bv", "bs", "bver"}
	cborLabels = map[string]string{
		"-1": "bver", "-2": "bn", "-3": "bt", "-4": "bu", "-5": "bv", "-6": "bs",
		"0": "n", "1": "u", "2": "v", "3": "vs", "4": "vb", "5": "s", "6": "t", "7": "ut", "8": "vd",
	}
)

// Format returns the 'senml' format, which is SenML in JSON.
func Format() connectors.Format {
	return codec.Format{Name: "senml", NewDecoder: func(fields []column.Field, _ connectors.Options) (codec.Decoder, error) {
		return newDecoder(fields, nil)
	}}
}

// CBORFormat returns the 'senml-cbor' format.
func CBORFormat() connectors.Format {
	return codec.Format{Name: "senml-cbor", Binary: true, NewDecoder: func(fields []column.Field, _ connectors.Options) (codec.Decoder, error) {
		return newDecoder(fields, &tojson.CBOR{Labels: cborLabels})
	}}
}

type decoder struct {
	scalar.Arrival
	cbor *tojson.CBOR // nil for JSON
	// counter has no fields, and so keeps nothing of what it reads.
	json, counter codec.Decoder
	pack          pack
	// columns has each column's field, or -1 if it isn't read.
	columns []int
	text    []byte
}

func newDecoder(fields []column.Field, cbor *tojson.CBOR) (_ codec.Decoder, err error) {
	d := &decoder{cbor: cbor}
	for _, f := range fields {
		field := slices.Index(labels[:baseName+1], f.Name)
		switch {
		case field < 0:
			return nil, fmt.Errorf("a SenML record has no field %s: name the columns by its labels, which are %s", f.Name, strings.Join(labels[:baseName+1], ", "))
		case f.Type.Kind == column.Null:
			field = -1
		case field == time && f.Type.Kind != column.Timestamp:
			return nil, errors.New("column t is a record's time: declare it as TIMESTAMP(3)")
		case len(f.Type.Fields) > 0:
			return nil, fmt.Errorf("column %s is %s, which a record can't hold: each record is a row of its own", f.Name, f.Type)
		}
		d.columns = append(d.columns, field)
	}
	written := writtenFields()
	d.pack.records = column.NewBatch(written)
	if d.json, err = tojson.NewDecoder("senml", written, nil); err == nil {
		d.counter, err = tojson.NewDecoder("senml", nil, nil)
	}
	return d, err
}

// read fills the pack from JSON text. If that may have too many records, it counts them first.
func (d *decoder) read(text []byte) (err error) {
	records := d.pack.records
	ignore := func(string) {} // what the JSON decoder finds bad is NULL, and is reported if its column is read
	if bytes.Count(text, []byte("{")) > maxRecords {
		var count int
		if count, err = d.counter.Decode(text, nil, ignore); count > maxRecords {
			return fmt.Errorf("the pack has %d records, and the limit is %d; send fewer in each", count, maxRecords)
		}
	}
	if records.Reset(); err == nil {
		records.Len, err = d.json.Decode(text, records.Columns, ignore)
	}
	if err != nil && d.cbor != nil {
		return errors.New("expected a CBOR array of maps, found " + column.Quote(text))
	}
	return err
}

// Decode goes through the records twice, so that nothing is appended or reported of a pack that is refused.
func (d *decoder) Decode(payload []byte, into []*column.Vector, badValue func(reason string)) (rows int, err error) {
	if d.cbor != nil {
		if payload, err = d.cbor.Convert(payload); err != nil {
			return 0, err
		}
	}
	if bytes.HasPrefix(bytes.TrimSpace(payload), []byte("{")) { // it may have been cut from the pack that has its base
		return 0, errors.New("expected a SenML pack, which is an array of records, and found one record; in a file, put each pack on one line")
	}
	if err := d.read(payload); err != nil {
		return 0, err
	}
	p := &d.pack
	if err := p.check(); err != nil {
		return 0, err
	}
	for p.rewind(); p.next(); {
		if !p.measures() {
			continue
		}
		for i, field := range d.columns {
			if err := d.append(into[i], field); err != nil {
				into[i].AppendNull()
				badValue(fmt.Sprintf("column %s: %v", labels[field], err))
			}
		}
		rows++
	}
	return rows, nil
}
