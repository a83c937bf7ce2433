package plan

import (
	"errors"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/aggregate"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// scope is what the names in an expression can mean.
type scope struct {
	*compiler
	relation *relation
	// aliases are the select list, in the clauses that can name its values.
	aliases      []value
	aliasesFirst bool
	// calls collects the aggregates. Where it is nil they are not allowed, and clause says where that is.
	calls  *[]call
	clause string
	// analytics collects the calls with OVER. Where it is nil they are not allowed.
	analytics *[]*analyticCall
	// subqueries collects the joins that answer those. Where it is nil they are not allowed.
	subqueries *[]*subquery
}

// owned returns the columns of the table or alias that a name stands for, if it is one.
func (s *scope) owned(name *sql.Expr) (columns []value) {
	for _, v := range s.relation.columns {
		if v.shadowed = false; name.Kind == sql.Identifier && v.owner == name.Text {
			columns = append(columns, v)
		}
	}
	return columns
}

// place gives a position to an error from building an expression.
func (c *compiler) place(at sql.Position, err error) error {
	if e, ok := errors.AsType[*expr.Error](err); ok {
		return c.source.Error(at, e.Message, e.Hint)
	}
	return err
}

func (s *scope) bind(syntax *sql.Expr) (*expr.Expr, error) {
	e, err := s.build(syntax)
	if err != nil {
		return nil, s.place(syntax.At, err)
	}
	return e, s.spend(syntax.At, e.Size())
}

func (s *scope) bindAll(list []*sql.Expr) ([]*expr.Expr, error) {
	bound := make([]*expr.Expr, len(list))
	for i, syntax := range list {
		var err error
		if bound[i], err = s.bind(syntax); err != nil {
			return nil, err
		}
	}
	return bound, nil
}

func (s *scope) build(syntax *sql.Expr) (*expr.Expr, error) {
	switch syntax.Kind {
	case sql.Identifier:
		return s.identifier(syntax.Text)
	case sql.Field:
		return s.field(syntax)
	case sql.Number:
		return expr.Number(syntax.Text)
	case sql.Literal:
		return expr.Literal(syntax.Type.Kind, syntax.Text)
	case sql.Interval:
		return expr.Integer(column.Interval, syntax.Count), nil
	case sql.Months:
		return nil, problem("an interval of months or years is not supported here", "add it to a time or subtract it from one; elsewhere use days")
	case sql.Cast:
		e, err := s.bind(syntax.Args[0])
		if err != nil {
			return nil, err
		}
		return expr.Cast(e, syntax.Type, syntax.Text == "TRY_CAST")
	case sql.Call:
		return s.call(syntax)
	case sql.Subquery:
		return s.subquery(syntax)
	default:
		return nil, problem("* is not a value", "it can stand only in a select list and in COUNT(*)")
	}
}

func problem(message, hint string) error { return &expr.Error{Message: message, Hint: hint} }

func (s *scope) identifier(name string) (*expr.Expr, error) {
	lists := [][]value{s.relation.columns, s.aliases}
	if s.aliasesFirst {
		slices.Reverse(lists)
	}
	for _, list := range lists {
		if e, err := find(list, name); e != nil || err != nil {
			return e, err
		}
	}
	if e, err := s.keyword(strings.ToUpper(name)); e != nil || err != nil {
		return e, err
	}
	return nil, s.unknownColumn(name)
}

// keyword returns the value that a word stands for where no column has that name, or nil.
func (s *scope) keyword(word string) (*expr.Expr, error) {
	switch {
	case word == "UNKNOWN":
		return expr.Null(column.Type{Kind: column.Boolean}), nil
	case word == "PI":
		return expr.Call(word)
	case word != "NOW" && s.readsClock(word):
		return s.clock(word)
	default:
		return nil, nil
	}
}

// find returns nil if no value has the name.
func find(values []value, name string) (found *expr.Expr, err error) {
	for _, v := range values {
		if v.name != name || v.shadowed {
			continue
		}
		if found != nil && found.ID() != v.ID() {
			return nil, problem("there are two columns named "+name, "put its table's name or alias before it, or give them different names with AS")
		}
		found = v.Expr
	}
	return found, nil
}

func (s *scope) unknownColumn(name string) error {
	if err := refusal(strings.ToUpper(name), clockFunctions); err != nil && name != "now" {
		return err
	}
	if err := s.outerColumn(name); err != nil {
		return err
	}
	known := s.relation.names()
	for _, v := range s.aliases {
		if !slices.Contains(known, v.name) {
			known = append(known, v.name)
		}
	}
	hint := sql.Choices(name, "columns", known)
	switch {
	case s.relations[s.relation.from].hides(name):
		hint = "* leaves that column out: name it in the inner query, as in SELECT *, " + name
	case isReserved(name):
		hint = "only a query of a windowed materialized view has it, by `blinklist query`; a sink gets _complete by declaring that column, with no value in the INSERT"
	case s.relation.table != nil && s.relation.window == nil && len(s.relation.stages) == 0 && isWindowField(name):
		hint = "it comes from a window: write FROM TABLE(TUMBLE(TABLE name, DESCRIPTOR(time_column), size))"
	}
	return problem("there is no column "+name, hint)
}

func (s *scope) field(syntax *sql.Expr) (*expr.Expr, error) {
	name, owner := syntax.Text, syntax.Args[0]
	if columns := s.owned(owner); columns != nil {
		if e, err := find(columns, name); e != nil || err != nil {
			return e, err
		}
		if !slices.Contains(s.relation.names(), owner.Text) {
			return nil, s.unknownColumn(name)
		}
	}
	row, err := s.bind(owner)
	if err != nil {
		return nil, err
	}
	if row.Type.Kind != column.Row {
		return nil, problem("a value of type "+row.Type.String()+" has no field "+name, "only a ROW has fields; an array's element is array[1]")
	}
	var known []string
	for i, f := range row.Type.Fields {
		if known = append(known, f.Name); f.Name == name {
			return row.Field(i), nil
		}
	}
	return nil, problem("there is no field "+name, sql.Choices(name, "fields", known))
}

func (s *scope) call(syntax *sql.Expr) (*expr.Expr, error) {
	name := syntax.Text
	months := slices.IndexFunc(syntax.Args, func(arg *sql.Expr) bool { return arg.Kind == sql.Months })
	switch {
	case s.functions[name] != nil:
		return s.customCall(syntax)
	case syntax.Over != nil:
		return s.analytic(syntax)
	case isRanking(name):
		return nil, problem(name+" needs a window", "write "+name+"() OVER (PARTITION BY keys ORDER BY value)")
	case aggregate.Known(name):
		return s.aggregate(syntax)
	case isGroupingFunction(name):
		return s.groupingFunction(syntax)
	case isSessionFunction(name):
		return s.sessionBound(syntax)
	case isWindowFunction(name):
		return s.windowBound(syntax)
	case name == "CASE OF":
		return s.caseOf(syntax.Args)
	case !expr.Known(name) && !s.readsClock(name):
		return nil, unknownFunction(name)
	case syntax.Filter != nil:
		return nil, problem(name+" is not an aggregate, so it takes no FILTER", "use CASE WHEN")
	case syntax.Distinct || syntax.Order != nil:
		return nil, problem(name+" is not an aggregate, so it takes no DISTINCT or ORDER BY", "remove the clause")
	case s.readsClock(name) && len(syntax.Args) > 0:
		return nil, problem(name+" takes no arguments", "write "+name+"()")
	case s.readsClock(name):
		return s.clock(name)
	case comparesTuples(syntax):
		return s.compareTuples(syntax)
	case len(syntax.Args) == 2 && (name == "+" && months >= 0 || name == "-" && months == 1):
		return s.addMonths(name, syntax.Args[1-months], syntax.Args[months].Count)
	}
	args, err := s.bindAll(syntax.Args)
	if err != nil {
		return nil, err
	}
	return expr.Call(name, args...)
}

func (s *scope) addMonths(operator string, time *sql.Expr, count int64) (*expr.Expr, error) {
	args, err := s.bindAll([]*sql.Expr{{Kind: sql.Literal, Type: column.Type{Kind: column.String}, Text: "MONTH"}, time})
	if err != nil {
		return nil, err
	}
	if operator == "-" {
		count = -count
	}
	return expr.Call("TIMESTAMPADD", args[0], expr.Integer(column.Int, count), args[1])
}

// caseOf turns CASE subject WHEN values into CASE WHEN subject IN (values).
func (s *scope) caseOf(list []*sql.Expr) (*expr.Expr, error) {
	subject, err := s.bind(list[0])
	if err != nil {
		return nil, err
	}
	args := make([]*expr.Expr, len(list)-1)
	for i, syntax := range list[1:] {
		if i%2 == 1 || i == len(args)-1 {
			args[i], err = s.bind(syntax)
		} else {
			args[i], err = s.among(subject, syntax)
		}
		if err != nil {
			return nil, err
		}
	}
	return expr.Call("CASE", args...)
}

func (s *scope) among(subject *expr.Expr, when *sql.Expr) (*expr.Expr, error) {
	values, err := s.bindAll(when.Args)
	if err != nil {
		return nil, err
	}
	e, err := expr.Call("IN", append([]*expr.Expr{subject}, values...)...)
	return e, s.place(when.At, err)
}

// condition binds an expression that must be a BOOLEAN.
func (s *scope) condition(syntax *sql.Expr) (*expr.Expr, error) {
	e, err := s.bind(syntax)
	if err != nil {
		return nil, err
	}
	if e.Type.Kind != column.Boolean && e.Type.Kind != column.Null {
		return nil, s.source.Error(syntax.Start(), "a condition must be a BOOLEAN, and this is of type "+e.Type.String(), "compare it with something, as in x > 0")
	}
	return e, nil
}
