package reference

import (
	"math"
	"slices"

	"github.com/blinklist/blinklist/internal/sql"
)

// never is when a search ends that waits for a row, and has no time limit.
const never = math.MaxInt64

// matcher is a MATCH_RECOGNIZE. It tries every way through the pattern from every row, one after the other.
type matcher struct {
	*sql.Match
	data       *scope
	time       *term
	within     int64
	conditions map[string]*term
	// sets has the variables that each variable or subset stands for.
	sets map[string][]string
	// reads are the terms over single rows.
	reads []*term
	// asFlink says that Flink can run the pattern. Others mean what the SQL standard says.
	asFlink bool
}

func (c catalog) match(syntax *sql.Match) (relation, error) {
	data, err := c.scopeOf(syntax.Data)
	m := &matcher{Match: syntax, data: data, conditions: map[string]*term{}, sets: map[string][]string{}, asFlink: flinkRuns(syntax.Pattern)}
	m.declare(syntax.Pattern)
	for _, subset := range syntax.Subsets {
		m.sets[subset.Name.Text] = mapped(subset.Variables, func(name sql.Name) string { return name.Text })
	}
	if syntax.Within != nil {
		m.within = syntax.Within.Count
	}
	keys := mapped(syntax.PartitionBy, data.bind)
	order := mapped(syntax.OrderBy, func(o sql.Ordering) ordering { return ordering{data.bind(o.Value), o} })
	m.time = order[0].term
	reads := slices.Concat(keys, termsOfOrder(order))
	for _, item := range syntax.Define {
		m.conditions[item.Alias.Text] = m.bind(item.Value, navigation{})
		reads = append(reads, m.conditions[item.Alias.Text])
	}
	columns := m.columns(keys)
	r := derived([]relation{data.relation}, slices.Concat(reads, m.reads), func(w *world) (rows []input) {
		timed := slices.DeleteFunc(data.rows(w), func(row input) bool { return m.time.eval(&row) == nil })
		if !w.certain(timed, slices.Concat(m.reads, termsOfOrder(order))...) {
			return nil
		}
		for _, part := range w.partitions(timed, keys) {
			sortRows(part, order)
			m.checkTies(w, part, termsOfOrder(order))
			rows = append(rows, m.matches(w, part)...)
		}
		return rows
	})
	r.columns, r.time = columns, matchRowtime(m.time)
	return r, err
}

func (m *matcher) declare(p *sql.Pattern) {
	if p.Variable != "" {
		m.sets[p.Variable] = []string{p.Variable}
	}
	for _, part := range p.Parts {
		m.declare(part)
	}
}

func (m *matcher) columns(keys []*term) (columns []named) {
	for i, key := range keys {
		columns = append(columns, named{m.PartitionBy[i].Text, through(0, lenient(key.typ, keys[i:i+1], func(v []any) any { return unsignZeros(v[0]) }))})
	}
	carry := func(name string) {
		if e := find(m.data.columns, name); m.AllRows && e != nil && find(columns, name) == nil {
			carried := through(0, e)
			carried.isEventTime = false
			columns, m.reads = append(columns, named{name, carried}), append(m.reads, e)
		}
	}
	for _, o := range m.OrderBy {
		carry(o.Value.Text)
	}
	for _, item := range m.Measures {
		columns = append(columns, named{item.Alias.Text, m.bind(item.Value, navigation{})})
	}
	for _, c := range m.data.columns {
		carry(c.name)
	}
	return columns
}

func (m *matcher) checkTies(w *world, rows []input, order []*term) {
	alike := func(terms []*term, i int) bool {
		return canonical(evaluate(terms, &rows[i-1])) == canonical(evaluate(terms, &rows[i]))
	}
	for i := 1; i < len(rows); i++ {
		if alike(order, i) && !alike(m.reads, i) {
			w.giveUp("a pattern's rows have no one order")
		}
	}
}

// matches gives a match the time at which the searches from its first row, and from all before it, have ended.
func (m *matcher) matches(w *world, rows []input) (all []input) {
	times := mapped(rows, func(row input) int64 { return m.time.eval(&row).(int64) })
	now := int64(math.MinInt64)
	for start := 0; start < len(rows) && w.undecided == ""; start++ {
		s := &backtracker{matcher: m, world: w, rows: rows, start: start, end: len(rows), furthest: start}
		deadline := int64(never)
		if m.within > 0 {
			deadline = times[start] + m.within
			s.end, _ = slices.BinarySearch(times, deadline)
		}
		s.run()
		if now = max(now, times[s.furthest]); s.waiting != nil {
			now = deadline
		}
		switch {
		case now == never && m.asFlink:
			return all
		case s.best != nil:
			all = append(all, m.results(w, matched{rows: rows, start: start, variables: s.best, time: now})...)
		case s.waiting != nil && m.Timeouts:
			_, fired := w.fired(now + 1)
			for _, row := range m.results(w, matched{rows: rows, start: start, variables: s.waiting, time: now, timedOut: true}) {
				row.optional = !fired
				all = append(all, row)
			}
		}
		if s.best != nil {
			start += max(m.skipped(s.best), 1) - 1
		}
	}
	return all
}

func (m *matcher) skipped(variables []string) int {
	places := matched{variables: variables}.places(m.sets[m.Skip.Variable.Text])
	switch {
	case m.Skip.To == sql.SkipPastLastRow:
		return len(variables)
	case m.Skip.To == sql.SkipToNextRow || places == nil:
		return 1
	case m.Skip.To == sql.SkipToFirst:
		return places[0]
	default:
		return places[len(places)-1]
	}
}

// results returns rows whose values are the match so far, and the whole of it.
func (m *matcher) results(w *world, whole matched) (rows []input) {
	for n := 1; n <= len(whole.variables); n++ {
		if soFar := whole; m.AllRows || n == len(whole.variables) {
			soFar.variables = whole.variables[:n]
			row := w.row([]any{soFar, whole}, &whole.rows[whole.start+n-1])
			row.until, row.needs = max(row.until, whole.time), max(row.needs, whole.rows[whole.start+len(whole.variables)-1].needs)
			if whole.time != never {
				row.needs = max(row.needs, whole.time)
			}
			rows = append(rows, row)
		}
	}
	return rows
}
