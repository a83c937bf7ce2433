package expr

import (
	"math"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/decimal"
)

const comparisonUsage = "a comparison of two values of the same kind, with CAST if need be"

var comparisons = map[string]function{
	"=":                 {comparisonUsage, 2, 2, bindComparison},
	"<>":                {comparisonUsage, 2, 2, bindComparison},
	"<":                 {comparisonUsage, 2, 2, bindComparison},
	"<=":                {comparisonUsage, 2, 2, bindComparison},
	">":                 {comparisonUsage, 2, 2, bindComparison},
	">=":                {comparisonUsage, 2, 2, bindComparison},
	"IS DISTINCT FROM":  {comparisonUsage, 2, 2, bindDistinct},
	"BETWEEN":           {"value BETWEEN low AND high", 3, 3, bindBetween},
	"BETWEEN SYMMETRIC": {"value BETWEEN SYMMETRIC a AND b", 3, 3, bindSymmetric},
	"IN":                {"value IN (a, b)", 2, many, bindIn},
	"GREATEST":          {"GREATEST(value, ...)", 1, many, bindExtreme},
	"LEAST":             {"LEAST(value, ...)", 1, many, bindExtreme},
}

// unordered is the order of NaN against any number, itself included.
const unordered = 2

// outcomes gives an operator's result for each order, from -1 to unordered.
var outcomes = map[string][4]bool{
	"=": {false, true, false, false}, "<>": {true, false, true, true},
	"<": {true, false, false, false}, "<=": {true, true, false, false},
	">": {false, false, true, false}, ">=": {false, true, true, false},
}

// comparedType is the common type, at full precision for times, so that a literal loses no digits.
// Strings that are compared with a time are read as times.
func comparedType(args []*Expr) (column.Type, error) {
	if slices.ContainsFunc(args, func(e *Expr) bool { return isTemporal(e.Type) }) {
		args = slices.DeleteFunc(slices.Clone(args), func(e *Expr) bool { return e.Type.Kind == column.String })
	}
	t, err := commonOf(args)
	switch {
	case err != nil:
		return t, err
	case t.Kind == column.Row:
		return t, &Error{"comparing ROW values is not supported", "compare their fields; (a, b) = (x, y) works, as do <> and IN"}
	case t.Kind == column.Timestamp || t.Kind == column.Time:
		t.Precision = 6
	}
	return t, nil
}

// ordering returns two arguments fit for comparing, and how to order them where neither is NULL.
func ordering(args []*Expr) ([]*Expr, func(f *frame, row int) int, error) {
	t, err := comparedType(args)
	if err != nil {
		return nil, nil, err
	}
	args = slices.Clone(args)
	for i, arg := range args {
		// Exact numbers and times compare as they are, so a cast could only lose something.
		if arg.Type.IsNumber() && !isFloat(t) || isTemporal(arg.Type) {
			continue
		}
		if args[i], err = coerce(arg, t); err != nil {
			return nil, nil, err
		}
	}
	switch {
	case isFloat(t):
		return args, orderFloats, nil
	case t.Kind == column.Decimal:
		return args, func(f *frame, row int) int {
			return f.number.Set(exact(f.args[0], row)).Compare(exact(f.args[1], row))
		}, nil
	default:
		return args, func(f *frame, row int) int { return f.args[0].Compare(row, f.args[1], row) }, nil
	}
}

func orderFloats(f *frame, row int) int {
	switch a, b := f.args[0].Floats[row], f.args[1].Floats[row]; {
	case a < b:
		return -1
	case a == b:
		return 0
	case a > b:
		return 1
	default:
		return unordered
	}
}

func bindComparison(name string, args []*Expr) (*Expr, error) {
	args, order, err := ordering(args)
	if err != nil {
		return nil, err
	}
	outcome := outcomes[name]
	return operation(name, boolean, func(f *frame, row int) error {
		f.out.AppendBool(outcome[order(f, row)+1])
		return nil
	}, args...), nil
}

func bindDistinct(name string, args []*Expr) (*Expr, error) {
	args, order, err := ordering(args)
	if err != nil {
		return nil, err
	}
	return operation(name, boolean, func(f *frame, row int) error {
		if f.hasNull(row) {
			f.out.AppendBool(f.args[0].Nulls[row] != f.args[1].Nulls[row])
		} else {
			f.out.AppendBool(order(f, row) != 0)
		}
		return nil
	}, args...).takingNull(), nil
}

func bindBetween(_ string, args []*Expr) (*Expr, error) {
	low, err := bindComparison(">=", []*Expr{args[0], args[1]})
	if err != nil {
		return nil, err
	}
	high, err := bindComparison("<=", []*Expr{args[0], args[2]})
	if err != nil {
		return nil, err
	}
	return connect("AND", fold(low), fold(high)), nil
}

func bindSymmetric(name string, args []*Expr) (*Expr, error) {
	forward, err := bindBetween(name, args)
	if err != nil {
		return nil, err
	}
	backward, err := bindBetween(name, []*Expr{args[0], args[2], args[1]})
	if err != nil {
		return nil, err
	}
	return connect("OR", forward, backward), nil
}

// bindIn looks constants up in a set, where their common type loses nothing.
func bindIn(_ string, args []*Expr) (*Expr, error) {
	t, err := comparedType(args)
	if err != nil {
		return nil, err
	}
	cast, err := coerceAll(args, t)
	if err != nil {
		return nil, err
	}
	if t.Precision < decimal.MaxPrecision && !slices.ContainsFunc(cast[1:], func(e *Expr) bool { return e.constant == nil }) {
		return inSet(cast[0], cast[1:]), nil
	}
	tests := make([]*Expr, len(args)-1)
	for i := range tests {
		if tests[i], err = bindComparison("=", []*Expr{args[0], args[i+1]}); err != nil {
			return nil, err
		}
	}
	return connect("OR", tests...), nil
}

func inSet(value *Expr, constants []*Expr) *Expr {
	set, names, hasNull := map[string]bool{}, []string{}, false
	for _, e := range constants {
		names, hasNull = append(names, e.name), hasNull || e.constant.Nulls[0]
		set[string(e.constant.AppendKey(nil, 0))] = !isFloat(e.Type) || !math.IsNaN(e.constant.Floats[0])
	}
	in := operation("IN ("+strings.Join(names, ", ")+")", boolean, func(f *frame, row int) error {
		f.text = f.args[0].AppendKey(f.text[:0], row)
		if found := set[string(f.text)]; found || !hasNull {
			f.out.AppendBool(found)
		} else {
			f.out.AppendNull()
		}
		return nil
	}, value)
	in.among = constants
	return in
}

func bindExtreme(name string, args []*Expr) (*Expr, error) {
	args, err := Unify(args...)
	if err != nil {
		return nil, err
	}
	better := 1
	if name == "LEAST" {
		better = -1
	}
	return operation(name, args[0].Type, func(f *frame, row int) error {
		best := f.args[0]
		for _, arg := range f.args[1:] {
			if arg.Compare(row, best, row) == better {
				best = arg
			}
		}
		f.out.AppendFrom(best, row)
		return nil
	}, args...), nil
}
