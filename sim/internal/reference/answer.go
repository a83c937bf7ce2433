package reference

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

// skimmedPerStep values can be compared in the time that it takes to evaluate a row.
const skimmedPerStep = 8

// Facts are what a view is evaluated from.
type Facts struct {
	// Sure are each table's rows that count, and Unsure those that may.
	Sure, Unsure map[*Table][]Row
	// The watermark of the view's tables is somewhere from Least to Most.
	Least, Most time.Time
	// Paced says that gateways keep a watermark for the view, and so may leave out a row whose event time is NULL.
	Paced bool
	// Budget bounds the steps, each of which is about one row through one operator.
	Budget int
}

// Answer is all that a view may hold.
type Answer struct {
	// Undecided says why there is none. Then nothing is objected to.
	Undecided string
	// Steps counts the work so far, with that of judging.
	Steps int
	// HasTimers says that it depends on the watermark.
	HasTimers bool
	// Rows counts those that it may have, and Doubtful those of them that are optional or have a cell that may be anything.
	Rows, Doubtful int

	view   *View
	rows   []wanted
	budget int
}

// Evaluate works out the whole view. It is the only way to judge one that is Composite.
func (v *View) Evaluate(facts Facts) *Answer {
	if v.Unjudged != "" {
		return &Answer{Undecided: v.Unjudged}
	}
	w := &world{evaluation: &evaluation{
		tables: map[*Table][]input{}, least: facts.Least.UnixMicro(), most: facts.Most.UnixMicro(), budget: facts.Budget, asked: map[question][]input{},
	}}
	for _, t := range v.Tables {
		w.tables[t] = make([]input, 0, len(facts.Sure[t])+len(facts.Unsure[t]))
		for i, row := range slices.Concat(facts.Sure[t], facts.Unsure[t]) {
			in := input{values: row.values, optional: i >= len(facts.Sure[t]), until: math.MinInt64, needs: math.MinInt64}
			if !row.Time.IsZero() {
				in.until, in.needs = row.Time.UnixMicro(), row.Time.UnixMicro()
			} else if facts.Paced && t.time != nil {
				in.optional = true
			}
			w.tables[t] = append(w.tables[t], in)
		}
	}
	a, columns := &Answer{view: v, budget: facts.Budget}, termsOf(v.columns)
	rows := v.rows(w)
	for i := 0; i < len(rows) && w.spend(1); i++ {
		row := wanted{evaluate(columns, &rows[i]), !rows[i].optional, rows[i].until, rows[i].needs}
		if a.rows = append(a.rows, row); !row.required || slices.ContainsFunc(row.cells, isAnything) {
			a.Doubtful++
		}
	}
	a.Undecided, a.Steps, a.HasTimers, a.Rows = w.undecided, w.steps, w.hasTimers, len(a.rows)
	return a
}

func isAnything(value any) bool {
	v, is := value.(vague)
	return is && v.fits == nil
}

// Judge returns what is wrong with all of the view's rows, or "".
func (a *Answer) Judge(got []Result) string {
	return a.judge(got, func(row wanted) (bool, bool) { return true, row.required })
}

// JudgeSome is Judge for a part of the view, which may lack any row.
func (a *Answer) JudgeSome(got []Result) string {
	return a.judge(got, func(wanted) (bool, bool) { return true, false })
}

// JudgeOpen objects unless the rows are among those that a watermark must pass some time to complete.
func (a *Answer) JudgeOpen(got []Result, after time.Time) string {
	return a.judge(got, func(row wanted) (bool, bool) { return row.until > after.UnixMicro(), false })
}

// judge pairs off the rows that must be just so, and sorts the others by their columns that are never in doubt.
func (a *Answer) judge(got []Result, standing func(wanted) (allowed, required bool)) string {
	if a.Undecided != "" {
		return ""
	}
	spare := map[string][][]any{}
	for _, result := range got {
		key := canonical(result.cells)
		spare[key] = append(spare[key], result.cells)
	}
	var rest []wanted
	for _, row := range a.rows {
		if allowed, required := standing(row); allowed {
			row.required = required
			rest = append(rest, row)
		}
	}
	pairOff := func(row wanted) bool {
		key := canonical(row.cells)
		found := len(spare[key]) > 0 && !inDoubt(row.cells)
		if found {
			spare[key] = spare[key][1:]
		}
		return found
	}
	rest = slices.DeleteFunc(rest, func(row wanted) bool { return row.required && pairOff(row) })
	if !slices.ContainsFunc(rest, func(row wanted) bool { return row.required }) { // which might need an optional row's partner
		rest = slices.DeleteFunc(rest, pairOff)
	}
	unsure := make([]bool, len(a.view.columns))
	for _, row := range rest {
		for i, cell := range row.cells {
			unsure[i] = unsure[i] || inDoubt(cell)
		}
	}
	return a.matchAlike(rest, slices.Concat(slices.Collect(maps.Values(spare))...), unsure)
}

func (a *Answer) matchAlike(rows []wanted, got [][]any, unsure []bool) string {
	type bucket struct {
		rows []wanted
		got  [][]any
	}
	buckets := map[string]*bucket{}
	find := func(cells []any) *bucket {
		var key []byte
		for i, cell := range cells {
			if !unsure[i] {
				key = append(appendCanonical(key, cell), ',')
			}
		}
		if buckets[string(key)] == nil {
			buckets[string(key)] = &bucket{}
		}
		return buckets[string(key)]
	}
	for _, row := range rows {
		b := find(row.cells)
		b.rows = append(b.rows, row)
	}
	for _, cells := range got {
		b := find(cells)
		b.got = append(b.got, cells)
	}
	// A wrong value shows as one row too many and one too few, so one of each is told.
	var extra, lacked string
	compared := 0
	fits := func(wanted, got any) bool {
		compared++
		return compared/skimmedPerStep > a.budget || allows(wanted, got)
	}
	for _, key := range slices.Sorted(maps.Keys(buckets)) {
		switch b := buckets[key]; {
		case len(b.rows) == 0:
			extra = cmp.Or(extra, fmt.Sprintf("got %s, which is not wanted, or not so often", a.view.show(b.got[0])))
		case lacked == "":
			lacked = a.view.match(b.rows, b.got, fits)
		}
	}
	if a.Steps += compared / skimmedPerStep; compared/skimmedPerStep > a.budget {
		a.Undecided = "it is too much work"
		return ""
	}
	if extra != "" && lacked != "" {
		return extra + "; and " + lacked
	}
	return extra + lacked
}
