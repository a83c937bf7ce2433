package operator

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/plan"
)

// ErrTooLarge is in the error of a query that needs more memory than it was given.
var ErrTooLarge = errors.New("the query needs too much memory")

// Run answers a query. Scan yields the batches of the relation s.From, each valid during the
// call, until yield returns false. No step of the query holds much more than maxBytes.
func Run(s *plan.Select, scan func(yield func(*column.Batch) bool), maxBytes int, report Report) (*column.Batch, error) {
	r := &run{maxBytes: min(maxBytes, maxStateBytes), report: report}
	for i := range s.Stages {
		r.steps = append(r.steps, newStep(&s.Stages[i], r.maxBytes))
	}
	scan(func(b *column.Batch) bool { return r.push(0, b) })
	for i := 0; r.err == nil; i++ {
		done := r.steps[i]
		switch r.steps[i], done.transform = nil, nil; {
		case i == len(r.steps)-1:
			return done.finish(), nil
		case done.groups != nil:
			done.groups.finishInSlices(report, func(b *column.Batch) bool { return r.push(i+1, b) })
		default:
			r.push(i+1, done.finish())
		}
	}
	return nil, r.err
}

type run struct {
	steps    []*step
	maxBytes int
	report   Report
	err      error
}

// push hands rows to a step, and reports whether more could change the answer.
func (r *run) push(i int, b *column.Batch) bool {
	s := r.steps[i]
	for from := 0; from < b.Len && r.err == nil && !s.full(); from += s.pieceRows {
		r.apply(s, s.pieceOf(b, from))
	}
	return r.err == nil && !s.full()
}

func (r *run) apply(s *step, b *column.Batch) {
	s.transform.apply(b, r.report, func(out *column.Batch, kept []bool) {
		order := s.plan.Order
		switch {
		case r.err != nil || s.budget.Spent():
		case s.groups != nil:
			s.groups.add(out, kept, nil, &s.scratch)
			r.check(s.groups.size(), "its groups take", "add a filter, or group by fewer keys")
		case order != nil && slices.Contains(out.Retracts, true):
			r.err = errors.New("ORDER BY and LIMIT are not supported over rows that are retracted")
		default:
			r.collect(s, out, kept)
		}
	})
	if s.budget.Spent() {
		r.check(math.MaxInt, "the values that it computes take", "build fewer or shorter strings and arrays")
	}
}

func (r *run) collect(s *step, b *column.Batch, kept []bool) {
	for row := 0; row < b.Len && r.err == nil && !s.full(); row++ {
		switch {
		case !kept[row]:
		case s.skip > 0:
			s.skip--
		default:
			s.rows.AppendFrom(b, row)
			s.trim(r.maxBytes)
			r.check(s.rows.Size(), "its rows take", "add a filter or a LIMIT")
		}
	}
}

func (r *run) check(size int, what, advice string) {
	if size > r.maxBytes {
		r.err = fmt.Errorf("%w: %s more than %d KiB; %s", ErrTooLarge, what, r.maxBytes>>10, advice)
	}
}

// step runs one plan.Stage, and holds its groups or rows until its input ends.
type step struct {
	plan      *plan.Stage
	transform *transform
	groups    *groups
	scratch   scratch
	rows      *column.Batch
	skip      int64 // what is left of an OFFSET that needs no sorting

	// The transform takes pieceRows at a time, so that only a single row's values can spend the budget.
	budget    expr.Budget
	pieceRows int
	piece     *column.Batch
}

func newStep(stage *plan.Stage, maxBytes int) *step {
	s := &step{plan: stage, transform: newTransform(&stage.Transform), rows: column.NewBatch(stage.Columns)}
	s.budget.Left = maxBytes
	s.pieceRows = s.transform.within(&s.budget)
	if stage.Grouping != nil {
		s.groups = newGroups(stage.Grouping)
	} else if stage.Order != nil && len(stage.Order.Keys) == 0 {
		s.skip = stage.Order.Offset
	}
	return s
}

// pieceOf returns a batch's next rows, valid until the next call.
func (s *step) pieceOf(b *column.Batch, from int) *column.Batch {
	if b.Len <= s.pieceRows {
		return b
	}
	if s.piece == nil {
		s.piece = &column.Batch{}
		for _, v := range b.Columns {
			s.piece.Columns = append(s.piece.Columns, column.NewVector(v.Type))
		}
	}
	s.piece.Reset()
	for row := from; row < min(from+s.pieceRows, b.Len); row++ {
		s.piece.AppendFrom(b, row)
		s.piece.Origins = append(s.piece.Origins, int32(b.Origin(row)))
	}
	return s.piece
}

func (s *step) full() bool {
	o := s.plan.Order
	return o != nil && (o.Limit == 0 || len(o.Keys) == 0 && int64(s.rows.Len) == o.Limit)
}

// trim drops the rows that can no longer be within the LIMIT. It waits for enough of them to
// pay for the sorting, unless memory is short.
func (s *step) trim(maxBytes int) {
	o := s.plan.Order
	if o == nil || o.Limit < 0 || len(o.Keys) == 0 {
		return
	}
	wanted, held := o.Offset+o.Limit, int64(s.rows.Len)
	if held >= 2*wanted+256 || held > wanted+wanted/8 && s.rows.Size() > maxBytes {
		s.rows = s.sorted(0)
	}
}

// finish returns the rows of a step that has no groups.
func (s *step) finish() *column.Batch {
	if o := s.plan.Order; o != nil && len(o.Keys) > 0 {
		return s.sorted(o.Offset)
	}
	return applyRetractions(s.rows, s.plan.Columns)
}

// sorted returns the rows in order, from a position up to the LIMIT. Ties keep their order.
func (s *step) sorted(from int64) *column.Batch {
	o := s.plan.Order
	rows := make([]int, s.rows.Len)
	for i := range rows {
		rows[i] = i
	}
	slices.SortFunc(rows, func(a, b int) int {
		for _, key := range o.Keys {
			v := s.rows.Columns[key.Column]
			order, reversed := v.Compare(a, v, b), key.Descending
			if v.Nulls[a] || v.Nulls[b] {
				reversed = !key.NullsFirst
			}
			if reversed {
				order = -order
			}
			if order != 0 {
				return order
			}
		}
		return a - b
	})
	if o.Limit >= 0 {
		rows = rows[:min(o.Offset+o.Limit, int64(len(rows)))]
	}
	result := column.NewBatch(s.plan.Columns)
	for _, row := range rows[min(from, int64(len(rows))):] {
		result.AppendFrom(s.rows, row)
	}
	return result
}
