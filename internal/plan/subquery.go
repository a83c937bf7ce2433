package plan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// subquery is a join that answers a subquery. Until its relation is known a placeholder stands for
// it, whose arguments are what it needs of the outer query. So those follow that query's grouping.
type subquery struct {
	syntax *sql.Expr
	// bound is what the syntax stands for, which may take several joins.
	bound *expr.Expr
	kind  string // of the join
	rows  *relation
	// outer names the placeholder's first arguments, for the conditions that are correlated.
	outer      []value
	correlated []*sql.Expr
	// complete gives the join its other conditions, and returns the answer. It takes the other arguments, as the join's columns.
	complete func(j *joining, args []*expr.Expr) (*expr.Expr, error)
}

const subqueryPrefix = "SUBQUERY #"

func (s *scope) subquery(syntax *sql.Expr) (*expr.Expr, error) {
	if s.subqueries == nil {
		return nil, misplacedSubquery()
	}
	if i := slices.IndexFunc(*s.subqueries, func(q *subquery) bool { return q.syntax == syntax }); i >= 0 {
		return (*s.subqueries)[i].bound, nil
	}
	tested := syntax.Args
	if len(tested) > 0 && tested[0].Kind == sql.Call && tested[0].Text == "ROW" {
		tested = tested[0].Args
	}
	args, err := s.bindAll(tested)
	if err != nil {
		return nil, err
	}
	defer s.forgetLocals(len(s.locals))
	defer func(outer []value) { s.enclosing = outer }(s.enclosing)
	s.enclosing = slices.Concat(s.enclosing, s.relation.columns)
	in, err := s.correlate(syntax)
	if err != nil {
		return nil, err
	}
	var e *expr.Expr
	first := len(*s.subqueries)
	if syntax.Text == "SCALAR" {
		e, err = s.scalar(in)
	} else {
		e, err = s.membership(in, args)
	}
	for _, q := range (*s.subqueries)[first:] {
		q.syntax, q.bound = syntax, e
	}
	return e, err
}

func misplacedSubquery() error {
	return problem("a subquery is not supported here", "it can stand in WHERE, HAVING, ORDER BY and the select list, outside aggregates and OVER; select it in an inner query")
}

// expect returns the placeholder of a join.
func (s *scope) expect(q *subquery, t column.Type, args []*expr.Expr) *expr.Expr {
	*s.subqueries = append(*s.subqueries, q)
	return expr.Placeholder(subqueryPrefix+strconv.Itoa(len(*s.subqueries)-1), t, append(expressions(q.outer), args...)...)
}

// nextSubquery returns one of the placeholders in some values that holds no other, and its number.
func nextSubquery(list ...*expr.Expr) (placeholder *expr.Expr, number int) {
	for _, e := range slices.Backward(list) {
		e.Walk(func(part *expr.Expr) bool {
			if digits, is := strings.CutPrefix(part.Name(), subqueryPrefix); is && part.HasPlaceholder() {
				placeholder = part
				number, _ = strconv.Atoi(digits)
			}
			return true
		})
	}
	return placeholder, number
}

// checkSubqueries refuses those that are needed before they can be answered.
func (s *scope) checkSubqueries(l *clauses) error {
	early := expressions(slices.Concat(l.qualify, l.early))
	for _, call := range *s.analytics {
		early = slices.Concat(early, call.keys, call.order, call.args)
	}
	if placeholder, number := nextSubquery(early...); placeholder != nil {
		return s.place((*s.subqueries)[number].syntax.At, misplacedSubquery())
	}
	return nil
}

// filter is where for conditions that may have subqueries.
func (s *scope) filter(conditions []*sql.Expr) (err error) {
	s.clause, s.subqueries = "WHERE", new([]*subquery)
	var waiting []value
	for _, syntax := range conditions {
		e, err := s.condition(syntax)
		if err != nil {
			return err
		}
		if syntax.Kind == sql.Subquery && syntax.Text == "IN" {
			e = e.Args()[0] // UNKNOWN is as good as FALSE here
		}
		if e.HasPlaceholder() {
			waiting = append(waiting, value{Expr: e})
		} else {
			s.relation.filters = append(s.relation.filters, e)
			s.relation.noteKnown(e)
		}
	}
	if s.relation, err = s.answered(s.relation, pointers(waiting), nil); err == nil {
		s.relation.filters = append(s.relation.filters, expressions(waiting)...)
	}
	return err
}

// answered joins a relation with the subqueries of some values. It rebinds those, and the others, over the result.
func (s *scope) answered(r *relation, values, others []*value) (*relation, error) {
	for all := slices.Concat(values, others); ; {
		var list []*expr.Expr
		for _, v := range values {
			list = append(list, v.Expr)
		}
		placeholder, number := nextSubquery(list...)
		if placeholder == nil {
			return r, nil
		}
		q, args, left := (*s.subqueries)[number], placeholder.Args(), r.clone()
		left.columns = unnamed(slices.Concat(args, expressions(r.columns), readAround(all, []*expr.Expr{placeholder}))...)
		for i, v := range q.outer {
			v.Expr = args[i]
			left.columns[i] = v
		}
		j, joined := s.startJoin(left, q.rows, q.kind)
		for _, syntax := range q.correlated {
			if err := j.add(joined, syntax); err != nil {
				return nil, err
			}
		}
		forward := j.sides[0].forward()
		answer, err := q.complete(j, expressions(joined.relation.columns[len(q.outer):len(args)]))
		if err != nil {
			return nil, s.place(q.syntax.At, err)
		}
		j.finish(joined.relation)
		joined.relation.columns, forward[placeholder.ID()] = movedValues(r.columns, forward), answer
		for _, v := range all {
			v.Expr, _ = v.Replace(forward)
		}
		r = joined.relation
		if err := s.spend(q.syntax.At, r.size()); err != nil {
			return nil, err
		}
	}
}
