package expr

import (
	"slices"

	"github.com/blinklist/blinklist/internal/column"
)

// arrayFunctions build arrays from arrays. As in Flink, they take NULL for an element like any other.
var arrayFunctions = map[string]function{
	"ARRAY_APPEND":    {"ARRAY_APPEND(array, value)", 2, 2, bindWithValue(appendValue)},
	"ARRAY_PREPEND":   {"ARRAY_PREPEND(array, value)", 2, 2, bindWithValue(prependValue)},
	"ARRAY_REMOVE":    {"ARRAY_REMOVE(array, value)", 2, 2, bindWithValue(removeValue)},
	"ARRAY_CONCAT":    {"ARRAY_CONCAT(array, ...)", 1, many, bindOfArrays(concatArrays)},
	"ARRAY_REVERSE":   {"ARRAY_REVERSE(array)", 1, 1, bindOfArrays(reverseArray)},
	"ARRAY_DISTINCT":  {"ARRAY_DISTINCT(array)", 1, 1, bindOfArrays(union)},
	"ARRAY_UNION":     {"ARRAY_UNION(array, array)", 2, 2, bindOfArrays(union)},
	"ARRAY_INTERSECT": {"ARRAY_INTERSECT(array, array)", 2, 2, bindOfArrays(sift(true))},
	"ARRAY_EXCEPT":    {"ARRAY_EXCEPT(array, array)", 2, 2, bindOfArrays(sift(false))},
	"ARRAY_SLICE":     {"ARRAY_SLICE(array, first [, last])", 2, 3, bindWithOptions(sliceArray, bigint)},
	"ARRAY_SORT":      {"ARRAY_SORT(array [, ascending [, NULLs first]])", 1, 3, bindWithOptions(sortArray, boolean)},
	"ARRAY_MIN":       {"ARRAY_MIN(array)", 1, 1, bindArrayExtreme(-1)},
	"ARRAY_MAX":       {"ARRAY_MAX(array)", 1, 1, bindArrayExtreme(1)},
}

// A filler appends the elements of one row's result.
type filler func(f *frame, row int, out *column.Vector)

func (fill filler) operation(name string, args []*Expr) *Expr {
	return operation(name, args[0].Type, func(f *frame, row int) error {
		if f.args[0].Nulls[row] {
			f.out.AppendNull()
			return nil
		}
		fill(f, row, f.out.Children[0])
		f.out.AppendNested()
		return nil
	}, args...)
}

func bindWithValue(fill filler) binder {
	return func(name string, args []*Expr) (*Expr, error) {
		args, err := searchArguments(args)
		if err != nil {
			return nil, err
		}
		return fill.operation(name, args).takingNull(), nil
	}
}

func bindOfArrays(fill filler) binder {
	return func(name string, args []*Expr) (*Expr, error) {
		args, err := Unify(args...)
		if err != nil {
			return nil, err
		} else if args[0].Type.Kind != column.Array {
			return nil, errArguments
		}
		return fill.operation(name, args), nil
	}
}

func bindWithOptions(fill filler, option column.Type) binder {
	return func(name string, args []*Expr) (*Expr, error) {
		args, err := conform(args, args[0].Type, option)
		if err != nil || args[0].Type.Kind != column.Array {
			return nil, errArguments
		}
		return fill.operation(name, args), nil
	}
}

func appendElements(out, array *column.Vector, row int) {
	for at, end := array.Span(row); at < end; at++ {
		out.AppendFrom(array.Children[0], at)
	}
}

func appendValue(f *frame, row int, out *column.Vector) {
	appendElements(out, f.args[0], row)
	out.AppendFrom(f.args[1], row)
}

func prependValue(f *frame, row int, out *column.Vector) {
	out.AppendFrom(f.args[1], row)
	appendElements(out, f.args[0], row)
}

func removeValue(f *frame, row int, out *column.Vector) {
	elements := f.args[0].Children[0]
	for at, end := f.args[0].Span(row); at < end; at++ {
		if elements.Compare(at, f.args[1], row) != 0 {
			out.AppendFrom(elements, at)
		}
	}
}

// concatArrays stops once the result is too large, which the evaluator then reports.
func concatArrays(f *frame, row int, out *column.Vector) {
	for i, before := 0, out.Size(); i < len(f.args) && out.Size()-before <= f.limit; i++ {
		appendElements(out, f.args[i], row)
	}
}

func reverseArray(f *frame, row int, out *column.Vector) {
	for start, at := f.args[0].Span(row); at > start; at-- {
		out.AppendFrom(f.args[0].Children[0], at-1)
	}
}

// elementSet numbers the different elements of some arrays, from 0.
type elementSet struct {
	column.Index
	key  []byte
	seen []bool
}

func emptyElementSet(f *frame) *elementSet {
	set := scratchOf[elementSet](f)
	set.Reset()
	set.seen = set.seen[:0]
	return set
}

// visit calls first with each element of an array that no earlier call with a function was given.
func (s *elementSet) visit(array *column.Vector, row int, first func(at, number int)) {
	for at, end := array.Span(row); at < end; at++ {
		s.key = array.Children[0].AppendExactKey(s.key[:0], at)
		number := int(s.Number(s.key))
		if number == len(s.seen) {
			s.seen = append(s.seen, false)
		}
		if first != nil && !s.seen[number] {
			s.seen[number] = true
			first(at, number)
		}
	}
}

func union(f *frame, row int, out *column.Vector) {
	set := emptyElementSet(f)
	for _, array := range f.args {
		set.visit(array, row, func(at, _ int) { out.AppendFrom(array.Children[0], at) })
	}
}

// sift keeps, once each, the first array's elements that the second has, or those that it lacks.
func sift(shared bool) filler {
	return func(f *frame, row int, out *column.Vector) {
		set := emptyElementSet(f)
		set.visit(f.args[1], row, nil)
		others := len(set.seen)
		set.visit(f.args[0], row, func(at, number int) {
			if number < others == shared {
				out.AppendFrom(f.args[0].Children[0], at)
			}
		})
	}
}

// sliceArray follows Flink: 0 means 1, and a negative place counts from the end.
func sliceArray(f *frame, row int, out *column.Vector) {
	start, end := f.args[0].Span(row)
	length := int64(end - start)
	place := func(n int64) int64 {
		if n < 0 {
			return n + length + 1
		}
		return max(n, 1)
	}
	for n := max(place(f.args[1].Ints[row]), 1); n <= min(place(f.intOr(2, row, -1)), length); n++ {
		out.AppendFrom(f.args[0].Children[0], start+int(n)-1)
	}
}

func sortArray(f *frame, row int, out *column.Vector) {
	elements, places := f.args[0].Children[0], scratchOf[[]int](f)
	*places = (*places)[:0]
	for at, end := f.args[0].Span(row); at < end; at++ {
		*places = append(*places, at)
	}
	ascending := f.intOr(1, row, 1)
	nullsFirst := f.intOr(2, row, ascending)
	slices.SortFunc(*places, func(a, b int) int {
		if hasNull := elements.Nulls[a] || elements.Nulls[b]; hasNull && nullsFirst == 0 || !hasNull && ascending == 0 {
			a, b = b, a
		}
		return elements.Compare(a, elements, b)
	})
	for _, at := range *places {
		out.AppendFrom(elements, at)
	}
}

func bindArrayExtreme(better int) binder {
	return func(name string, args []*Expr) (*Expr, error) {
		if args[0].Type.Kind != column.Array {
			return nil, errArguments
		}
		return operation(name, args[0].Type.Fields[0].Type, func(f *frame, row int) error {
			elements, best := f.args[0].Children[0], -1
			for at, end := f.args[0].Span(row); at < end; at++ {
				if !elements.Nulls[at] && (best < 0 || elements.Compare(at, elements, best) == better) {
					best = at
				}
			}
			if best < 0 {
				f.out.AppendNull()
			} else {
				f.out.AppendFrom(elements, best)
			}
			return nil
		}, args...), nil
	}
}
