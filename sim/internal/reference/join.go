package reference

import (
	"math"
	"slices"

	"github.com/blinklist/blinklist/internal/sql"
)

// join is two relations side by side. A row's parts are its left and its right row.
type join struct {
	kind        string
	left, right relation
	both        *scope
	on          []*term
	// keys are each side's halves of the equalities, which spare trying most pairs.
	keys [2][]*term
	// In an interval join, times are each side's, and timers the last time at which its row can be matched.
	times, timers [2]*term
}

func (c catalog) join(syntax *sql.Join, where *sql.Expr) (relation, error) {
	if syntax.Kind != "INNER" {
		where = nil
	}
	left, err := c.from(syntax.Left, where)
	if err != nil {
		return left, err
	}
	if syntax.Right.Unnest != nil {
		return c.unnest(left, syntax), nil
	}
	right, err := c.from(syntax.Right, where)
	j := c.newJoin(left, right, syntax)
	conditions := conjuncts(syntax.On)
	if syntax.Right.AsOf != nil && (right.table == nil || !right.table.isLookedUp()) {
		j.findKeys(conditions)
		return j.temporal(c.scope(left).bind(syntax.Right.AsOf)), err
	}
	j.findKeys(append(conjuncts(where), conditions...))
	j.findTimers(conditions)
	return j.relation(nil, j.rows), err
}

func (c catalog) newJoin(left, right relation, syntax *sql.Join) *join {
	j := &join{kind: syntax.Kind, left: left, right: right, both: c.scope(relation{}.carrying(0, left).carrying(1, right))}
	if syntax.On != nil {
		j.on = append(j.on, j.both.bind(syntax.On))
	}
	// USING's columns come first, and once.
	var shared []named
	rest := slices.Clone(j.both.columns)
	for _, name := range syntax.Using {
		a, b := find(j.both.columns[:len(left.columns)], name.Text), find(j.both.columns[len(left.columns):], name.Text)
		if a == nil || b == nil {
			j.on = append(j.on, lacking(name.Text))
			continue
		}
		j.on, shared = append(j.on, call("=", a, b)), append(shared, named{name.Text, call("COALESCE", a, b)})
		j.addKey(a.args[0], b.args[0])
		rest = slices.DeleteFunc(rest, func(c named) bool { return c.name == name.Text })
	}
	j.both.columns = append(shared, rest...)
	return j
}

func (j *join) relation(reads []*term, rows func(*world) []input) relation {
	r := derived([]relation{j.left, j.right}, slices.Concat(reads, j.on, j.keys[0], j.keys[1]), rows)
	r.columns, r.qualified, r.time = j.both.columns, j.both.qualified, j.both.time
	return r
}

func conjuncts(condition *sql.Expr) (all []*sql.Expr) {
	if condition == nil {
		return nil
	}
	if condition.Kind != sql.Call || condition.Text != "AND" {
		return []*sql.Expr{condition}
	}
	for _, arg := range condition.Args {
		all = append(all, conjuncts(arg)...)
	}
	return all
}

// side binds an expression that reads just one side, and says which. Otherwise it returns nil.
func (j *join) side(syntax *sql.Expr) (*term, int) {
	for side, r := range []relation{j.left, j.right} {
		if e := (&scope{relation: r}).bind(syntax); e.unjudged == "" && e.readsRow {
			return e, side
		}
	}
	return nil, 0
}

func (j *join) findKeys(conditions []*sql.Expr) {
	for _, condition := range conditions {
		if condition.Kind != sql.Call || condition.Text != "=" {
			continue
		}
		var halves [2]*term
		for _, arg := range condition.Args {
			if e, side := j.side(arg); e != nil {
				halves[side] = e
			}
		}
		if halves[0] != nil && halves[1] != nil {
			j.addKey(halves[0], halves[1])
		}
	}
}

func (j *join) addKey(left, right *term) {
	for side, e := range sideBySide([]*term{left, right}) {
		j.keys[side] = append(j.keys[side], e)
	}
}

// index returns what finds the right rows that a left row's keys may equal.
func (j *join) index(rights []input) func(left *input) []*input {
	var all, unsure []*input
	byKey := map[string][]*input{}
	for i := range rights {
		all = append(all, &rights[i])
		if key := evaluate(j.keys[1], &rights[i]); inDoubt(key) {
			unsure = append(unsure, &rights[i])
		} else if !slices.Contains(key, nil) {
			byKey[canonical(key)] = append(byKey[canonical(key)], &rights[i])
		}
	}
	return func(left *input) []*input {
		key := evaluate(j.keys[0], left)
		if inDoubt(key) {
			return all
		}
		return append(slices.Clip(byKey[canonical(key)]), unsure...)
	}
}

func (j *join) rows(w *world) (rows []input) {
	lefts, rights := j.left.rows(w), j.right.rows(w)
	candidates := j.near(rights)
	for i := range lefts {
		rows = j.extend(w, rows, &lefts[i], candidates(&lefts[i]))
	}
	if j.kind != "RIGHT" && j.kind != "FULL" {
		return rows
	}
	// surely says of each right row that has a match whether it must have one.
	surely := map[*input]bool{}
	for _, row := range rows {
		if right := row.parts[1]; right != nil {
			surely[right] = surely[right] || !row.optional
		}
	}
	for i := range rights {
		if sure, matched := surely[&rights[i]]; !sure {
			rows = append(rows, j.unmatched(w, 1, &rights[i], matched))
		}
	}
	return rows
}

// extend appends what one left row gives.
func (j *join) extend(w *world, rows []input, left *input, candidates []*input) []input {
	if !w.spend(len(candidates)) {
		return nil
	}
	var matched, surely bool
	for _, right := range candidates {
		row := w.row(nil, left, right)
		if row.optional = right.optional; row.passes(j.on...) {
			matched, surely = true, surely || !row.optional
			row.optional, row.until = row.optional || left.optional, max(row.until, j.timer(0, left), j.timer(1, right))
			rows = append(rows, row)
		}
	}
	if !surely && (j.kind == "LEFT" || j.kind == "FULL") {
		rows = append(rows, j.unmatched(w, 0, left, matched))
	}
	return rows
}

// unmatched may come before its timer, as a later row of its key sets that off too.
func (j *join) unmatched(w *world, side int, row *input, mayBeMatched bool) input {
	parts := make([]*input, 2)
	parts[side] = row
	alone, timer := w.row(nil, parts...), j.timer(side, row)
	fired := true
	if timer != math.MinInt64 {
		timer += w.gaps
		_, fired = w.fired(timer + 1)
	}
	alone.optional, alone.until = alone.optional || mayBeMatched || !fired, max(alone.until, timer)
	return alone
}
