package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

// isReserved reports whether the cloud adds a column of this name to windowed views.
func isReserved(name string) bool {
	return name == "_complete" || name == "_missing" || name == "_missing_count" || name == "_missing_first"
}

// addQuery completes a query from its relation, and adds it to the job.
func (c *compiler) addQuery(q *Query, r *relation) error {
	if q.source = c.source; strings.Contains(q.Name, "@") {
		return q.Error("the name "+q.Name+" has an @", "such names are kept for the queries of a job's other versions: rename it")
	}
	for _, v := range r.columns {
		if q.Sink == nil && isReserved(v.name) {
			return c.source.Error(v.syntax.Start(), "the column name "+v.name+" is reserved", "windowed views have such a column already: rename this one with AS")
		}
	}
	for n, name := 2, q.Name; slices.ContainsFunc(c.job.Queries, func(other *Query) bool { return other.Name == q.Name }); n++ {
		if q.Name = fmt.Sprintf("%s#%d", name, n); q.Kind == View {
			return q.Error("there is already a query named "+name, "rename the view")
		}
	}
	if q.Kind == Insert && r.fleetWide != "" {
		q.NeedsCloud = "it reads " + r.fleetWide + ", a materialized view that combines the rows of several gateways"
	}
	r, err := c.takeTail(q, r)
	if err != nil {
		return err
	}
	if q.Columns = fields(r.columns); q.Kind != Deliver && c.isSimple(q, r) {
		err = c.planSimple(q, r)
	} else {
		err = c.planGraph(q, r)
	}
	if err == nil {
		err = q.checkPlaces()
	}
	if c.job.Queries = append(c.job.Queries, q); q.Graph != nil {
		c.job.Queries = append(c.job.Queries, q.Graph.Feeds...)
	}
	if err == nil && len(c.job.Queries) > MaxQueries {
		return q.Error(fmt.Sprintf("there are more than %d queries, counting each table that one reads", MaxQueries), "split them into several jobs")
	}
	return err
}

// isSimple reports whether a query is at most one aggregate of one table, whose panes are all of its state.
func (c *compiler) isSimple(q *Query, r *relation) bool {
	if r.origin != nil || len(r.stages) != 1 {
		return r.origin == nil && len(r.stages) == 0
	}
	switch stage := r.stages[0]; {
	case stage.Grouping == nil || stage.early != nil && q.Kind != View || r.window != nil:
		return false
	case stage.Grouping.byWindow:
		return true
	default:
		return stage.until == nil && c.job.Settings.StateTTL == 0
	}
}

// planSimple gives the first stage to the gateway, and the transform after a grouping to the cloud.
func (c *compiler) planSimple(q *Query, r *relation) error {
	stages, err := c.finish(r)
	if err != nil {
		return err
	}
	if q.read(r.table, stages[0]); !q.Aggregates {
		q.findScope(q.Input.Outputs)
	} else {
		q.Output = stages[1].Transform
		q.findScope(q.Input.Outputs[:len(q.Input.Grouping.Keys)])
		if q.Window == nil {
			q.Unbounded = unboundedGroups(q.Input.Grouping, false)
		}
	}
	q.Fingerprint = q.fingerprint()
	return nil
}

// takeTail leaves to a printed query's Tail all from its first ORDER BY or LIMIT on, and returns the rest.
func (c *compiler) takeTail(q *Query, r *relation) (*relation, error) {
	first := slices.IndexFunc(r.stages, func(s Stage) bool { return s.Order != nil })
	if first < 0 {
		return r, nil
	}
	if last := r.stages[len(r.stages)-1]; q.Kind != Print && last.Order != nil && last.Order.Limit < 0 {
		return nil, q.source.Error(last.at, "ORDER BY without LIMIT is not supported in a streaming query", "order the view's rows when you query it")
	}
	if q.Kind != Print {
		return r, nil
	}
	stages, err := c.finish(r)
	if err != nil {
		return nil, err
	}
	q.Tail = tailOf(q.Name, stages[first:])
	if r = stages[first].unordered.clone(); len(r.columns) == 0 { // the tail only counts rows, but a result needs a column
		r.columns = []value{{name: "row", Expr: expr.Integer(column.Boolean, 1)}}
	}
	return r, nil
}

// read makes a stage the gateway's part of the query.
func (q *Query) read(source *Table, input Stage) {
	q.Source, q.Input, q.Shipped = source, input, input.Columns
	if g := input.Grouping; g != nil {
		if q.Aggregates, q.Shipped = true, g.Partial(); g.byWindow {
			q.Window = &input.Windows.Window
		}
	}
	source.Windowed = source.Windowed || input.Windows != nil
	q.findReads()
}

// findScope looks among the first shipped columns for those that say which gateways a row can come from.
func (q *Query) findScope(shipped []*expr.Expr) {
	for i, key := range scopesOf(shipped, q.Source.scopes()) {
		if key != "" && shipped[i].Index() == q.Source.gatewayKey {
			q.Scope = append(q.Scope, ScopeKey{key, -1})
		} else if key != "" {
			q.Scope = append(q.Scope, ScopeKey{key, i})
		}
	}
}

// tailOf returns stages as a Select whose input has already been through the first transform.
func tailOf(name string, stages []Stage) *Select {
	first := stages[0]
	first.Transform = Transform{Columns: first.Columns}
	for i, e := range stages[0].Outputs {
		first.Outputs = append(first.Outputs, e.Computed(i))
	}
	return &Select{From: name, Columns: stages[len(stages)-1].Columns, Stages: append([]Stage{first}, stages[1:]...)}
}

// fingerprint names stored state, so what goes into it must change only with that state's meaning.
// An expression's ID covers the definitions of the columns that it reads. The topic is left out,
// so that a view keeps its rows when its table gains one.
func (q *Query) fingerprint() string {
	t := q.Source
	text := fmt.Appendf(nil, "%q %q %q%s", t.Name, t.Options["connector"], t.Options["format"], t.KeyMeaning()+t.placeMeaning())
	for _, transform := range []Transform{q.Input.Transform, q.Output} {
		text = append(text, transform.meaning()...)
	}
	if w := q.Input.Windows; w != nil {
		text = fmt.Appendf(text, "\nwindow %v %x %v", q.Window, t.Values[w.Time].ID(), q.Scope)
	}
	if g := q.Input.Grouping; g != nil {
		text = append(text, g.meaning()...)
	}
	for _, f := range q.Shipped {
		text = fmt.Appendf(text, "\nships %q", f.Type)
	}
	for _, f := range q.RowColumns {
		text = fmt.Appendf(text, "\nreads %q", f.Name)
	}
	for _, f := range q.Columns {
		text = fmt.Appendf(text, "\ngives %q %q", f.Name, f.Type)
	}
	return digest(text)
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

func meaningOf(list ...*expr.Expr) string {
	text := []byte{'\n'}
	for _, e := range list {
		text = fmt.Appendf(text, " %x", e.ID())
	}
	return string(text)
}

func (t *Transform) meaning() string {
	text := meaningOf(t.Filters...) + meaningOf(t.LaterFilters...) + meaningOf(t.Expressions()...)
	for _, x := range t.Expansions {
		text += fmt.Sprint(" ", x.Outer, x.On != nil)
	}
	if w := t.Windows; w != nil {
		text += fmt.Sprint(w.Window, w.Copies)
	}
	return text
}

func (g *Grouping) meaning() string {
	text := fmt.Sprint("\ngroup ", len(g.Keys), g.byWindow)
	for _, call := range g.Calls {
		text += fmt.Sprintf(" %x", call.id)
	}
	return text
}
