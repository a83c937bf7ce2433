package expr

import (
	"fmt"
	"strconv"

	"github.com/blinklist/blinklist/internal/column"
)

var nestedFunctions = map[string]function{
	"ARRAY":          {"ARRAY[value, ...]", 1, many, bindArray},
	"ROW":            {"ROW(value, ...)", 1, many, bindRow},
	"[]":             {"array[index], counting from 1", 2, 2, bindElement},
	"CARDINALITY":    {"CARDINALITY(array)", 1, 1, bindCardinality},
	"ARRAY_CONTAINS": {"ARRAY_CONTAINS(array, value)", 2, 2, bindContains},
	"ARRAY_POSITION": {"ARRAY_POSITION(array, value)", 2, 2, bindArrayPosition},
	"ARRAY_JOIN":     {"ARRAY_JOIN(array of strings, separator [, text for NULL])", 2, 3, bindArrayJoin},
	"ELEMENT":        {"ELEMENT(array)", 1, 1, bindSoleElement},
}

// Field returns a field of a ROW.
func (e *Expr) Field(index int) *Expr {
	field := e.Type.Fields[index]
	return fold(operation("."+field.Name, field.Type, func(f *frame, row int) error {
		f.out.AppendFrom(f.args[0].Children[index], row)
		return nil
	}, e))
}

func bindArray(name string, args []*Expr) (*Expr, error) {
	args, err := Unify(args...)
	if err != nil {
		return nil, err
	}
	return operation(name, column.ArrayOf(args[0].Type), construct, args...).takingNull(), nil
}

func bindRow(name string, args []*Expr) (*Expr, error) {
	t := column.Type{Kind: column.Row}
	for i, arg := range args {
		t.Fields = append(t.Fields, column.Field{Name: "EXPR$" + strconv.Itoa(i), Type: arg.Type})
	}
	return operation(name, t, construct, args...).takingNull(), nil
}

func construct(f *frame, row int) error {
	size := 0
	for i, arg := range f.args {
		part := f.out.Children[min(i, len(f.out.Children)-1)]
		before := part.Size()
		part.AppendFrom(arg, row)
		if size += part.Size() - before; size > f.limit {
			return errTooLarge
		}
	}
	f.out.AppendNested()
	return nil
}

func bindElement(name string, args []*Expr) (*Expr, error) {
	index, err := conform(args[1:], bigint)
	if err != nil || args[0].Type.Kind != column.Array {
		return nil, errArguments
	}
	if n, known := index[0].constantInteger(); known && n < 1 {
		return nil, &Error{"an array has no element " + strconv.FormatInt(n, 10), "the first element is array[1]"}
	}
	return operation(name, args[0].Type.Fields[0].Type, func(f *frame, row int) error {
		start, end := f.args[0].Span(row)
		if n := f.args[1].Ints[row]; n >= 1 && n <= int64(end-start) {
			f.out.AppendFrom(f.args[0].Children[0], start+int(n)-1)
		} else {
			f.out.AppendNull()
		}
		return nil
	}, args[0], index[0]), nil
}

func bindCardinality(name string, args []*Expr) (*Expr, error) {
	if args[0].Type.Kind != column.Array {
		return nil, errArguments
	}
	return operation(name, integer, func(f *frame, row int) error {
		start, end := f.args[0].Span(row)
		f.out.AppendInt(int64(end - start))
		return nil
	}, args...), nil
}

func bindSoleElement(name string, args []*Expr) (*Expr, error) {
	if args[0].Type.Kind != column.Array {
		return nil, errArguments
	}
	return operation(name, args[0].Type.Fields[0].Type, func(f *frame, row int) error {
		switch start, end := f.args[0].Span(row); end - start {
		case 0:
			f.out.AppendNull()
		case 1:
			f.out.AppendFrom(f.args[0].Children[0], start)
		default:
			return fmt.Errorf("the array has %d elements, not one", end-start)
		}
		return nil
	}, args...), nil
}

// searchArguments casts an array's elements and a value to their common type.
func searchArguments(args []*Expr) ([]*Expr, error) {
	if args[0].Type.Kind != column.Array {
		return nil, errArguments
	}
	pair, err := Unify(Null(args[0].Type.Fields[0].Type), args[1])
	if err != nil {
		return nil, err
	}
	pair[0], err = Cast(args[0], column.ArrayOf(pair[0].Type), false)
	return pair, err
}

// search returns the value's first place in the array, counting from 1, or 0.
func (f *frame) search(row int) int {
	start, end := f.args[0].Span(row)
	for at := start; at < end; at++ {
		if f.args[0].Children[0].Compare(at, f.args[1], row) == 0 {
			return at - start + 1
		}
	}
	return 0
}

// bindContains finds a NULL among the elements like any value, as Flink does.
func bindContains(name string, args []*Expr) (*Expr, error) {
	args, err := searchArguments(args)
	if err != nil {
		return nil, err
	}
	return operation(name, boolean, func(f *frame, row int) error {
		if f.args[0].Nulls[row] {
			f.out.AppendNull()
		} else {
			f.out.AppendBool(f.search(row) > 0)
		}
		return nil
	}, args...).takingNull(), nil
}

func bindArrayPosition(name string, args []*Expr) (*Expr, error) {
	args, err := searchArguments(args)
	if err != nil {
		return nil, err
	}
	return operation(name, integer, func(f *frame, row int) error {
		f.out.AppendInt(int64(f.search(row)))
		return nil
	}, args...), nil
}

func bindArrayJoin(name string, args []*Expr) (*Expr, error) {
	args, err := conform(args, texts, varchar)
	if err != nil || !args[0].Type.Equal(texts) {
		return nil, errArguments
	}
	return operation(name, varchar, joinElements, args...), nil
}

// joinElements leaves out NULLs, unless it is given a text for them.
func joinElements(f *frame, row int) error {
	f.text = f.text[:0]
	var between []byte
	elements := f.args[0].Children[0]
	for at, end := f.args[0].Span(row); at < end; at++ {
		text := elements.Bytes(at)
		if elements.Nulls[at] {
			if len(f.args) < 3 {
				continue
			}
			text = f.args[2].Bytes(row)
		}
		if f.text = append(append(f.text, between...), text...); len(f.text) > f.limit {
			return errTooLarge
		}
		between = f.args[1].Bytes(row)
	}
	f.out.AppendBytes(f.text)
	return nil
}
