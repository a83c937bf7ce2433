package plan

import (
	"fmt"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// maxRepeats bounds how often INTERSECT ALL and EXCEPT ALL give one row.
const maxRepeats = 1_000_000

// compareSides is union for INTERSECT and EXCEPT. It counts each row on each side, so NULLs are equal.
func (c *compiler) compareSides(from *sql.From, sides [2]*relation, values [2][]*expr.Expr) (*relation, error) {
	width, zero, one := len(values[0]), expr.Integer(column.BigInt, 0), expr.Integer(column.BigInt, 1)
	for i, side := range sides {
		// Counting first lets gateways ship counts.
		counted, grouped, err := c.group(side, from.At, unnamed(values[i]...), nil)
		if err != nil {
			return nil, err
		}
		counts := []*expr.Expr{zero, zero}
		counts[i] = grouped[countAll().placeholder.ID()]
		sides[i], values[i] = counted, append(expressions(movedValues(unnamed(values[i]...), grouped)), counts...)
	}
	both, err := union(sides, values)
	if err != nil {
		return nil, err
	}
	var f formula
	keys, sums := both.columns[:width], []call{f.aggregate("SUM", both.columns[width].Expr), f.aggregate("SUM", both.columns[width+1].Expr)}
	r, grouped, err := c.group(both, from.At, keys, sums)
	if err != nil {
		return nil, err
	}
	left, right := grouped[sums[0].placeholder.ID()], grouped[sums[1].placeholder.ID()]
	repeats := f.call("LEAST", left, right)
	if from.Set.Operator == "EXCEPT" {
		if !from.Set.All {
			left = f.call("LEAST", left, one)
		}
		repeats = f.call("-", left, right)
	}
	if r.columns, r.filters = movedValues(keys, grouped), append(r.filters, f.call(">", repeats, zero)); from.Set.All {
		r.expand(arrayOfLength(repeats), false)
	}
	return r, f.err
}

func arrayOfLength(length *expr.Expr) *expr.Expr {
	return expr.Custom("REPEATS", column.ArrayOf(column.Type{Kind: column.Boolean}), func(args []*column.Vector, row int, out *column.Vector) error {
		n := args[0].Ints[row]
		if n > maxRepeats {
			return fmt.Errorf("a row of INTERSECT ALL or EXCEPT ALL was left out, as it repeats more than %d times", maxRepeats)
		}
		for range n {
			out.Children[0].AppendBool(true)
		}
		out.AppendNested()
		return nil
	}, length)
}
