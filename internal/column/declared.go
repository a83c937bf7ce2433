package column

import (
	"bytes"
	"fmt"
	"math"
	"slices"
)

// Declared is what CREATE TABLE says about reading a value from a payload, beyond its type.
type Declared struct {
	// JSON says that a STRING takes its value as JSON text, so that a string keeps its quotes.
	JSON bool
	Part Part
	// Default has one row, the value of an absent key. It may be nil.
	Default *Vector
}

// Part says what a column takes of a payload's object.
type Part uint8

// The parts other than OwnKey are JSON.
const (
	OwnKey Part = iota
	WholeObject
	UndeclaredKeys
)

// Reading returns what is declared for the type itself.
func (t Type) Reading() Declared {
	if t.Declared == nil {
		return Declared{}
	}
	return *t.Declared
}

// Declares reports whether anything is declared for the type or for one inside it.
func (t Type) Declares() bool {
	return t.Declared != nil || slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.Declares() })
}

// Plain returns the type as expressions see it, with nothing declared.
func (t Type) Plain() Type {
	t.Declared, t.Fields = nil, slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = t.Fields[i].Type.Plain()
	}
	return t
}

// Unread returns the type by which a decoder is told of a column that the job doesn't need.
func (t Type) Unread() Type {
	if part := t.Reading().Part; part != OwnKey {
		return Type{Kind: Null, Declared: &Declared{Part: part}}
	}
	return Type{Kind: Null}
}

// AppendAbsent adds the value of a key that a payload lacks.
func (v *Vector) AppendAbsent(d *Declared) {
	if d == nil || d.Default == nil {
		v.AppendNull()
	} else {
		v.AppendFrom(d.Default, 0)
	}
}

// AppendReading is AppendParsed for text that a device sent. A BOOLEAN may also be ON or OFF.
// NaN and the infinities are errors: one failed reading would spoil every sum that it enters.
func (v *Vector) AppendReading(text []byte, rules TimeRules) error {
	if v.Type.Kind == Timestamp {
		return v.AppendTimestamp(text, rules)
	}
	if v.Type.Kind == Boolean {
		if word := trimSpace(text); bytes.EqualFold(word, []byte("on")) || bytes.EqualFold(word, []byte("off")) {
			v.AppendBool(len(word) == len("on"))
			return nil
		}
	}
	if err := v.AppendParsed(text); err != nil {
		return err
	}
	if last := len(v.Floats) - 1; last >= 0 && (math.IsNaN(v.Floats[last]) || math.IsInf(v.Floats[last], 0)) {
		v.Truncate(last)
		return NotFinite(text)
	}
	return nil
}

// NotFinite returns the error for a spelling of NaN or infinity.
func NotFinite(text []byte) error {
	return fmt.Errorf("%s is not a finite number", Quote(text))
}
