package flow

import (
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/custom"
)

// LedgerTable is a table of a job's ledger, with a value of type V for each key of type K. Only transactions change it.
// docs/ledger.md is the guide.
type LedgerTable[K, V any] struct{ t *custom.LedgerTable }

// AnyLedgerTable is a [LedgerTable] of any types.
type AnyLedgerTable interface{ table() *custom.LedgerTable }

func (t LedgerTable[K, V]) table() *custom.LedgerTable { return t.t }

// NewLedgerTable describes a table. In SQL its columns are the fields of K and then those of V, or else key and value.
// Its rows belong to the job that uses it, and last through updates for as long as its name and types do.
func NewLedgerTable[K, V any](name string) LedgerTable[K, V] {
	return LedgerTable[K, V]{custom.NewLedgerTable[K, V](name)}
}

// Access is where a transaction declares its rows. It is valid until the call returns.
type Access struct{ tx *custom.Tx }

// Reads declares a row that the transaction may Get. It need not exist.
func (t LedgerTable[K, V]) Reads(a Access, key K) { custom.Declare[K, V](a.tx, t.t, key, false) }

// Writes declares a row that the transaction may Get, Put and Delete. It need not exist.
func (t LedgerTable[K, V]) Writes(a Access, key K) { custom.Declare[K, V](a.tx, t.t, key, true) }

// Tx is a transaction's hold on the rows that it has declared. Touching any other aborts it. It is valid until the call returns.
type Tx struct{ tx *custom.Tx }

// Get returns a copy of a row's value, or the zero value and false if there is no such row.
func (t LedgerTable[K, V]) Get(tx Tx, key K) (V, bool) { return custom.Get[K, V](tx.tx, t.t, key) }

// Put creates or replaces a row.
func (t LedgerTable[K, V]) Put(tx Tx, key K, value V) { custom.Put(tx.tx, t.t, key, value) }

// Delete removes a row, if there is one.
func (t LedgerTable[K, V]) Delete(tx Tx, key K) { custom.Delete[K, V](tx.tx, t.t, key) }

// Transaction is a registered transaction function, for [Transact].
type Transaction[In, Out any] struct{ f *custom.Function }

// NewTransaction registers a transaction over some tables, under a name and a version. declare names, from the event
// alone, the rows that body may touch. If body returns an error or panics, the transaction aborts and changes nothing.
//
// Both must depend on nothing but the event and those rows. They may be called again for an event, and from several goroutines at once.
func NewTransaction[In, Out any](name string, declare func(Access, In), body func(Tx, In) (Out, error), tables ...AnyLedgerTable) Transaction[In, Out] {
	used := make([]*custom.LedgerTable, len(tables))
	for i, t := range tables {
		used[i] = t.table()
	}
	return Transaction[In, Out]{custom.RegisterTransaction(name,
		func(tx *custom.Tx, event In) { declare(Access{tx}, event) },
		func(tx *custom.Tx, event In) (Out, error) { return body(Tx{tx}, event) }, used)}
}

// Outcome is what became of one event.
type Outcome[In, Out any] struct {
	// Number is its place in the ledger's order, which starts at 1 and runs through all streams.
	Number int64
	// DecidedAt is when the cloud took the event in, or 1 µs after the transaction before. It is the event time.
	DecidedAt time.Time
	// Gateway is the one that took the event, or empty for a source in the cloud.
	Gateway   string
	Committed bool
	// Reason says why it aborted, and Result is then the zero value.
	Reason string
	Event  In
	Result Out
}

// Transact runs a transaction for each event, in the job's ledger. The events are a source's rows, perhaps after Filter, Map and
// FlatMap. The cloud keeps the outcomes as a view with the given name, and each of the transaction's tables under its own.
func Transact[In, Out any](events Stream[In], t Transaction[In, Out], name string) Stream[Outcome[In, Out]] {
	j := events.job
	if function := j.declare(t.f); t.f != nil {
		for _, table := range t.f.Transaction.Tables {
			j.declareTable(table)
		}
		j.Statement(fmt.Sprintf("CREATE LEDGER STREAM %s USING %s AS\nSELECT %s FROM %s", quoted(name), function, values(itemsOf("", events.fields)), events.name))
	}
	return newStream[Outcome[In, Out]](j, quoted(name), "decided_at")
}

// Entry is a row of a ledger's table. In a view or sink it has the table's columns.
type Entry[K, V any] struct {
	Key   K
	Value V
}

// Rows returns the table's rows as they change, with no event time. It also keeps a table that none of the job's transactions uses.
func (t LedgerTable[K, V]) Rows(j *Job) Stream[Entry[K, V]] {
	if j.declareTable(t.t); j.err != nil {
		return newStream[Entry[K, V]](j, "", "")
	}
	items, columns := itemsOf("", fieldsOf[Entry[K, V]](j)), itemsOf("", t.t.Columns)
	var shown []item
	for i, own := range [][]item{columns[:t.t.Keys], columns[t.t.Keys:]} {
		whole := items[i]
		if items[i].value = values(own); whole.Type.Kind != column.Row || whole.Type.Equal(own[0].Type) {
			shown = append(shown, item{whole.value, own[0].Field})
			continue
		}
		items[i].value, shown = "CAST(ROW("+values(own)+") AS "+typeName(whole.Type)+")", append(shown, itemsOf(whole.value+".", whole.Type.Fields)...)
	}
	s := step[Entry[K, V]](j, "rows", items, "", quoted(t.t.Name))
	s.shown = shown
	return s
}

func (j *Job) declareTable(t *custom.LedgerTable) {
	if t == nil {
		j.fail("a ledger's table was not made with NewLedgerTable")
		return
	}
	keys := joined(t.Columns[:t.Keys], func(f column.Field) string { return quoted(f.Name) })
	statement := fmt.Sprintf("CREATE LEDGER TABLE %s (%s, PRIMARY KEY (%s) NOT ENFORCED)", quoted(t.Name), joined(t.Columns, definition), keys)
	if !slices.Contains(j.statements, statement+";\n") {
		j.Statement(statement)
	}
}
