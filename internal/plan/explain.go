package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

// Explain returns the query's steps on each side of the link, for people to read.
func (q *Query) Explain() (gateway, cloud []string) {
	for i, part := range q.Parts() {
		if part.Source.IsReadByCloud() {
			cloud = append(cloud, part.ExplainInput(i)...)
		} else {
			gateway = append(gateway, part.ExplainInput(i)...)
		}
	}
	if q.Graph != nil {
		cloud = append(cloud, q.Graph.Root.explain(q.Graph.Feeds)...)
	} else if q.Aggregates {
		merge := "merge the partial results"
		if q.Window != nil {
			merge += " of each window"
		}
		cloud = append(append(append(cloud, merge), q.Output.explainFilters()...), q.Output.explainOutputs())
	}
	switch {
	case q.Kind == Transact:
		return gateway, cloud
	case q.Kind == View:
		return gateway, append(cloud, "keep the view "+q.Name)
	case q.Kind == Print:
		return gateway, append(append(cloud, q.Tail.explain()...), "print the result")
	case q.Reply != nil:
		return gateway, append(cloud, "send each row to its gateway, which writes it to "+q.Sink.Name)
	case cloud != nil || q.Kind == Deliver:
		return gateway, append(cloud, "write to "+q.Sink.Name)
	default:
		return append(gateway, "write to "+q.Sink.Name), nil
	}
}

// ExplainInput returns the steps of one of a query's Parts, which has this place among them.
func (q *Query) ExplainInput(number int) []string {
	steps := append([]string{"read " + q.Source.Name}, q.Input.explainFilters()...)
	if q.Owner != nil {
		steps[0] = fmt.Sprintf("input %d: %s", number+1, steps[0])
	}
	shipped := "ship the rows"
	if q.Aggregates {
		steps, shipped = append(steps, q.Input.explainGrouping()), "ship the partial results"
	} else {
		steps = append(steps, q.Input.explainOutputs())
	}
	if q.Local != nil {
		steps, shipped = append(steps, q.explainLocal()...), "ship the changes to the result"
	}
	if q.Kind == Insert || q.Source.IsReadByCloud() {
		return steps
	}
	return append(steps, shipped)
}

// explain lists an operator's steps after those of its inputs, which are indented if there are several.
func (n *Node) explain(feeds []*Query) (steps []string) {
	if feed := LocalFeed(feeds, n); feed >= 0 {
		return []string{fmt.Sprint("take input ", feed+1)}
	}
	for _, input := range n.Inputs {
		for i, step := range input.explain(feeds) {
			if len(n.Inputs) > 1 {
				step = []string{"- ", "  "}[min(i, 1)] + step
			}
			steps = append(steps, step)
		}
	}
	return append(steps, n.steps...)
}

// ExplainSink returns what the cloud writes for an INSERT, for people to read.
func (q *Query) ExplainSink() []string {
	var key []column.Field
	for _, i := range q.Key {
		key = append(key, q.Columns[i])
	}
	switch {
	case key != nil:
		return []string{"upserts and deletes by " + nameList(key) + ", early results included"}
	case q.Changes() == Appends:
		return []string{"appends, as they come"}
	default:
		return []string{"appends, each once it is final; late data corrects them by rows that have a _change"}
	}
}

// ExplainOptions returns what a view's options mean, for people to read.
func (q *Query) ExplainOptions() []string {
	if len(q.GatewayParts()) == 0 {
		return nil
	}
	lines := []string{"offload: auto, so each gateway picks the cut", "priority: no", "backfill: no"}
	if q.Pin != "" {
		lines[0] = "offload: pinned to " + q.Pin
	}
	if q.Priority {
		lines[1] = "priority: yes, it goes ahead of any backlog"
	}
	if q.Backfill {
		lines[2] = "backfill: yes, it starts with each gateway's raw history"
	}
	return lines
}

// ExplainCuts returns what crosses the link at each cut, for people to read.
func (q *Query) ExplainCuts() (lines []string) {
	if q.Graph != nil {
		for i, feed := range q.Graph.Feeds {
			for _, line := range feed.ExplainCuts() {
				lines = append(lines, fmt.Sprintf("input %d: %s", i+1, line))
			}
		}
		return lines
	}
	if q.Source.IsReadByCloud() {
		return []string{"nothing crosses a link, as the cloud reads " + q.Source.Name}
	}
	partials, rows := "each result row: "+nameList(q.Shipped), "each row that passes the filters: "+nameList(q.RowColumns)
	if q.Owner != nil {
		partials = "each selected row: " + nameList(q.Shipped)
	}
	if g := q.Input.Grouping; g != nil {
		parts := slices.Clone(g.Keys)
		for _, state := range g.States {
			if state.Grows {
				state.Text += " (every distinct value)"
			}
			parts = append(parts, column.Field{Name: state.Text})
		}
		partials = "each changed group: " + nameList(parts)
	}
	raw := "raw ships every message of " + q.Source.Name + ", once for all of its views"
	if q.Priority {
		raw = "raw is never used for a priority view"
	}
	if q.Local != nil {
		partials, rows, raw = "the changes to the result", "the state once, and then "+partials, "raw is never used for state that is kept in order"
	}
	return []string{"partials ships " + partials, "rows ships " + rows, raw}
}

func nameList(fields []column.Field) string {
	var names []string
	for _, f := range fields {
		names = append(names, f.Name)
	}
	return cmp.Or(strings.Join(names, ", "), "no columns, only their number")
}

func (s *Select) explain() (steps []string) {
	if s == nil {
		return nil
	}
	steps = []string{"wait for the input to end"}
	for _, stage := range s.Stages {
		switch steps = append(steps, stage.explainFilters()...); {
		case stage.Grouping != nil:
			steps = append(steps, stage.explainGrouping())
		case stage.Order != nil:
			steps = append(steps, stage.explainOrder()...)
		default:
			steps = append(steps, stage.explainOutputs())
		}
	}
	return steps
}

func (t *Transform) explainFilters() (steps []string) {
	add := func(filters []*expr.Expr) {
		for _, filter := range filters {
			steps = append(steps, "keep rows where "+filter.String())
		}
	}
	add(t.Filters)
	for _, x := range t.Expansions {
		steps = append(steps, cmp.Or(x.what, "repeat rows for each element of "+x.Array.String()))
	}
	if w := t.Windows; w != nil && !w.paces {
		step := "put rows in windows of " + spell(w.Size)
		if w.Cumulative {
			step += ", growing by " + spell(w.Slide)
		} else if w.Slide != w.Size {
			step += ", one every " + spell(w.Slide)
		}
		if w.Offset != 0 {
			step += ", offset by " + spell(w.Offset)
		}
		if w.Slide != w.Size && !w.Copies {
			step += ", sharing panes of " + spell(w.Pane)
		}
		steps = append(steps, step)
	}
	add(t.LaterFilters)
	return steps
}

func (t *Transform) explainOutputs() string {
	items := make([]string, len(t.Outputs))
	for i, e := range t.Outputs {
		if items[i] = e.String(); items[i] != t.Columns[i].Name {
			items[i] += " AS " + t.Columns[i].Name
		}
	}
	return "select " + strings.Join(items, ", ")
}

func (s *Stage) explainGrouping() string {
	var calls, keys []string
	for _, call := range s.Grouping.Calls {
		calls = append(calls, call.Text)
	}
	if s.Grouping.byWindow {
		keys = append(keys, "window")
	}
	for _, key := range s.Outputs[:len(s.Grouping.Keys)] {
		keys = append(keys, key.String())
	}
	if len(keys) == 0 {
		return "aggregate " + strings.Join(calls, ", ")
	}
	return "aggregate " + strings.Join(calls, ", ") + " by " + strings.Join(keys, ", ")
}

func (s *Stage) explainOrder() (steps []string) {
	keys := make([]string, len(s.Order.Keys))
	for i, key := range s.Order.Keys {
		if keys[i] = s.Outputs[key.Column].String(); key.Descending {
			keys[i] += " DESC"
		}
	}
	if len(keys) > 0 {
		steps = append(steps, "order by "+strings.Join(keys, ", "))
	}
	if s.Order.Offset > 0 {
		steps = append(steps, fmt.Sprintf("offset %d", s.Order.Offset))
	}
	if s.Order.Limit >= 0 {
		steps = append(steps, fmt.Sprintf("limit %d", s.Order.Limit))
	}
	return steps
}
