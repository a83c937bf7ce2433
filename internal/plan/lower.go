package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

// A feed with no window of its own is shipped in panes of these lengths. A quiet gateway reports
// its watermark at their ends, for as long as a timer waits.
const (
	rowPane   = time.Minute
	groupPane = 15 * time.Minute
)

// lowering turns relations into the nodes of one graph.
type lowering struct {
	*compiler
	graph     *Graph
	unbounded []string
	// waits says that results are held back until they are final, which takes a watermark.
	waits bool
}

func (c *compiler) planGraph(q *Query, r *relation) (err error) {
	l := &lowering{compiler: c, graph: &Graph{Scope: []string{"gateway"}}, waits: q.Waits()}
	g, outputs := l.graph, expressions(r.columns)
	for _, a := range datedOnly(r.anchors) {
		g.Anchors, outputs = append(g.Anchors, Anchor{len(outputs), a.before, a.after}), append(outputs, a.Expr)
	}
	if g.Root, err = l.relation(r, outputs, g.Anchors != nil); err != nil {
		return err
	}
	if q.Key != nil && (g.Root.Changes != Appends || q.Completes) { // the rows of one key must meet, to tell which is the latest
		keys := make([]string, len(q.Key))
		for i, key := range q.Key {
			keys[i] = g.Root.scopes[key]
		}
		l.partition(keys)
	}
	feedKind := q.Kind
	if q.Kind == View || q.Kind == Deliver {
		g.findLocal(l.waits)
		feedKind = View
	}
	if !l.waits && g.Anchors == nil && g.Root.Changes != Appends && l.unbounded == nil && g.Root.accumulates() {
		l.unbounded = append(l.unbounded, "its rows can change and belong to no window, so the cloud keeps them all, whatever the view.ttl")
	}
	q.Graph, q.Unbounded, q.Fingerprint = g, slices.Compact(l.unbounded), digest(fmt.Append(nil, g.Root.fingerprint(), q.Columns, g.Anchors, g.Scope, g.localMeaning()+q.sinkMeaning()))
	allTimed := !slices.ContainsFunc(g.Feeds, func(feed *Query) bool { return feed.Window == nil })
	for i, feed := range g.Feeds {
		feed.Name, feed.Kind, feed.Owner, feed.source, feed.at = fmt.Sprintf("%s/%d", q.Name, i+1), feedKind, q, q.source, q.at
		// A graph's state comes from all of its feeds, so they are kept or replaced together.
		feed.Fingerprint, q.ReadsArrival = q.Fingerprint, q.ReadsArrival || feed.ReadsArrival
		if slices.ContainsFunc(c.job.Queries, func(other *Query) bool { return other.Name == feed.Name }) {
			return q.Error("there is already a query named "+feed.Name+", and an input of this one needs that name", "rename it")
		}
		for i := 0; i < len(g.Scope) && allTimed; i++ {
			feed.Scope = append(feed.Scope, ScopeKey{g.Scope[i], -1})
		}
	}
	return nil
}

// accumulates reports whether a node gives ever more rows, and no key's expiry takes them back.
func (n *Node) accumulates() bool {
	switch n.Operation.(type) {
	case *Aggregate, *Rank, *Sequence, *Twins:
		return n.Changes != Updates
	default:
		return n.Changes != Updates || slices.ContainsFunc(n.Inputs, (*Node).accumulates)
	}
}

func (n *Node) fingerprint() string {
	text := fmt.Appendf(nil, "%T %s %d", n.Operation, n.meaning, n.Changes)
	for _, input := range n.Inputs {
		text = fmt.Append(text, " ", input.fingerprint())
	}
	return digest(text)
}

// input lowers what an origin takes, with more filters. The values that are not used are NULL.
func (l *lowering) input(in input, filters []*expr.Expr, used []bool, timed bool) (*Node, error) {
	r, outputs := in.relation.clone(), slices.Clone(in.values)
	r.filters = append(r.filters, filters...)
	for i, e := range outputs {
		if !used[i] {
			outputs[i] = expr.Null(e.Type)
		}
	}
	return l.relation(r, outputs, timed)
}

// relation returns the node that gives some values of a relation's rows.
func (l *lowering) relation(r *relation, outputs []*expr.Expr, timed bool) (n *Node, err error) {
	if l.waits && r.unsettled != nil && r.unsettled.combined {
		return l.hold(r, outputs)
	}
	r = r.clone()
	r.columns = nil
	for _, e := range outputs {
		r.columns = append(r.columns, value{name: e.Computed(0).Name(), Expr: e})
	}
	stages, err := l.finish(r)
	if err != nil {
		return nil, err
	}
	if first := stages[0]; len(stages) > 1 {
		timed = first.until != nil
	}
	timed = timed || stages[0].Windows != nil
	if r.origin == nil && l.job != nil {
		n, err = l.feed(r.table, stages[0], timed)
		stages = stages[1:]
	} else {
		n, err = l.bottom(r, &stages[0].Transform, timed)
	}
	for i := 0; i < len(stages) && err == nil; i++ {
		n, err = l.stage(n, stages[i])
	}
	return n, err
}

// bottom returns what a relation's first transform reads, and takes from that the filters which it applies.
func (l *lowering) bottom(r *relation, first *Transform, timed bool) (*Node, error) {
	if r.origin == nil {
		columns := fields(l.relations[r.from].columns)
		return &Node{Operation: &Read{Relation: r.from}, Columns: columns, scopes: make([]string, len(columns))}, nil
	}
	d := &demand{filters: first.Filters, used: make([]bool, r.originWidth), timed: timed}
	for _, e := range first.Expressions() {
		e.MarkColumns(d.used)
	}
	if w := first.Windows; w != nil {
		d.used[w.Time] = true
	}
	n, err := r.origin.lower(l, d)
	first.Filters = d.filters
	return n, err
}

// feed gives the gateways a table's first stage, and returns the node with that stage's result.
func (l *lowering) feed(table *Table, stage Stage, timed bool) (*Node, error) {
	input, rest := Stage{Transform: stage.Transform, Grouping: stage.Grouping}, stage
	pace := tumbling(groupPane)
	if stage.Grouping == nil {
		var shipped []value // each once, and no constants
		rest.Transform = Transform{Columns: stage.Columns}
		for _, e := range stage.Outputs {
			if e.Constant() == nil {
				e = e.Computed(include(&shipped, value{Expr: e}))
			}
			rest.Outputs = append(rest.Outputs, e)
		}
		pace, input.Outputs, input.Columns = tumbling(rowPane), expressions(shipped), fields(shipped)
	}
	if timed = timed && table.EventTime >= 0; timed && input.Windows == nil {
		input.Windows = &Windows{Window: pace, Time: table.EventTime, paces: true}
	}
	feed := &Query{}
	if feed.read(table, input); timed && feed.Window == nil {
		feed.Window = &pace
	}
	feed.Columns = feed.Shipped
	feed.Fingerprint = feed.fingerprint()
	number := slices.IndexFunc(l.graph.Feeds, func(other *Query) bool { return other.Fingerprint == feed.Fingerprint })
	if number < 0 {
		number, l.graph.Feeds = len(l.graph.Feeds), append(l.graph.Feeds, feed)
	}
	read := &Node{
		Operation: &Read{Feed: number}, Columns: feed.Shipped, scopes: scopesOf(input.Outputs, table.scopes()),
		steps: []string{fmt.Sprint("take input ", number+1)}, meaning: feed.Fingerprint,
	}
	if stage.Grouping != nil {
		return l.aggregate(read, stage, nil)
	}
	return l.stage(read, rest)
}

func (l *lowering) stage(in *Node, stage Stage) (*Node, error) {
	t := &stage.Transform
	if stage.Grouping != nil {
		return l.aggregate(in, stage, t)
	}
	n := &Node{
		Operation: t, Inputs: []*Node{in}, Columns: t.Columns, Changes: in.Changes,
		steps: t.explainFilters(), meaning: t.meaning(), scopes: scopesOf(t.Outputs, in.scopes),
	}
	if o := stage.Order; o != nil && (o.Limit >= 0 || o.Offset > 0) {
		// A later stage counts on the width of this one, so the rows' numbers are left out.
		unnumbered := Stage{Transform: Transform{Columns: t.Columns}}
		for i, e := range t.Outputs {
			unnumbered.Outputs = append(unnumbered.Outputs, e.Computed(i))
		}
		return l.stage(l.rank(n, &Rank{Order: *o, Function: "ROW_NUMBER"}), unnumbered)
	}
	return n, nil
}

// aggregate groups the rows that a transform gives or, with none, merges partial groups.
func (l *lowering) aggregate(in *Node, stage Stage, t *Transform) (*Node, error) {
	g := stage.Grouping
	a := &Aggregate{Grouping: g, Transform: t, Until: stage.until, Early: stage.early}
	n := &Node{Operation: a, Inputs: []*Node{in}, Columns: slices.Clone(g.Keys), Changes: Revises, meaning: g.meaning() + stage.meaning()}
	if n.steps, n.scopes = []string{"merge the partial results"}, in.scopes; t != nil {
		n.steps, n.scopes = append(t.explainFilters(), stage.explainGrouping()), scopesOf(t.Outputs, in.scopes)
	}
	for _, call := range g.Calls {
		n.Columns = append(n.Columns, column.Field{Name: call.Text, Type: call.Result})
	}
	if stage.early != nil {
		n.meaning += meaningOf(stage.early)
	}
	switch w := stage.Windows; {
	case g.byWindow && w.Size/w.Pane > maxGraphPanes:
		return nil, l.source.Error(stage.at, fmt.Sprintf("these windows have %d panes each, and the limit is %d unless they are the whole query", w.Size/w.Pane, maxGraphPanes),
			"use a longer slide or step")
	case g.byWindow:
		a.Window, a.Lag, a.Until, n.Columns = &w.Window, w.lag, nil, append(n.Columns, WindowFields...)
		l.waitFor(a.Lag)
	case a.Until == nil:
		n.Changes = Updates
		l.unbounded = append(l.unbounded, unboundedGroups(g, l.expires(in))...)
	default:
		l.waitFor(slices.MinFunc(a.Until, func(a, b Anchor) int { return cmp.Compare(a.After, b.After) }).After)
	}
	n.scopes = append(slices.Clone(n.scopes[:len(g.Keys)]), make([]string, len(n.Columns)-len(g.Keys))...)
	l.partition(n.scopes)
	return n, nil
}

// expires reports whether the state that is made from some rows has a time to live. That of rows
// which are updated has none: it goes when they do.
func (l *lowering) expires(in *Node) bool {
	return l.job == nil || l.job.Settings.StateTTL > 0 || in.Changes == Updates
}

func unboundedGroups(g *Grouping, expires bool) (parts []string) {
	if len(g.Keys) > 0 && !expires {
		parts = append(parts, "the aggregate keeps a group for every "+nameList(g.Keys))
	}
	for _, state := range g.States {
		if state.Grows {
			parts = append(parts, state.Text+" keeps every distinct value")
		}
	}
	return parts
}

// scopesOf returns Node.scopes for a transform's outputs, given those of its input.
func scopesOf(outputs []*expr.Expr, input []string) []string {
	scopes := make([]string, len(outputs))
	for i, e := range outputs {
		if e.Index() >= 0 && e.Index() < len(input) {
			scopes[i] = input[e.Index()]
		}
	}
	return scopes
}

// partition narrows the graph's Scope to what an operator's keys keep apart. A gateway has one value of each label.
func (l *lowering) partition(keys []string) {
	if slices.Contains(keys, "gateway") {
		return
	}
	was := l.graph.Scope
	l.graph.Scope = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(keys))), func(key string) bool {
		return key == "" || !slices.Contains(was, key) && !slices.Contains(was, "gateway")
	})
}
