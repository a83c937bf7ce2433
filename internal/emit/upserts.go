package emit

import (
	"cmp"
	"slices"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/statecodec"
)

// A key that leaves the time out gets a row from every window. Those lie on pages of so much event
// time, so that a new row rewrites little, and each page goes when its time is closed.
const pageTime = int64(10 * time.Minute / time.Microsecond)

// An entry's key starts with one of these. A page's number follows, and then in both the sink's key.
const (
	headEntry byte = iota
	pageEntry
)

// keyRows are results that share a key of the sink, which has the last of them. Their order is by
// time and then by value, so it doesn't depend on that of their arrival.
type keyRows struct {
	rows  []keyRow
	bytes int
	page  int64

	// A key's head has its last page, and the rising numbers of the earlier ones.
	earlier []int64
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
		c.key, c.packed = column.AppendRowKey(append(c.key[:0], headEntry), keys, row), column.Pack(c.packed[:0], b.Columns, row)
		changed := keyRow{count: 1, packed: string(c.packed)}
		if changed.start, changed.end = plan.Span(c.query.Graph.Anchors, b.Columns, row); b.Retracted(row) {
			changed.count = -1
		}
		c.add(&c.Edit(c.key).Value, changed)
	}
}

// page returns an earlier page of the key in hand.
func (c *Changelog) page(number int64) *keyRows {
	page := &c.Edit(append(column.AppendIntKey([]byte{pageEntry}, number), c.key[1:]...)).Value
	page.page = number
	return page
}

// add leaves the head with the key's last rows, if it has any.
func (c *Changelog) add(head *keyRows, row keyRow) {
	number := expr.FloorDiv(row.end, pageTime)
	if len(head.rows) > 0 && number > head.page {
		head.moveTo(c.page(head.page))
		head.earlier = append(head.earlier, head.page)
	}
	if len(head.rows) == 0 || number == head.page {
		head.page = number
		head.add(row)
	} else {
		c.page(number).add(row)
		if i, found := slices.BinarySearch(head.earlier, number); !found {
			head.earlier = slices.Insert(head.earlier, i, number)
		}
	}
	for last := len(head.earlier) - 1; len(head.rows) == 0 && last >= 0; last-- {
		head.page, head.earlier = head.earlier[last], head.earlier[:last]
		c.page(head.page).moveTo(head)
	}
}

func (k *keyRows) moveTo(empty *keyRows) {
	empty.rows, empty.bytes, k.rows, k.bytes = k.rows, k.bytes, nil, 0
}

func (k *keyRows) add(row keyRow) {
	i, found := slices.BinarySearchFunc(k.rows, row, func(a, b keyRow) int { return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.packed, b.packed)) })
	switch {
	case found && k.rows[i].count+row.count > 0:
		k.rows[i].count += row.count
	case found:
		k.rows, k.bytes = slices.Delete(k.rows, i, i+1), k.bytes-len(row.packed)
	case row.count > 0:
		k.rows, k.bytes = slices.Insert(k.rows, i, row), k.bytes+len(row.packed)
	}
}

// flushByKey gives each key's row if it, or whether it is complete, has changed. A key is forgotten
// once its time is closed, which deletes nothing from the sink.
func (c *Changelog) flushByKey(t keyed.Time) {
	upserts, deletes := column.NewBatch(c.query.Graph.Root.Columns), column.NewBatch(c.query.ResultColumns())
	c.Settle(t, func(e *keyed.Entry[keyRows]) bool {
		k := &e.Value
		if len(k.rows) == 0 {
			if k.shown != 0 && e.Closes <= c.Through {
				c.appendKey(deletes, e.Key[1:])
			}
			return false
		}
		last := k.rows[len(k.rows)-1]
		if e.Closes = last.end; e.Key[0] == pageEntry {
			return e.Closes > t.Closed
		}
		k.earlier = slices.DeleteFunc(k.earlier, func(page int64) bool { return (page+1)*pageTime <= t.Closed })
		withheld := c.withholds(last.start, last.end) // it must not count as shown, or its retraction would delete another's row
		if hash, complete := column.HashKey([]byte(last.packed))|1, c.isComplete(k); !withheld && (hash != k.shown || complete != k.complete) {
			k.shown, k.complete = hash, complete
			column.Unpack(last.packed, upserts.Columns)
			upserts.Len++
		}
		if e.Due = never; (withheld || c.query.Completes && !k.complete) && last.end > t.Mark {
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
		if e.Key[0] == headEntry && c.isComplete(&e.Value) != e.Value.complete {
			stale = append(stale, e.Key)
		}
	}
	for _, key := range stale {
		c.Edit([]byte(key))
	}
}

func (k *keyRows) Size() int { return k.bytes + 40*cap(k.rows) + 8*cap(k.earlier) }

func (k *keyRows) Save(w *statecodec.Writer) {
	w.Fixed(k.shown)
	w.Bool(k.complete)
	w.Int(k.page)
	w.Count(len(k.earlier))
	for _, page := range k.earlier {
		w.Int(k.page - page)
	}
	w.Count(len(k.rows))
	for _, row := range k.rows {
		w.Int(row.start)
		w.Int(row.end)
		w.Int(row.count)
		w.Text(row.packed)
	}
}

func (k *keyRows) Load(r *statecodec.Reader) {
	k.shown, k.complete, k.page = r.Fixed(), r.Bool(), r.Int()
	for range r.Count() {
		k.earlier = append(k.earlier, k.page-r.Int())
	}
	for range r.Count() {
		k.add(keyRow{r.Int(), r.Int(), r.Int(), r.Text()})
	}
}
