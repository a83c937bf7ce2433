package expr

import "github.com/blinklist/blinklist/internal/column"

// Matches returns the ARRAY of the numbers that find gives for a row's keys, as column.AppendRowKey
// spells them. It is NULL if a key is. The name must tell it from every other search.
func Matches(name string, find func(key []byte) ([]int32, error), keys ...*Expr) *Expr {
	return operation(name, column.ArrayOf(integer), func(f *frame, row int) error {
		f.text = column.AppendRowKey(f.text[:0], f.args, row)
		numbers, err := find(f.text)
		for _, number := range numbers {
			f.out.Children[0].AppendInt(int64(number))
		}
		f.out.AppendNested()
		return err
	}, keys...)
}

// At returns a column's value in the row with a number that Matches gave.
func At(field column.Field, values func() *column.Vector, number *Expr) *Expr {
	e := operation("."+field.Name, field.Type, func(f *frame, row int) error {
		f.out.AppendFrom(values(), int(f.args[0].Ints[row]))
		return nil
	}, number)
	e.looksUp = true
	return e
}

// LooksUp reports whether the expression is one of At. A row's number holds only until its table is
// replaced, so whatever keeps or ships rows must take this value, and never its argument.
func (e *Expr) LooksUp() bool { return e.looksUp }
