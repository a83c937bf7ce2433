package reference

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sql"
)

// groups returns a row for each group.
func (r relation) groups(w *world, rows []input) (all []input) {
	if len(r.keys) == 0 && r.sets == nil && len(rows) == 0 {
		row := w.row(nil)
		if row.group = (&group{}); r.table != nil {
			row.values = make([]any, len(r.table.kept))
		}
		return []input{row}
	}
	if r.sets == nil {
		all = groupsBy(w, rows, r.keys, nil)
	}
	for _, set := range r.sets {
		all = append(all, groupsBy(w, rows, mapped(set, func(i int) *term { return r.keys[i] }), set)...)
	}
	if len(r.keys) == 0 && r.sets == nil && len(all) > 0 {
		all[0].optional = false
	}
	return all
}

// groupsBy takes a row whose keys are in doubt as one that may be in any group that they allow, or in one of its own.
func groupsBy(w *world, rows []input, keys []*term, set []int) (groups []input) {
	var unsure []input
	sure := slices.DeleteFunc(slices.Clone(rows), func(row input) bool {
		doubtful := traitsOf(keys).readsAggregate && inDoubt(evaluate(keys, &row))
		if doubtful {
			unsure = append(unsure, row)
		}
		return doubtful
	})
	parts := w.partitions(sure, keys)
	if !w.spend(len(rows) + len(unsure)*len(parts)/skimmedPerStep) {
		return nil
	}
	unsureKeys := mapped(unsure, func(row input) any { return unsignZeros(evaluate(keys, &row)) })
	for _, members := range parts {
		row, g := members[0], &group{may: members, must: members, set: set, inhabited: len(keys) > 0, known: map[*aggregate]any{}}
		if isOptional := func(in input) bool { return in.optional }; slices.ContainsFunc(members, isOptional) {
			g.must = slices.DeleteFunc(slices.Clone(members), isOptional)
		}
		key := unsignZeros(evaluate(keys, &row))
		for i, other := range unsure {
			if allows(unsureKeys[i], key) {
				g.may = append(g.may, other)
			}
		}
		for _, member := range g.may {
			row.until, row.needs = max(row.until, member.until), min(row.needs, member.needs)
		}
		for _, member := range g.must {
			row.needs = max(row.needs, member.needs)
		}
		row.needs = max(row.needs, closing(keys, &row))
		if slices.ContainsFunc(keys, func(key *term) bool { return key.typ.Kind == column.Timestamp && key.eval(&row) == nil }) {
			row.until = math.MaxInt64
		}
		row.group, row.optional = g, len(g.must) == 0
		groups = append(groups, row)
	}
	for _, row := range unsure {
		row.group, row.optional = &group{set: set, unknown: true}, true
		groups = append(groups, row)
	}
	return groups
}

// closing returns the end of the first window that a group or a partition is keyed by, up to which it may get more rows. A key that is
// any other time may close it sooner, so then nothing is known.
func closing(keys []*term, row *input) int64 {
	var windowEnds []int64
	for _, key := range keys {
		if key.typ.Kind != column.Timestamp {
			continue
		}
		end := int64(math.MinInt64)
		if key.windowEnd != nil {
			least, _ := ends(key.windowEnd.eval(row))
			if at, known := least.(int64); known {
				end = at - millisecond
			}
		}
		windowEnds = append(windowEnds, end)
	}
	if windowEnds == nil {
		return math.MinInt64
	}
	return slices.Min(windowEnds)
}

// of returns an aggregate's value, which it works out once if the group can remember it.
func (g *group) of(a *aggregate) any {
	value, known := g.known[a]
	switch {
	case known:
		return value
	case g.unknown:
		return vague{}
	case a.readsDoubt(g.may):
		value = a.overDoubt(g)
	default:
		value = a.over(g)
	}
	if g.known != nil {
		g.known[a] = value
	}
	return value
}

func (a *aggregate) readsDoubt(rows []input) bool {
	terms := append(slices.Clip(a.args), a.filter)
	return traitsOf(terms).readsAggregate && slices.ContainsFunc(rows, func(in input) bool { return inDoubt(evaluate(terms, &in)) })
}

// overDoubt bounds an aggregate that rises with each value, by its results for their least and their greatest.
func (a *aggregate) overDoubt(g *group) any {
	if a.distinct || len(a.args) > 1 || !slices.Contains([]string{"COUNT", "SUM", "AVG", "MIN", "MAX"}, a.name) {
		return vague{}
	}
	plain := *a
	plain.filter, plain.args = constant(boolean, true), mapped(a.args, func(arg *term) *term { return own(0, arg.typ) })
	var results []any
	for side := range 2 {
		var bounded group
		for i, rows := range [][]input{g.must, g.may} {
			for _, row := range rows {
				if row.optional = false; !row.passes(a.filter) || row.optional && i == 0 {
					continue
				}
				values := evaluate(a.args, &row)
				for k := range values {
					low, high := ends(values[k])
					values[k] = []any{low, high}[side]
				}
				if inDoubt(values) {
					return vague{}
				}
				list := []*[]input{&bounded.must, &bounded.may}[i]
				*list = append(*list, input{values: values})
			}
		}
		bounded.inhabited = g.inhabited && len(bounded.may) == len(g.may) && !a.filter.readsAggregate
		low, high := ends(plain.over(&bounded))
		if low == nil || inDoubt(low) {
			return vague{}
		}
		results = append(results, low, high)
	}
	return hull(results)
}

// spelling is the same for two expressions that are one key of a grouping set.
func (s *scope) spelling(syntax *sql.Expr) string {
	if e := s.column(syntax); e != nil {
		return spellingOf(e)
	}
	return fmt.Sprintf("%d %q %s %d(%s)", syntax.Kind, syntax.Text, syntax.Type, syntax.Count, strings.Join(mapped(syntax.Args, s.spelling), ", "))
}

func spellingOf(column *term) string { return fmt.Sprintf("%p", column) }

// inSet returns whether a group is grouped by the key that is spelt so, or nil if no key is.
func (s *scope) inSet(spelling string) *term {
	if !slices.Contains(s.keySpellings, spelling) {
		return nil
	}
	spellings := s.keySpellings
	return &term{op: "grouped by " + spelling, typ: boolean, traits: traits{readsRow: true}, eval: func(in *input) any {
		return in.group.set == nil || slices.ContainsFunc(in.group.set, func(i int) bool { return spellings[i] == spelling })
	}}
}

// setKey returns a key that is NULL in the grouping sets that lack it, or nil if the spelling is no such key's.
func (s *scope) setKey(spelling string) *term {
	i := slices.Index(s.keySpellings, spelling)
	if i < 0 || s.sets == nil {
		return nil
	}
	return call("CASE", s.inSet(spelling), s.asKey(s.ownKeys[i]), constant(s.ownKeys[i].typ, nil))
}

// grouping has a bit for each argument that the group's set lacks. The last is the lowest.
func (s *scope) grouping(args []*sql.Expr) *term {
	if s.keySpellings == nil { // the select list is bound again once there are keys
		return own(0, bigint)
	}
	present := mapped(args, func(arg *sql.Expr) *term { return s.inSet(s.spelling(arg)) })
	if slices.Contains(present, nil) {
		return lacking("GROUPING of what is no key")
	}
	return strict(bigint, present, func(v []any) any {
		bits := int64(0)
		for _, has := range v {
			if bits *= 2; has == false {
				bits++
			}
		}
		return bits
	})
}
