package custom

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/blinklist/blinklist/internal/column"
)

// Limits on one transaction. The sizes are of packed values.
const (
	maxLedgerRows  = 256
	maxKeyBytes    = 1 << 10
	maxPackedBytes = 64 << 10
)

// LedgerRow is a row that a transaction has declared. Its key and value are packed.
type LedgerRow struct {
	// Value is empty if there is no such row. A transaction replaces it, and never writes into it.
	Key, Value []byte
	// Table is among the transaction's Tables.
	Table           int32
	Writes, Changed bool
}

// Tx is one goroutine's means to run a transaction's events, one after another.
type Tx struct {
	function *Transaction
	// tables has a *tableUse for each of the function's that has been used.
	tables []any
	result *packer
	// declared and packed hold what all events have made since the last Reset. The event in hand has declared those from first on.
	declared []LedgerRow
	packed   []byte
	first    int
	// rows are those of the body in progress, and written has their new values. failure is the first rule that it has broken.
	rows    []LedgerRow
	written []byte
	failure error
}

// tableUse has room for a key and a value, which would be allocated if a codec were given their own addresses.
type tableUse[K, V any] struct {
	key          K
	value        V
	keys, values *packer
}

// NewTx returns one for this transaction.
func (t *Transaction) NewTx() *Tx {
	return &Tx{function: t, tables: make([]any, len(t.Tables)), result: newPacker(t.result)}
}

// Reset ends the life of all that events have returned.
func (tx *Tx) Reset() { tx.declared, tx.packed = tx.declared[:0], tx.packed[:0] }

func (tx *Tx) fail(format string, args ...any) {
	tx.failure = cmp.Or(tx.failure, plain(fmt.Errorf(format, args...)))
}

// pack appends a value, and returns that part, or nil if it fails. what and table name the value.
func (tx *Tx) pack(to *[]byte, p *packer, from unsafe.Pointer, asKey bool, what, table string) []byte {
	start, most := len(*to), maxPackedBytes
	if asKey {
		most = maxKeyBytes
	}
	packed, err := p.pack(*to, from, asKey)
	if err == nil && len(packed)-start > most {
		err = fmt.Errorf("it takes %d bytes, and the limit is %d", len(packed)-start, most)
	}
	if err != nil {
		tx.fail("%s%s can't be stored: %v", what, table, err)
		return nil
	}
	*to = packed
	return slices.Clip(packed[start:])
}

// locate returns a key's row among some, or else a new one that is in none. The use is nil if it fails.
func locate[K, V any](tx *Tx, t *LedgerTable, key K, among []LedgerRow) (use *tableUse[K, V], row *LedgerRow, wanted LedgerRow) {
	place := slices.Index(tx.function.Tables, t)
	if place < 0 {
		tx.fail("the table %s is not among those that the transaction was registered with", t.Name)
		return nil, nil, wanted
	}
	if tx.tables[place] == nil {
		tx.tables[place] = &tableUse[K, V]{keys: newPacker(t.key), values: newPacker(t.value)}
	}
	use = tx.tables[place].(*tableUse[K, V])
	use.key = key
	if wanted = (LedgerRow{Table: int32(place), Key: tx.pack(&tx.packed, use.keys, unsafe.Pointer(&use.key), true, "a key of ", t.Name)}); wanted.Key == nil {
		return nil, nil, wanted
	}
	for i := range among {
		if row := &among[i]; row.Table == wanted.Table && bytes.Equal(row.Key, wanted.Key) {
			tx.packed = tx.packed[:len(tx.packed)-len(wanted.Key)]
			return use, row, wanted
		}
	}
	return use, nil, wanted
}

// Declare adds a row to those that the event in hand needs.
func Declare[K, V any](tx *Tx, t *LedgerTable, key K, writes bool) {
	switch use, row, wanted := locate[K, V](tx, t, key, tx.declared[tx.first:]); {
	case use == nil:
	case row != nil:
		row.Writes = row.Writes || writes
	case len(tx.declared)-tx.first == maxLedgerRows:
		tx.fail("the transaction declares more than %d rows", maxLedgerRows)
	default:
		wanted.Writes = writes
		tx.declared = append(tx.declared, wanted)
	}
}

// reach returns a nil row unless it has been declared for this use.
func reach[K, V any](tx *Tx, t *LedgerTable, key K, writes bool) (*tableUse[K, V], *LedgerRow) {
	use, row, wanted := locate[K, V](tx, t, key, tx.rows)
	switch {
	case use == nil:
	case row == nil:
		tx.fail("the row %s of %s was not declared", t.spell(wanted.Key), t.Name)
	case writes && !row.Writes:
		tx.fail("the row %s of %s was declared only for reading", t.spell(row.Key), t.Name)
	default:
		return use, row
	}
	return nil, nil
}

func (t *LedgerTable) spell(key []byte) []byte {
	b := column.NewBatch(t.Columns[:t.Keys])
	column.Unpack(string(key), b.Columns)
	return column.AppendJSONObject(nil, t.Columns[:t.Keys], b.Columns, 0)
}

// Get returns a copy of a row's value, as the body in progress has left it.
func Get[K, V any](tx *Tx, t *LedgerTable, key K) (value V, found bool) {
	use, row := reach[K, V](tx, t, key, false)
	if row == nil || len(row.Value) == 0 {
		return value, false
	}
	use.value = value
	if err := use.values.unpack(row.Value, unsafe.Pointer(&use.value)); err != nil {
		tx.fail("the row %s of %s can't be read: %v", t.spell(row.Key), t.Name, err)
	}
	return use.value, true
}

// Put creates or replaces a row.
func Put[K, V any](tx *Tx, t *LedgerTable, key K, value V) {
	if use, row := reach[K, V](tx, t, key, true); row != nil {
		use.value = value
		row.Value, row.Changed = tx.pack(&tx.written, use.values, unsafe.Pointer(&use.value), false, "a row of ", t.Name), true
	}
}

// Delete removes a row, if there is one.
func Delete[K, V any](tx *Tx, t *LedgerTable, key K) {
	if _, row := reach[K, V](tx, t, key, true); row != nil {
		row.Value, row.Changed = nil, true
	}
}
