package emit

import (
	"cmp"
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/statecodec"
)

// maxDatedRows bounds a key that leaves the time out, and so gets a row from every window.
const maxDatedRows = 16

// keyRows are the results that share a key of the sink, which has the last of them. Their order is by
// time and then by value, so it doesn't depend on that of their arrival.
type keyRows struct {
	rows  []keyRow
	bytes int
	// shown is the hash of the row that the sink has, or zero.
	shown    uint64
	complete bool
}

type keyRow struct {
	start, end, count int64
	packed            string
}

func (c *Changelog) applyByKey(b *column.Batch) {
	keys := make([]*column.Vector, len(c.query.Key))
	for i, key := range c.query.Key {
		keys[i] = b.Columns[key]
	}
	for row := range b.Len {
		c.key, c.packed = column.AppendRowKey(c.key[:0], keys, row), column.Pack(c.packed[:0], b.Columns, row)
		changed := keyRow{count: 1, packed: string(c.packed)}
		if changed.start, changed.end = plan.Span(c.query.Graph.Anchors, b.Columns, row); b.Retracted(row) {
			changed.count = -1
		}
		c.Edit(c.key).Value.add(changed)
	}
}

func (k *keyRows) add(row keyRow) {
	i, found := slices.BinarySearchFunc(k.rows, row, func(a, b keyRow) int { return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.packed, b.packed)) })
	switch {
	case found && k.rows[i].count+row.count > 0:
		k.rows[i].count += row.count
	case found:
		k.remove(i)
	case row.count > 0:
		k.rows, k.bytes = slices.Insert(k.rows, i, row), k.bytes+len(row.packed)
		if len(k.rows) > maxDatedRows && k.rows[0].end != never {
			k.remove(0)
		}
	}
}

func (k *keyRows) remove(i int) {
	k.bytes -= len(k.rows[i].packed)
	k.rows = slices.Delete(k.rows, i, i+1)
}

// flushByKey gives each key's row if it, or whether it is complete, has changed. A key is forgotten
// once its time is closed, which deletes nothing from the sink.
func (c *Changelog) flushByKey(t keyed.Time) {
	upserts, deletes := column.NewBatch(c.query.Graph.Root.Columns), column.NewBatch(c.query.ResultColumns())
	c.Settle(t, func(e *keyed.Entry[keyRows]) bool {
		k := &e.Value
		if len(k.rows) == 0 {
			if k.shown != 0 {
				c.appendKey(deletes, e.Key)
			}
			return false
		}
		last := k.rows[len(k.rows)-1]
		if hash, complete := column.HashKey([]byte(last.packed))|1, c.isComplete(k); hash != k.shown || complete != k.complete {
			k.shown, k.complete = hash, complete
			column.Unpack(last.packed, upserts.Columns)
			upserts.Len++
		}
		if e.Due, e.Closes = never, last.end; c.query.Completes && !k.complete && last.end > t.Mark {
			e.Due = last.end
		}
		if upserts.Len == upsertRows {
			c.give(upserts, connectors.Added)
			upserts.Reset()
		}
		return e.Closes > t.Closed
	})
	if c.give(upserts, connectors.Added); deletes.Len > 0 {
		c.out(deletes, connectors.Deleted)
	}
}

const upsertRows = 1024

func (c *Changelog) isComplete(k *keyRows) bool {
	last := k.rows[len(k.rows)-1]
	return c.query.Completes && c.complete(last.start, last.end)
}

// appendKey adds a row that is NULL but for its key.
func (c *Changelog) appendKey(b *column.Batch, key string) {
	for _, i := range c.query.Key {
		key = column.Unpack(key, b.Columns[i:i+1])
	}
	for _, v := range b.Columns {
		if len(v.Nulls) == b.Len {
			v.AppendNull()
		}
	}
	b.Len++
}

// Review has the next Flush give the rows whose completeness has changed for another reason than the
// watermark. It follows a Flush, and looks at every key.
func (c *Changelog) Review() {
	var stale []string
	for e := range c.Each {
		if c.isComplete(&e.Value) != e.Value.complete {
			stale = append(stale, e.Key)
		}
	}
	for _, key := range stale {
		c.Edit([]byte(key))
	}
}

func (k *keyRows) Size() int { return k.bytes + 40*cap(k.rows) }

func (k *keyRows) Save(w *statecodec.Writer) {
	w.Fixed(k.shown)
	w.Bool(k.complete)
	w.Count(len(k.rows))
	for _, row := range k.rows {
		w.Int(row.start)
		w.Int(row.end)
		w.Int(row.count)
		w.Text(row.packed)
	}
}

func (k *keyRows) Load(r *statecodec.Reader) {
	k.shown, k.complete = r.Fixed(), r.Bool()
	for range r.Count() {
		k.add(keyRow{r.Int(), r.Int(), r.Int(), r.Text()})
	}
}
