package custom

import (
	"fmt"
	"regexp"
	"slices"
	"unsafe"

	"github.com/blinklist/blinklist/internal/column"
)

// LedgerTable is a ledger's table as Go code knows it.
type LedgerTable struct {
	Name string
	// Columns start with the Keys.
	Columns []column.Field
	Keys    int

	key, value *codec
}

var validTableName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,63}$`)

// NewLedgerTable panics at a mistake, as register does.
func NewLedgerTable[K, V any](name string) *LedgerTable {
	if !validTableName.MatchString(name) {
		panic(fmt.Sprintf("flow: %q can't name a ledger's table; use small letters, digits and _", name))
	}
	t := &LedgerTable{Name: name, key: packedCodec[K](name), value: packedCodec[V](name)}
	if t.Columns = t.key.columns(); t.key.fields == nil {
		t.Columns[0].Name = "key"
	}
	t.Columns, t.Keys = slices.Concat(t.Columns, t.value.columns()), len(t.Columns)
	for _, f := range t.Columns[t.Keys:] {
		if slices.ContainsFunc(t.Columns[:t.Keys], func(key column.Field) bool { return key.Name == f.Name }) {
			panic(fmt.Sprintf("flow: the key and the value of %s both have a field %s; rename one", name, f.Name))
		}
	}
	return t
}

// packedCodec is for a type whose packed form is never empty.
func packedCodec[T any](user string) *codec {
	c := codecFor[T](user)
	if c.sql.Kind == column.Row && len(c.sql.Fields) == 0 {
		panic(fmt.Sprintf("flow: %s can't use a struct with no fields; use a bool", user))
	}
	return c
}

// Fits reports whether a table with these columns and so many keys is the same.
func (t *LedgerTable) Fits(columns []column.Field, keys int) bool {
	return keys == t.Keys && column.Type{Fields: columns}.Equal(column.Type{Fields: t.Columns})
}

// Transaction is a function over a ledger's tables.
type Transaction struct {
	Tables []*LedgerTable
	// SpreadsResult says that a result is packed as the fields of its ROW.
	SpreadsResult bool
	NewEvents     func() Events

	result *codec
}

// Events holds some of a transaction's arguments as Go values. Goroutines may share it, each with rows and a Tx of its own.
type Events interface {
	// Reset makes room for so many rows.
	Reset(rows int)
	// Declare takes in an event, and returns the rows that it needs, each once. They last until the Tx is reset.
	Declare(tx *Tx, args []*column.Vector, row int) ([]LedgerRow, error)
	// Run returns the packed result, which lasts as long. It gives those rows values that last until the next call, and
	// that must be dropped after an error.
	Run(tx *Tx, row int, rows []LedgerRow) ([]byte, error)
}

// RegisterTransaction adds a transaction.
func RegisterTransaction[In, Out any](name string, declare func(*Tx, In), body func(*Tx, In) (Out, error), tables []*LedgerTable) *Function {
	in, out, kept := codecFor[In](name), packedCodec[Out](name), ""
	if len(tables) == 0 || slices.Contains(tables, nil) {
		panic(fmt.Sprintf("flow: %s needs its tables; list each that it reads or writes, as made by NewLedgerTable", name))
	}
	for _, t := range tables {
		kept += fmt.Sprint(t.Name, t.Keys, column.Type{Kind: column.Row, Fields: t.Columns})
	}
	t := &Transaction{Tables: tables, SpreadsResult: out.fields != nil, result: out}
	t.NewEvents = func() Events { return &events[In, Out]{in: in, declare: declare, body: body} }
	return register(&Function{Name: name, Transaction: t}, in, out, kept)
}

type events[In, Out any] struct {
	in      *codec
	declare func(*Tx, In)
	body    func(*Tx, In) (Out, error)
	calls   []call[In, Out]
}

type call[In, Out any] struct {
	event  In
	result Out
}

func (e *events[In, Out]) Reset(rows int) {
	clear(e.calls)
	e.calls = slices.Grow(e.calls[:0], rows)[:rows]
}

func (e *events[In, Out]) Declare(tx *Tx, args []*column.Vector, row int) (rows []LedgerRow, err error) {
	defer recovering(&err)
	event := &e.calls[row].event
	if err := e.in.readColumns(args, row, unsafe.Pointer(event)); err != nil {
		return nil, err
	}
	tx.first, tx.failure = len(tx.declared), nil
	e.declare(tx, *event)
	return slices.Clip(tx.declared[tx.first:]), tx.failure
}

func (e *events[In, Out]) Run(tx *Tx, row int, rows []LedgerRow) (packed []byte, err error) {
	defer func() {
		if tx.failure != nil { // it may well have caused the body's own
			err = tx.failure
		}
	}()
	defer recovering(&err)
	c := &e.calls[row]
	tx.rows, tx.written, tx.failure = rows, tx.written[:0], nil
	if c.result, err = e.body(tx, c.event); err != nil {
		return nil, plain(err)
	}
	return tx.pack(&tx.packed, tx.result, unsafe.Pointer(&c.result), false, "the result", ""), nil
}
