package operator

import (
	"errors"
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/parallel"
	"github.com/blinklist/blinklist/internal/plan"
)

// maxStateBytes bounds one State, which keeps the 32-bit offsets of its columns from overflowing.
const maxStateBytes = 1 << 30

// State is one pane's merged partial results, or its rows if the query doesn't aggregate.
// Only Merge changes it; the other methods and Finish may run in several goroutines at once.
type State struct {
	query *plan.Query
	parts []*groups     // if the query aggregates: one, or one for each key group
	rows  *column.Batch // if it doesn't
	// A fleet sends many small batches, for which making these anew would be most of the work.
	shares  []*column.Batch
	scratch scratch
}

// NewState returns an empty state.
func NewState(q *plan.Query) *State {
	if q.Aggregates {
		return &State{query: q, parts: []*groups{newGroups(q.Input.Grouping)}}
	}
	return &State{query: q, rows: column.NewBatch(q.Shipped)}
}

// Merge takes in a batch of the query's Shipped columns, with any values, and keeps none of
// its memory. With an error, nothing has changed.
func (s *State) Merge(b *column.Batch) error {
	if err := CheckShipped(s.query, b, s.Size()); err != nil {
		return err
	}
	switch {
	case !s.query.Aggregates:
		s.rows.AppendAll(b)
	case len(s.parts) > 1:
		s.mergeDivided(b)
	case s.Size()+b.Size() < divideBytes:
		s.parts[0].merge(b, nil, &scratch{})
	default:
		held := s.Export()
		s.parts = make([]*groups, keyGroups)
		for i := range s.parts {
			s.parts[i] = newGroups(s.query.Input.Grouping)
		}
		s.mergeDivided(held)
		s.mergeDivided(b)
	}
	return nil
}

func (s *State) mergeDivided(b *column.Batch) {
	if b.Size() >= parallelBytes {
		shares := divide(s.query.Input.Grouping, b, nil)
		parallel.Each(keyGroups, func(i int) { s.parts[i].merge(shares[i], nil, &scratch{}) })
		return
	}
	s.shares = divide(s.query.Input.Grouping, b, s.shares)
	for i, share := range s.shares {
		if share.Len > 0 {
			s.parts[i].merge(share, nil, &s.scratch)
		}
	}
}

// CheckShipped says why a batch can't be merged into a state that holds so many bytes.
func CheckShipped(q *plan.Query, b *column.Batch, held int) error {
	fits := func(v *column.Vector, f column.Field) bool { return v.Type.Equal(f.Type) && v.Len() == b.Len }
	switch {
	case !slices.EqualFunc(b.Columns, q.Shipped, fits) || len(b.Retracts) != 0 && len(b.Retracts) != b.Len:
		return errors.New("the batch doesn't have the query's columns")
	case q.Aggregates && slices.Contains(b.Retracts, true):
		return errors.New("a partial result can't be retracted")
	case q.Aggregates && !wholeEntries(q.Input.Grouping, b):
		return errors.New("a partial result's lists differ in length")
	case b.Size() > maxStateBytes-held:
		return fmt.Errorf("one pane's state would be larger than %d MiB", maxStateBytes>>20)
	default:
		return nil
	}
}

func wholeEntries(g *plan.Grouping, b *column.Batch) bool {
	for _, state := range g.States {
		columns := state.Columns(b)
		if state.Listed && slices.ContainsFunc(columns, func(v *column.Vector) bool { return !slices.Equal(v.Ends, columns[0].Ends) }) {
			return false
		}
	}
	return true
}

// Export returns a batch that restores the state when merged into a new one.
// It must not be changed, and is valid until the next Merge.
func (s *State) Export() *column.Batch {
	if !s.query.Aggregates {
		return s.rows
	}
	b := column.NewBatch(s.query.Shipped)
	for _, part := range s.parts {
		part.exportAll(b)
	}
	return b
}

// Len returns the number of groups or rows. For a large state with DISTINCT, it has to count them.
func (s *State) Len() (length int) {
	if !s.query.Aggregates {
		return s.rows.Len
	}
	spread := len(s.parts) > 1 && slices.ContainsFunc(s.query.Input.Grouping.States, func(state plan.State) bool { return state.Distinct })
	for i, part := range s.parts {
		length += part.index.Len()
		for group := int32(0); spread && int(group) < part.index.Len(); group++ {
			if keyGroupOf(part.keys(group)) != i {
				length--
			}
		}
	}
	return length
}

// Size returns the bytes held.
func (s *State) Size() (size int) {
	if !s.query.Aggregates {
		return s.rows.Capacity()
	}
	for _, part := range s.parts {
		size += part.size()
	}
	return size
}

// Finish returns the query's Columns for the window with the given end, from that window's panes.
// Without a window it ignores the end. It changes no state. The result must not be changed,
// and is valid until the next Merge into one of the panes.
func Finish(q *plan.Query, windowEnd int64, panes []*State, report Report) *column.Batch {
	if !q.Aggregates {
		return finishRows(q, panes)
	}
	result, output := column.NewBatch(q.Columns), newTransform(&q.Output)
	for _, b := range finishGroups(q.Input.Grouping, panes, report) {
		if q.Window != nil {
			for i, bound := range q.Window.Bounds(windowEnd) {
				v := column.NewVector(plan.WindowFields[i].Type)
				for range b.Len {
					v.AppendInt(bound)
				}
				b.Columns = append(b.Columns, v)
			}
		}
		output.apply(b, report, func(out *column.Batch, kept []bool) { appendKept(result, out, kept) })
	}
	return result
}

func finishGroups(g *plan.Grouping, panes []*State, report Report) []*column.Batch {
	if slices.ContainsFunc(panes, func(pane *State) bool { return len(pane.parts) > 1 }) {
		return finishDivided(g, panes, report)
	}
	if len(panes) == 1 {
		return []*column.Batch{panes[0].parts[0].finish(report)}
	}
	merged, s := newGroups(g), &scratch{}
	for _, pane := range panes {
		merged.absorb(pane.parts[0], s)
	}
	return []*column.Batch{merged.finish(report)}
}

func finishRows(q *plan.Query, panes []*State) *column.Batch {
	if len(panes) == 1 {
		return applyRetractions(panes[0].rows, q.Columns)
	}
	all := column.NewBatch(q.Columns)
	for _, pane := range panes {
		all.AppendAll(pane.rows)
	}
	return applyRetractions(all, q.Columns)
}

// applyRetractions returns the rows that are left once each retraction has taken an equal one away.
func applyRetractions(b *column.Batch, fields []column.Field) *column.Batch {
	if len(b.Retracts) == 0 {
		return b
	}
	var distinct column.Index
	var key []byte
	numbers, retracted := make([]int32, b.Len), make([]int, b.Len)
	for row := range numbers {
		key = column.AppendRowKey(key[:0], b.Columns, row)
		if numbers[row] = distinct.Number(key); b.Retracts[row] {
			retracted[numbers[row]]++
		}
	}
	left := column.NewBatch(fields)
	for row, number := range numbers {
		switch {
		case b.Retracts[row]:
		case retracted[number] > 0:
			retracted[number]--
		default:
			left.AppendFrom(b, row)
		}
	}
	return left
}
