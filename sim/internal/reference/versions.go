package reference

import "slices"

// HasKey reports whether the table has a PRIMARY KEY.
func (t *Table) HasKey() bool { return len(t.primaryKey) > 0 }

// HasPlacesOf reports whether an identity means the same row of a sink in two versions of its INSERT, and its key tells those apart.
func (v *View) HasPlacesOf(other *View) bool {
	shape := func(v *View) [3]int64 {
		if v.window == nil {
			return [3]int64{}
		}
		return [3]int64{v.window.size, v.window.slide, v.window.offset}
	}
	outsideKey := func(i int) bool { return v.Key != nil && !slices.Contains(v.Key, i) }
	outsideIdentity := func(i int) bool { return !slices.Contains(v.identifying, i) }
	return !v.Composite && !other.Composite && v.Aggregates == other.Aggregates && (!v.Windowed || v.oneWindow) && shape(v) == shape(other) &&
		slices.Equal(v.identifying, other.identifying) && !slices.ContainsFunc(v.identifying, outsideKey) && !slices.ContainsFunc(v.Key, outsideIdentity)
}
