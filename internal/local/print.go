package local

import (
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/outgoing"
	"github.com/blinklist/blinklist/internal/output"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
)

var viewField = column.Field{Name: "_view", Type: column.Type{Kind: column.String}}

func (r *run) openPrinter(query *plan.Query, corrections bool) (destination, error) {
	if query.Tail != nil {
		return r.openTail(query), nil
	}
	// Rows of several views are told apart by a first column.
	fields, named := query.Columns, len(r.printed) > 1
	if named {
		fields = slices.Concat([]column.Field{viewField}, fields)
	}
	plain, err := output.NewWriter(r.out, r.format, fields)
	if err != nil {
		return destination{}, err
	}
	marked, err := output.NewWriter(r.out, r.format, append(slices.Clip(fields), plan.ChangeField))
	if err != nil {
		return destination{}, err
	}
	// Only JSON Lines can have a column in some rows and not in others.
	alwaysMarked, last := corrections && r.format != "jsonl", plain
	if alwaysMarked {
		last = marked
	}
	write := func(b *column.Batch, change connectors.Change) error {
		if named {
			names := column.NewVector(viewField.Type)
			for range b.Len {
				names.AppendString(query.Name)
			}
			b = &column.Batch{Columns: slices.Concat([]*column.Vector{names}, b.Columns), Len: b.Len}
		}
		if alwaysMarked || change != connectors.Added {
			return marked.Write(outgoing.Marked(b, change))
		}
		return plain.Write(b)
	}
	return destination{write, last.Close}, nil
}

// openTail gathers a query's rows for the steps that need all of them, such as ORDER BY.
func (r *run) openTail(query *plan.Query) destination {
	gathered := column.NewBatch(query.Columns)
	write := func(b *column.Batch, _ connectors.Change) error {
		gathered.AppendAll(b)
		if gathered.Size() > maxStateBytes {
			return fmt.Errorf("the rows to sort or aggregate again are over %d MiB; add a filter, or select fewer columns", maxStateBytes>>20)
		}
		return nil
	}
	return destination{write, func() error {
		report := func(_ int, reason string) { r.reject(query.Name, rejects.Reject{Kind: rejects.Value, Reason: reason}) }
		rows, err := operator.Run(query.Tail, func(yield func(*column.Batch) bool) { yield(gathered) }, maxStateBytes, report)
		if err != nil {
			return err
		}
		return output.Print(r.out, r.format, query.Tail.Columns, rows)
	}}
}

// buffered holds rows back until there are enough to size a table's columns by, and so that the
// tables of several views don't interleave unless they are large.
func (r *run) buffered(to destination, fields []column.Field) destination {
	held, mostBytes := column.NewBatch(fields), 4<<20
	if r.format != "table" && len(r.printed) <= 1 { // only to save on writes
		mostBytes = 16 << 10
	}
	flush := func() error {
		defer held.Reset()
		return to.write(held, connectors.Added)
	}
	write := func(b *column.Batch, _ connectors.Change) error {
		if held.Len == 0 && b.Size() >= mostBytes {
			return to.write(b, connectors.Added)
		}
		if held.AppendAll(b); held.Size() < mostBytes {
			return nil
		}
		return flush()
	}
	return destination{write, func() error {
		if err := flush(); err != nil {
			return err
		}
		return to.close()
	}}
}
