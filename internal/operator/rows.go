package operator

import (
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
)

// Rows is a gateway's part of a query at the rows cut: it filters, and keeps the columns that are
// still needed. Partial.PushRows does the rest.
type Rows struct {
	query     *plan.Query
	transform *transform
	needed    column.Batch
	rows      *column.Batch
}

// NewRows returns a query's part, holding nothing.
func NewRows(q *plan.Query) *Rows {
	filters := &plan.Transform{Filters: q.Input.Filters, Windows: q.Input.Windows}
	return &Rows{query: q, transform: newTransform(filters), rows: column.NewBatch(q.RowColumns)}
}

// Push takes in rows from the table's Scan, and keeps none of their memory.
func (r *Rows) Push(rows *column.Batch, report Report) {
	if !r.transform.choose(rows, report) {
		return
	}
	r.needed.Columns, r.needed.Retracts = r.needed.Columns[:0], rows.Retracts
	for _, source := range r.query.RowSources {
		r.needed.Columns = append(r.needed.Columns, rows.Columns[source])
	}
	appendKept(r.rows, &r.needed, r.transform.kept)
}

// Size returns the bytes that a flush would free, and at least one for each row.
func (r *Rows) Size() int {
	if r.rows.Len == 0 {
		return 0
	}
	return max(r.rows.Capacity(), r.rows.Len)
}

// Flush hands over all that is held, as batches of the query's RowColumns for its RowsPane, and forgets it.
// A batch is valid during the call, and is larger than maxBytes only if it is one row.
func (r *Rows) Flush(maxBytes int, emit func(pane int64, b *column.Batch)) {
	if r.rows.Len == 0 {
		return
	}
	out := packer{batch: column.NewBatch(r.query.RowColumns), maxBytes: maxBytes, emit: emit}
	out.add(r.query.RowsPane, r.rows, 0, r.rows.Len)
	out.flush()
	r.rows = column.NewBatch(r.query.RowColumns)
}
