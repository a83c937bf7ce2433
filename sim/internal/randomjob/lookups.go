package randomjob

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

func init() {
	families = append(families,
		family{"lookup", true, func(g *generator) string { return g.lookUp(g.mostly(g.stream, (*generator).windows)) }},
		family{"lookup of updates", false, func(g *generator) string { return g.lookUp(g.mostly(g.anyRows, (*generator).groups)) }},
	)
}

// Lookup is a table that a job looks up in. Its Rows are JSON Lines.
type Lookup struct{ Name, Rows string }

// mostly names the usual rows, or now and then those of one family, which chance alone would seldom give.
func (g *generator) mostly(usual func() string, query func(*generator) string) string {
	if g.depth < mostDepth && g.oneIn(3) {
		return g.stage(family{query: query})
	}
	return usual()
}

// LookupRow returns a line that fits any Lookup.
func LookupRow(r *rand.Rand) string {
	g := &generator{Rand: r}
	return fmt.Sprintf(`{"name":%s,"mode":%s,"slot":%d,"bonus":%s}`+"\n", g.pick(`"d0"`, `"d1"`, `"d1"`, `"d2"`, `"d3"`, `"d4"`, "null"),
		g.pick(`"idle"`, `"run"`, `"fault"`, `"RUN"`, "null"), g.IntN(8), g.pick("1", "-20", "300", "650", "null", `"bad"`))
}

// lookupTable declares a table in which a key may have no row, or several.
func (g *generator) lookupTable() string {
	var rows strings.Builder
	for range 3 + g.IntN(10) {
		rows.WriteString(LookupRow(g.Rand))
	}
	name := fmt.Sprint("assets", len(g.lookups)+1)
	g.lookups = append(g.lookups, Lookup{name, rows.String()})

	options := g.pick("'connector' = 'jdbc', 'url' = '${DB_URL}', 'table-name' = '?'", "'connector' = 'http', 'url' = 'https://assets.invalid/?', 'format' = 'json'")
	switch {
	case g.local || g.oneIn(3):
		options = g.pick("'connector' = 'filesystem', 'path' = '?.jsonl', 'format' = 'json'", options+", 'lookup.cache' = 'FULL'")
	case g.oneIn(2):
		options += ", 'lookup.cache' = 'PARTIAL'" + g.optionally("'lookup.partial-cache.max-rows' = '8'") +
			g.optionally("'lookup.partial-cache.expire-after-write' = '20 s'") + g.optionally("'lookup.partial-cache.cache-missing-key' = 'false'")
	default:
		options += g.optionally("'lookup.partitions' = '1'")
	}
	g.statement("CREATE TABLE %s (name STRING, mode STRING, slot INT, bonus INT, twice AS COALESCE(bonus, 4) * 2)\nWITH (%s)", name, strings.ReplaceAll(options, "?", name))
	return name
}

func (g *generator) lookUp(left string) string {
	right := g.lookupTable()
	if g.oneIn(4) {
		right = g.plainView("SELECT name, mode, slot, COALESCE(bonus, 7) AS bonus, twice FROM " + right + " WHERE slot <> 3")
	}
	on := g.pick("a.device = b.name", "a.device = b.name AND b.mode = a.state", "MOD(a.seq, 9) = b.slot", "a.v / 100 = b.slot", "a.state = b.mode AND b.slot < 4")
	items := with("a.?", "v", g.pick("a.v + b.bonus", "a.v - b.twice", "COALESCE(b.bonus, a.v)"), "state", g.pick("a.state", "COALESCE(b.mode, a.state)"))
	return fmt.Sprintf("SELECT %s, b.slot AS found\nFROM %s a %s JOIN %s%s AS b\nON %s%s%s",
		items, left, g.pick("INNER", "LEFT"), right, g.pick("", " FOR SYSTEM_TIME AS OF PROCTIME()"), on,
		g.pick("", "", " AND a.v > b.bonus", " AND a.state <> 'idle'"), g.pick("", "", "", " WHERE b.slot IS NULL OR b.bonus > 0", " WHERE a.v > 100"))
}
