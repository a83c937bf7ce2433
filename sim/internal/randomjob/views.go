package randomjob

import (
	"fmt"
	"slices"
	"strings"
)

var (
	// Most rows pass a wide filter, and few a narrow one.
	wideFilters = []string{
		"v IS NOT NULL", "v > -40", "state <> 'fault'", "x IS NULL OR v < 990", "device LIKE 'd%'", "MOD(seq, 10) <> 0",
		"state IN ('idle', 'run')", "v NOT BETWEEN 100 AND 150",
	}
	narrowFilters = []string{"v > 950", "state = 'fault' AND v > 500", "v < 0", "MOD(seq, 25) = 0"}

	keys = []string{
		"device", "gateway", "site", "state", "band", "MOD(seq, 3)", "v / 250", "UPPER(state)", "x IS NULL", "site || '/' || state",
	}
	scalars = []string{
		"v", "x", "state", "gateway", "site", "band", "v * 2 + 1", "ROUND(x, 1)", "COALESCE(x, v, 0)", "100 / v", "ts",
		"CAST(x AS STRING)", "DATE_FORMAT(ts, 'HH:mm')", "ARRAY[v, seq]", "ROW(state, x)",
	}
	aggregates = []string{
		"COUNT(x)", "COUNT(v, x)", "COUNT(*) FILTER (WHERE state = 'fault')", "COUNT(DISTINCT device)", "COUNT(DISTINCT v, state)",
		"SUM(v)", "SUM(x)", "SUM(DISTINCT v)", "SUM(v * x)", "SUM(x) FILTER (WHERE v > 500)", "SUM(CAST(x AS DECIMAL(12, 1)))",
		"AVG(v)", "AVG(x)", "ROUND(AVG(x), 2)", "SUM(x) / COUNT(*)",
		"MIN(v)", "MAX(v)", "MIN(x)", "MAX(x)", "MAX(state)", "MIN(ts)", "MAX(seq) - MIN(seq)",
		"PERCENTILE(x, 0.5)", "PERCENTILE(v, ARRAY[0.1, 0.99])", "PERCENTILE(x, 0.9, MOD(seq, 3))", "HISTOGRAM(v, ARRAY[0, 100, 500])",
		"VAR_POP(v)", "VAR_SAMP(x)", "STDDEV_POP(x)", "STDDEV_SAMP(v)", "COVAR_POP(x, v)", "COVAR_SAMP(x, v)", "CORR(x, v)",
		"REGR_SLOPE(x, EXTRACT(EPOCH FROM ts))", "REGR_INTERCEPT(x, v)",
		"FIRST_VALUE(v)", "LAST_VALUE(x)", "LAST_VALUE(ROW(state, v))", "FIRST_VALUE(state ORDER BY seq)",
		"APPROX_COUNT_DISTINCT(v)", "APPROX_COUNT_DISTINCT(ts)", "APPROX_PERCENTILE(x, 0.95)", "APPROX_TOP_K(state, 2)", "APPROX_TOP_K(v, 3, 20)",
	}
	havings = []string{"COUNT(*) > 2", "MAX(v) > 800", "SUM(v) < 5000", "AVG(x) > 20", "MOD(COUNT(*), 2) = 0"}

	// hops are slides and sizes in seconds. A row is in at most six windows, which keeps the oracle's work small.
	hops    = [][2]int{{5, 10}, {10, 30}, {10, 60}, {20, 50}, {30, 60}, {60, 300}, {120, 300}, {300, 600}}
	tumbles = []int{10, 15, 30, 60, 60, 120, 300, 600}
)

// input is a table or a plain view with all of its columns.
type input struct{ name, time string }

// query is a SELECT in parts.
type query struct {
	items               []string
	from, where, having string
	groupBy             []string
}

func (q query) String() string {
	text := "SELECT " + strings.Join(q.items, ", ") + "\nFROM " + q.from
	for _, clause := range [][2]string{{"WHERE", q.where}, {"GROUP BY", strings.Join(q.groupBy, ", ")}, {"HAVING", q.having}} {
		if clause[1] != "" {
			text += "\n" + clause[0] + " " + clause[1]
		}
	}
	return text
}

// named gives each value that is not a column an alias: the prefix and a number.
func named(prefix string, values []string) []string {
	items := slices.Clone(values)
	for i, value := range values {
		if strings.ContainsAny(value, " ([") {
			items[i] = fmt.Sprintf("%s AS %s%d", value, prefix, i+1)
		}
	}
	return items
}

func (g *generator) firstView(t table) {
	q := g.windowed(input{t.name, t.time}, g.some(0, 2, keys[:4]))
	q.items = append(q.items, "COUNT(*) AS n", "SUM(v) AS total")
	g.materialize("view1", t, 5, q.String())
}

func (g *generator) view(name string, t table) {
	in := input{t.name, t.time}
	if g.oneIn(4) {
		in.name = name + "_input"
		g.statement("CREATE VIEW %s AS SELECT * FROM %s WHERE %s", in.name, t.name, g.pick(wideFilters...))
	}
	switch g.IntN(12) {
	case 0, 1:
		g.materialize(name, t, 2, g.rows(in, wideFilters).String())
	case 2:
		g.materialize(name, t, 2, g.rows(in, narrowFilters).String())
	case 3:
		g.materialize(name, t, 3, "SELECT DISTINCT "+strings.Join(named("k", g.some(1, 3, keys)), ", ")+" FROM "+in.name)
	case 4:
		g.materialize(name, t, 3, g.aggregated(query{from: in.name}).String())
	case 5, 6:
		by := g.some(1, 2, keys)
		g.materialize(name, t, 3, g.aggregated(query{items: named("k", by), from: in.name, groupBy: by}).String())
	case 7:
		g.derived(name, t, in)
	default:
		g.materialize(name, t, 3, g.aggregated(g.windowed(in, g.some(0, 2, keys))).String())
	}
}

func (g *generator) rows(in input, filters []string) query {
	q := query{items: named("c", g.some(1, 4, scalars)), from: in.name, where: g.pick(filters...)}
	if !g.oneIn(4) { // otherwise many rows are equal
		q.items = append([]string{"device", "seq"}, q.items...)
	}
	return q
}

// derived reads an aggregate's result: that of the first view, or of a view of its own.
func (g *generator) derived(name string, t table, in input) {
	if t.name == "readings" && g.oneIn(2) {
		g.materialize(name, t, 3, "SELECT *, total / n AS mean FROM view1"+g.pick("", " WHERE n > 1", " WHERE total > 1000"))
		return
	}
	inner := g.aggregated(g.windowed(in, g.some(0, 2, keys)))
	g.statement("CREATE VIEW %s_groups AS\n%s", name, inner)
	g.materialize(name, t, 3, "SELECT *, n * 2 AS twice FROM "+name+"_groups"+g.pick("", " WHERE n > 3"))
}

func (g *generator) aggregated(q query) query {
	q.items = slices.Concat(q.items, []string{"COUNT(*) AS n"}, named("a", g.some(1, 4, aggregates)))
	if g.oneIn(3) {
		q.where = g.pick(wideFilters...)
	}
	if g.oneIn(5) {
		q.having = g.pick(havings...)
	}
	return q
}

// windowed groups by a window, in either spelling, and by the keys. It selects them all.
func (g *generator) windowed(in input, by []string) query {
	function, lengths := "TUMBLE", seconds(tumbles[g.IntN(len(tumbles))])
	if g.oneIn(3) {
		hop := hops[g.IntN(len(hops))]
		function, lengths = "HOP", seconds(hop[0])+", "+seconds(hop[1])
	}
	if g.oneIn(5) {
		call := "(" + in.time + ", " + lengths + ")"
		return query{
			items: append(named("k", by), function+"_START"+call+" AS window_start"), from: in.name, groupBy: append(by, function+call),
		}
	}
	if g.oneIn(4) {
		lengths += ", " + seconds(g.IntN(40)-10)
	}
	return query{
		items:   append(named("k", by), g.pick("window_start", "window_start, window_end", "window_end")),
		from:    fmt.Sprintf("TABLE(%s(TABLE %s, DESCRIPTOR(%s), %s))", function, in.name, in.time, lengths),
		groupBy: append(by, "window_start", "window_end"),
	}
}

func seconds(n int) string { return fmt.Sprintf("INTERVAL '%d' SECOND", n) }
