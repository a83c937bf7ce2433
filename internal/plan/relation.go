package plan

import (
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// relation is a table, view or subquery: some finished stages, and an open one that later
// clauses add to. Many queries may share one, so it is copied and never changed.
type relation struct {
	// At the bottom is an origin or, if that is nil, the Table or Relation with this name.
	origin      origin
	originWidth int
	from        string
	table       *Table
	stages      []Stage

	// The open stage reads width columns, then three for a window, and then its expansions'.
	width      int
	filters    []*expr.Expr
	expansions []Expansion
	window     *windowed
	columns    []value
	// anchors place its rows in time, whether or not they are among its columns.
	anchors []anchor
	// unsettled is set if they come from LEAD.
	unsettled *unsettled
	changes   Changes
	// beneath is the size of the origin's inputs.
	beneath int
	// fleetWide names a materialized view among its inputs that combines the rows of all gateways.
	fleetWide string
	// live says that one of its tables is no file.
	live bool
}

// value is a bound expression with a name.
type value struct {
	*expr.Expr
	name   string
	hidden bool      // from SELECT *
	syntax *sql.Expr // for errors
	// owner is the name or alias of the table that it comes from, in a FROM clause.
	owner string
	// shadowed says that it can be named only with its owner, as USING has merged it with another.
	shadowed bool
}

// windowed is a window that a relation's rows are assigned to.
type windowed struct {
	Window
	time    anchor
	columns []*expr.Expr // as in WindowFields
	grouped bool         // it was written in GROUP BY, and not in FROM
	at      sql.Position
}

func (r *relation) clone() *relation {
	clone := *r
	clone.stages, clone.filters, clone.columns = slices.Clip(r.stages), slices.Clip(r.filters), slices.Clip(r.columns)
	clone.expansions, clone.anchors = slices.Clip(r.expansions), slices.Clip(r.anchors)
	return &clone
}

func (r *relation) names() (names []string) {
	for _, v := range r.columns {
		names = append(names, v.name)
	}
	return names
}

// hides reports whether SELECT * leaves out a column of this name. The relation may be nil.
func (r *relation) hides(name string) bool {
	return r != nil && slices.ContainsFunc(r.columns, func(v value) bool { return v.hidden && v.name == name })
}

func (r *relation) size() int {
	size := r.beneath + sizeOf((&Transform{Expansions: r.expansions}).Expressions())
	for _, stage := range r.stages {
		size += sizeOf(stage.Filters) + sizeOf(stage.Expressions()) + 1
	}
	return size + sizeOf(r.filters) + sizeOf(expressions(r.columns))
}

func sizeOf(list []*expr.Expr) (size int) {
	for _, e := range list {
		size = min(size+e.Size(), expr.MaxSize+1)
	}
	return size
}

func expressions(values []value) (list []*expr.Expr) {
	for _, v := range values {
		list = append(list, v.Expr)
	}
	return list
}

func fields(values []value) (list []column.Field) {
	for _, v := range values {
		list = append(list, column.Field{Name: v.name, Type: v.Type})
	}
	return list
}

func (r *relation) readsWindow(e *expr.Expr) bool {
	return r.window != nil && e.ReadsBetween(r.width, r.width+len(WindowFields))
}

// transform finishes the open stage's work on single rows. Unless they go on to be aggregated
// by window, rows are copied for each of their windows even if nothing reads its columns.
func (c *compiler) transform(r *relation, outputs []value, byWindow bool) (Transform, error) {
	t := Transform{Filters: r.filters, Expansions: r.expansions, Outputs: expressions(outputs), Columns: fields(outputs)}
	if first := slices.IndexFunc(r.filters, func(e *expr.Expr) bool { return e.Reads(r.width) }); first >= 0 {
		t.Filters, t.LaterFilters = r.filters[:first], r.filters[first:]
	}
	if r.window == nil {
		return t, nil
	}
	copies := !byWindow || slices.ContainsFunc(t.Expressions(), r.readsWindow)
	if copies && r.window.Size > MaxCopies*r.window.Slide {
		hint := "use a longer slide"
		if c.job != nil {
			hint += "; or GROUP BY window_start, window_end, and use them nowhere inside an aggregate or another key"
		}
		return t, c.source.Error(r.window.at, fmt.Sprintf("this would copy each row into more than %d windows", MaxCopies), hint)
	}
	t.Windows = &Windows{Window: r.window.Window, Time: r.window.time.Index(), Copies: copies, lag: r.window.time.lag}
	return t, nil
}

// then returns the relation that reads the result of r's open stage, now finished.
func (r *relation) then(finished Stage, width int) *relation {
	return &relation{
		origin: r.origin, originWidth: r.originWidth, from: r.from, table: r.table, stages: append(slices.Clip(r.stages), finished), width: width,
		changes: Updates, beneath: r.beneath, fleetWide: r.fleetWide, live: r.live,
	}
}

// finish returns all of a relation's stages.
func (c *compiler) finish(r *relation) ([]Stage, error) {
	last, err := c.transform(r, r.columns, false)
	return append(slices.Clip(r.stages), Stage{Transform: last}), err
}

// rename gives a relation's columns the names that follow a view's name or an alias.
func (c *compiler) rename(r *relation, names []sql.Name) (*relation, error) {
	if len(names) == 0 {
		return r, nil
	}
	visible := slices.DeleteFunc(slices.Clone(r.columns), func(v value) bool { return v.hidden })
	if len(names) != len(visible) {
		return nil, c.source.Error(names[0].At, fmt.Sprintf("there are %d names for %d columns", len(names), len(visible)),
			"give one name for each column, or use AS in the query")
	}
	r = r.clone()
	r.columns = visible
	for i, name := range names {
		visible[i].name, visible[i].syntax = name.Text, &sql.Expr{At: name.At}
	}
	return r, nil
}
