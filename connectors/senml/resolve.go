package senml

import (
	"cmp"
	"fmt"
	"math"

	"github.com/blinklist/blinklist/connectors/internal/tojson"
	"github.com/blinklist/blinklist/internal/column"
)

// A time below firstAbsolute seconds counts from the arrival. One beyond maxSeconds is in no year that a column holds.
const firstAbsolute, maxSeconds = 1 << 28, 1e12

// append adds a field of the present record, with its base applied. With an error it adds nothing.
func (d *decoder) append(v *column.Vector, field int) error {
	switch p := &d.pack; {
	case field == time:
		return d.appendTime(v)
	case field == name && p.has(baseName):
		return d.appendName(v)
	case field == unit && !p.has(unit):
		return d.appendWritten(v, baseUnit)
	case field == value && p.has(baseValue) && (p.has(value) || !p.has(stringValue) && !p.has(booleanValue) && !p.has(dataValue)):
		return d.appendSum(v, baseValue, value)
	case field == sum && p.has(baseSum):
		return d.appendSum(v, baseSum, sum)
	default:
		return d.appendWritten(v, field)
	}
}

func (d *decoder) appendWritten(v *column.Vector, field int) error {
	if field < 0 || !d.pack.has(field) {
		v.AppendNull()
		return nil
	}
	text, err := d.pack.text(field)
	if err != nil {
		return err
	}
	return v.AppendReading(text, column.TimeRules{})
}

func (d *decoder) appendName(v *column.Vector) error {
	base, baseErr := d.pack.text(baseName)
	own, ownErr := d.pack.text(name)
	if err := cmp.Or(baseErr, ownErr); err != nil {
		return err
	}
	d.text = append(append(d.text[:0], base...), own...)
	return v.AppendReading(d.text, column.TimeRules{})
}

func (d *decoder) numbers(baseField, field int) (base, own float64, err error) {
	base, baseErr := d.pack.number(baseField)
	own, ownErr := d.pack.number(field)
	return base, own, cmp.Or(baseErr, ownErr)
}

func (d *decoder) appendSum(v *column.Vector, baseField, field int) error {
	base, own, err := d.numbers(baseField, field)
	if err != nil {
		return err
	}
	d.text = tojson.AppendFloat(d.text[:0], base+own)
	return v.AppendReading(d.text, column.TimeRules{})
}

func (d *decoder) appendTime(v *column.Vector) error {
	base, own, err := d.numbers(baseTime, time)
	switch {
	case err != nil:
		return err
	case max(math.Abs(base), math.Abs(own)) >= maxSeconds:
		return fmt.Errorf("%.0f is too far for a SenML time, which is in seconds", base+own)
	case base+own < firstAbsolute:
		return d.AppendAfterArrival(v, microseconds(base)+microseconds(own))
	default:
		return v.AppendInstant(microseconds(base) + microseconds(own))
	}
}

// microseconds rounds the fraction alone, which a product with the whole seconds would blur.
func microseconds(seconds float64) int64 {
	whole, fraction := math.Modf(seconds)
	return int64(whole)*1e6 + int64(math.Round(fraction*1e6))
}
