package operator

import (
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
)

// Transform is a plan.Transform, for operators that are built elsewhere.
type Transform struct {
	*transform
	chosen *column.Batch
	starts []int64
}

// NewTransform returns a transform with working memory of its own.
func NewTransform(t *plan.Transform) *Transform {
	return &Transform{transform: newTransform(t), chosen: column.NewBatch(t.Columns)}
}

// Apply yields the outputs of the rows that pass, valid during the call.
func (t *Transform) Apply(in *column.Batch, report Report, yield func(*column.Batch)) {
	t.apply(in, report, func(out *column.Batch, kept []bool) {
		if slices.Contains(kept, false) {
			t.chosen.Reset()
			appendKept(t.chosen, out, kept)
			out = t.chosen
		}
		yield(out)
	})
}

// AppendTo adds the outputs of the rows that pass to a batch, with their Origins, which the input must have.
func (t *Transform) AppendTo(to, in *column.Batch, report Report) {
	t.apply(in, report, func(out *column.Batch, kept []bool) {
		appendKept(to, out, kept)
		for row, origin := range out.Origins {
			if kept[row] {
				to.Origins = append(to.Origins, origin)
			}
		}
	})
}

// AddTo aggregates the outputs of the rows that pass, by pane unless the window is nil.
func (t *Transform) AddTo(g *Groups, w *plan.Window, in *column.Batch, report Report) {
	t.apply(in, report, func(out *column.Batch, kept []bool) {
		if w != nil {
			t.starts = t.panes(t.starts[:0], w)
		}
		g.add(out, kept, t.starts, &g.scratch)
	})
}

// Groups holds partial results by pane and key, numbered in the order in which they came.
type Groups struct {
	*groups
	scratch scratch
}

// NewGroups returns none.
func NewGroups(g *plan.Grouping) *Groups { return &Groups{groups: newGroups(g)} }

// Merge takes in partial groups, each for its pane. With nil for panes all are in pane 0.
func (g *Groups) Merge(b *column.Batch, panes []int64) { g.merge(b, panes, &g.scratch) }

// Len returns the number of groups.
func (g *Groups) Len() int { return g.index.Len() }

// Size returns the bytes held.
func (g *Groups) Size() int { return g.size() }

// Key returns a group's pane, and its keys as column.AppendRowKey gives them.
func (g *Groups) Key(group int32) (pane int64, keys []byte) { return g.pane(group), g.keys(group) }

// Export appends a partial group.
func (g *Groups) Export(group int32, into *column.Batch) { g.export(group, into) }

// Results returns the keys and results of all groups in order, also of those with no rows.
func (g *Groups) Results(report Report) *column.Batch {
	return g.resultsOf(g.numbers(), g.tallies(), report)
}

// Finish yields the keys and results of the groups that have rows, a few at a time. All must be of one pane.
func (g *Groups) Finish(report Report, yield func(*column.Batch)) {
	numbers, tallies := g.withRows(), g.tallies()
	if len(numbers) == 0 {
		yield(g.finish(report))
	}
	for slice := range slices.Chunk(numbers, 256) {
		yield(g.resultsOf(slice, tallies, report))
	}
}
