package reference

import (
	"cmp"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
)

func logic() map[string]function {
	return map[string]function{
		"AND": connective(false),
		"OR":  connective(true),
		"NOT": func(args []*term) *term { return strict(boolean, args, func(v []any) any { return v[0] == false }) },

		"IS NULL":    is(nil),
		"IS UNKNOWN": is(nil),
		"IS TRUE":    is(true),
		"IS FALSE":   is(false),

		"<":  comparison(func(sign int) bool { return sign < 0 }),
		"<=": comparison(func(sign int) bool { return sign <= 0 }),
		">":  comparison(func(sign int) bool { return sign > 0 }),
		">=": comparison(func(sign int) bool { return sign >= 0 }),
		"=":  func(args []*term) *term { return call("BETWEEN", args[0], args[1], args[1]) },
		"<>": func(args []*term) *term { return call("NOT", call("=", args...)) },
		"IS DISTINCT FROM": func(args []*term) *term {
			args = sideBySide(args)
			return call("AND", call("NOT", call("IS TRUE", call("=", args...))), call("NOT", call("IS NULL", call("COALESCE", args...))))
		},
		"BETWEEN": func(args []*term) *term {
			return call("AND", call(">=", args[0], args[1]), call("<=", args[0], args[2]))
		},
		"BETWEEN SYMMETRIC": func(args []*term) *term {
			return call("OR", call("BETWEEN", args...), call("BETWEEN", args[0], args[2], args[1]))
		},
		"IN": func(args []*term) *term {
			if traitsOf(args[1:]) == (traits{}) { // a list of constants has one type
				args = sideBySide(args)
			}
			return call("OR", mapped(args[1:], func(other *term) *term { return call("=", args[0], other) })...)
		},
		"GREATEST": extreme(slices.MaxFunc[[]any]),
		"LEAST":    extreme(slices.MinFunc[[]any]),

		"CASE":     choice,
		"IF":       choice,
		"COALESCE": coalesce,
		"IFNULL":   coalesce,
		"NULLIF": func(args []*term) *term {
			return call("CASE", call("=", args...), constant(column.Type{}, nil), args[0])
		},
	}
}

// connective is AND or OR, which one argument of the deciding value settles.
func connective(deciding bool) function {
	return func(args []*term) *term {
		return lazy(boolean, args, func(in *input) any {
			var result any = !deciding
			for _, arg := range args {
				switch value := arg.eval(in); {
				case inDoubt(value):
					result = vague{}
				case value == deciding:
					return deciding
				case value == nil && !inDoubt(result):
					result = nil
				}
			}
			return result
		})
	}
}

func is(wanted any) function {
	return func(args []*term) *term {
		return lazy(boolean, args, func(in *input) any {
			value := args[0].eval(in)
			if isVague(value) || wanted != nil && inDoubt(value) {
				return vague{}
			}
			return value == wanted
		})
	}
}

// sideBySide casts terms so that they can be compared. Exact numbers can be as they are, and a time that is
// written as a string keeps all of its digits.
func sideBySide(args []*term) []*term {
	t := commonOf(args)
	if isExact(t) {
		return args
	}
	if t.Kind == column.Time || t.Kind == column.Timestamp {
		t.Precision = 6
	}
	return castAll(args, t)
}

func comparison(holds func(sign int) bool) function {
	return func(args []*term) *term {
		return monotone(boolean, sideBySide(args), func(v []any) any {
			if x, isDouble := v[0].(float64); isDouble {
				return !isNaN(v[0]) && !isNaN(v[1]) && holds(cmp.Compare(x, v[1].(float64)))
			}
			return holds(order(v[0], v[1]))
		})
	}
}

func extreme(pick func([]any, func(a, b any) int) any) function {
	return func(args []*term) *term {
		return strict(commonOf(args), unified(args), func(v []any) any { return pick(v, order) })
	}
}

// choice takes conditions and their results in turns, and last the result if none holds.
func choice(args []*term) *term {
	var conditions, results []*term
	for ; len(args) > 1; args = args[2:] {
		conditions, results = append(conditions, args[0]), append(results, args[1])
	}
	results = unified(append(results, args[0]))
	return lazy(results[0].typ, slices.Concat(conditions, results), func(in *input) any {
		for i, condition := range conditions {
			if holds := condition.eval(in); inDoubt(holds) {
				return vague{}
			} else if holds == true {
				return results[i].eval(in)
			}
		}
		return results[len(conditions)].eval(in)
	})
}

func coalesce(args []*term) *term {
	args = unified(args)
	return lazy(args[0].typ, args, func(in *input) any {
		for _, arg := range args {
			if value := arg.eval(in); isVague(value) {
				return vague{}
			} else if value != nil {
				return value
			}
		}
		return nil
	})
}
