package sparkplug

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
)

// maxMilliseconds is the end of the year 9999.
const maxMilliseconds = 253_402_300_799_999

// source is a column that a table may declare.
type source struct {
	column.Field
	isValue bool
	// add appends one value for the row in hand. With an error that is NULL, or has a NULL in it.
	add func(d *decoder, to *column.Vector) error
}

var (
	errNotFinite = errors.New("its value is not a finite number")
	errTooLarge  = errors.New("its UInt64 is too large for a BIGINT; double_value comes close")

	unread = &source{add: func(_ *decoder, to *column.Vector) error {
		to.AppendNull()
		return nil
	}}
)

var sources = slices.Concat(
	[]*source{
		text("group_id", func(d *decoder) []byte { return d.topic.group }),
		text("edge_node_id", func(d *decoder) []byte { return d.topic.node }),
		text("device_id", func(d *decoder) []byte { return d.topic.device }),
		{Field: field("message_type", column.String), add: addMessageType},
		text("metric", func(d *decoder) []byte { return d.name }),
		number("alias", column.BigInt, func(d *decoder) optional { return d.metric.alias }),
		{Field: column.Field{Name: "ts", Type: column.Type{Kind: column.Timestamp, Precision: 3}}, add: addTime},
		{Field: field("datatype", column.String), add: addDatatype},
	},
	values("double_value", column.Double, errNotFinite, func(v *value) *column.Vector { return v.doubles }),
	values("long_value", column.BigInt, errTooLarge, func(v *value) *column.Vector { return v.longs }),
	values("boolean_value", column.Boolean, nil, func(v *value) *column.Vector { return v.booleans }),
	values("string_value", column.String, nil, func(v *value) *column.Vector { return v.strings }),
	[]*source{
		number("quality", column.Int, func(d *decoder) optional { return d.metric.quality }),
		flag("is_historical", func(d *decoder) bool { return d.metric.historical }),
		flag("is_transient", func(d *decoder) bool { return d.metric.transient }),
		flag("is_null", func(d *decoder) bool { return d.metric.null }),
		number("seq", column.BigInt, func(d *decoder) optional { return d.message.seq }),
		number("bd_seq", column.BigInt, func(d *decoder) optional { return d.bdSeq }),
		flag("is_stale", func(d *decoder) bool { return d.note.stale }),
	},
)

func findColumn(f column.Field) (*source, error) {
	i := slices.IndexFunc(sources, func(s *source) bool { return s.Name == f.Name })
	if i < 0 {
		var names []string
		for _, s := range sources {
			names = append(names, s.Name)
		}
		return nil, fmt.Errorf("there is no column %s, as each metric is a row; choose from %s", f.Name, strings.Join(names, ", "))
	}
	switch s := sources[i]; {
	case f.Type.Kind == column.Null:
		return unread, nil
	case f.Type.Equal(s.Type), f.Type.Kind == column.Timestamp && s.Type.Kind == column.Timestamp && f.Type.Precision > s.Type.Precision:
		return s, nil
	default:
		return nil, fmt.Errorf("column %s is %s; declare it as %s", f.Name, f.Type, s.Type)
	}
}

func field(name string, kind column.Kind) column.Field {
	return column.Field{Name: name, Type: column.Type{Kind: kind}}
}

func text(name string, of func(*decoder) []byte) *source {
	return &source{Field: field(name, column.String), add: func(d *decoder, to *column.Vector) error {
		if value := of(d); len(value) > 0 {
			to.AppendBytes(value)
		} else {
			to.AppendNull()
		}
		return nil
	}}
}

// number is for ids and codes, which keep their bits where they are too large for a BIGINT.
func number(name string, kind column.Kind, of func(*decoder) optional) *source {
	return &source{Field: field(name, kind), add: func(d *decoder, to *column.Vector) error {
		if n := of(d); n.set {
			to.AppendInt(int64(n.value))
		} else {
			to.AppendNull()
		}
		return nil
	}}
}

func flag(name string, of func(*decoder) bool) *source {
	return &source{Field: field(name, column.Boolean), add: func(d *decoder, to *column.Vector) error {
		to.AppendBool(of(d))
		return nil
	}}
}

// values returns the column for single values of a kind, and the one for arrays. A NULL among them means unfit.
func values(name string, kind column.Kind, unfit error, of func(*value) *column.Vector) []*source {
	shaped := func(f column.Field, isArray bool) *source {
		return &source{Field: f, isValue: true, add: func(d *decoder, to *column.Vector) error {
			from := of(&d.value)
			switch {
			case d.value.isArray != isArray || !d.value.has(from):
				to.AppendNull()
				return nil
			case isArray:
				for i := range from.Len() {
					to.Children[0].AppendFrom(from, i)
				}
				to.AppendNested()
			default:
				to.AppendFrom(from, 0)
			}
			if slices.Contains(from.Nulls, true) {
				return unfit
			}
			return nil
		}}
	}
	single := field(name, kind)
	return []*source{shaped(single, false), shaped(column.Field{Name: name + "s", Type: column.ArrayOf(single.Type)}, true)}
}

func addMessageType(d *decoder, to *column.Vector) error {
	to.AppendString(d.topic.kind)
	return nil
}

func addTime(d *decoder, to *column.Vector) error {
	at := d.metric.time
	if !at.set {
		at = d.message.time
	}
	if at.set && at.value <= maxMilliseconds {
		to.AppendInt(int64(at.value) * 1000)
		return nil
	}
	if to.AppendNull(); at.set {
		return fmt.Errorf("its timestamp %d is after the year 9999; Sparkplug counts milliseconds", at.value)
	}
	return nil
}

func addDatatype(d *decoder, to *column.Vector) error {
	if t := d.metric.datatype; t.isKnown() {
		to.AppendString(datatypes[t].name)
	} else {
		to.AppendNull()
	}
	return nil
}
