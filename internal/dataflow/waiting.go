package dataflow

import (
	"iter"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/statecodec"
)

// waitingRows are those of one key that has no answer yet.
type waitingRows struct {
	bag[int64]
	since int64
}

func (e *enrich) wait(b *column.Batch, row int, key string) {
	rows, start := &e.waiting.Edit([]byte(key)).Value, int64(never)
	if e.Anchors != nil {
		start, _ = plan.Span(e.Anchors, b.Columns, row)
	}
	if len(rows.rows) == 0 || start < rows.since {
		rows.since = start
	}
	e.earliest = min(e.earliestKnown(), start)
	e.since[key], e.packed = rows.since, column.Pack(e.packed[:0], b.Columns, row)
	i := -1
	if e.plan.Changes != plan.Appends {
		i = rows.find(e.packed)
	}
	if i < 0 {
		i = rows.add(string(e.packed))
	}
	rows.rows[i].value++
}

// earliestKnown returns the field earliest, once since is there.
func (e *enrich) earliestKnown() int64 {
	if e.since == nil {
		e.since, e.stale = map[string]int64{}, true
		for entry := range e.waiting.Each {
			e.since[entry.Key] = entry.Value.since
		}
	}
	return e.earliest
}

// earliestWaiting returns a time that no waiting row is before, or never.
func (e *enrich) earliestWaiting() int64 {
	if e.earliestKnown(); e.stale {
		e.earliest, e.stale = never, false
		for _, since := range e.since {
			e.earliest = min(e.earliest, since)
		}
	}
	return e.earliest
}

// holdOpen keeps time from closing on the rows that wait.
func (g *Graph) holdOpen(t keyed.Time) keyed.Time {
	for _, e := range g.enrichers {
		t.Closed = min(t.Closed, max(g.closed, e.earliestWaiting()))
	}
	return t
}

// Time returns that of the last Flush, as far as the rows that wait for lookups let it come.
func (g *Graph) Time() keyed.Time { return g.time }

// Answered returns Time with a watermark that is before all rows that wait for lookups.
func (g *Graph) Answered() keyed.Time {
	t := g.time
	for _, e := range g.enrichers {
		t.Mark = min(t.Mark, e.earliestWaiting())
	}
	return t
}

// Waiting yields the keys that rows wait for in a lookup, in no order. It follows a Flush, and changes nothing.
func (g *Graph) Waiting(lookup uint64) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, e := range g.enrichers {
			if e.Lookup.ID != lookup {
				continue
			}
			for key := range e.since {
				if !yield(key) {
					return
				}
			}
		}
	}
}

// Awaited names the lookup tables for which a row from before a time waits. It follows a Flush, and changes nothing.
func (g *Graph) Awaited(end int64) (tables []string) {
	for _, e := range g.enrichers {
		if e.earliest < end {
			tables = append(tables, e.Lookup.Table.Name)
		}
	}
	return tables
}

// Answer passes on the rows that wait for some keys of a lookup, and reports whether there were any.
func (g *Graph) Answer(lookup uint64, keys, answers []string) (released bool) {
	for _, e := range g.enrichers {
		for i := 0; i < len(keys) && e.Lookup.ID == lookup; i++ {
			if key := []byte(keys[i]); e.waiting.Find(key) != nil {
				e.release(&e.waiting.Edit(key).Value, answers[i])
				released = true
			}
		}
		e.out.flush()
	}
	return released
}

func (e *enrich) release(rows *waitingRows, answer string) {
	for _, row := range rows.rows {
		e.row.Reset()
		column.Unpack(row.packed, e.row.Columns)
		for range row.value {
			e.give(e.row, 0, answer)
		}
	}
	*rows = waitingRows{}
}

func (w *waitingRows) Save(to *statecodec.Writer) {
	to.Int(w.since)
	writeList(to, w.rows, func(row bagged[int64]) {
		to.Text(row.packed)
		to.Int(row.value)
	})
}

func (w *waitingRows) Load(from *statecodec.Reader) {
	w.since = from.Int()
	for range from.Count() {
		i := w.add(from.Text())
		w.rows[i].value = from.Int()
	}
}
