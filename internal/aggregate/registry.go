package aggregate

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
)

// maxConstants bounds the fractions of one PERCENTILE, and the bounds of one HISTOGRAM.
const maxConstants = 1000

// errArguments is a binder's way to ask for the standard message.
var errArguments = errors.New("the arguments don't fit")

type binder func(args []*expr.Expr) (Function, error)

// repeats says what DISTINCT does to an aggregate.
type repeats int

const (
	counted repeats = iota // it leaves them out
	ignored                // nothing, as they change nothing
	needed                 // it is refused
)

var registry = map[string]struct {
	usage       string
	least, most int // arguments
	repeats     repeats
	bind        binder
}{
	"COUNT": {"COUNT(*) or COUNT([DISTINCT] value, ...)", 1, 32, counted, bindCount},
	"SUM":   {"SUM(number)", 1, 1, counted, bindSum(false)},
	"AVG":   {"AVG(number)", 1, 1, counted, bindSum(true)},
	"MIN":   {"MIN of one value that is not an ARRAY or ROW", 1, 1, ignored, bindExtreme(-1)},
	"MAX":   {"MAX of one value that is not an ARRAY or ROW", 1, 1, ignored, bindExtreme(1)},

	"SUM0":      {"SUM0(number)", 1, 1, counted, bindSumFromZero},
	"ANY_VALUE": {"ANY_VALUE(value)", 1, 1, ignored, bindAny},

	"LISTAGG":   {"LISTAGG(string [, constant separator] [ORDER BY key])", 2, 3, counted, listing{}.bindText},
	"ARRAY_AGG": {"ARRAY_AGG(value [ORDER BY key])", 2, 2, counted, listing{}.bindArray},

	"FIRST_VALUE": {"FIRST_VALUE(value [ORDER BY time or integer])", 2, 2, needed, bindEnd(-1)},
	"LAST_VALUE":  {"LAST_VALUE(value [ORDER BY time or integer])", 2, 2, needed, bindEnd(1)},

	"VAR_POP":     {"VAR_POP(number)", 1, 1, counted, spread{}.bind},
	"VAR_SAMP":    {"VAR_SAMP(number)", 1, 1, counted, spread{lost: 1}.bind},
	"VARIANCE":    {"VARIANCE(number)", 1, 1, counted, spread{lost: 1}.bind},
	"STDDEV_POP":  {"STDDEV_POP(number)", 1, 1, counted, spread{root: true}.bind},
	"STDDEV_SAMP": {"STDDEV_SAMP(number)", 1, 1, counted, spread{lost: 1, root: true}.bind},
	"STDDEV":      {"STDDEV(number)", 1, 1, counted, spread{lost: 1, root: true}.bind},
	"RMS":         {"RMS(number)", 1, 1, counted, bindRootMeanSquare},
	"KURTOSIS":    {"KURTOSIS(number)", 1, 1, counted, bindKurtosis},

	"COVAR_POP":      {"COVAR_POP(y, x), of two numbers", 2, 2, counted, bindPair(covariance(0))},
	"COVAR_SAMP":     {"COVAR_SAMP(y, x), of two numbers", 2, 2, counted, bindPair(covariance(1))},
	"CORR":           {"CORR(y, x), of two numbers", 2, 2, counted, bindPair(correlation)},
	"REGR_SLOPE":     {"REGR_SLOPE(y, x), of two numbers; EXTRACT(EPOCH FROM time) makes one of a time", 2, 2, counted, bindPair(slope)},
	"REGR_INTERCEPT": {"REGR_INTERCEPT(y, x), of two numbers", 2, 2, counted, bindPair(intercept)},

	"PERCENTILE": {"PERCENTILE(number, fraction or ARRAY of fractions [, integer frequency])", 2, 3, counted, bindPercentile},
	"MEDIAN":     {"MEDIAN(number)", 1, 1, counted, bindMedian},
	"HISTOGRAM":  {"HISTOGRAM(number, ARRAY of bounds)", 2, 2, counted, bindHistogram},

	"APPROX_COUNT_DISTINCT": {"APPROX_COUNT_DISTINCT(value)", 1, 1, ignored, bindCardinality},
	"APPROX_PERCENTILE":     {"APPROX_PERCENTILE(number, fraction or ARRAY of fractions)", 2, 2, counted, bindApproxPercentile},
	"APPROX_TOP_K":          {"APPROX_TOP_K(value [, k [, values to track]])", 1, 3, needed, bindTop},
}

// distinctListings stand in for the listings with DISTINCT, whose rows may differ only in their order.
var distinctListings = map[string]binder{"LISTAGG": listing{once: true}.bindText, "ARRAY_AGG": listing{once: true}.bindArray}

// Names returns the aggregates' names, in order.
func Names() []string { return slices.Sorted(maps.Keys(registry)) }

// Known reports whether a name in upper case is an aggregate's.
func Known(name string) bool { return registry[name].bind != nil }

// Ordered reports whether an aggregate takes what orders its rows, as a last argument.
func Ordered(name string) bool { return name == "FIRST_VALUE" || name == "LAST_VALUE" || Lists(name) }

// Lists reports whether an ordered aggregate gives all of its values, so that any order will do if the rows have none.
func Lists(name string) bool { return distinctListings[name] != nil }

// Bind returns a known aggregate of the given arguments. Its error is an *expr.Error.
func Bind(name string, distinct bool, args []*expr.Expr) (Function, error) {
	entry := registry[name]
	if distinct && Lists(name) {
		entry.bind = distinctListings[name]
	}
	f, err := Function{}, errArguments
	if len(args) >= entry.least && len(args) <= entry.most {
		f, err = entry.bind(args)
	}
	switch {
	case errors.Is(err, errArguments):
		return f, expr.Misfit(name, entry.usage, args)
	case err != nil || !distinct || entry.repeats == ignored:
		return f, err
	case entry.repeats == needed:
		return f, &expr.Error{Message: name + " takes no DISTINCT", Hint: "remove the word"}
	default:
		return withoutRepeats(f), nil
	}
}

// asDouble casts a number.
func asDouble(e *expr.Expr) (*expr.Expr, error) {
	if !e.Type.IsNumber() {
		return nil, errArguments
	}
	return expr.Cast(e, double, false)
}

// constants returns a constant number, or the elements of a constant array of numbers, cast to a type.
func constants(e *expr.Expr, t column.Type, what, example string) (*column.Vector, error) {
	isArray := e.Type.Kind == column.Array
	if isArray {
		t = column.ArrayOf(t)
	}
	if !elementOf(e.Type).IsNumber() {
		return nil, errArguments
	}
	e, err := expr.Cast(e, t, false)
	if err != nil {
		return nil, err
	}
	values := e.Value()
	if values != nil && isArray {
		values = values.Children[0]
	}
	if values == nil || values.Len() == 0 || values.Len() > maxConstants || slices.Contains(values.Nulls, true) {
		return nil, &expr.Error{Message: fmt.Sprintf("%s must be constant, not NULL, and at most %d", what, maxConstants), Hint: "write " + example}
	}
	return values, nil
}

// elementOf returns the type of an array's elements, and any other type as it is.
func elementOf(t column.Type) column.Type {
	if t.Kind == column.Array {
		return t.Fields[0].Type
	}
	return t
}
