package emit

import (
	"math"
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/plan"
)

// Changelog turns the output of a query's graph into what its sink gets: corrections that are marked
// or, where the sink has a key, upserts and deletes. Only the latter need state, which is its Store.
type Changelog struct {
	keyed.Store[keyRows, *keyRows]
	// Through leaves out the results that end after it, and Withholds, if set, those of some stretches of time.
	Through   int64
	Withholds func(start, end int64) bool

	query *plan.Query
	// complete says whether a stretch of time has all its rows.
	complete func(start, end int64) bool
	// out takes rows with the query's ResultColumns, and may keep nothing of them.
	out func(*column.Batch, connectors.Change)

	// held gathers the output of a flush from its first retraction on, so that corrections can be told from first results.
	held        *column.Batch
	key, packed []byte
}

// NewChangelog returns a changelog that has given nothing.
func NewChangelog(query *plan.Query, complete func(start, end int64) bool, out func(*column.Batch, connectors.Change)) *Changelog {
	return &Changelog{Through: math.MaxInt64, query: query, complete: complete, out: out, held: column.NewBatch(query.Graph.Root.Columns)}
}

// Apply takes in the graph's output.
func (c *Changelog) Apply(b *column.Batch) {
	switch {
	case c.query.Key != nil && (c.query.Changes() != plan.Appends || c.query.Completes):
		c.applyByKey(b)
	case len(b.Retracts) > 0 || c.held.Len > 0:
		c.held.AppendAll(b)
	default:
		c.give(b, connectors.Added)
	}
}

// Flush follows the graph's.
func (c *Changelog) Flush(t keyed.Time) {
	if c.query.Key != nil {
		c.flushByKey(t)
	} else if c.held.Len > 0 {
		c.correct()
	}
}

// give takes rows with all of the graph's columns.
func (c *Changelog) give(b *column.Batch, change connectors.Change) {
	if c.Through != math.MaxInt64 || c.Withholds != nil {
		b = c.own(b)
	}
	columns := slices.Clip(b.Columns[:len(c.query.Columns)])
	if c.query.Completes {
		complete := column.NewVector(plan.CompleteField.Type)
		for row := range b.Len {
			complete.AppendBool(c.complete(plan.Span(c.query.Graph.Anchors, b.Columns, row)))
		}
		columns = append(columns, complete)
	}
	if b.Len > 0 {
		c.out(&column.Batch{Columns: columns, Len: b.Len}, change)
	}
}

func (c *Changelog) withholds(start, end int64) bool {
	return c.Withholds != nil && c.Withholds(start, end)
}

// own returns the rows that are not another version's to give.
func (c *Changelog) own(b *column.Batch) *column.Batch {
	kept := column.NewBatch(c.query.Graph.Root.Columns)
	for row := range b.Len {
		if start, end := plan.Span(c.query.Graph.Anchors, b.Columns, row); end <= c.Through && !c.withholds(start, end) {
			kept.AppendFrom(&column.Batch{Columns: b.Columns}, row)
		}
	}
	return kept
}

// correct gives the net changes. A row is Revised if one of the same time has been Retracted, and so never
// if it has no time.
func (c *Changelog) correct() {
	b := c.held
	net, corrected := map[string]int{}, map[int64]bool{}
	packed := func(row int) string { return string(column.Pack(nil, b.Columns, row)) }
	for row := range b.Len {
		if net[packed(row)]++; b.Retracted(row) {
			net[packed(row)] -= 2
		}
	}
	for _, change := range []connectors.Change{connectors.Retracted, connectors.Revised, connectors.Added} {
		rows := column.NewBatch(c.query.Graph.Root.Columns)
		for row := range b.Len {
			_, end := plan.Span(c.query.Graph.Anchors, b.Columns, row)
			switch key := packed(row); {
			case change == connectors.Retracted && net[key] < 0:
				net[key], corrected[end] = net[key]+1, end != never
			case net[key] > 0 && (change == connectors.Added || change == connectors.Revised && corrected[end]):
				net[key]--
			default:
				continue
			}
			rows.AppendFrom(&column.Batch{Columns: b.Columns}, row)
		}
		c.give(rows, change)
	}
	b.Reset()
}
