package plan

import (
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/aggregate"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sequence/session"
)

// partitionKey returns the place in PARTITION BY of a value of the sessions' rows, or -1.
func (o *sessioning) partitionKey(e *expr.Expr) int {
	e, covered := e.Replace(o.backward)
	return slices.IndexFunc(o.keys, func(key *expr.Expr) bool { return covered && key.ID() == e.ID() })
}

func (o *sessioning) isBound(v value) bool {
	return slices.ContainsFunc(o.out.results, func(bound *expr.Expr) bool { return bound.ID() == v.ID() })
}

// identifiedBy reports whether rows with the same keys are in the same session.
func (o *sessioning) identifiedBy(keys []value) bool {
	for _, wanted := range o.out.keys {
		if !slices.ContainsFunc(keys, func(key value) bool { return o.partitionKey(key.Expr) == o.partitionKey(wanted) }) {
			return false
		}
	}
	return slices.ContainsFunc(keys, o.isBound)
}

// withBounds adds all of the session's bounds to keys that imply them.
func (o *sessioning) withBounds(keys []value) []value {
	if !o.identifiedBy(keys) {
		return keys
	}
	return slices.Concat(keys, unnamed(o.out.results...))
}

// isFurther reports whether a key divides a session.
func (o *sessioning) isFurther(key value) bool {
	return !o.isBound(key) && o.partitionKey(key.Expr) < 0
}

func (o *sessioning) furtherKeys(keys []value) []value {
	return slices.DeleteFunc(slices.Clone(keys), func(key value) bool { return !o.isFurther(key) })
}

// rowValues returns what a grouping takes from each row, beside its session.
func (o *sessioning) rowValues(keys []value, calls []call) []*expr.Expr {
	values := expressions(o.furtherKeys(keys))
	for _, c := range calls {
		values = append(values, c.Args...)
	}
	return values
}

// merges reports whether each group lies in one session, and can be aggregated before its bounds are known.
func (o *sessioning) merges(r *relation, keys []value, calls []call) bool {
	if r.window != nil || r.expansions != nil || !o.identifiedBy(keys) {
		return false
	}
	_, onRows := splitCovered(r.filters, keys)
	return !slices.ContainsFunc(append(onRows, o.rowValues(keys, calls)...), func(e *expr.Expr) bool {
		_, covered := e.Replace(o.backward)
		return !covered
	})
}

// splitCovered tells the filters that read only some keys from the rest.
func splitCovered(filters []*expr.Expr, keys []value) (onKeys, rest []*expr.Expr) {
	d := &demand{filters: filters}
	onKeys = d.push(pairUp(expressions(keys), expressions(keys)))
	return onKeys, d.filters
}

// splitFilters tells the filters that must wait for the merged groups from those that go by rows. One on a further key
// goes by rows if a key or an argument is computed, as it may be what keeps that from failing.
func (o *sessioning) splitFilters(filters []*expr.Expr, keys []value, calls []call) (onKeys, onRows []*expr.Expr) {
	if !slices.ContainsFunc(o.rowValues(keys, calls), func(e *expr.Expr) bool { return e.Index() < 0 && e.Constant() == nil }) {
		return splitCovered(filters, keys)
	}
	onKeys, rest := splitCovered(filters, slices.DeleteFunc(slices.Clone(keys), o.isFurther))
	for _, filter := range rest {
		if _, covered := filter.Replace(o.backward); covered {
			onRows = append(onRows, filter)
		} else {
			onKeys = append(onKeys, filter)
		}
	}
	return onKeys, onRows
}

// onInput returns a call over the sessions' input, that passes over the rows which some filters
// leave out. Those rows still hold their session together.
func (o *sessioning) onInput(f *formula, c call, filters []*expr.Expr) call {
	if len(filters) > 0 {
		c = f.filtered(c, filters)
	}
	if c.Args = expressions(movedValues(unnamed(c.Args...), o.backward)); o.paned.changes != Appends {
		c.Function = c.Retractable()
	}
	return c
}

// mergeSessions is group for sessions that merge. It aggregates rows by pane, as a gateway can, and
// gives a machine each pane's partial results at the time of its first row. It carries the further keys.
func (c *compiler) mergeSessions(r *relation, keys []value, calls []call) (*relation, map[expr.ID]*expr.Expr, error) {
	var f formula
	o, results, partials := r.sessions(), []value(nil), []value(nil)
	time, pane := o.paned.window.time, o.paned.window.Size
	paneCalls := []call{f.aggregate("MIN", time.Expr), f.aggregate("MAX", time.Expr)}
	onKeys, onRows := o.splitFilters(r.filters, keys, calls)
	var merged []aggregate.Function
	for _, each := range append([]call{countAll()}, calls...) {
		if known := len(results); include(&results, value{Expr: each.placeholder}) < known {
			continue
		}
		each = o.onInput(&f, each, onRows)
		partial := each.partial()
		paneCalls, partials, merged = append(paneCalls, partial), append(partials, value{Expr: partial.placeholder}), append(merged, each.Function)
	}
	further := o.furtherKeys(keys)
	guarded := slices.Clone(further)
	for i := 0; i < len(guarded) && len(onRows) > 0; i++ { // so the rows that are left out share one group
		guarded[i].Expr = f.guarded(guarded[i].Expr, onRows)
	}
	if f.err != nil {
		return nil, nil, c.place(o.at, f.err)
	}
	onInput := movedValues(guarded, o.backward)
	panes, byPane, err := c.group(o.paned, o.at, slices.Concat(unnamed(o.keys...), onInput, unnamed(o.paned.window.columns[0])), paneCalls)
	if err != nil {
		return nil, nil, err
	}
	first := time.widened(0, pane)
	first.Expr = byPane[paneCalls[0].placeholder.ID()]
	panes.anchors = []anchor{first}
	out, err := c.sequenced(panes, sequencing{
		at: o.at, what: "merge " + o.explain("panes", o.keys), meaning: fmt.Sprint("merge sessions ", o.gap, meaningOf(expressions(results)...)),
		keys: expressions(movedValues(unnamed(o.keys...), byPane)), time: first.Expr, carried: expressions(movedValues(onInput, byPane)),
		args:    expressions(movedValues(append(unnamed(paneCalls[1].placeholder), partials...), byPane)),
		results: append(o.boundFields(), fields(results)...), logic: session.Merge(o.gap, merged),
	})
	if err != nil {
		return nil, nil, err
	}
	grouped := pairUp(slices.Concat(o.out.results, expressions(results), expressions(further)), slices.Concat(out.results, out.carried))
	for _, key := range keys {
		if i := o.partitionKey(key.Expr); i >= 0 {
			grouped[key.ID()] = out.keys[i]
		}
	}
	next := out.relation
	next.origin, next.anchors = mergingPanes{next.origin, pane}, o.anchors(out.results)
	if onRows != nil {
		onKeys = append(onKeys, f.call(">", results[0].Expr, expr.Integer(column.BigInt, 0)))
	}
	next.filters = expressions(movedValues(unnamed(onKeys...), grouped))
	return next, grouped, c.place(o.at, f.err)
}

// partial returns the call whose result is this one's partial result, as a ROW.
func (c call) partial() call {
	f := aggregate.Function{Args: c.Args, State: c.State, Result: column.Type{Kind: column.Row, Fields: c.State.Partial}}
	f.Results = func(a aggregate.Accumulator, groups []int32, into *column.Vector, _ func(string)) {
		for _, group := range groups {
			a.Export(group, into.Children)
			into.AppendNested()
		}
	}
	return call{Function: f, placeholder: expr.Placeholder(c.placeholder.Name(), f.Result, c.placeholder.Args()...)}
}

// mergingPanes is the origin of mergeSessions. A session may end within a pane, so it can't wait for panes to be final.
type mergingPanes struct {
	origin
	pane int64
}

func (m mergingPanes) lower(l *lowering, d *demand) (*Node, error) {
	d.used = slices.Repeat([]bool{true}, len(d.used)) // a further key divides the rows even if nothing reads it
	n, err := m.origin.lower(l, d)
	if err != nil {
		return nil, err
	}
	n.Operation.(*Sequence).Ahead = m.pane
	n.Inputs[0].Inputs[0].Operation.(*Aggregate).AtOnce = true
	return n, nil
}
