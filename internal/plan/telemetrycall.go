package plan

import (
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// telemetryCall reads a table function's arguments one by one, and fills in its sequencing.
// After a mistake its methods return harmless values, and finish returns the first error.
type telemetryCall struct {
	sequencing
	in    *scope
	call  *sql.TableCall
	usage string
	bound []*expr.Expr
	read  int
	err   error
	out   *sequenceOutput
}

func telemetryFunction(arguments string, plan func(*telemetryCall) (*relation, error)) tableFunction {
	return func(c *compiler, call *sql.TableCall) (_ *relation, err error) {
		name := call.Function.Text
		t := &telemetryCall{call: call, usage: "write " + name + "(TABLE name PARTITION BY keys, DESCRIPTOR(time), " + arguments + ")"}
		if t.in, err = c.scopeOf(call.Data); err != nil {
			return nil, err
		}
		t.in.clause = name
		if t.keys, err = t.in.bindAll(call.PartitionBy); err != nil {
			return nil, err
		}
		if t.time, err = t.in.eventTime(&sql.Expr{Kind: sql.Identifier, At: call.Time.At, Text: call.Time.Text}); err != nil {
			return nil, err
		}
		if t.bound, err = t.in.bindAll(call.Args); err != nil {
			return nil, err
		}
		t.at, t.meaning = call.Function.At, name+" 1 "+meaningOf(t.bound...)
		return plan(t)
	}
}

func (t *telemetryCall) more() bool { return t.err == nil && t.read < len(t.bound) }

// check blames the argument that was read last.
func (t *telemetryCall) check(ok bool, message, hint string) {
	if !ok && t.err == nil {
		t.err = t.in.source.Error(t.call.Args[t.read-1].Start(), message, hint)
	}
}

func (t *telemetryCall) next() *expr.Expr {
	if t.more() {
		t.read++
		return t.bound[t.read-1]
	}
	if t.err == nil {
		t.err = t.in.source.Error(t.at, t.call.Function.Text+" lacks an argument", t.usage)
	}
	return expr.Null(column.Type{})
}

func (t *telemetryCall) number(what string) *expr.Expr {
	e := t.next()
	t.check(e.Type.IsNumber(), what+" must be a number, and this is of type "+e.Type.String(), t.usage)
	return e
}

func (t *telemetryCall) asDouble(e *expr.Expr) *expr.Expr {
	double := column.Type{Kind: column.Double}
	cast, err := expr.Cast(e, double, false)
	if t.check(err == nil, "this is too complex", "work out parts of it in a view"); err != nil {
		return expr.Null(double)
	}
	return cast
}

func (t *telemetryCall) condition() *expr.Expr {
	e := t.next()
	t.check(e.Type.Kind == column.Boolean, "a condition must be a BOOLEAN, and this is of type "+e.Type.String(), "compare it with something, as in x > 0")
	return e
}

func (t *telemetryCall) count(what string) int {
	n, err := constantCount(t.next(), what, 1, maxOverRows)
	if err != nil && t.err == nil {
		t.err = t.in.place(t.call.Args[t.read-1].Start(), err)
	}
	return int(n)
}

// length reads an interval of at least some microseconds.
func (t *telemetryCall) length(what string, least int64) int64 {
	v, limits := t.next().Constant(), "above 0 and at most 100 years"
	if least == 0 {
		limits = "from 0 to 100 years"
	}
	ok := v != nil && v.Type.Kind == column.Interval && !v.Nulls[0] && v.Ints[0] >= least && v.Ints[0] <= longestDuration.Microseconds()
	if t.check(ok, what+" must be a constant interval, "+limits, "write INTERVAL '10' SECOND"); !ok {
		return least
	}
	return v.Ints[0]
}

// delay reads a length that is added to the event time, and so can't have more digits than that has.
func (t *telemetryCall) delay(what string, least int64) int64 {
	length, unit := t.length(what, least), int64(1)
	for range 6 - t.time.Type.Precision {
		unit *= 10
	}
	t.check(length%unit == 0, fmt.Sprintf("%s is finer than the time's type, %s", what, t.time.Type), "round it, or give the time more digits")
	return length
}

// passRows returns the input's columns, the results, and then the output's time under some names.
// The last value that it carries is the input's time.
func (t *telemetryCall) passRows(timeNames ...string) (*relation, error) {
	in := t.in.relation
	t.carried = expressions(in.columns)
	if t.keepsTimes {
		t.carried = append(t.carried, anchorExpressions(in.anchors)...)
	}
	t.carried = append(slices.DeleteFunc(take(in, 0, "", t.carried...).values, func(e *expr.Expr) bool { return e.ID() == t.time.ID() }), t.time)
	return t.finish(in.columns, timeNames...)
}

// finish plans the operator. Each of the first columns must be a key, or be carried.
func (t *telemetryCall) finish(first []value, timeNames ...string) (_ *relation, err error) {
	if t.more() {
		t.next()
		t.check(false, t.call.Function.Text+" takes no such argument", t.usage)
	}
	if t.err != nil {
		return nil, t.err
	}
	t.what += ofEach(t.keys)
	if t.out, err = t.in.sequenced(t.in.relation, t.sequencing); err != nil {
		return nil, err
	}
	r, moved := t.out.relation, pairUp(t.carried, t.out.carried)
	for i, key := range t.keys {
		if !t.keepsTimes { // where it does, the anchors and the scopes go with what is carried
			moved[key.ID()] = t.out.keys[i]
		}
	}
	for _, v := range first {
		v.Expr = moved[v.ID()]
		r.columns = append(r.columns, v)
	}
	var added []value
	for i, f := range t.results {
		added = append(added, value{Expr: t.out.results[i], name: f.Name})
	}
	for _, name := range timeNames {
		added = append(added, value{Expr: t.out.time, name: name})
	}
	for _, v := range added {
		if slices.Contains(r.names(), v.name) {
			return nil, t.in.source.Error(t.at, "the input of "+t.call.Function.Text+" already has a column "+v.name, "rename it in a view")
		}
		v.syntax = &sql.Expr{At: t.at}
		r.columns = append(r.columns, v)
	}
	return r, nil
}
