package cloud

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/dataflow"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/output"
	"github.com/blinklist/blinklist/internal/plan"
)

// maxResultBytes bounds the memory of one query.
const maxResultBytes = 256 << 20

// relation is something that a query can read.
type relation struct {
	plan.Relation
	scan func(report operator.Report, yield func(*column.Batch) bool)
}

// result is a query's answer.
type result struct {
	columns []column.Field
	rows    *column.Batch
	// warning says what the rows lack, and why.
	warning string
}

// query runs a SELECT over the views as they stand between two segments.
func (c *Cloud) query(ctx context.Context, sql string) (answer result, err error) {
	var failures operator.Failures
	var warnings []string
	stopped := c.worker.ReadRunning(func(state *worker.State) {
		var selected *plan.Select
		var unreadable error
		relations := c.systemTables(state)
		for _, v := range state.Views {
			if v.Query.Owner == nil {
				relations = append(relations, relation{v.Relation(), v.Scan})
			}
		}
		for _, v := range state.Derived {
			if v.Query.Kind == plan.View {
				relations = append(relations, relation{v.Relation(), v.Scan})
			}
		}
		for _, request := range state.Requests {
			relations = append(relations, relation{request.Relation(), func(_ operator.Report, yield func(*column.Batch) bool) {
				warnings, unreadable = request.Warnings(), request.Scan(&c.framer, selected, yield)
			}})
		}
		slices.SortFunc(relations, func(a, b relation) int { return strings.Compare(a.Name, b.Name) })
		known := make([]plan.Relation, len(relations))
		for i, r := range relations {
			known[i] = r.Relation
		}
		if selected, err = plan.CompileSelect(sql, known, c.host.Wall()); err != nil {
			return
		}
		scan := func(name string, yield func(*column.Batch) bool) {
			for _, r := range relations {
				if r.Name == name {
					r.scan(failures.Add, func(b *column.Batch) bool { return ctx.Err() == nil && yield(b) })
				}
			}
		}
		answer.columns = selected.Columns
		answer.rows, err = dataflow.Select(ctx, selected, scan, maxResultBytes, failures.Add)
		err = cmp.Or(unreadable, err)
	})
	if stopped != nil {
		return result{}, stopped
	}
	if err != nil {
		return result{}, requestError{http.StatusBadRequest, err}
	}
	answer.warning = strings.Join(append(warnings, failures.Warnings()...), "; ")
	return answer, ctx.Err()
}

// Query runs a SELECT over the views, and writes its rows as "table", "csv" or "jsonl".
func (c *Cloud) Query(ctx context.Context, sql, format string, out io.Writer) error {
	answer, err := c.query(ctx, sql)
	if err != nil {
		return err
	}
	return output.Print(out, format, answer.columns, answer.rows)
}
