// Package column holds the engine's data: SQL types, and batches of rows stored column by column.
package column

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is a family of SQL types.
type Kind uint8

// The kinds, each with the field of Vector that holds its values.
const (
	Null      Kind = iota // the type of a bare NULL; Ints
	Boolean               // Ints, 0 or 1
	TinyInt               // Ints
	SmallInt              // Ints
	Int                   // Ints
	BigInt                // Ints
	Float                 // Floats, rounded to 32 bits
	Double                // Floats
	Decimal               // Decimals, unscaled
	String                // Text and Ends; always valid UTF-8
	Date                  // Ints, microseconds from 1970 to the day's midnight
	Time                  // Ints, microseconds since midnight
	Timestamp             // Ints, microseconds since 1970 in UTC
	Interval              // Ints, microseconds
	Array                 // Ends, into Children[0]
	Row                   // Children, each as long as the vector
)

var kindNames = [...]string{
	"NULL", "BOOLEAN", "TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL",
	"STRING", "DATE", "TIME", "TIMESTAMP", "INTERVAL", "ARRAY", "ROW",
}

// Type is an SQL type. Every type admits NULL.
type Type struct {
	Kind Kind
	// Precision is a DECIMAL's digits, or the digits after the second in a TIME or TIMESTAMP.
	Precision int
	Scale     int
	// Fields are a ROW's fields, or an ARRAY's one unnamed element.
	Fields []Field
	// Declared is only for decoders, and is mostly nil. Equal and String ignore it.
	Declared *Declared `json:"-"`
}

// Field is a named column, or a field of a ROW.
type Field struct {
	Name string
	Type Type
}

// ArrayOf returns the type of an array of element.
func ArrayOf(element Type) Type { return Type{Kind: Array, Fields: []Field{{Type: element}}} }

// IsInteger reports whether t is one of TINYINT to BIGINT.
func (t Type) IsInteger() bool { return t.Kind >= TinyInt && t.Kind <= BigInt }

// IsNumber reports whether t is an integer, floating-point or decimal type.
func (t Type) IsNumber() bool { return t.Kind >= TinyInt && t.Kind <= Decimal }

// Equal reports whether both types are the same, field names included.
func (t Type) Equal(u Type) bool {
	return t.Kind == u.Kind && t.Precision == u.Precision && t.Scale == u.Scale &&
		slices.EqualFunc(t.Fields, u.Fields, func(a, b Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

// String spells t as SQL does.
func (t Type) String() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("DECIMAL(%d, %d)", t.Precision, t.Scale)
	case Time, Timestamp:
		return fmt.Sprintf("%s(%d)", kindNames[t.Kind], t.Precision)
	case Array:
		return fmt.Sprintf("ARRAY<%s>", t.Fields[0].Type)
	case Row:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = f.Name + " " + f.Type.String()
		}
		return "ROW<" + strings.Join(fields, ", ") + ">"
	default:
		return kindNames[t.Kind]
	}
}
