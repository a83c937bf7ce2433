package reference

import (
	"cmp"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
)

// input is what a term is computed from: a row in one of its windows. For a group it is any of its rows.
type input struct {
	values      []any
	windowStart int64
	group       *group

	// The rest is only for a view that is evaluated whole. Parts are the rows that an operator made this one from.
	world    *world
	parts    []*input
	analysed map[*analytic]any
	// optional says that the row may not exist.
	optional bool
	// until is a time that the watermark need not pass for the row to be complete.
	until int64
	// needs is a time that it must reach: that of a source row, a window's end or a timer that the row is sure to rest on.
	needs int64
}

// term is an expression whose names are bound.
type term struct {
	op   string
	typ  column.Type
	args []*term
	eval func(*input) any
	traits
	isEventTime bool
	// windowEnd, in a column of a window, gives that window's end.
	windowEnd *term

	// At most one of these is set: for a constant, a stored column and a call of an aggregate.
	value     any
	stored    *stored
	aggregate *aggregate
}

// traits pass from a term to all that are computed from it.
type traits struct {
	// readsAggregate holds for all else that can be in doubt too.
	readsRow, readsArrival, readsAggregate, readsQuery bool
	// unjudged says why it can't be evaluated.
	unjudged string
}

func (t traits) with(u traits) traits {
	return traits{
		t.readsRow || u.readsRow, t.readsArrival || u.readsArrival, t.readsAggregate || u.readsAggregate, t.readsQuery || u.readsQuery,
		cmp.Or(t.unjudged, u.unjudged),
	}
}

func traitsOf(terms []*term) (all traits) {
	for _, e := range terms {
		all = all.with(e.traits)
	}
	return all
}

func (e *term) same(other *term) bool {
	return e.op == other.op && e.typ.Equal(other.typ) && slices.EqualFunc(e.args, other.args, (*term).same)
}

func constant(t column.Type, value any) *term {
	return &term{op: "constant " + canonical(value), typ: t, value: value, eval: func(*input) any { return value }}
}

// lacking stands for what this package can't evaluate.
func lacking(what string) *term {
	e := constant(column.Type{}, nil)
	e.unjudged = "the reference evaluator lacks " + what
	return e
}

// lazy returns a term that evaluates its arguments itself.
func lazy(t column.Type, args []*term, eval func(*input) any) *term {
	e := &term{typ: t, args: args, eval: eval, traits: traitsOf(args)}
	if e.traits == (traits{}) {
		return constant(t, eval(nil))
	}
	return e
}

// lenient returns a term that is computed from its arguments' values, even if some are NULL.
func lenient(t column.Type, args []*term, apply func(values []any) any) *term {
	return lazy(t, args, func(in *input) any {
		values := evaluate(args, in)
		if slices.ContainsFunc(values, inDoubt) {
			return vague{}
		}
		return apply(values)
	})
}

// strict is lenient, but NULL if any argument is.
func strict(t column.Type, args []*term, apply func(values []any) any) *term {
	return lenient(t, args, func(values []any) any {
		if slices.Contains(values, nil) {
			return nil
		}
		return apply(values)
	})
}

// monotone is strict, for a function that only rises or only falls with each number, on either side of zero.
func monotone(t column.Type, args []*term, apply func(values []any) any) *term {
	if !traitsOf(args).readsAggregate || slices.ContainsFunc(args, func(arg *term) bool { return !arg.typ.IsNumber() }) {
		return strict(t, args, apply)
	}
	return lazy(t, args, func(in *input) any { return overSpans(apply, evaluate(args, in)...) })
}

func evaluate(terms []*term, in *input) []any {
	return mapped(terms, func(e *term) any { return e.eval(in) })
}

func mapped[From, To any](list []From, change func(From) To) []To {
	changed := make([]To, len(list))
	for i, item := range list {
		changed[i] = change(item)
	}
	return changed
}

// A function builds the term of a call.
type function func(args []*term) *term

var functions = map[string]function{}

// The families' functions use call, so an initializer could not name them.
func init() {
	for _, family := range []map[string]function{
		logic(), numeric(), textual(), temporal(), nested(), regular(), zonal(), editing(), encodings(), ofArrays(), ofJSON(), signals(), goScalars(),
	} {
		maps.Copy(functions, family)
	}
}

func call(name string, args ...*term) *term {
	if i := slices.IndexFunc(args, func(arg *term) bool { return arg.unjudged != "" }); i >= 0 {
		return args[i]
	}
	if functions[name] == nil {
		return lacking(name)
	}
	e := functions[name](args)
	if e.op == "" {
		e.op = name
	}
	return e
}

// withDefaults fills in the optional arguments that a call of so many leaves out.
func withDefaults(args []*term, count int, defaults ...*term) []*term {
	return slices.Concat(args, defaults[len(defaults)-(count-len(args)):])
}
