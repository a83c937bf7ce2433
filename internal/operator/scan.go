package operator

import (
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/plan"
)

// Scan turns a table's stored rows into the rows that its queries read.
type Scan struct {
	*transform
	table *plan.Table
}

// NewScan returns a table's scan.
func NewScan(t *plan.Table) *Scan {
	values := slices.Clone(t.Values)
	for i, e := range values {
		if !t.Read[i] && e.Index() < 0 {
			values[i] = expr.Null(e.Type)
		}
	}
	return &Scan{newTransform(&plan.Transform{Outputs: values}), t}
}

// Rows takes the table's Payload and then its Metadata columns, and returns its Columns.
// The result shares memory with stored, is valid until the next call, and must not be changed.
func (s *Scan) Rows(stored *column.Batch, report Report) *column.Batch {
	s.kept = allTrue(s.kept, stored.Len)
	rows := s.project(stored, s.kept, report)
	if t := s.table; t.Windowed {
		for row, null := range rows.Columns[t.EventTime].Nulls {
			if null {
				report(rows.Origin(row), "the event time "+t.Columns[t.EventTime].Name+" is NULL, so the row is in no window")
			}
		}
	}
	return rows
}
