package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/aggregate"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// missingCode is a custom.ErrMissing with a place in the job.
type missingCode struct{ error }

func (m missingCode) Unwrap() []error { return []error{m.error, custom.ErrMissing} }

func (c *compiler) createFunction(s *sql.CreateFunction) error {
	name, f := s.Name.Text, custom.Find(s.Code.Text)
	switch {
	case c.functions[name] != nil && s.IfNotExists:
		return nil
	case c.functions[name] != nil || isBuiltIn(name):
		return c.source.Error(s.Name.At, "there is already a function named "+name, "choose another name")
	case s.Signature != nil:
		f, err := c.pluginFunction(s)
		c.declare(name, f)
		return err
	case f == nil:
		hint := "run the job in a program that registers it with the package flow"
		if known := custom.Names(); len(known) > 0 {
			hint = "register it with the package flow, and keep an old version until no job uses it; " + sql.Choices(s.Code.Text, "program's functions", known)
		}
		return missingCode{c.source.Error(s.Code.At, fmt.Sprintf("this program has no Go function %.80q", s.Code.Text), hint)}
	}
	for _, option := range s.Options {
		if option.Key.Text != "types" {
			return c.source.Error(option.Key.At, fmt.Sprintf("a function has no option %.80q", option.Key.Text), "its one option is 'types'")
		}
		if option.Value.Text != f.Types {
			return missingCode{c.source.Error(s.Code.At, "this program's "+f.Name+" has other types than the job's: "+f.Types,
				"restore them, and register the changed function under a new version")}
		}
	}
	c.declare(name, f)
	return nil
}

func (c *compiler) declare(name string, f *custom.Function) {
	if c.functions == nil {
		c.functions = map[string]*custom.Function{}
	}
	c.functions[name] = f
}

func isBuiltIn(name string) bool {
	return expr.Known(name) || aggregate.Known(name) || isWindowFunction(name) || isRanking(name) || name == "SESSION" || name == "CUMULATE"
}

// customCall binds a call of a declared function.
func (s *scope) customCall(syntax *sql.Expr) (*expr.Expr, error) {
	name, f := syntax.Text, s.functions[syntax.Text]
	switch {
	case f.Table != nil:
		return nil, problem(name+" is a table function", "write FROM TABLE("+name+"(TABLE name PARTITION BY keys, DESCRIPTOR(time_column), arguments))")
	case f.Transaction != nil:
		return nil, problem(name+" is a transaction", "write CREATE LEDGER STREAM name USING "+name+" AS SELECT arguments FROM events")
	case syntax.Over != nil:
		return nil, problem("a declared function with OVER is not supported", "a processor sees each key's rows in order")
	case syntax.Distinct || syntax.Order != nil:
		return nil, problem("a declared function takes no DISTINCT or ORDER BY", "remove the clause; SELECT DISTINCT in a subquery removes repeats")
	case f.Aggregate != nil:
		return s.customAggregate(syntax, f)
	case syntax.Filter != nil:
		return nil, problem(name+" is not an aggregate, so it takes no FILTER", "use CASE WHEN")
	}
	args, err := s.customArguments(name, f, syntax.Args)
	if err != nil {
		return nil, err
	}
	s.fixInPattern(f.Name)
	return expr.Custom(f.Name, f.Result, f.Scalar, args...).Meaning(f.Types), nil
}

func (s *scope) customArguments(name string, f *custom.Function, list []*sql.Expr) ([]*expr.Expr, error) {
	args, err := s.bindAll(list)
	if err != nil {
		return nil, err
	}
	return f.Conform(name, args)
}

// customAggregate makes one ROW of several arguments, as an aggregate passes over a row in which any is NULL.
func (s *scope) customAggregate(syntax *sql.Expr, f *custom.Function) (*expr.Expr, error) {
	if s.calls == nil {
		return s.aggregate(syntax) // which says why none can stand here
	}
	inner := &scope{compiler: s.compiler, relation: s.relation, clause: "another aggregate"}
	args, err := inner.customArguments(syntax.Text, f, syntax.Args)
	if err != nil {
		return nil, err
	}
	var arg *expr.Expr
	switch {
	case f.Scalar != nil: // a plug-in takes the state of each row
		arg = expr.Custom(f.Name, f.Aggregate.State.Partial[0].Type, f.Scalar, args...).Meaning(f.Types)
	case f.Spread:
		arg, err = expr.Call("ROW", args...)
	default:
		arg = args[0]
	}
	if err == nil && syntax.Filter != nil {
		var condition *expr.Expr
		if condition, err = inner.condition(syntax.Filter); err == nil {
			arg, err = expr.Call("CASE", condition, arg, expr.Null(arg.Type))
		}
	}
	if err != nil {
		return nil, err
	}
	c := call{*f.Aggregate, expr.Placeholder(f.Name, f.Result, arg)}
	c.Args = []*expr.Expr{arg}
	*s.calls = append(*s.calls, c)
	return c.placeholder, nil
}

// lateralRows returns the array that LATERAL TABLE expands. A Go function that gives no array gives one row, or none for NULL.
func (s *scope) lateralRows(syntax *sql.Expr, e *expr.Expr) *expr.Expr {
	if syntax.Kind == sql.Call && s.functions[syntax.Text] != nil && e.Type.Kind != column.Array {
		return expr.OneOrNone(e)
	}
	return e
}

// customTable plans a processor, or windows with a trigger. Its columns are the keys, the results and rowtime.
func (c *compiler) customTable(call *sql.TableCall) (*relation, error) {
	name, at, f := call.Function.Text, call.Function.At, c.functions[call.Function.Text]
	if f.Table == nil {
		return nil, c.source.Error(at, name+" is not a table function", "call it in a select list, or write LATERAL TABLE("+name+"(arguments))")
	}
	in, err := c.scopeOf(call.Data)
	if err != nil {
		return nil, err
	}
	s := sequencing{at: at, what: "run " + f.Name + " for each key, in order of time", results: f.Table.Results, lag: f.Table.Lag, atOnce: f.Table.Windows}
	w, args := Window{}, call.Args
	if f.Table.Windows {
		if w, err = in.triggeredWindow(call); err != nil {
			return nil, err
		}
		args = args[2:]
	}
	s.logic, s.meaning = f.Table.Logic(w.Slide, w.Size), fmt.Sprint(f.Name, " ", f.Types, w.Slide, w.Size)
	if s.keys, err = in.bindAll(call.PartitionBy); err != nil {
		return nil, err
	}
	if s.time, err = in.eventTime(&sql.Expr{Kind: sql.Identifier, At: call.Time.At, Text: call.Time.Text}); err != nil {
		return nil, err
	}
	if s.args, err = in.customArguments(name, f, args); err != nil {
		return nil, c.place(at, err)
	}
	out, err := c.sequenced(in.relation, s)
	if err != nil {
		return nil, err
	}
	var columns []value
	for i, key := range call.PartitionBy {
		columns = append(columns, value{name: cmp.Or(nameOf(key), fmt.Sprint("EXPR$", i)), Expr: out.keys[i]})
	}
	for i, result := range s.results {
		columns = slices.DeleteFunc(columns, func(key value) bool { return key.name == result.Name })
		columns = append(columns, value{name: result.Name, Expr: out.results[i]})
	}
	out.relation.columns = append(columns, value{name: "rowtime", Expr: out.time})
	return out.relation, nil
}

// triggeredWindow reads the slide and size that come first among a call's arguments.
func (s *scope) triggeredWindow(call *sql.TableCall) (Window, error) {
	if len(call.Args) < 2 {
		return Window{}, s.source.Error(call.Function.At, call.Function.Text+" needs a window", "give its slide and size after the DESCRIPTOR, and then the arguments")
	}
	w, err := s.window(&sql.Window{Function: call.Function, Slide: call.Args[0], Size: call.Args[1]})
	if err == nil && w.Size > MaxCopies*w.Slide {
		err = s.source.Error(call.Args[0].Start(), fmt.Sprintf("with a trigger, a row can be in at most %d windows", MaxCopies), "use a longer slide")
	}
	return w, err
}
