package protobuf

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/blinklist/blinklist/connectors/internal/wire"
	"github.com/blinklist/blinklist/internal/column"
)

var (
	errMistyped = errors.New("it was sent as another type, so the descriptor is not the sender's")
	errTooLarge = fmt.Errorf("its row would take more than %d bytes of memory; send fewer repeated values in each", maxRowBytes)
)

type decoder struct {
	root  *rowPlan
	name  string
	rules column.TimeRules

	// The payload in hand. Its bad values count only if all of it can be read.
	room    int
	reports []string
	text    []byte
}

func (d *decoder) Decode(payload []byte, into []*column.Vector, badValue func(reason string)) (int, error) {
	before := 0
	if len(into) > 0 {
		before = into[0].Len()
	}
	d.room, d.reports = maxRowBytes, d.reports[:0]
	if err := d.readRow(d.root, payload, into); err != nil {
		for _, v := range into {
			v.Truncate(before)
		}
		return 0, fmt.Errorf("the payload can't be read as %s: %w", d.name, err)
	}
	for _, reason := range d.reports {
		badValue(reason)
	}
	return 1, nil
}

// readRow appends repeated values as they come. Other fields wait for the end, as the last of each counts.
func (d *decoder) readRow(plan *rowPlan, data []byte, into []*column.Vector) error {
	clear(plan.chosen)
	for _, s := range plan.slots {
		s.seen, s.mistyped = false, false
	}
	r := wire.Reader{Rest: data}
	for r.Err == nil && r.Next() {
		s := plan.byNumber[r.Number]
		if s == nil {
			continue
		}
		if s.group >= 0 {
			if other := plan.chosen[s.group]; other != nil && other != s {
				other.seen, other.mistyped = false, false
			}
			plan.chosen[s.group] = s
		}
		if s.column >= 0 && s.repeated {
			r.Err = d.addElements(s, &r.Field, into[s.column].Children[0])
		} else if s.column >= 0 {
			s.take(&r.Field)
		}
	}
	for i := 0; i < len(into) && r.Err == nil; i++ {
		r.Err = d.finish(plan.slots[i], into[i])
	}
	return r.Err
}

// take keeps a value. A message that comes in several parts is all of them, end to end.
func (s *slot) take(f *wire.Field) {
	switch {
	case f.Type != kinds[s.kind].wireType:
		s.mistyped = true
	case s.seen && s.kind == kindMessage:
		if len(s.merged) == 0 {
			s.merged = append(s.merged, s.last.Bytes...)
		}
		s.merged = append(s.merged, f.Bytes...)
		s.last.Bytes = s.merged
	default:
		s.seen, s.last, s.merged = true, *f, s.merged[:0]
	}
}

func (d *decoder) addElements(s *slot, f *wire.Field, to *column.Vector) error {
	wanted := kinds[s.kind].wireType
	if f.Type == wanted {
		return d.addElement(s, f, to)
	} else if f.Type != protowire.BytesType {
		s.mistyped = true
		return nil
	}
	packed := wire.Reader{Field: wire.Field{Type: wanted}, Rest: f.Bytes}
	for packed.Err == nil && len(packed.Rest) > 0 && packed.NextPacked() {
		packed.Err = d.addElement(s, &packed.Field, to)
	}
	return packed.Err
}

func (d *decoder) addElement(s *slot, f *wire.Field, to *column.Vector) error {
	if d.room -= s.weight; d.room < 0 {
		return errTooLarge
	}
	s.seen = true
	return d.add(s, f, to)
}

func (d *decoder) finish(s *slot, to *column.Vector) error {
	switch {
	case s.mistyped:
		to.Truncate(to.Len()) // an array's elements
		d.refuse(s, to, errMistyped)
	case !s.seen && s.fallback.Number == 0:
		to.AppendNull()
	case s.repeated:
		to.AppendNested()
	case s.seen:
		return d.add(s, &s.last, to)
	default:
		return d.add(s, &s.fallback, to)
	}
	return nil
}

// add appends one value, or a NULL if it is bad. An error spoils the payload.
func (d *decoder) add(s *slot, f *wire.Field, to *column.Vector) error {
	var bad error
	switch {
	case s.row != nil:
		err := d.readRow(s.row, f.Bytes, to.Children)
		to.AppendNested()
		return err
	case s.wrapped != nil:
		value, err := unwrap(f.Bytes, kinds[s.wrapped.kind].wireType)
		if bad = err; err == nil {
			bad = d.addScalar(s.wrapped, &value, to)
		}
	case s.kind == kindMessage:
		bad = addTimestamp(f.Bytes, to)
	default:
		bad = d.addScalar(s, f, to)
	}
	if errors.Is(bad, wire.ErrMalformed) {
		return bad
	} else if bad != nil {
		d.refuse(s, to, bad)
	}
	return nil
}

func (d *decoder) refuse(s *slot, to *column.Vector, cause error) {
	if to.AppendNull(); len(d.reports) < maxReports {
		d.reports = append(d.reports, fmt.Sprintf("column %s: %v", s.path, cause))
	}
}
