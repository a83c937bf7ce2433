// Package influx reads InfluxDB's line protocol. docs/encodings.md describes its rules and options.
package influx

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/connectors/internal/tojson"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

const (
	name            = "influx"
	precisionOption = "influx.precision"
	timeColumn      = "_time"
)

var precisions = map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}

// Format returns the 'influx' format.
func Format() connectors.Format {
	return codec.Format{Name: name, Options: knownOptions(), Keyed: true, NewDecoder: newDecoder}
}

func knownOptions() []connectors.Option {
	return []connectors.Option{{Name: precisionOption, Check: func(value string) error {
		if precisions[value] == 0 {
			return errors.New("expected 's', 'ms', 'us' or 'ns'")
		}
		return nil
	}}}
}

type decoder struct {
	scalar.Arrival
	lines lines
	json  codec.Decoder
	// time is the place of timeColumn, or -1 if it isn't read.
	time  int
	rules column.TimeRules
}

func newDecoder(fields []column.Field, options connectors.Options) (_ codec.Decoder, err error) {
	if err := scalar.Check(knownOptions(), options); err != nil {
		return nil, err
	}
	d := &decoder{rules: column.TimeRules{Unit: precisions[options[precisionOption]]}}
	d.time = slices.IndexFunc(fields, func(f column.Field) bool { return f.Name == timeColumn && f.Type.Kind != column.Null })
	fields = slices.Clone(fields)
	for i, f := range fields {
		switch {
		case i == d.time && (f.Type.Kind != column.Timestamp || f.Type.Declares()):
			return nil, errors.New("column _time is a line's timestamp, or else its arrival: declare it as TIMESTAMP(3), with no DEFAULT")
		case i == d.time:
			fields[i].Type = f.Type.Unread()
		case len(f.Type.Fields) > 0:
			return nil, fmt.Errorf("column %s is %s, which a line can't hold: declare a column for each tag and field", f.Name, f.Type)
		}
	}
	d.json, err = tojson.NewDecoder(name, fields, nil)
	return d, err
}

func (d *decoder) Decode(payload []byte, into []*column.Vector, badValue func(reason string)) (int, error) {
	if err := d.lines.convert(payload); err != nil {
		return 0, err
	}
	rows, err := d.json.Decode(d.lines.text, into, badValue)
	if err != nil || d.time < 0 {
		return rows, err
	}
	v := into[d.time]
	v.Truncate(v.Len() - rows)
	for _, stamp := range d.lines.stamps {
		if stamp.start == stamp.end {
			err = d.AppendAfterArrival(v, 0)
		} else {
			err = v.AppendTimestamp(payload[stamp.start:stamp.end], d.rules)
		}
		if err != nil {
			v.AppendNull()
			badValue("column _time: " + err.Error())
		}
	}
	return rows, nil
}
