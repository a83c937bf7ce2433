package ledger

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/statecodec"
)

// keyGroups divide every table. A key's group is stored, so it must never change.
const keyGroups = 16

func groupOf(key []byte) int { return int(column.HashKey(key) % keyGroups) }

// Table is the rows of one of a ledger's tables. Between two batches, Scan and Size may run beside each other and beside Save.
type Table struct {
	plan   *plan.Table
	groups [keyGroups]keyed.Store[cell, *cell]
}

type entry = keyed.Entry[cell]

// cell is one row. Only its value is stored.
type cell struct {
	// value is packed, and empty while a batch holds the place of a row that doesn't exist.
	value []byte
	// Within a batch: the first level that is after its last writer, and the first that is after all of its users.
	afterWriter, afterUsers int32
	touched, changed        bool
	// noted says that its store knows its size, and that it has changed since the last Save. A hot row is then spared the store.
	noted bool
}

func (c *cell) Size() int                 { return cap(c.value) }
func (c *cell) Load(r *statecodec.Reader) { c.value = append([]byte(nil), r.Bytes()...) }

func (c *cell) Save(w *statecodec.Writer) {
	w.Bytes(c.value)
	c.noted = false
}

func (c *cell) set(value []byte) {
	if string(value) == string(c.value) {
		return
	}
	if len(value) == 0 || len(value) > cap(c.value) || len(value) < cap(c.value)/8 {
		c.value, c.noted = nil, false
	}
	c.value, c.changed = append(c.value[:0], value...), true
}

// NewTable returns one with no rows.
func NewTable(p *plan.Table) *Table { return &Table{plan: p} }

// Scan yields the rows, each batch valid during the call, until yield returns false. It changes nothing.
func (t *Table) Scan(yield func(*column.Batch) bool) {
	const batchRows, batchBytes = 1024, 1 << 20
	b, bytes, more := column.NewBatch(t.plan.Columns), 0, true
	for i := 0; i < keyGroups && more; i++ {
		t.groups[i].Each(func(e *entry) bool {
			t.appendRow(b, e.Key, e.Value.value)
			if bytes += len(e.Key) + len(e.Value.value); b.Len == batchRows || bytes >= batchBytes {
				more, bytes = yield(b), 0
				b.Reset()
			}
			return more
		})
	}
	if b.Len > 0 {
		yield(b)
	}
}

func (t *Table) appendRow(b *column.Batch, key string, value []byte) {
	column.Unpack(key, b.Columns[:t.plan.LedgerKeys])
	unpack(value, b.Columns[t.plan.LedgerKeys:])
	b.Len++
}

func unpack(packed []byte, into []*column.Vector) {
	for _, v := range into {
		packed = v.AppendFromKey(packed)
	}
}

func groupPrefix(prefix string, group int) string { return prefix + strconv.Itoa(group) + "/" }

// Save is that of keyed.Saved. Its keys are PREFIX GROUP/KEY.
func (t *Table) Save(put keyed.Put, prefix string, everything bool) {
	for i := range t.groups {
		t.groups[i].Save(put, groupPrefix(prefix, i), everything)
	}
}

// Restore is that of keyed.Saved.
func (t *Table) Restore(key string, data []byte) error {
	digits, key, _ := strings.Cut(key, "/")
	i, err := strconv.Atoi(digits)
	if err != nil || i != groupOf([]byte(key)) {
		return fmt.Errorf("%w: a row of %s is not in its key's group", statecodec.ErrCorrupt, t.plan.Name)
	}
	return t.groups[i].Restore(key, data)
}

// Evict is that of keyed.Saved.
func (t *Table) Evict(to keyed.Shelter, prefix string, changedBefore int64) {
	for i := range t.groups {
		t.groups[i].Evict(to, groupPrefix(prefix, i), changedBefore)
	}
}

// Size returns about the bytes that it holds in memory, and outside it.
func (t *Table) Size() (resident, evicted int) {
	for i := range t.groups {
		resident, evicted = resident+t.groups[i].Size(), evicted+t.groups[i].Evicted()
	}
	return resident, evicted
}
