package plan

import (
	"slices"

	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

func isGroupWindow(key *sql.Expr) bool {
	return key.Kind == sql.Call && (key.Text == "TUMBLE" || key.Text == "HOP" || key.Text == "SESSION")
}

// takeGroupWindow applies a TUMBLE, HOP or SESSION among the keys to the relation, and returns its start, or nil.
func (s *scope) takeGroupWindow(q *sql.Select) (start *expr.Expr, err error) {
	s.clause = "GROUP BY"
	var taken *sql.Expr
	for _, key := range q.GroupBy {
		if !isGroupWindow(key) {
			if err := refusal(key.Text, otherWindows); err != nil && key.Kind == sql.Call {
				return nil, s.place(key.At, err)
			}
			continue
		}
		w, call, err := s.groupWindow(key)
		if err != nil {
			return nil, err
		}
		if taken != nil {
			if first, _, _ := s.groupWindow(taken); first != w || taken.Text != key.Text || nameOf(taken.Args[0]) != call.Time.Text {
				return nil, s.source.Error(key.At, "GROUP BY has a second window", "group by one, and put the other in an outer query")
			}
			continue
		}
		if taken = key; key.Text == "SESSION" {
			if start, err = s.groupSessions(q, call); err != nil {
				return nil, err
			}
			continue
		}
		if err := s.assignWindow(w, call); err != nil {
			return nil, err
		}
		s.relation.window.grouped, start = true, s.relation.window.columns[0]
	}
	return start, nil
}

// keys returns one for each entry of GROUP BY, where a window stands for its start.
func (s *scope) keys(list []*sql.Expr, items []value, start *expr.Expr) (keys []value, err error) {
	plain := *s
	plain.calls, plain.analytics, plain.subqueries = nil, nil, nil
	for _, syntax := range list {
		if isGroupWindow(syntax) {
			keys = append(keys, value{Expr: start})
			continue
		}
		key, err := plain.reference(syntax, items)
		if err != nil {
			return nil, err
		}
		if key.HasPlaceholder() { // by way of an alias or a position
			return nil, s.source.Error(syntax.Start(), "an aggregate can't stand in GROUP BY, nor can OVER or a subquery", "group by the other values of the select list")
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// aggregated groups the scope's relation, applies HAVING, and rebinds the clauses over the groups.
func (s *scope) aggregated(q *sql.Select, keys []value, calls []call, l *clauses) (*relation, error) {
	if s.relation.sessions() != nil && q.EmitWhen != nil {
		return nil, s.source.Error(q.EmitWhen.Start(), "EMIT WHEN is not supported with SESSION", "a session is given when it ends: use HAVING")
	}
	if s.relation.unsettled != nil && q.EmitWhen != nil {
		return nil, s.source.Error(q.EmitWhen.Start(), "EMIT WHEN is not supported after LEAD", "use HAVING, or LAG in place of LEAD")
	}
	sets, keys, err := s.expandSets(q, keys)
	if err != nil {
		return nil, err
	}
	r, grouped, err := s.group(s.relation, q.At, keys, calls)
	if err != nil {
		return nil, err
	}
	for _, values := range l.all() {
		for i, v := range values {
			if err := sets.answer(grouped, v); err != nil {
				return nil, s.place(v.syntax.Start(), err)
			}
			var ok bool
			if values[i].Expr, ok = v.Replace(grouped); !ok {
				culprit := s.ungrouped(v.syntax, grouped)
				name := nameOf(culprit)
				if name == "" {
					name = "this value"
				}
				return nil, s.source.Error(culprit.Start(), name+" is neither grouped nor aggregated", "add it to GROUP BY, or put it in an aggregate such as MAX")
			}
		}
	}
	if len(l.early) > 0 {
		if r.changes == Updates {
			return nil, s.source.Error(l.early[0].syntax.Start(), "EMIT WHEN needs a window", "GROUP BY window_start, window_end")
		}
		r.stages[len(r.stages)-1].early = l.early[0].Expr
	}
	if r, err = s.answered(r, pointers(l.having), pointers(l.items, l.qualify, l.order)); err != nil {
		return nil, err
	}
	r.filters = append(r.filters, expressions(l.having)...)
	return r, nil
}

// ungrouped finds the innermost part of an expression that the groups don't determine.
func (s *scope) ungrouped(syntax *sql.Expr, grouped map[expr.ID]*expr.Expr) *sql.Expr {
	if syntax.Kind == sql.Field {
		return syntax
	}
	for _, arg := range syntax.Args {
		if e, err := s.bind(arg); err == nil {
			if _, ok := e.Replace(grouped); !ok {
				return s.ungrouped(arg, grouped)
			}
		}
	}
	return syntax
}

func (s *scope) distinct(r *relation, at sql.Position, l *clauses) (*relation, error) {
	r, grouped, err := s.group(r, at, l.items, nil)
	if err != nil {
		return nil, err
	}
	for _, values := range [][]value{l.items, l.order} {
		for i, v := range values {
			var ok bool
			if values[i].Expr, ok = v.Replace(grouped); !ok {
				return nil, s.source.Error(v.syntax.Start(), "with DISTINCT, ORDER BY can use only what is selected", "add this to the select list")
			}
		}
	}
	return r, nil
}

// group finishes a relation's open stage with a Grouping. It returns the relation of the finished
// groups, and the column of it that each key, aggregate and window column has become.
func (c *compiler) group(r *relation, at sql.Position, keys []value, calls []call) (*relation, map[expr.ID]*expr.Expr, error) {
	if o := r.sessions(); o != nil {
		if keys = o.withBounds(keys); o.merges(r, keys, calls) {
			return c.mergeSessions(r, keys, calls)
		}
	}
	if r.dividesFirmly(expressions(keys)...) {
		if next, grouped, err := c.groupUnsettled(r, at, keys, calls); next != nil || err != nil {
			return next, grouped, err
		}
	}
	r, keys = r.clone(), withImpliedAnchors(r, keys)
	var outputs []value
	var bounds []*expr.Expr // the window's columns, if it is a key; any one of them gives the others
	for _, key := range keys {
		switch {
		case key.Index() < 0 || !r.readsWindow(key.Expr):
			include(&outputs, key)
		case c.job != nil:
			bounds = r.window.columns
		default: // a single SELECT has no panes, so its rows are copied into their windows
			for _, bound := range r.window.columns {
				include(&outputs, value{Expr: bound})
			}
		}
	}
	// A filter on the window alone can wait for the groups, which lets windows share their panes.
	var deferred []*expr.Expr
	if bounds != nil {
		deferred, r.filters = splitFilters(r, bounds)
	}
	// If a row's part still depends on which of its windows it is in, it has a group for each.
	ownEnd := -1
	if bounds != nil && r.window.Slide < r.window.Size && dependsOnWindow(r, outputs, calls) {
		ownEnd = include(&outputs, value{Expr: bounds[1]})
	}

	grouping := &Grouping{Keys: fields(outputs), Global: len(keys) == 0}
	finished := slices.Clone(outputs)
	for _, call := range append([]call{countAll()}, calls...) {
		if known := len(finished); include(&finished, value{Expr: call.placeholder}) < known {
			continue
		}
		if r.changes != Appends {
			call.Function = call.Retractable()
		}
		grouping.plan(call, finished[len(finished)-1].name, &outputs)
	}
	t, err := c.transform(r, outputs, bounds != nil)
	if err != nil {
		return nil, nil, err
	}
	grouping.byWindow = bounds != nil
	columns := append(expressions(finished), bounds...)
	grouped := map[expr.ID]*expr.Expr{}
	for i, e := range columns {
		grouped[e.ID()] = e.Computed(i)
	}
	anchors := datedOnly(moveAnchors(r.anchors, grouped))
	next := r.then(Stage{Transform: t, Grouping: grouping, at: at, until: placeAnchors(anchors)}, len(columns))
	if next.anchors = anchors; anchors != nil {
		next.changes = Revises
	}
	if ownEnd >= 0 {
		own, err := expr.Call("=", expr.Column(ownEnd, "the group's window_end", bounds[1].Type, "own end"), grouped[bounds[1].ID()])
		if err != nil {
			return nil, nil, c.place(at, err)
		}
		next.filters = append(next.filters, own)
	}
	for _, filter := range deferred {
		e, _ := filter.Replace(grouped)
		next.filters = append(next.filters, e)
	}
	return next, grouped, nil
}

// withImpliedAnchors adds the anchors that are computed from the keys, as a CALENDAR's end is from its start.
func withImpliedAnchors(r *relation, keys []value) []value {
	known := pairUp(expressions(keys), expressions(keys))
	for _, a := range r.anchors {
		if _, implied := a.Replace(known); implied && a.dated && known[a.ID()] == nil {
			keys = append(slices.Clip(keys), value{Expr: a.Expr})
		}
	}
	return keys
}

// isWindowColumn reports whether a value is one of WindowFields, of any kind of window.
func (r *relation) isWindowColumn(e *expr.Expr) bool {
	a, _ := anchorOf(r.anchors, e)
	return a.dated && a.before+a.after > 1
}

// splitFilters tells the filters that read only the window's columns from the rest.
func splitFilters(r *relation, bounds []*expr.Expr) (onWindow, rest []*expr.Expr) {
	columns := map[expr.ID]*expr.Expr{}
	for _, e := range bounds {
		columns[e.ID()] = e
	}
	for _, filter := range r.filters {
		if _, only := filter.Replace(columns); only && r.readsWindow(filter) {
			onWindow = append(onWindow, filter)
		} else {
			rest = append(rest, filter)
		}
	}
	return onWindow, rest
}

func dependsOnWindow(r *relation, keys []value, calls []call) bool {
	all := slices.Concat(r.filters, expressions(keys))
	for _, call := range calls {
		all = append(all, call.Args...)
	}
	return slices.ContainsFunc(all, r.readsWindow)
}
