package reference

import (
	"slices"

	"github.com/blinklist/blinklist/internal/column"
)

func nested() map[string]function {
	return map[string]function{
		"ARRAY": func(args []*term) *term { return list(column.ArrayOf(commonOf(args)), unified(args)) },
		"ROW":   row,
		"[]":    func(args []*term) *term { return part(elementType(args[0]), args[0], args[1]) },
		"CARDINALITY": func(args []*term) *term {
			return strict(integer, args, func(v []any) any { return int64(len(v[0].([]any))) })
		},
		"ELEMENT": func(args []*term) *term {
			one := constant(integer, int64(1))
			return call("CASE", call("=", call("CARDINALITY", args[0]), one), call("[]", args[0], one), constant(column.Type{}, nil))
		},
		"ARRAY_CONTAINS": func(args []*term) *term {
			return search(boolean, args, func(at int, _ any) any { return at >= 0 })
		},
		"ARRAY_POSITION": func(args []*term) *term {
			return search(integer, args, func(at int, sought any) any {
				if sought == nil {
					return nil
				}
				return int64(at + 1)
			})
		},
		"ARRAY_JOIN": func(args []*term) *term { return strict(varchar, args, joinArray) },
	}
}

func list(t column.Type, parts []*term) *term {
	return lazy(t, parts, func(in *input) any { return evaluate(parts, in) })
}

func row(args []*term) *term {
	t := column.Type{Kind: column.Row}
	for i, arg := range args {
		t.Fields = append(t.Fields, column.Field{Name: unnamed(i), Type: arg.typ})
	}
	return list(t, args)
}

func elementType(array *term) column.Type {
	if array.typ.Kind != column.Array {
		return column.Type{}
	}
	return array.typ.Fields[0].Type
}

func field(row *term, name string) *term {
	i := slices.IndexFunc(row.typ.Fields, func(f column.Field) bool { return f.Name == name })
	if row.unjudged != "" {
		return row
	} else if i < 0 {
		return lacking("the field " + name)
	}
	return part(row.typ.Fields[i].Type, row, constant(integer, int64(i+1)))
}

// part counts from 1. Doubt about the other parts doesn't matter to it.
func part(t column.Type, whole, index *term) *term {
	return lazy(t, []*term{whole, index}, func(in *input) any {
		value, at := whole.eval(in), index.eval(in)
		if isVague(value) || inDoubt(at) {
			return vague{}
		}
		parts, _ := value.([]any)
		if n, _ := at.(int64); n >= 1 && n <= int64(len(parts)) {
			return parts[n-1]
		}
		return nil
	})
}

// search looks for a value in an array, where a NULL finds a NULL and the two zeros differ.
// It answers from the place, which may be -1.
func search(t column.Type, args []*term, answer func(at int, sought any) any) *term {
	element := common(elementType(args[0]), args[1].typ)
	return lenient(t, []*term{cast(args[0], column.ArrayOf(element)), cast(args[1], element)}, func(v []any) any {
		if v[0] == nil {
			return nil
		}
		return answer(slices.IndexFunc(v[0].([]any), func(element any) bool { return order(element, v[1]) == 0 }), v[1])
	})
}

func joinArray(v []any) any {
	return joined(mapped(v[0].([]any), func(element any) any {
		if element == nil && len(v) == 3 {
			return v[2]
		}
		return element
	}), v[1].(string))
}
