// Package sql parses Flink's SQL dialect into a syntax tree, and points at mistakes in it.
package sql

import "github.com/blinklist/blinklist/internal/column"

// Limits on SQL text.
const (
	MaxTextBytes  = 256 << 10
	maxStatements = 1000
	MaxNameBytes  = 256
	// MaxDepth bounds the nesting of parentheses, subqueries and types, and chains of operators.
	MaxDepth = 200
)

// Name is a name or a string, and where it was written. Its Text is empty if it was left out.
type Name struct {
	At   Position
	Text string
}

// Statement is a *CreateTable, *CreateView, *CreateFunction, *CreateLedgerTable, *CreateLedgerStream, *Insert, *Set or *Select.
type Statement interface{ statement() }

func (*CreateTable) statement() {}
func (*CreateView) statement()  {}
func (*Insert) statement()      {}
func (*Set) statement()         {}
func (*Select) statement()      {}

// CreateTable is CREATE TABLE.
type CreateTable struct {
	Name        Name
	IfNotExists bool
	Columns     []ColumnDefinition
	Watermark   *Watermark
	PrimaryKey  []Name
	Options     []Set
}

// ColumnDefinition is a physical, metadata or computed column.
type ColumnDefinition struct {
	Name     Name
	Type     column.Type
	Metadata *Name // the key
	Computed *Expr
	// Processing says that it was written as PROCTIME(). It is then the metadata of a message's arrival.
	Processing bool
}

// Watermark is WATERMARK FOR Column AS Value.
type Watermark struct {
	Column Name
	Value  *Expr
}

// Set is a SET statement, or one option of a table or view.
type Set struct{ Key, Value Name }

// CreateView is CREATE [MATERIALIZED] VIEW, or one part of a WITH clause.
type CreateView struct {
	At           Position
	Name         Name
	IfNotExists  bool
	Materialized bool
	Columns      []Name
	Options      []Set
	Query        *Select
}

// Insert is INSERT INTO.
type Insert struct {
	At      Position
	Table   Name
	Columns []Name
	Query   *Select
}

// Select is a query.
type Select struct {
	At       Position
	With     []*CreateView
	Distinct bool
	Items    []Item
	From     *From
	Where    *Expr
	Grouped  bool // there is a GROUP BY, if only an empty one
	GroupBy  []*Expr
	// Sets are those of ROLLUP, CUBE and GROUPING SETS, as places in GroupBy. Without those it is nil.
	Sets     [][]int
	Having   *Expr
	Qualify  *Expr
	EmitWhen *Expr
	OrderAt  Position // of ORDER BY, LIMIT or OFFSET, whichever is first
	OrderBy  []Ordering
	Offset   int64
	Limit    int64 // or -1
}

// Item is one entry of a select list.
type Item struct {
	Value *Expr
	Alias Name
}

// Ordering is one entry of ORDER BY.
type Ordering struct {
	Value                  *Expr
	Descending, NullsFirst bool
}

// From is one of the things from Table to Match.
type From struct {
	At     Position
	Table  Name
	Query  *Select
	Window *Window
	Call   *TableCall
	Join   *Join
	Set    *SetOperation
	Unnest *Unnest
	Match  *Match

	AsOf    *Expr // FOR SYSTEM_TIME AS OF
	Alias   Name
	Columns []Name
}

// Window is a call of the table function TUMBLE, HOP, CUMULATE or SESSION.
type Window struct {
	Function    Name
	Data        *From
	PartitionBy []*Expr // with SESSION
	Time        Name
	// Size is a SESSION's gap, and Slide a CUMULATE's step. Those that were left out are nil.
	Size, Slide, Offset *Expr
}

// TableCall is a call of any other table function: NAME(TABLE data [PARTITION BY ...], DESCRIPTOR(time), args).
type TableCall struct {
	Function    Name // in upper case
	Data        *From
	PartitionBy []*Expr
	Time        Name
	Args        []*Expr
}

// Join joins two inputs. A comma and CROSS JOIN are an INNER join with no condition.
type Join struct {
	Kind        string // INNER, LEFT, RIGHT or FULL
	Left, Right *From
	On          *Expr
	Using       []Name
}

// SetOperation is UNION, INTERSECT or EXCEPT.
type SetOperation struct {
	Operator    string
	All         bool
	Left, Right *Select
}

// Unnest is UNNEST(Array), or LATERAL TABLE(Array) of a function that returns one.
type Unnest struct {
	Array      *Expr
	Ordinality bool
}

// Over is the window of an OVER clause, with any name resolved.
type Over struct {
	At          Position
	PartitionBy []*Expr
	OrderBy     []Ordering
	Frame       *Frame // nil if it was left out
}

// Frame is ROWS or RANGE BETWEEN Start AND End.
type Frame struct {
	Range      bool
	Start, End Bound
}

// Bound is one end of a Frame.
type Bound struct {
	// Side is -1 for PRECEDING, 0 for CURRENT ROW and 1 for FOLLOWING.
	Side int
	// Distance is nil for UNBOUNDED and CURRENT ROW.
	Distance *Expr
}

// ExprKind says which fields of an Expr are in use.
type ExprKind int

// The kinds of expression.
const (
	Identifier ExprKind = iota // Text
	Field                      // Args[0].Text
	Star                       // *, or Args[0].*
	Number                     // Text
	Literal                    // Text, to be read as Type; NULL if that is the Type
	Interval                   // Count microseconds
	Months                     // Count months
	Cast                       // Text (CAST or TRY_CAST) of Args[0] to Type
	Call                       // Text, a function or an operator in upper case, of Args
	Subquery                   // Text (EXISTS, IN or SCALAR) of Query; IN has the tested value in Args
)

// Expr is an expression. Special syntax, such as CASE or EXTRACT, is a Call with plain arguments.
type Expr struct {
	Kind  ExprKind
	At    Position
	Text  string
	Args  []*Expr
	Type  column.Type
	Count int64
	// An aggregate's DISTINCT, ORDER BY and FILTER.
	Distinct      bool
	Order, Filter *Expr
	IgnoreNulls   bool
	Over          *Over
	Query         *Select

	height int
}

// Start returns the position of the expression's first token; At is that of its operator.
func (e *Expr) Start() Position {
	if len(e.Args) > 0 {
		return min(e.At, e.Args[0].Start())
	}
	return e.At
}
