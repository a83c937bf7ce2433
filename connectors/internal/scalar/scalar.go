// Package scalar reads single values the same way in every text format.
package scalar

import "github.com/blinklist/blinklist/internal/column"

// Append adds the value that text spells to v. With an error it adds nothing.
func Append(v *column.Vector, text []byte, rules column.TimeRules) error {
	return v.AppendReading(text, rules)
}

// NotFinite returns the error for a spelling of NaN or infinity.
func NotFinite(text []byte) error { return column.NotFinite(text) }
