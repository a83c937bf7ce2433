package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/sql"
)

// A job's ledger is three kinds of query. One of the kind Transact has the feeds that bring events, and no state. Each table
// has a view that holds its rows, and each stream one that keeps its results. To all else, tables and results are sources in the cloud.

// LedgerRole says what a Table is to the job's ledger, if anything.
type LedgerRole int

// LedgerRows change, and LedgerResults are only added to.
const (
	LedgerRows LedgerRole = iota + 1
	LedgerResults
)

// The places of the columns of a stream's results.
const (
	ResultNumber = iota
	ResultTime
	ResultGateway
	ResultCommitted
	ResultReason
	ResultEvent
	ResultValue
)

// IsLedgerView reports whether a query is the view that a table or stream has under its own name.
func (q *Query) IsLedgerView() bool {
	return q.Owner == nil && q.Source != nil && q.Source.Ledger != 0 && q.Name == q.Source.Name
}

// HoldsLedgerRows reports whether a query's state is one of the ledger's tables. Any other reads those by a feed.
func (q *Query) HoldsLedgerRows() bool {
	return q.Owner == nil && q.Source != nil && q.Source.Ledger == LedgerRows
}

// IsOfLedger reports whether a query, or its owner, is a part of the ledger or reads one.
func (q *Query) IsOfLedger() bool {
	return q.whole().Kind == Transact || slices.ContainsFunc(q.whole().Parts(), func(part *Query) bool { return part.Source.Ledger != 0 })
}

func (c *compiler) createLedgerTable(s *sql.CreateLedgerTable) error {
	if exists, err := c.exists(s.Name, s.IfNotExists); exists {
		return err
	}
	derived := slices.ContainsFunc(s.Columns, func(d sql.ColumnDefinition) bool { return d.Computed != nil || d.Metadata != nil || d.Type.Declares() })
	if derived || s.Watermark != nil || s.Options != nil {
		return c.source.Error(s.Name.At, "a ledger's table has only plain columns and a PRIMARY KEY", "remove the rest; only transactions write to it")
	}
	keys := len(s.PrimaryKey)
	leads := func(key sql.Name, d sql.ColumnDefinition) bool { return key.Text == d.Name.Text }
	if keys == 0 || keys >= len(s.Columns) || !slices.EqualFunc(s.PrimaryKey, s.Columns[:keys], leads) {
		return c.source.Error(s.Name.At, "a ledger's table starts with the columns of its PRIMARY KEY, and has at least one more", "list the key's columns first, in its order")
	}
	t, err := c.ledgerSource(&sql.CreateTable{Name: s.Name, Columns: s.Columns}, LedgerRows)
	if err != nil {
		return err
	}
	in := takeAll(t.relation(), 0, "ledger")
	r := over(changing{in}, len(in.columns), in.relation)
	t.LedgerKeys, r.columns, r.changes, c.relations[t.Name] = keys, in.named(), Updates, r
	c.job.Queries[len(c.job.Queries)-1].Fingerprint += fmt.Sprint(" keys ", keys)
	return nil
}

// ledgerSource declares a table or a stream's results, and adds the view of its name.
func (c *compiler) ledgerSource(definition *sql.CreateTable, role LedgerRole) (*Table, error) {
	name := definition.Name
	if strings.HasPrefix(name.Text, "_") {
		return nil, c.source.Error(name.At, "the names of a ledger's tables and streams can't start with _", "such names are kept for Blinklist's own views")
	}
	t, err := c.table(definition)
	if err != nil {
		return nil, err
	}
	t.Ledger, t.Options["connector"], t.Options[RunsOnOption] = role, "ledger", "cloud"
	r := t.relation()
	for i := range r.columns {
		r.columns[i].syntax = &sql.Expr{At: name.At}
	}
	c.relations[t.Name] = r
	return t, c.addQuery(&Query{Name: t.Name, Kind: View, at: name.At}, r)
}

// changing is the origin of a ledger's table, whose feeds bring retractions.
type changing struct{ input }

func (o changing) lower(l *lowering, d *demand) (*Node, error) {
	n, err := nesting(o).lower(l, d)
	if err == nil {
		n.walk(func(each *Node) bool {
			each.Changes = Updates
			return true
		})
	}
	return n, err
}

func (c *compiler) createLedgerStream(s *sql.CreateLedgerStream) error {
	if _, err := c.exists(s.Name, false); err != nil {
		return err
	}
	f, err := c.transaction(s.Function)
	if err != nil {
		return err
	}
	r, err := c.query(s.Query)
	if err != nil {
		return err
	}
	if r.origin != nil || r.stages != nil || r.window != nil || r.table.Ledger != 0 {
		return c.source.Error(s.Query.At, "a ledger's events are the rows of one source, which may be filtered, computed and expanded",
			"a transaction is never taken back, and windows, aggregates and joins can be; for a union, give each side a stream of its own")
	}
	args, err := f.Conform(s.Function.Text, expressions(r.columns))
	if err != nil {
		return c.place(s.Query.At, err)
	}
	values := unnamed(args...)
	for i, parameter := range f.Parameters {
		values[i].name = parameter.Name
	}
	events, err := c.transform(r, values, false)
	if err != nil {
		return err
	}
	results, err := c.ledgerSource(resultsOf(s.Name, f), LedgerResults)
	c.streams = append(c.streams, &LedgerStream{Function: f, Results: results, Events: &events, source: r.table, at: s.At})
	return err
}

// transaction returns a declared function, all of whose tables the ledger has.
func (c *compiler) transaction(name sql.Name) (*custom.Function, error) {
	f := c.functions[name.Text]
	if f == nil {
		return nil, c.source.Error(name.At, "there is no function "+name.Text, sql.Choices(name.Text, "functions", slices.Sorted(maps.Keys(c.functions))))
	}
	if f.Transaction == nil {
		return nil, c.source.Error(name.At, name.Text+" is not a transaction", "register it with flow.NewTransaction")
	}
	for _, wanted := range f.Transaction.Tables {
		if !slices.ContainsFunc(c.job.Queries, func(q *Query) bool {
			return q.HoldsLedgerRows() && q.Name == wanted.Name && wanted.Fits(q.Source.Columns, q.Source.LedgerKeys)
		}) {
			return nil, c.source.Error(name.At, fmt.Sprintf("%s needs a table %s that the ledger lacks, or has with other types", f.Name, wanted.Name),
				fmt.Sprintf("before this, write CREATE LEDGER TABLE %s %s", wanted.Name, SpellLedgerTable(wanted.Columns, wanted.Keys)))
		}
	}
	return f, nil
}

// SpellLedgerTable returns a table's definition, for people to read.
func SpellLedgerTable(columns []column.Field, keys int) string {
	row := column.Type{Kind: column.Row, Fields: columns}.String()
	return fmt.Sprintf("(%s, PRIMARY KEY (%s))", row[len("ROW<"):len(row)-1], nameList(columns[:keys]))
}

// ExplainLedger says what the ledger's view of a table or stream is, for people to read.
func (t *Table) ExplainLedger() string {
	if t.Ledger == LedgerRows {
		return "ledger table " + t.Name + " " + SpellLedgerTable(t.Columns, t.LedgerKeys) + ": its rows never expire"
	}
	return "ledger stream " + t.Name + ": each outcome is kept for the view.ttl"
}

func resultsOf(name sql.Name, f *custom.Function) *sql.CreateTable {
	text, event := column.Type{Kind: column.String}, f.Parameters[0].Type
	if f.Spread {
		event = column.Type{Kind: column.Row, Fields: f.Parameters}
	}
	t := &sql.CreateTable{Name: name}
	for _, field := range []column.Field{
		ResultNumber: {Name: "number", Type: column.Type{Kind: column.BigInt}}, ResultTime: {Name: "decided_at", Type: column.Type{Kind: column.Timestamp, Precision: 6}},
		ResultGateway: {Name: "gateway", Type: text}, ResultCommitted: {Name: "committed", Type: column.Type{Kind: column.Boolean}},
		ResultReason: {Name: "reason", Type: text}, ResultEvent: {Name: "event", Type: event}, ResultValue: {Name: "result", Type: f.Result},
	} {
		t.Columns = append(t.Columns, sql.ColumnDefinition{Name: sql.Name{At: name.At, Text: field.Name}, Type: field.Type})
	}
	time := t.Columns[ResultTime].Name
	t.Watermark = &sql.Watermark{Column: time, Value: &sql.Expr{Kind: sql.Identifier, At: time.At, Text: time.Text}}
	return t
}
