package reference

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/blinklist/blinklist/internal/column"
)

// A query that is more than one window and one grouping over one table is evaluated whole, from lists of rows.
// An operator is a function that gives such a list. Its rows point to those that they were made from, so a column
// is computed only when something reads it.

// world is what one evaluation goes by.
type world struct {
	*evaluation
	// outer is the row that a subquery is asked for.
	outer *input
}

type evaluation struct {
	tables map[*Table][]input
	// The watermark is somewhere from least to most.
	least, most int64
	hasTimers   bool
	// gaps adds up the longest gaps of the functions that have been evaluated. What goes by their rows' time waits for that.
	gaps int64
	// steps counts the work, which ends at the budget.
	steps, budget int
	// undecided says why there is no answer.
	undecided string
	// asked has each subquery's rows, by what it reads of the outer row.
	asked map[question][]input
}

// giveUp ends the evaluation with no answer. Operators may return anything afterwards.
func (w *world) giveUp(why string) { w.undecided = cmp.Or(w.undecided, why) }

// spend counts some steps, and reports whether to go on.
func (w *world) spend(steps int) bool {
	if w.steps += steps; w.steps > w.budget {
		w.giveUp("it is too much work")
	}
	return w.undecided == ""
}

// certain is for an operator that can't work with doubt. It gives up unless the rows are sure to exist, and the
// terms have one value in each.
func (w *world) certain(rows []input, terms ...*term) bool {
	for i := range rows {
		if rows[i].optional || inDoubt(evaluate(terms, &rows[i])) {
			w.giveUp("the rows of an operator that needs their order are in doubt")
			break
		}
	}
	return w.undecided == ""
}

// fired says whether the watermark may have reached a timer, and whether it must have.
func (w *world) fired(timer int64) (possibly, surely bool) {
	w.hasTimers = true
	return timer <= w.most, timer <= w.least
}

// row returns one that has its own values, and is made from some others. Those that are nil give NULLs.
func (w *world) row(values []any, parts ...*input) input {
	row := input{values: values, parts: parts, world: w, until: math.MinInt64, needs: math.MinInt64}
	for _, part := range parts {
		if part != nil {
			row.optional, row.until, row.needs = row.optional || part.optional, max(row.until, part.until), max(row.needs, part.needs)
		}
	}
	return row
}

// derived returns a relation, with no columns yet, of the rows that an operator makes from some inputs. Reads are
// the terms that the operator itself evaluates.
func derived(inputs []relation, reads []*term, rows func(*world) []input) relation {
	r := relation{source: rows, reads: slices.Clone(reads)}
	for _, in := range inputs {
		r.reads, r.early, r.unjudged = append(r.reads, in.needs()...), r.early || in.early, cmp.Or(r.unjudged, in.unjudged)
	}
	return r
}

// lackingRelation stands for an operator that this package can't evaluate.
func lackingRelation(what string) relation {
	return relation{source: func(*world) []input { return nil }, unjudged: lacking(what).unjudged}
}

// own is one of the values that an operator gave its row.
func own(i int, t column.Type) *term {
	return &term{op: "value " + strconv.Itoa(i), typ: t, traits: traits{readsRow: true, readsAggregate: true}, eval: func(in *input) any {
		if i >= len(in.values) {
			return nil
		}
		return in.values[i]
	}}
}

// through reads a term in one of the rows that a row was made from.
func through(part int, e *term) *term {
	carried := &term{
		op: "part " + strconv.Itoa(part), typ: e.typ, args: []*term{e}, traits: e.with(traits{readsRow: true}), isEventTime: e.isEventTime,
		eval: func(in *input) any {
			if part >= len(in.parts) || in.parts[part] == nil {
				return nil
			}
			return e.eval(in.parts[part])
		},
	}
	if e.windowEnd != nil {
		carried.windowEnd = through(part, e.windowEnd)
	}
	return carried
}

// carrying adds the columns of the relation that one part of each row comes from.
func (r relation) carrying(part int, from relation) relation {
	carried := map[*term]*term{}
	carry := func(c named) named {
		if carried[c.term] == nil {
			carried[c.term] = through(part, c.term)
		}
		return named{c.name, carried[c.term]}
	}
	r.columns = slices.Concat(r.columns, mapped(from.columns, carry))
	for _, q := range from.qualified {
		r.qualified = append(slices.Clip(r.qualified), qualified{q.name, mapped(q.columns, carry)})
	}
	if from.time != nil && r.time == nil {
		r.time = carry(named{term: from.time}).term
	}
	return r
}

// nested returns the same rows, with room for another window and another grouping.
func (r relation) nested() relation {
	return derived([]relation{r}, nil, func(w *world) []input { return w.wrapped(r.rows(w)) }).carrying(0, r)
}

func (w *world) wrapped(rows []input) []input {
	outer := make([]input, len(rows))
	for i := range rows {
		outer[i] = w.row(nil, &rows[i])
	}
	return outer
}

// needs returns the terms that decide which rows there are.
func (r relation) needs() []*term {
	terms := slices.Concat(r.reads, r.where, r.keys, r.having)
	if r.window != nil {
		terms = append(terms, r.window.columns[0].term)
	}
	if r.table != nil {
		terms = append(terms, r.table.primaryKey...)
	}
	return terms
}

// rows returns a new list of the rows that the columns are computed from.
func (r relation) rows(w *world) (rows []input) {
	if r.source != nil {
		rows = r.source(w)
	} else {
		rows = r.tableRows(w)
	}
	if !w.spend(len(rows)) {
		return nil
	}
	if rows = passing(rows, r.where); r.grouped {
		rows = passing(r.groups(w, rows), r.having)
	}
	return rows
}

func (r relation) tableRows(w *world) []input {
	rows := make([]input, 0, len(w.rowsOf(r.table)))
	for _, row := range w.rowsOf(r.table) {
		if row.world = w; r.window == nil {
			rows = append(rows, row)
		} else if at, known := r.table.time.eval(&row).(int64); known {
			first, last := r.window.starts(at)
			for row.windowStart = first; row.windowStart <= last; row.windowStart += r.window.slide {
				row.until = row.windowStart + r.window.size
				rows = append(rows, row)
			}
		}
	}
	return rows
}

// passing filters in place.
func passing(rows []input, conditions []*term) []input {
	kept := rows[:0]
	for i := range rows {
		if rows[i].passes(conditions...) {
			kept = append(kept, rows[i])
		}
	}
	return kept
}

// passes reports whether the conditions can hold. If they may also not, the row becomes optional.
func (in *input) passes(conditions ...*term) bool {
	for _, condition := range conditions {
		if holds := condition.eval(in); inDoubt(holds) {
			in.optional = true
		} else if holds != true {
			return false
		}
	}
	return true
}

// partitions divides rows by some keys, in the order in which those first come. It gives up if one is in doubt.
func (w *world) partitions(rows []input, keys []*term) (parts [][]input) {
	places := map[string]int{}
	for i := range rows {
		values := evaluate(keys, &rows[i])
		if inDoubt(values) {
			w.giveUp("a row's partition is in doubt")
			return nil
		}
		key := canonical(values)
		if _, seen := places[key]; !seen {
			places[key], parts = len(parts), append(parts, nil)
		}
		parts[places[key]] = append(parts[places[key]], rows[i])
	}
	return parts
}
