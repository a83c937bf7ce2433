package reference

import (
	"fmt"
	"math"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sql"
)

// ordering is one key of ORDER BY.
type ordering struct {
	*term
	sql.Ordering
}

func termsOfOrder(keys []ordering) []*term {
	return mapped(keys, func(o ordering) *term { return o.term })
}

// compareRows takes a value that is in doubt for the least that it can be.
func compareRows(a, b *input, keys []ordering) int {
	for _, key := range keys {
		x, y := lowest(key.eval(a)), lowest(key.eval(b))
		sign := compare(x, y)
		if isNull := x == nil || y == nil; isNull && !key.NullsFirst || !isNull && key.Descending {
			sign = -sign
		}
		if sign != 0 {
			return sign
		}
	}
	return 0
}

func sortRows(rows []input, keys []ordering) {
	slices.SortStableFunc(rows, func(a, b input) int { return compareRows(&a, &b, keys) })
}

// analytic is a call with OVER.
type analytic struct {
	keys  []*term
	order []ordering
	reads []*term
	// compute returns its value for each row of a partition. Those are sorted, and tied rows are in any order.
	compute func(w *world, partition []input) []any
	// numbers says that it is ROW_NUMBER.
	numbers bool
	// timed says that it may run along event time, and then leaves out the rows that have none.
	timed bool
	// until is set if its rows may stay open after all of their partition's are complete.
	until int64
}

// windowOf binds the keys of an OVER.
func (s *scope) windowOf(over *sql.Over) *analytic {
	return &analytic{
		until: math.MinInt64,
		keys:  mapped(over.PartitionBy, s.bind),
		order: mapped(over.OrderBy, func(o sql.Ordering) ordering { return ordering{s.bind(o.Value), o} }),
	}
}

// analyse has the call computed after the query's HAVING, and returns its value.
func (s *scope) analyse(a *analytic, t column.Type) *term {
	a.reads = slices.Concat(a.reads, a.keys, termsOfOrder(a.order))
	s.analytics = append(s.analytics, a)
	return &term{
		op: fmt.Sprintf("over %p", a), typ: t, traits: traitsOf(a.reads).with(traits{readsRow: true, readsAggregate: true}),
		eval: func(in *input) any { return in.analysed[a] },
	}
}

// analysed returns the rows with the values of the calls, and the columns that are computed from them.
func (r relation) analysed(calls []*analytic) relation {
	var reads []*term
	for _, a := range calls {
		reads = append(reads, a.reads...)
	}
	outer := derived([]relation{r}, reads, func(w *world) []input {
		rows := r.rows(w)
		for i := range rows {
			rows[i].analysed = map[*analytic]any{}
		}
		for _, a := range calls {
			rows = a.apply(w, rows)
		}
		return w.wrapped(rows)
	}).carrying(0, r)
	if a := calls[0]; len(calls) == 1 && a.numbers && len(a.order) == 1 && a.order[0].Descending {
		carry := func(e *term) *term { return through(0, e) }
		outer.versions = &versions{
			keys: mapped(a.keys, carry), time: carry(a.order[0].term),
			rows: func(w *world) []input {
				rows, first := r.rows(w), map[*analytic]any{a: int64(1)}
				for i := range rows {
					rows[i].analysed = first
				}
				return w.wrapped(rows)
			},
		}
	}
	return outer
}

func (a *analytic) apply(w *world, rows []input) (all []input) {
	const stepsToSort = 4
	for _, partition := range w.partitions(rows, a.keys) {
		if !w.spend(stepsToSort * len(partition)) {
			return nil
		}
		for i := range partition {
			partition[i].optional = partition[i].optional || a.timed && a.order[0].eval(&partition[i]) == nil
		}
		sortRows(partition, a.order)
		until := slices.Max(mapped(partition, func(row input) int64 { return row.until }))
		for i, value := range a.compute(w, partition) {
			partition[i].analysed[a], partition[i].until = value, max(until, a.until)
			if len(a.order) == 0 || a.order[0].typ.Kind != column.Timestamp { // along time, a row may not wait for later ones
				partition[i].needs = max(partition[i].needs, closing(a.keys, &partition[i]))
			}
		}
		all = append(all, partition...)
	}
	return all
}

// rank makes a call ROW_NUMBER, RANK or DENSE_RANK. A rank is in doubt if the rows before it are, and a row's
// number also among its ties.
func (s *scope) rank(name string, a *analytic) *term {
	a.numbers, a.compute = name == "ROW_NUMBER", func(_ *world, rows []input) (ranks []any) {
		if slices.ContainsFunc(rows, func(row input) bool { return inDoubt(evaluate(termsOfOrder(a.order), &row)) }) {
			return slices.Repeat([]any{hull([]any{int64(1), int64(len(rows))})}, len(rows))
		}
		least, most := int64(1), int64(1)
		for len(rows) > 0 {
			var tied, sure int64
			for ; int(tied) < len(rows) && compareRows(&rows[0], &rows[tied], a.order) == 0; tied++ {
				if !rows[tied].optional {
					sure++
				}
			}
			last := most
			if a.numbers {
				last += tied - 1
			}
			ranks, rows = append(ranks, slices.Repeat([]any{hull([]any{least, last})}, int(tied))...), rows[tied:]
			if name == "DENSE_RANK" {
				sure, tied = min(sure, 1), 1
			}
			least, most = least+sure, most+tied
		}
		return ranks
	}
	return s.analyse(a, bigint)
}

// limit returns the condition of LIMIT and OFFSET. Their ORDER BY prefers the select list's names.
func (s *scope) limit(q *sql.Select) *term {
	a := &analytic{order: mapped(q.OrderBy, func(o sql.Ordering) ordering {
		if i := itemAt(o.Value, len(s.aliases)); i >= 0 {
			return ordering{s.aliases[i].term, o}
		} else if e := find(s.aliases, o.Value.Text); e != nil && o.Value.Kind == sql.Identifier {
			return ordering{e, o}
		}
		return ordering{s.bind(o.Value), o}
	})}
	last := q.Offset + q.Limit
	if q.Limit < 0 {
		last = math.MaxInt64
	}
	return call("BETWEEN", s.rank("ROW_NUMBER", a), constant(bigint, q.Offset+1), constant(bigint, last))
}
