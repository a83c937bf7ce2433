package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// analyticCall is a call with OVER. Until its relation is known a placeholder stands for it, whose
// arguments are its keys, order and args. So those follow the query's grouping like any other value.
type analyticCall struct {
	syntax *sql.Expr
	// order has a value for each of syntax.Over.OrderBy.
	keys, order, args []*expr.Expr
	result            column.Type
	// meaning tells it from other calls with the same values, by its function, frame and constants.
	meaning string
}

const analyticPrefix = "OVER #"

func (s *scope) analytic(syntax *sql.Expr) (*expr.Expr, error) {
	if s.analytics == nil {
		return nil, problem("OVER can't stand in "+s.clause, "it belongs in the select list or QUALIFY, and doesn't nest; filter by it in an outer query")
	}
	inner := *s
	inner.analytics, inner.clause = nil, "another call with OVER"
	bindCall := inner.overCall
	if isRanking(syntax.Text) {
		bindCall = inner.rankingCall
	}
	call, err := bindCall(syntax)
	if err != nil {
		return nil, err
	}
	var errs [2]error
	var order []*sql.Expr
	for _, o := range syntax.Over.OrderBy {
		order = append(order, o.Value)
	}
	call.syntax = syntax
	call.keys, errs[0] = inner.bindAll(syntax.Over.PartitionBy)
	call.order, errs[1] = inner.bindAll(order)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	same := func(other *analyticCall) bool {
		return other.meaning == call.meaning && other.window() == call.window() && meaningOf(other.args...) == meaningOf(call.args...)
	}
	number := slices.IndexFunc(*s.analytics, same)
	if number < 0 {
		number, *s.analytics = len(*s.analytics), append(*s.analytics, call)
	}
	return expr.Placeholder(analyticPrefix+strconv.Itoa(number), call.result, slices.Concat(call.keys, call.order, call.args)...), nil
}

// window is the same for calls that share their PARTITION BY and ORDER BY.
func (a *analyticCall) window() string {
	text := meaningOf(a.keys...) + meaningOf(a.order...)
	for _, o := range a.syntax.Over.OrderBy {
		text += fmt.Sprint(o.Descending, o.NullsFirst)
	}
	return text
}

// analysed applies the calls with OVER, window by window, and then QUALIFY. It rebinds the clauses over the result.
func (s *scope) analysed(r *relation, l *clauses) (*relation, error) {
	for {
		lists := pointers(l.items, l.qualify, l.order)
		calls, placeholders := s.nextWindow(lists)
		if calls == nil {
			r.filters = append(r.filters, expressions(l.qualify)...)
			return r, nil
		}
		carried := take(r, 0, "", slices.Concat(readAround(lists, placeholders), anchorExpressions(r.anchors))...).values
		apply := s.overWindow
		if isRanking(calls[0].syntax.Text) {
			apply = s.ranked
		}
		out, err := apply(r, calls, carried)
		if err != nil {
			return nil, err
		}
		moved := pairUp(slices.Concat(carried, placeholders), slices.Concat(out.carried, out.results))
		for _, v := range lists {
			v.Expr, _ = v.Replace(moved)
		}
		r = out.relation
	}
}

// nextWindow returns the calls that the next operator answers, with their values as they now stand.
// Rankings come last and one at a time, as the others' event time may not outlive them.
func (s *scope) nextWindow(values []*value) (calls []*analyticCall, placeholders []*expr.Expr) {
	for _, rankings := range []bool{false, true} {
		for _, v := range values {
			v.Walk(func(e *expr.Expr) bool {
				digits, isCall := strings.CutPrefix(e.Name(), analyticPrefix)
				if !isCall || !e.HasPlaceholder() {
					return true
				}
				number, _ := strconv.Atoi(digits)
				call, args := *(*s.analytics)[number], e.Args()
				call.keys, call.order, call.args = args[:len(call.keys)], args[len(call.keys):][:len(call.order)], args[len(call.keys)+len(call.order):]
				known := slices.ContainsFunc(placeholders, func(other *expr.Expr) bool { return other.ID() == e.ID() })
				if !known && isRanking(call.syntax.Text) == rankings && (calls == nil || !rankings && call.window() == calls[0].window()) {
					calls, placeholders = append(calls, &call), append(placeholders, e)
				}
				return false
			})
		}
		if calls != nil {
			break
		}
	}
	return calls, placeholders
}

// readAround returns the columns that some values read, outside the given placeholders.
func readAround(values []*value, placeholders []*expr.Expr) (parts []*expr.Expr) {
	answered := pairUp(placeholders, placeholders)
	for _, v := range values {
		v.Walk(func(e *expr.Expr) bool {
			isColumn := e.Index() >= 0 || e.LooksUp()
			if isColumn {
				parts = append(parts, e)
			}
			return !isColumn && answered[e.ID()] == nil
		})
	}
	return parts
}
