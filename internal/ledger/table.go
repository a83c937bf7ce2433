package ledger

import (
	"fmt"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/statecodec"
)

// keyGroups divide every table, so that as many goroutines can work on it.
const keyGroups = 16

func groupOf(key []byte) int { return int(column.HashKey(key) % keyGroups) }

// rowVersion starts each saved row. Its packed value follows.
const rowVersion = 1

// Table is the rows of one of a ledger's tables. Between two batches, Scan and Size may run beside each other and beside Save.
type Table struct {
	plan   *plan.Table
	groups [keyGroups]keyGroup
	// tracks says that there has been a Save or a Restore. Until then, all rows are unsaved.
	tracks bool
	// The rows that have left memory are in shelter, as they are saved. A row is in one place or the other.
	shelter      keyed.Shelter
	prefix       string
	evictedBytes int
}

type keyGroup struct {
	store
	// unsaved has the cells that have changed since the last Save, and gone the keys of such rows that have lost their cells.
	unsaved []*cell
	gone    map[string]bool
}

// NewTable returns one with no rows.
func NewTable(p *plan.Table) *Table { return &Table{plan: p} }

// cellOf returns a key's cell, which may be new. Only with no evicted rows may groups do that side by side.
func (t *Table) cellOf(group int, key []byte, hash uint32) *cell {
	g := &t.groups[group]
	if c := g.find(key, hash); c != nil {
		return c
	}
	saved := t.evicted(key)
	if saved == nil {
		return g.add(key, nil)
	}
	c := g.add(key, saved[1:])
	t.shelter.Put(t.prefix+string(key), nil)
	t.evictedBytes -= len(key) + len(saved)
	return c
}

func (t *Table) evicted(key []byte) []byte {
	if t.evictedBytes == 0 {
		return nil
	}
	return t.shelter.Get(t.prefix + string(key))
}

// settle ends a batch's use of a cell, which had so many long bytes before.
func (t *Table) settle(group int, c *cell, longBytes int, now int64) {
	g, changed := &t.groups[group], c.changed && t.tracks
	g.longBytes += c.longBytes() - longBytes
	c.changed, c.usedAt = false, minutes(now)
	switch {
	case len(c.value()) == 0:
		if changed {
			g.noteGone(c)
		}
		g.remove(c)
	case changed:
		g.noteUnsaved(c)
	}
}

func minutes(microseconds int64) uint32 {
	return uint32(min(max(0, microseconds/time.Minute.Microseconds()), 1<<32-1))
}

func (g *keyGroup) noteUnsaved(c *cell) {
	if !c.unsaved {
		c.unsaved, g.unsaved = true, append(g.unsaved, c)
	}
}

func (g *keyGroup) noteGone(c *cell) {
	if g.gone == nil {
		g.gone = map[string]bool{}
	}
	g.gone[string(c.key())] = true
}

// each yields all rows, packed, until yield returns false.
func (t *Table) each(yield func(key, value []byte) bool) {
	for i := range t.groups {
		for c := range t.groups[i].cells {
			if !yield(c.key(), c.value()) {
				return
			}
		}
	}
	if t.evictedBytes > 0 {
		t.shelter.Range(t.prefix, func(key string, saved []byte) bool { return yield([]byte(key), saved[1:]) })
	}
}

// Scan yields the rows in no set order, each batch valid during the call, until yield returns false. It changes nothing.
func (t *Table) Scan(yield func(*column.Batch) bool) {
	const batchRows, batchBytes = 1024, 1 << 20
	b, bytes := column.NewBatch(t.plan.Columns), 0
	for key, value := range t.each {
		t.appendRow(b, key, value)
		if bytes += len(key) + len(value); b.Len == batchRows || bytes >= batchBytes {
			if !yield(b) {
				return
			}
			b.Reset()
			bytes = 0
		}
	}
	if b.Len > 0 {
		yield(b)
	}
}

func (t *Table) appendRow(b *column.Batch, key, value []byte) {
	unpack(key, b.Columns[:t.plan.LedgerKeys])
	unpack(value, b.Columns[t.plan.LedgerKeys:])
	b.Len++
}

func unpack(packed []byte, into []*column.Vector) {
	for _, v := range into {
		packed = v.AppendFromKey(packed)
	}
}

func saved(value []byte) []byte {
	return append(append(make([]byte, 0, 1+len(value)), rowVersion), value...)
}

// Save puts what has changed since the last call, or everything, each row under the prefix and its packed key.
func (t *Table) Save(put keyed.Put, prefix string, everything bool) {
	if everything = everything || !t.tracks; everything {
		for key, value := range t.each {
			put(prefix+string(key), saved(value))
		}
	}
	for i := range t.groups {
		g := &t.groups[i]
		for key := range g.gone {
			if c := g.find([]byte(key), hashOf([]byte(key))); c != nil {
				g.noteUnsaved(c)
			} else if !everything {
				put(prefix+key, t.evicted([]byte(key)))
			}
		}
		for _, c := range g.unsaved {
			if c.unsaved = false; c.keyBytes > 0 && !everything {
				put(prefix+string(c.key()), saved(c.value()))
			}
		}
		g.unsaved, g.gone = nil, nil
	}
	t.tracks = true
}

// Restore adds one row that Save wrote, given its key without the prefix.
func (t *Table) Restore(key string, data []byte) error {
	switch {
	case len(data) < 2 || key == "":
		return fmt.Errorf("%w: a row of %s is cut short", statecodec.ErrCorrupt, t.plan.Name)
	case data[0] > rowVersion:
		return fmt.Errorf("a row of %s was %w", t.plan.Name, statecodec.ErrNewer)
	}
	t.groups[groupOf([]byte(key))].add([]byte(key), data[1:])
	t.tracks = true
	return nil
}

// Evict moves the rows that were last used before a time's minute out of memory. Every call has the same shelter and prefix.
func (t *Table) Evict(to keyed.Shelter, prefix string, usedBefore int64) {
	t.shelter, t.prefix = to, prefix
	for i := range t.groups {
		g, was := &t.groups[i], t.groups[i].store
		g.store, g.unsaved = store{}, nil // it never shrinks by itself
		for c := range was.cells {
			if c.unsaved {
				g.noteGone(c)
			}
			if c.usedAt >= minutes(usedBefore) {
				g.add(c.key(), c.value()).usedAt = c.usedAt
				continue
			}
			to.Put(prefix+string(c.key()), saved(c.value()))
			t.evictedBytes += len(c.data()) + 1
		}
	}
}

// Size returns about the bytes that it holds in memory, and outside it.
func (t *Table) Size() (resident, evicted int) {
	for i := range t.groups {
		resident += t.groups[i].size()
	}
	return resident, t.evictedBytes
}
