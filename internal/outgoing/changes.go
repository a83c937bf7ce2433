package outgoing

import (
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
)

// Changes are numbered results on their way to a sink. They have the query's ResultColumns, and then _change.
type Changes struct {
	*column.Batch
	query   *plan.Query
	numbers []int64
}

func changeFields(q *plan.Query) []column.Field {
	return append(slices.Clip(q.ResultColumns()), plan.ChangeField)
}

// NewChanges returns none.
func NewChanges(q *plan.Query) *Changes {
	return &Changes{Batch: column.NewBatch(changeFields(q)), query: q}
}

// Add appends the results from start up to end, numbered from first.
func (c *Changes) Add(results *column.Batch, start, end int, change connectors.Change, first int64) {
	last := len(c.Columns) - 1
	(&column.Batch{Columns: c.Columns[:last]}).AppendRange(&column.Batch{Columns: results.Columns, Len: results.Len}, start, end)
	for range end - start {
		if change == connectors.Added {
			c.Columns[last].AppendNull()
		} else {
			c.Columns[last].AppendString(string(change))
		}
	}
	c.number(first, end-start)
}

func (c *Changes) number(first int64, rows int) {
	for i := range int64(rows) {
		c.numbers = append(c.numbers, first+i)
	}
	c.Len = len(c.numbers)
}

// Store returns the stored form of some of the rows, given in order. It has no numbers.
func (c *Changes) Store(rows []int) []byte {
	if len(rows) == c.Len {
		return c.Encode()
	}
	b := column.NewBatch(changeFields(c.query))
	for _, row := range rows {
		b.AppendFrom(c.Batch, row)
	}
	return b.Encode()
}

// AddStored appends what Store returned, numbered from first.
func (c *Changes) AddStored(encoded []byte, first int64) error {
	b, err := column.Decode(encoded, changeFields(c.query))
	if err == nil {
		c.AppendAll(b)
		c.number(first, b.Len)
	}
	return err
}

// Reset forgets the changes.
func (c *Changes) Reset() {
	c.Batch.Reset()
	c.numbers = c.numbers[:0]
}

func (c *Changes) change(row int) connectors.Change {
	return connectors.Change(c.Columns[len(c.Columns)-1].Bytes(row))
}

func (c *Changes) keys() (keys []*column.Vector) {
	for _, i := range c.query.Key {
		keys = append(keys, c.Columns[i])
	}
	return keys
}

// Latest returns, in order, the rows that no later one with the same key replaces.
func (c *Changes) Latest() (rows []int) {
	var seen column.Index
	var key []byte
	for keys, row := c.keys(), c.Len-1; row >= 0; row-- {
		if key = column.AppendRowKey(key[:0], keys, row); keys == nil || int(seen.Number(key)) == len(rows) {
			rows = append(rows, row)
		}
	}
	slices.Reverse(rows)
	return rows
}
