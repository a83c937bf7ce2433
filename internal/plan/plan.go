// Package plan turns SQL into plans: it resolves names, checks types, and splits each query
// into a gateway's part and the cloud's. Plans never change, and hold no working memory.
//
// Views and subqueries are expanded in place. What is left of a simple query is a chain of stages,
// each of which filters and computes rows and then may group or order them. Any other query is a
// Graph of operators, over simple queries that feed it.
package plan

import (
	"slices"

	"github.com/blinklist/blinklist/internal/aggregate"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/internal/sql"
)

// Limits on plans, beside those on SQL text and on expressions.
const (
	MaxColumns = 1000
	MaxQueries = 256
	// MaxPanes bounds the panes of one window, all of which are merged for each result.
	MaxPanes = 10_000
	// MaxCopies bounds the windows of one row, where the row is copied for each.
	MaxCopies = 100
)

// Job is a compiled job file.
type Job struct {
	Name, Text string
	Settings   Settings
	Where      Where
	Tables     []*Table
	Queries    []*Query
	Lookups    []*Lookup
	// Plugins must be bound before any row reaches them.
	Plugins []*plugins.Plugin
}

// Kind says where a query's result goes.
type Kind int

// The kinds of query.
const (
	View     Kind = iota // CREATE MATERIALIZED VIEW
	Insert               // INSERT INTO a sink on each gateway
	Print                // the final bare SELECT
	Deliver              // INSERT INTO a sink, computed in the cloud. It has a Graph, whose feeds are of the kind View.
	Transact             // all of CREATE LEDGER STREAM. It has such a Graph too, but no result: see ledger.go.
)

// Query is one continuous query. It is over one table, its Source, unless it has a Graph.
type Query struct {
	// Name is the view's, the sink's (with "#2" and so on if repeated), or "result".
	// A feed's is its owner's, with "/1" and so on.
	Name    string
	Kind    Kind
	Source  *Table
	Columns []column.Field // the result
	Shipped []column.Field // what crosses the link at the partials cut
	// Sink is an INSERT's. Key is its PRIMARY KEY, in Columns, and Completes says that it has _complete too.
	Sink      *Table
	Key       []int
	Completes bool
	// Reply, in a Deliver, has gateways write its rows in place of the cloud.
	Reply *Reply
	// Graph makes the result from feeds, which are among the job's queries and have this one as Owner.
	Graph *Graph
	Owner *Query
	// Local, in a feed, is the part of its owner's graph that runs for each gateway apart: on the
	// gateway, or in the cloud on its behalf. Its Root is a node of that graph.
	Local *Graph
	// Unbounded names each part of its state that nothing but the data limits.
	Unbounded []string
	// NeedsCloud says why an Insert can't run on a gateway alone, if it can't.
	NeedsCloud string
	// RowColumns cross the link at the rows cut. They are the source's columns that are read after
	// the filters, in the order of their names. RowSources has their places in the source.
	RowColumns []column.Field
	RowSources []int
	// RowsPane is what those rows have for a pane: the version of the job if it has plug-ins, whose modules must finish them.
	RowsPane int64

	// A view's options. They say how it runs and not what it means, so the Fingerprint leaves them out.
	Pin      string // "partials", "rows" or "raw", or "" if the gateway chooses
	Priority bool
	// Backfill asks for all history, and NoHistory not even for what a new query catches up with.
	Backfill, NoHistory bool

	// ReadsArrival says that the result depends on when messages reached their gateway.
	ReadsArrival bool
	Aggregates   bool
	// Window is set if it aggregates by window, or is a feed whose graph needs its watermark.
	// Its output is then shipped by pane.
	Window *Window
	Scope  []ScopeKey
	// Fingerprint changes with the query's meaning, and so with what its stored state means.
	Fingerprint string
	// Tail, with Print, is what can run only once the input has ended. It reads Columns.
	Tail *Select

	// Input reads the source's Columns, and has a Grouping if the query aggregates.
	Input Stage
	// Output reads the finished groups, if the query aggregates.
	Output Transform

	source *sql.Source
	at     sql.Position
}

// Error returns an *sql.Error at the query's statement.
func (q *Query) Error(message, hint string) error { return q.source.Error(q.at, message, hint) }

// ScopeKey is a grouping key, or a column of a query with no aggregate, that says which gateways a
// row can come from.
type ScopeKey struct {
	Key    string // "gateway" or "label.<name>"
	Column int    // in Shipped, or -1 if no shipped column holds the value
}

// Relation is a finite table for a Select to read.
type Relation struct {
	Name    string
	Columns []column.Field
	Hidden  int // how many of the last columns SELECT * leaves out
	// Table, if not nil, is the one whose Columns come first. It gives the rows their event time.
	Table *Table
}

// Select is a query over finite relations.
type Select struct {
	// The stages read the Relation named From, unless there is a Graph to read.
	From    string
	Graph   *Graph
	Columns []column.Field
	// Stages feed one another. Each but the last has a Grouping or an Order.
	Stages []Stage
}

// Stage transforms rows, and then does at most one of grouping and ordering.
type Stage struct {
	Transform
	Grouping *Grouping
	Order    *Order

	at sql.Position // of what groups or orders
	// until are the keys that tell when a group is final, where it is not by window.
	until []Anchor
	// early is the condition of EMIT WHEN, over finished groups.
	early *expr.Expr
	// unordered, with an Order, is the relation of the transform's outputs.
	unordered *relation
}

// Transform is the work on single rows, in the order of its fields.
type Transform struct {
	Filters    []*expr.Expr
	Expansions []Expansion
	Windows    *Windows
	// LaterFilters and Outputs may read the expansions' columns, and the window's if Windows.Copies.
	LaterFilters []*expr.Expr
	Outputs      []*expr.Expr
	Columns      []column.Field // of Outputs
}

// Expansion repeats a row for each element of an array. It adds two columns, the element and its
// place from 1. The first expansion's come after the input's columns and the three of a window.
type Expansion struct {
	Array *expr.Expr
	// On, if not nil, says which elements count.
	On *expr.Expr
	// Outer keeps a row that has no such element, with NULLs.
	Outer bool

	what string // for people, unless it is an UNNEST
}

// Expressions returns all that the transform evaluates after its Filters.
func (t *Transform) Expressions() []*expr.Expr {
	all := slices.Concat(t.LaterFilters, t.Outputs)
	for _, x := range t.Expansions {
		if all = append(all, x.Array); x.On != nil {
			all = append(all, x.On)
		}
	}
	return all
}

// Windows leaves out the rows that have no time, and so no window.
type Windows struct {
	Window
	Time int // the input's column
	// Copies says that a row is repeated for each of its windows, with window_start, window_end
	// and window_time after the input's columns.
	Copies bool

	lag int64 // that of the time column
	// paces says that the query has no window of its own, and that these only divide a feed into panes.
	paces bool
}

// Grouping aggregates a transform's outputs, of which the keys come first.
//
// A partial group has the keys, and then each state's partial columns. A finished group has
// the keys, each call's result, and, if grouped by window, the window's three columns.
type Grouping struct {
	Keys []column.Field
	// Calls[0] is always COUNT(*), which tells when a group's rows have all been retracted.
	Calls []Call
	// States are what the calls read. Several calls may share one.
	States []State
	// Global says that there is one group, even of no rows.
	Global bool

	byWindow bool
}

// Call is one aggregate of a Grouping.
type Call struct {
	aggregate.Function
	Text  string
	Reads int // among the States

	id expr.ID
}

// State is what a Grouping keeps for one aggregate or more.
type State struct {
	aggregate.State
	Text  string // of the first call that reads it
	Args  []int  // among the transform's outputs
	First int    // where its columns start in a partial group
}

// Columns returns the state's columns in a batch of partial groups.
func (s *State) Columns(b *column.Batch) []*column.Vector {
	return b.Columns[s.First:][:len(s.Partial)]
}

// Partial returns the columns of a partial group.
func (g *Grouping) Partial() []column.Field {
	fields := append([]column.Field(nil), g.Keys...)
	for _, state := range g.States {
		for _, f := range state.Partial {
			fields = append(fields, column.Field{Name: state.Text + "." + f.Name, Type: f.Type})
		}
	}
	return fields
}

// Order sorts a transform's outputs, and keeps a range of them. With no keys it keeps their order.
type Order struct {
	Keys   []OrderKey
	Offset int64
	Limit  int64 // or -1
}

// OrderKey is one key of an Order.
type OrderKey struct {
	Column                 int
	Descending, NullsFirst bool
}
