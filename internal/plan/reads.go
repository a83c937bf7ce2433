package plan

import (
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
)

// findReads fills in RowColumns, RowSources and ReadsArrival, and adds to its table's Read.
func (q *Query) findReads() {
	t := q.Source
	used := make([]bool, len(t.Columns))
	for _, e := range q.Input.Expressions() {
		e.MarkColumns(used)
	}
	if w := q.Input.Windows; w != nil {
		used[w.Time] = true
	}
	for i := range used {
		if used[i] {
			q.RowSources = append(q.RowSources, i)
		}
	}
	slices.SortFunc(q.RowSources, func(a, b int) int { return strings.Compare(t.Columns[a].Name, t.Columns[b].Name) })
	for _, i := range q.RowSources {
		q.RowColumns = append(q.RowColumns, t.Columns[i])
	}

	for _, e := range q.Input.Filters {
		e.MarkColumns(used)
	}
	for i := range used {
		t.Read[i] = t.Read[i] || used[i]
		q.ReadsArrival = q.ReadsArrival || used[i] && t.FollowsArrival(t.Values[i])
	}
}

// StoredRead marks those of Payload, and then of Metadata, that the job needs.
func (t *Table) StoredRead() []bool {
	stored := make([]bool, len(t.Payload)+len(t.Metadata))
	for i, e := range t.Values {
		if t.Read[i] {
			e.MarkColumns(stored)
		}
	}
	return stored
}

// PayloadRead returns Payload, with the type NULL for each column that the job doesn't need.
func (t *Table) PayloadRead() []column.Field {
	fields, needed := slices.Clone(t.Payload), t.StoredRead()
	for i := range fields {
		if !needed[i] {
			fields[i].Type = fields[i].Type.Unread()
		}
	}
	return fields
}

// Whole returns the table with all its columns read, for queries that are not part of its job.
func (t *Table) Whole() *Table {
	whole := *t
	whole.Read = slices.Repeat([]bool{true}, len(t.Columns))
	return &whole
}
