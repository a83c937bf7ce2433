package emit

import (
	"maps"
	"math"
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
)

// finiteFlushBytes is the default at which a gateway, too, hands its partials on.
const finiteFlushBytes = 8 << 20

// Finite runs a query over an input that ends, so no row is late and none is ever corrected.
type Finite struct {
	query   *plan.Query
	out     Output
	partial Input
	panes   map[int64]*operator.State
}

// NewFinite returns a query that has had no rows.
func NewFinite(input Input, query *plan.Query, out Output) *Finite {
	return &Finite{query: query, out: out, partial: input, panes: map[int64]*operator.State{}}
}

// Push takes in a table's rows.
func (f *Finite) Push(rows *column.Batch) {
	f.partial.Push(rows, f.out.report)
	if !f.query.Aggregates || f.partial.Size() > finiteFlushBytes {
		f.flush()
	}
}

func (f *Finite) flush() {
	f.partial.Flush(flushBytes, func(pane int64, b *column.Batch) {
		if !f.query.Aggregates {
			f.out.Rows(b, connectors.Added)
			return
		}
		if f.panes[pane] == nil {
			f.panes[pane] = operator.NewState(f.query)
		}
		if err := f.panes[pane].Merge(b); err != nil {
			f.out.Reject(rejects.Value, -1, err.Error())
		}
	})
}

// End emits the aggregates.
func (f *Finite) End() {
	f.flush()
	w, done := f.query.Window, int64(math.MinInt64)
	if w == nil {
		if f.query.Aggregates {
			f.out.Rows(operator.Finish(f.query, 0, slices.Collect(maps.Values(f.panes)), f.out.report), connectors.Added)
		}
		return
	}
	for _, pane := range slices.Sorted(maps.Keys(f.panes)) {
		for end := max(w.FirstEnd(pane), done+w.Slide); end <= w.LastEnd(pane); end += w.Slide {
			f.out.Rows(operator.Finish(f.query, end, windowStates(f.panes, w, end), f.out.report), connectors.Added)
			done = end
		}
	}
}
