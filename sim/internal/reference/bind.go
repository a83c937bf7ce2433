package reference

import (
	"cmp"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sql"
)

// scope is what the names in a query's expressions mean.
type scope struct {
	relation
	catalog catalog
	// aliases are the select list, which GROUP BY and HAVING can name.
	aliases []named
	// ownKeys are those of this query, and not of a view that it reads.
	ownKeys      []*term
	keySpellings []string
	sawAggregate bool
	// rowTime is the event time of a group's rows, and bounds are the columns of a window in GROUP BY.
	rowTime *term
	bounds  []named
	// analytics are the calls with OVER that have been bound.
	analytics []*analytic
	// special, unless it is nil or returns nil, binds an expression in place of the usual rules.
	special func(*sql.Expr) *term
}

func (s *scope) bind(syntax *sql.Expr) *term {
	if s.sets != nil && s.keySpellings != nil {
		if key := s.setKey(s.spelling(syntax)); key != nil {
			return key
		}
	}
	return s.asKey(s.build(syntax))
}

func (s *scope) build(syntax *sql.Expr) *term {
	if s.special != nil {
		if e := s.special(syntax); e != nil {
			return e
		}
	}
	if e := s.column(syntax); e != nil {
		return e
	}
	if e := s.outerColumn(syntax); e != nil {
		return e
	}
	switch syntax.Kind {
	case sql.Subquery:
		return s.subquery(syntax)
	case sql.Identifier:
		return s.identifier(syntax.Text)
	case sql.Field:
		return field(s.bind(syntax.Args[0]), syntax.Text)
	case sql.Number:
		return number(syntax.Text)
	case sql.Literal:
		return literal(syntax.Type, syntax.Text)
	case sql.Interval:
		return constant(interval, syntax.Count)
	case sql.Cast:
		return cast(s.bind(syntax.Args[0]), syntax.Type)
	case sql.Call:
		return s.call(syntax)
	default:
		return lacking("an expression of this query")
	}
}

// column returns the column of FROM that an expression names, or nil.
func (s *scope) column(syntax *sql.Expr) *term {
	switch syntax.Kind {
	case sql.Identifier:
		return find(s.columns, syntax.Text)
	case sql.Field:
		return find(s.columnsOf(syntax.Args[0]), syntax.Text)
	default:
		return nil
	}
}

// columnsOf returns those of the part of FROM that an expression names, or nil.
func (s *scope) columnsOf(owner *sql.Expr) []named {
	i := slices.IndexFunc(s.qualified, func(q qualified) bool { return owner.Kind == sql.Identifier && owner.Text == q.name })
	if i < 0 {
		return nil
	}
	return s.qualified[i].columns
}

func find(columns []named, name string) *term {
	if i := slices.IndexFunc(columns, func(c named) bool { return c.name == name }); i >= 0 {
		return columns[i].term
	}
	return nil
}

func (s *scope) identifier(name string) *term {
	if e := find(slices.Concat(s.columns, s.aliases), name); e != nil {
		return e
	}
	switch strings.ToUpper(name) {
	case "UNKNOWN":
		return constant(boolean, nil)
	case "PI":
		return call("PI")
	default:
		return lacking(name)
	}
}

func number(text string) *term {
	if strings.ContainsAny(text, "eE") {
		value, _ := strconv.ParseFloat(text, 64)
		return constant(double, value)
	}
	if value, err := strconv.ParseInt(text, 10, 64); err == nil && value == int64(int32(value)) {
		return constant(integer, value)
	} else if err == nil {
		return constant(bigint, value)
	}
	value, _ := new(big.Rat).SetString(text)
	whole, fraction, _ := strings.Cut(text, ".")
	return constant(decimalOf(max(1, len(strings.TrimLeft(whole, "-0")))+len(fraction), len(fraction)), value)
}

// literal gives a time as many digits as it was written with.
func literal(t column.Type, text string) *term {
	if t.Kind == column.Null {
		return constant(t, nil)
	}
	if _, fraction, _ := strings.Cut(text, "."); t.Kind == column.Time || t.Kind == column.Timestamp {
		t.Precision = min(6, len(fraction)-len(strings.TrimLeft(fraction, "0123456789")))
	}
	return cast(constant(varchar, text), t)
}

func (s *scope) call(syntax *sql.Expr) *term {
	name, args := syntax.Text, syntax.Args
	window, suffix, _ := strings.Cut(name, "_")
	bound := slices.Index([]string{"START", "END", "ROWTIME"}, suffix)
	months := slices.IndexFunc(args, func(arg *sql.Expr) bool { return arg.Kind == sql.Months })
	switch {
	case s.catalog.plugins[name].call != nil:
		return s.pluginCall(s.catalog.plugins[name], syntax)
	case s.catalog.functions[name] != "":
		return s.goCall(*syntax, s.catalog.functions[name])
	case syntax.Over != nil && (name == "ROW_NUMBER" || name == "RANK" || name == "DENSE_RANK"):
		return s.rank(name, s.windowOf(syntax.Over))
	case syntax.Over != nil:
		return s.overCall(syntax)
	case aggregates[name] != nil:
		s.sawAggregate = true
		rows := s.catalog.scope(s.relation)
		rows.time = cmp.Or(s.rowTime, s.time)
		return rows.aggregate(syntax)
	case name == "GROUPING" || name == "GROUPING_ID":
		return s.grouping(args)
	case isGroupWindow(window) && bound >= 0 && s.bounds != nil:
		return s.bounds[bound].term
	case name == "CASE OF":
		return s.caseOf(s.bind(args[0]), args[1:])
	case (name == "=" || name == "<>" || name == "IN") && !slices.ContainsFunc(args, func(arg *sql.Expr) bool { return !isTuple(arg) }):
		return s.compareTuples(name, args[0], args[1:])
	case (name == "+" || name == "-") && len(args) == 2 && months >= 0:
		count := call(name, constant(bigint, args[months].Count))
		return call("TIMESTAMPADD", constant(varchar, "MONTH"), count, s.bind(args[1-months]))
	default:
		return call(name, mapped(args, s.bind)...)
	}
}

// caseOf reads CASE subject WHEN a, b as CASE WHEN subject IN (a, b).
func (s *scope) caseOf(subject *term, parts []*sql.Expr) *term {
	var args []*term
	for ; len(parts) > 1; parts = parts[2:] {
		args = append(args, call("IN", append([]*term{subject}, mapped(parts[0].Args, s.bind)...)...), s.bind(parts[1]))
	}
	return call("CASE", append(args, s.bind(parts[0]))...)
}

func isTuple(syntax *sql.Expr) bool { return syntax.Kind == sql.Call && syntax.Text == "ROW" }

// compareTuples reads (a, b) = (x, y) as a = x AND b = y.
func (s *scope) compareTuples(name string, left *sql.Expr, others []*sql.Expr) *term {
	among := call("OR", mapped(others, func(right *sql.Expr) *term {
		var pairs []*term
		for i, part := range right.Args {
			pairs = append(pairs, s.bind(&sql.Expr{Kind: sql.Call, Text: "=", Args: []*sql.Expr{left.Args[i], part}}))
		}
		return call("AND", pairs...)
	})...)
	if name == "<>" {
		return call("NOT", among)
	}
	return among
}
