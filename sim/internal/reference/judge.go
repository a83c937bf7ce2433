package reference

import (
	"fmt"
	"slices"
)

// wanted is a row that the product may give. Its cells may be in doubt.
type wanted struct {
	cells    []any
	required bool
	// until and needs are as an input's.
	until, needs int64
}

// Judge returns what is wrong with all the product's rows of one identity, or "". They must be what some set of rows
// gives that has all of must and nothing outside may. Must is a subset of may. Each holds a row once if the view
// aggregates, and otherwise once for each of its places with this identity.
//
// If they are the same, so must the results be, but for the documented errors of doubles and sketches. If not, COUNT,
// SUM, MIN and MAX are held to their bounds, and other aggregates are judged in the groups that have no doubtful row.
// An alert with no aggregate may come any number of times.
func (v *View) Judge(identity string, must, may []Row, got []Result) string {
	if v.Unjudged != "" || v.Composite {
		return ""
	}
	if !v.Aggregates {
		return v.judgeNumber(identity, len(must), len(may), len(got))
	}
	only := v.windowOf(identity, may)
	g := group{may: v.members(identity, may, only)}
	if g.must = g.may; len(must) != len(may) {
		g.must = v.members(identity, must, only)
	}
	groups := split(g, v.groupOf)
	if v.isGlobal() && identity == v.identityOf(v.identifying, v.inputOf(&g)) {
		groups = []*group{&g}
	}
	var rows []wanted
	for _, g := range groups {
		if row, possible := v.finish(g); possible {
			rows = append(rows, row)
		}
	}
	return v.match(rows, mapped(got, func(r Result) []any { return r.cells }), allows)
}

// isGlobal reports whether the view has its one group even with no rows.
func (v *View) isGlobal() bool { return v.Aggregates && len(v.keys) == 0 }

// windowOf returns the start of an identity's window if it has just one, which spares trying a HOP's others.
func (v *View) windowOf(identity string, rows []Row) *int64 {
	if v.oneWindow {
		if members := v.members(identity, rows[:min(1, len(rows))], nil); len(members) > 0 {
			return &members[0].windowStart
		}
	}
	return nil
}

func (v *View) members(identity string, rows []Row, only *int64) []input {
	all := make([]input, 0, len(rows))
	for _, row := range rows {
		all = v.copies(all, row, only)
	}
	members := all[:0]
	for i := range all {
		if v.identityOf(v.identifying, &all[i]) == identity {
			members = append(members, all[i])
		}
	}
	return members
}

// split divides rows by a key, in the order in which the keys first come.
func split(all group, keyOf func(*input) string) (groups []*group) {
	byKey := map[string]*group{}
	find := func(in *input) *group {
		key := keyOf(in)
		if byKey[key] == nil {
			byKey[key] = &group{}
			groups = append(groups, byKey[key])
		}
		return byKey[key]
	}
	certain := len(all.must) == len(all.may)
	for i, in := range all.may {
		g := find(&all.may[i])
		if g.may = append(g.may, in); certain {
			g.must = g.may
		}
	}
	for i := 0; i < len(all.must) && !certain; i++ {
		g := find(&all.must[i])
		g.must = append(g.must, all.must[i])
	}
	return groups
}

// inputOf returns what the terms above an aggregate are computed from: any of the group's rows, or else NULLs.
func (v *View) inputOf(g *group) *input {
	if len(g.may) == 0 {
		return &input{values: make([]any, len(v.table.kept)), group: g}
	}
	return &input{values: g.may[0].values, windowStart: g.may[0].windowStart, group: g}
}

// finish returns a group's row, and whether it could pass the filters.
func (v *View) finish(g *group) (row wanted, possible bool) {
	in := v.inputOf(g)
	row.required = len(g.must) > 0 || v.isGlobal()
	for _, holds := range evaluate(v.having, in) {
		if inDoubt(holds) {
			row.required = false
		} else if holds != true {
			return row, false
		}
	}
	row.cells = evaluate(termsOf(v.columns), in)
	return row, true
}

// judgeNumber is for equal rows of a view with no aggregate.
func (v *View) judgeNumber(identity string, least, most, got int) string {
	if v.repeats() && most > 0 {
		least, most = min(least, 1), max(most, got)
	}
	if got >= least && got <= most {
		return ""
	}
	return fmt.Sprintf("got %d rows of (%.300s), wanted %s", got, identity, canonical(hull([]any{int64(least), int64(most)})))
}

// match looks for a pairing in which each row that was got is allowed by its own wanted row, and no required one is
// left over. If each of the two can be had alone, one pairing has both (Mendelsohn and Dulmage).
func (v *View) match(rows []wanted, got [][]any, allows func(wanted, got any) bool) string {
	// In these orders a row's partner is nearly always the first that is tried.
	slices.SortFunc(got, func(a, b []any) int { return slices.CompareFunc(a, b, order) })
	slices.SortFunc(rows, func(a, b wanted) int { return order(lowest(a.cells), lowest(b.cells)) })
	required := slices.DeleteFunc(slices.Clone(rows), func(row wanted) bool { return !row.required })
	unwanted := unpaired(len(got), len(rows), func(g, w int) bool { return allows(rows[w].cells, got[g]) })
	lacked := unpaired(len(required), len(got), func(w, g int) bool { return allows(required[w].cells, got[g]) })
	switch {
	case unwanted >= 0 && lacked >= 0:
		return fmt.Sprintf("got %s, wanted %s", v.show(got[unwanted]), v.show(required[lacked].cells))
	case lacked >= 0:
		return fmt.Sprintf("got %d rows, with none for the wanted %s", len(got), v.show(required[lacked].cells))
	case unwanted >= 0 && len(got) > len(rows):
		return fmt.Sprintf("got %d rows, such as %s, and wanted at most %d", len(got), v.show(got[unwanted]), len(rows))
	case unwanted >= 0:
		return fmt.Sprintf("got %s, wanted one such as %s or none", v.show(got[unwanted]), v.show(rows[unwanted].cells))
	default:
		return ""
	}
}

// lowest returns a plain value to sort by.
func lowest(value any) any {
	switch v := value.(type) {
	case []any:
		return mapped(v, lowest)
	case span:
		return v.low
	case vague:
		return nil
	default:
		return v
	}
}

// unpaired gives each of the left its own of the right that fits it, by augmenting paths.
// It returns the first for which that can't be done, or -1.
func unpaired(left, right int, fits func(l, r int) bool) int {
	partner, triedFor := slices.Repeat([]int{-1}, right), slices.Repeat([]int{-1}, right)
	latest := -1
	var pair func(l, round int) bool
	pair = func(l, round int) bool {
		for i := range right {
			if r := (latest + 1 + i) % right; partner[r] < 0 && fits(l, r) {
				partner[r], latest = l, r
				return true
			}
		}
		for r := range right {
			if partner[r] < 0 || triedFor[r] == round || !fits(l, r) {
				continue
			}
			if triedFor[r] = round; pair(partner[r], round) {
				partner[r] = l
				return true
			}
		}
		return false
	}
	for l := range left {
		if !pair(l, l) {
			return l
		}
	}
	return -1
}

func (v *View) show(cells []any) string {
	all := make([]int, len(cells))
	for i := range all {
		all[i] = i
	}
	return fmt.Sprintf("(%.600s)", v.describe(all, func(i int) any { return cells[i] }))
}
