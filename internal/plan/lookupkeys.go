package plan

import (
	"cmp"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/sql"
)

// lookupKey is an equality of a value of the left side with one of the table.
type lookupKey struct {
	value, by *expr.Expr
	// exact says that the rows which are found need no test of it. NaN has one key, and a cast may round.
	exact bool
}

// lookupKeys finds the equalities among some conditions. Any error in those is reported when they are bound as conditions.
func lookupKeys(left, right *scope, using []sql.Name, conditions []*sql.Expr) (keys []lookupKey, err error) {
	add := func(value, by *sql.Expr) (err error) {
		var k lookupKey
		if k.value, err = left.bind(value); err == nil {
			k.by, err = right.bind(by)
		}
		if err == nil && k.by.Reads(0) {
			if _, err = expr.Unify(k.value, k.by); err == nil {
				keys = append(keys, k)
			}
		}
		return err
	}
	for _, name := range using {
		syntax := &sql.Expr{Kind: sql.Identifier, At: name.At, Text: name.Text}
		if err := add(syntax, syntax); err != nil {
			return nil, left.place(name.At, err)
		}
	}
	for _, syntax := range conditions {
		if syntax.Kind == sql.Call && syntax.Text == "=" && !hasSubquery(syntax) { // binding one would change the scope
			_, _ = add(syntax.Args[0], syntax.Args[1]), add(syntax.Args[1], syntax.Args[0])
		}
	}
	return keys, nil
}

// lookupBy returns the job's lookup for some keys, and both sides of those that it uses, in equal types.
func (c *compiler) lookupBy(t *Table, keys []lookupKey) (l *Lookup, values, by []*expr.Expr, err error) {
	options, err := t.lookupOptions()
	if err != nil {
		return nil, nil, nil, err
	}
	var physical []int
	slices.SortStableFunc(keys, func(a, b lookupKey) int { return cmp.Compare(a.by.Index(), b.by.Index()) })
	for n, k := range keys {
		pair := []*expr.Expr{k.value, k.by}
		switch i := k.by.Index(); {
		case options.Cache == "FULL":
			pair, err = expr.Unify(pair...)
		case i < 0 || t.Values[i].Index() < 0 || len(k.by.Type.Fields) > 0 || slices.Contains(physical, t.Values[i].Index()):
			continue
		default:
			physical = append(physical, t.Values[i].Index())
			pair[0], err = expr.Cast(k.value, k.by.Type, true)
		}
		if err != nil {
			return nil, nil, nil, err
		}
		keys[n].exact = k.value.Type.IsInteger() && k.by.Type.IsInteger() || k.value.Type.Kind == column.String && k.by.Type.Kind == column.String
		values, by = append(values, pair[0]), append(by, pair[1])
	}
	if physical == nil && options.Cache != "FULL" {
		return nil, nil, nil, problem("the join has no key to look up in "+t.Name,
			"compare one of its physical columns with = in ON, or read it whole with 'lookup.cache' = 'FULL'")
	}
	if l, err = NewLookup(c.job.Name, t, physical); err != nil {
		return nil, nil, nil, err
	}
	if i := slices.IndexFunc(c.job.Lookups, func(other *Lookup) bool { return other.ID == l.ID }); i >= 0 {
		return c.job.Lookups[i], values, by, nil
	}
	c.job.Lookups = append(c.job.Lookups, l)
	return l, values, by, nil
}

// withoutImplied leaves out the equalities of the exact keys. moved maps the table's columns to those that were found.
func withoutImplied(conditions []*expr.Expr, keys []lookupKey, moved map[expr.ID]*expr.Expr) []*expr.Expr {
	implied := map[expr.ID]bool{}
	for _, k := range keys {
		by, _ := k.by.Replace(moved)
		for _, pair := range [][]*expr.Expr{{k.value, by}, {by, k.value}} {
			if equal, err := expr.Call("=", pair...); err == nil && k.exact {
				implied[equal.ID()] = true
			}
		}
	}
	return slices.DeleteFunc(conditions, func(e *expr.Expr) bool { return implied[e.ID()] })
}
