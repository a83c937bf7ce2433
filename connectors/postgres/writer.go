package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/blinklist/blinklist/connectors"
)

const (
	notNullViolation, checkViolation = "23502", "23514"
	// A statement that fails is halved until it has so few rows. Those are tried singly, in one round trip.
	singleRows     = 64
	maxReasonBytes = 500
)

// writer applies the rows of one Write within a transaction, and leaves out those that the table won't take.
type writer struct {
	conn     *pgconn.PgConn
	table    table
	rows     []connectors.Row
	refusals []connectors.Refusal
}

func (w *writer) writeFrom(ctx context.Context, first int) error {
	var deleted, added []int
	for i := first; i < len(w.rows); i++ {
		if w.rows[i].Change == connectors.Deleted {
			deleted = append(deleted, i)
		} else if name := w.nullKey(w.rows[i]); name != "" { // a UNIQUE column would take it again and again
			w.refusals = append(w.refusals, connectors.Refusal{Row: i, Reason: "the key column " + name + " is NULL"})
		} else {
			added = append(added, i)
		}
	}
	err := w.conn.Exec(ctx, "SAVEPOINT good").Close()
	// Deletions go first, as they may free values that must be unique.
	if err == nil && deleted != nil {
		err = w.apply(ctx, w.table.deletion(), deleted)
	}
	if err == nil && added != nil {
		err = w.apply(ctx, w.table.insertion(), added)
	}
	slices.SortFunc(w.refusals, func(a, b connectors.Refusal) int { return a.Row - b.Row })
	return err
}

func (w *writer) nullKey(row connectors.Row) string {
	for i, f := range w.table.fields {
		if f.Key && row.Values[i] == nil {
			return f.Name
		}
	}
	return ""
}

// apply keeps the rows' order, so that of two that clash, the later one is refused.
func (w *writer) apply(ctx context.Context, statement string, rows []int) error {
	reasons, err := w.try(ctx, statement, [][]int{rows})
	if err != nil || reasons[0] == "" {
		return err
	}
	if half := len(rows) / 2; len(rows) > singleRows {
		if err := w.apply(ctx, statement, rows[:half]); err != nil {
			return err
		}
		return w.apply(ctx, statement, rows[half:])
	}
	reasons, err = w.try(ctx, statement, slices.Collect(slices.Chunk(rows, 1)))
	for i, reason := range reasons {
		if reason != "" {
			w.refusals = append(w.refusals, connectors.Refusal{Row: rows[i], Reason: reason})
		}
	}
	return err
}

// try runs a statement for each group of rows, and returns why it was refused, or "".
// Success moves the savepoint on, so that the rollback after it undoes only a failure.
func (w *writer) try(ctx context.Context, statement string, groups [][]int) ([]string, error) {
	pipeline := w.conn.StartPipeline(ctx)
	defer func() { _ = pipeline.Close() }() // it has something left to say only after an error
	for _, group := range groups {
		pipeline.SendQueryParams(statement, [][]byte{w.array(group)}, nil, nil, nil)
		pipeline.SendQueryParams("RELEASE good", nil, nil, nil, nil)
		pipeline.SendQueryParams("SAVEPOINT good", nil, nil, nil, nil)
		pipeline.SendPipelineSync()
		pipeline.SendQueryParams("ROLLBACK TO good", nil, nil, nil, nil)
		pipeline.SendPipelineSync()
	}
	if err := pipeline.Flush(); err != nil {
		return nil, err
	}
	reasons := make([]string, len(groups))
	for i := range groups {
		if err := untilSync(pipeline); err != nil {
			if reasons[i] = w.reason(err); reasons[i] == "" {
				return nil, err
			}
		}
		if err := untilSync(pipeline); err != nil {
			return nil, err
		}
	}
	return reasons, nil
}

// untilSync reads results through the next synchronization, and returns the error among them.
func untilSync(pipeline *pgconn.Pipeline) (failure error) {
	for {
		result, err := pipeline.GetResults()
		if reader, ok := result.(*pgconn.ResultReader); ok {
			_, err = reader.Close()
		} else if err == nil {
			return failure
		}
		if _, fromServer := errors.AsType[*pgconn.PgError](err); fromServer && failure == nil {
			failure = err
		} else if err != nil {
			return errors.Join(failure, err)
		}
	}
}

func (w *writer) array(rows []int) []byte {
	text := []byte{'['}
	for _, i := range rows {
		text = append(append(text, w.rows[i].Payload...), ',')
	}
	text[len(text)-1] = ']'
	return text
}

// reason is empty unless a row's values are to blame.
func (w *writer) reason(err error) string {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return ""
	}
	isWritten := func(f field) bool { return f.storedName == failure.ColumnName }
	switch code := failure.Code; {
	case code == notNullViolation && failure.ColumnName != "" && !slices.ContainsFunc(w.table.fields, isWritten),
		code == checkViolation && failure.Routine == "ExecFindPartition":
		return ""
	case strings.HasPrefix(code, "22"), strings.HasPrefix(code, "23"), // bad values, and constraints
		code == "21000", // two keys that the column's type takes for the same, which do fit singly
		code == "44000", // a view's CHECK OPTION
		code == "54000", // too large for an index
		code == "54001", // JSON that is nested too deeply
		code == "42601" && failure.Position == 0 && failure.Where == "", // the syntax of a value, such as a tsvector, and not of SQL
		code == "P0001": // RAISE in a trigger
		text := strings.TrimSuffix("PostgreSQL: "+failure.Message+": "+failure.Detail, ": ")
		return strings.ToValidUTF8(text[:min(len(text), maxReasonBytes)], "")
	}
	return ""
}
