package expr

import "github.com/blinklist/blinklist/internal/column"

var logicFunctions = map[string]function{
	"AND": {"condition AND condition", 2, many, bindConnective},
	"OR":  {"condition OR condition", 2, many, bindConnective},
	"NOT": {"NOT condition", 1, 1, bindNot},

	"IS NULL":    {"value IS NULL", 1, 1, bindIsNull},
	"IS TRUE":    truthTest(IsTrue),
	"IS FALSE":   truthTest(isFalse),
	"IS UNKNOWN": truthTest(isNull),

	"CASE":     {"CASE WHEN condition THEN result ELSE result END", 3, many, bindCase},
	"IF":       {"IF(condition, result, otherwise)", 3, 3, bindCase},
	"NULLIF":   {"NULLIF(value, other)", 2, 2, bindNullIf},
	"COALESCE": {"COALESCE(value, ...)", 1, many, bindCoalesce},
	"IFNULL":   {"IFNULL(value, otherwise)", 2, 2, bindCoalesce},
}

func bindConnective(name string, args []*Expr) (*Expr, error) {
	args, err := conform(args, boolean)
	if err != nil {
		return nil, err
	}
	return connect(name, args...), nil
}

// connect joins BOOLEANs with AND or OR.
func connect(name string, args ...*Expr) *Expr {
	decisive, settles := false, isFalse
	if name == "OR" {
		decisive, settles = true, IsTrue
	}
	e := operation(name, boolean, func(f *frame, row int) error {
		for _, arg := range f.args {
			if settles(arg, row) {
				f.out.AppendBool(decisive)
				return nil
			}
		}
		if f.hasNull(row) {
			f.out.AppendNull()
		} else {
			f.out.AppendBool(!decisive)
		}
		return nil
	}, args...)
	e.settles = settles
	return e.takingNull()
}

func bindNot(name string, args []*Expr) (*Expr, error) {
	args, err := conform(args, boolean)
	if err != nil {
		return nil, err
	}
	return operation(name, boolean, testKernel(isFalse), args...), nil
}

func testKernel(test func(*column.Vector, int) bool) kernel {
	return func(f *frame, row int) error {
		f.out.AppendBool(test(f.args[0], row))
		return nil
	}
}

func bindIsNull(name string, args []*Expr) (*Expr, error) {
	return operation(name, boolean, testKernel(isNull), args...).takingNull(), nil
}

func truthTest(test func(*column.Vector, int) bool) function {
	return function{"a condition before IS", 1, 1, func(name string, args []*Expr) (*Expr, error) {
		args, err := conform(args, boolean)
		if err != nil {
			return nil, err
		}
		return operation(name, boolean, testKernel(test), args...).takingNull(), nil
	}}
}

func bindCase(_ string, args []*Expr) (*Expr, error) {
	var conditions, results []*Expr
	for i := 0; i+1 < len(args); i += 2 {
		conditions, results = append(conditions, args[i]), append(results, args[i+1])
	}
	conditions, err := conform(conditions, boolean)
	if err != nil {
		return nil, err
	}
	if results, err = Unify(append(results, args[len(args)-1])...); err != nil {
		return nil, err
	}
	args = nil
	for i, condition := range conditions {
		args = append(args, condition, results[i])
	}
	e := operation("CASE", results[0].Type, caseKernel, append(args, results[len(conditions)])...)
	e.settles, e.branches = IsTrue, true
	return e.takingNull(), nil
}

func caseKernel(f *frame, row int) error {
	args := f.args
	for len(args) > 1 && !IsTrue(args[0], row) {
		args = args[2:]
	}
	f.out.AppendFrom(args[min(1, len(args)-1)], row)
	return nil
}

func bindNullIf(name string, args []*Expr) (*Expr, error) {
	equal, err := bindComparison("=", args)
	if err != nil {
		return nil, err
	}
	return bindCase(name, []*Expr{equal, Null(args[0].Type), args[0]})
}

func bindCoalesce(_ string, args []*Expr) (*Expr, error) {
	args, err := Unify(args...)
	if err != nil {
		return nil, err
	}
	e := operation("COALESCE", args[0].Type, func(f *frame, row int) error {
		i := 0
		for i < len(f.args)-1 && f.args[i].Nulls[row] {
			i++
		}
		f.out.AppendFrom(f.args[i], row)
		return nil
	}, args...)
	e.settles = func(v *column.Vector, row int) bool { return !v.Nulls[row] }
	return e.takingNull(), nil
}
