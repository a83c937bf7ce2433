package plan

import (
	"math"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sequence"
)

// maxGraphPanes bounds the panes of a window in a Graph, where a changed pane's windows are all made anew.
const maxGraphPanes = 400

// Graph is a tree of operators. Each takes changes to its inputs, and gives the changes to its result.
type Graph struct {
	Root *Node
	// Feeds are the simple queries that it reads. Those with a Window have a watermark.
	Feeds []*Query
	// Anchors place a result in time, if anything does. They are columns of Root, after the query's own.
	Anchors []Anchor
	// Scope lists the ScopeKey.Key that all rows of a result agree in. Gateways that differ in one
	// share no state, and don't wait for each other.
	Scope []string
}

// Parts returns the simple queries that gateways run for a query: its feeds, or itself.
func (q *Query) Parts() []*Query {
	if q.Graph != nil {
		return q.Graph.Feeds
	}
	return []*Query{q}
}

// Changes says how a query's result changes.
func (q *Query) Changes() Changes {
	switch {
	case q.Graph != nil:
		return q.Graph.Root.Changes
	case !q.Aggregates:
		return Appends
	case q.Window != nil:
		return Revises
	default:
		return Updates
	}
}

// Dated reports whether each result belongs to a stretch of time, and so can be complete.
func (q *Query) Dated() bool { return q.Window != nil || q.Graph != nil && q.Graph.Anchors != nil }

// combinesGateways reports whether one result can depend on the rows of several gateways.
func (q *Query) combinesGateways() bool {
	if q.Graph != nil {
		return !slices.Contains(q.Graph.Scope, "gateway")
	}
	return q.Aggregates && !slices.ContainsFunc(q.Scope, func(s ScopeKey) bool { return s.Key == "gateway" })
}

// Changes says when rows are taken back.
type Changes int

// The kinds of change, from the fewest to the most.
const (
	Appends Changes = iota // never
	Revises                // until the watermark passes them, and after that only for late data
	Updates                // at any time
)

// Node is one operator of a Graph.
type Node struct {
	// Operation is a *Read, *Transform, *Union, *Aggregate, *Join, *Rank, *Sequence, *Hold, *Twins, *Enrich or *Transactions.
	// Its type's name is part of the fingerprint.
	Operation any
	Inputs    []*Node
	Columns   []column.Field
	Changes   Changes

	steps   []string // for people
	meaning string   // for the fingerprint
	scopes  []string // for each column: see Table.scopes
}

// Read gives the Shipped columns of a feed or, in a Select, the rows of a Relation.
type Read struct {
	Feed     int
	Relation string
}

// Union gives the rows of all its inputs.
type Union struct{}

// Aggregate gives finished groups. Its input is a Read of partial groups, or else goes through Transform.
type Aggregate struct {
	Grouping  *Grouping
	Transform *Transform
	// Window is set if it groups by window. One is final when the watermark is Lag past its end.
	Window *Window
	Lag    int64
	// Until are the keys that otherwise say when a group is final.
	Until []Anchor
	// Early, if not nil, says of a finished group that it needn't wait until it is final.
	Early *expr.Expr
	// AtOnce says that its consumer wants every change, and does the waiting itself.
	AtOnce bool
}

// Join gives the columns of its two inputs, side by side.
type Join struct {
	// Keys are over each input, and must be equal and not NULL.
	Keys [2][]*expr.Expr
	// Conditions are over both.
	Conditions []*expr.Expr
	// Outer says which inputs' rows are kept when they have no match.
	Outer [2]bool
	// Mark instead gives each left row once, with NULLs and then a BOOLEAN: whether it has a match.
	Mark bool
	// Until are the Keys that say when rows can have no more matches.
	Until    []Anchor
	Interval *Interval
}

// Interval bounds how far apart in time the rows of a match are.
type Interval struct {
	// Times are each input's column. A row has all its matches at After past that.
	Times [2]Anchor
	// The right time less the left is from Low to High.
	Low, High int64
}

// Rank gives the first rows of each partition, and after their columns their number.
type Rank struct {
	Keys  []int
	Order Order
	// Function is ROW_NUMBER, RANK or DENSE_RANK. Unless Numbered, the number is NULL.
	Function string
	Numbered bool
	// Until are the Keys that say when a partition is final.
	Until []Anchor
	// Time is otherwise set if rows are ordered by time, and so says when a row's number is final.
	Time *Anchor
}

// Sequence runs a machine for each key. Its input has the keys, the time, the arguments and the
// carried columns. Its output has results in place of the arguments.
type Sequence struct {
	Keys, Args, Results int
	Logic               sequence.Logic
	// Timed says that the time is an event time. The rows before one are final at Lag past it.
	Timed bool
	Lag   int64
	// Ahead is the part of Lag that timers don't wait for, as rows have come by then and can only be revised.
	Ahead int64
	// AtOnce says that no consumer wants it to wait for the watermark.
	AtOnce bool
}

// Hold does the waiting for all the operators beneath it, which show their results early. It gives
// each row, but for its last column, once that says that it is final.
type Hold struct{ Until Anchor }

// Anchor is a TIMESTAMP column that places rows in time. A row with the value t depends only on
// source rows from t-Before on, and before t+After.
type Anchor struct {
	Column        int
	Before, After int64
}

// Span returns the stretch of event time that a row depends on. It ends at math.MaxInt64 if nothing says.
func Span(anchors []Anchor, columns []*column.Vector, row int) (start, end int64) {
	start, end = math.MinInt64, math.MaxInt64
	for _, a := range anchors {
		if v := columns[a.Column]; !v.Nulls[row] {
			start, end = max(start, v.Ints[row]-a.Before), min(end, v.Ints[row]+a.After)
		}
	}
	return start, end
}
