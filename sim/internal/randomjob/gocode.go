package randomjob

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/blinklist/blinklist/flow"
)

func init() {
	families = append(families,
		family{"go function", true, (*generator).goFunction},
		family{"go aggregate", false, (*generator).goAggregate},
		family{"go processor", true, (*generator).goProcessor},
	)
}

// Register adds the Go code that random jobs call to this process, which must be a worker of the simulator or a test.
// The reference restates each function.
var Register = sync.OnceFunc(func() {
	flow.NewFunc("sim_blend@1", blend)
	flow.NewFunc("sim_digits@1", digits)
	flow.NewAggregator("sim_commonest@1", (*tally).add, (*tally).merge, tally.commonest)
	flow.NewProcessor("sim_bursts@1", extendBurst, endBurst)
	registerTwins()
	registerLedger()
})

type blended struct {
	V     *int32
	State string
}

func blend(in blended) (int32, error) {
	switch {
	case in.V == nil:
		return -int32(len(in.State)), nil
	case *in.V < 0:
		return 0, errors.New("the value is negative")
	}
	return *in.V%900 + int32(len(in.State)), nil
}

// digits gives none for a number below 1.
func digits(v int32) (list []int32, _ error) {
	for ; v > 0; v /= 10 {
		list = append(list, v%10)
	}
	slices.Reverse(list)
	return list, nil
}

// tally counts values by their hundreds.
type tally map[int32]int32

func (t *tally) add(v int32) { t.merge(tally{v / 100: 1}) }

func (t *tally) merge(other tally) {
	if *t == nil {
		*t = tally{}
	}
	for hundreds, count := range other {
		(*t)[hundreds] += count
	}
}

// commonest is the hundred with the most values, or the highest of those, plus their count.
func (t tally) commonest() int32 {
	var best, most int32
	for hundreds, count := range t {
		if count > most || count == most && hundreds > best {
			best, most = hundreds, count
		}
	}
	return best*100 + most
}

type (
	burstRow   struct{ V, GapSeconds int32 }
	burstTotal struct{ Members, Total int64 }
	burst      struct {
		Sum burstTotal
		End time.Time
	}
)

// extendBurst also marks each burst's second row at once. Nothing depends on the order of rows with one time.
func extendBurst(c flow.Context[burst, burstTotal], row burstRow) error {
	b := c.State()
	c.DeleteTimer(b.End)
	*b = burst{burstTotal{b.Sum.Members + 1, b.Sum.Total + int64(row.V)}, c.Time().Add(time.Duration(row.GapSeconds) * time.Second)}
	if c.SetTimer(b.End); b.Sum.Members == 2 {
		c.Emit(burstTotal{})
	}
	return nil
}

func endBurst(c flow.Context[burst, burstTotal]) error {
	c.Emit(c.State().Sum)
	c.Clear()
	return nil
}

// declared returns the name of a function that the job has.
func (g *generator) declared(name string) string {
	g.statement("CREATE FUNCTION IF NOT EXISTS %s AS 'sim_%[1]s@1' LANGUAGE GO", name)
	return name
}

func (g *generator) goFunction() string {
	if g.oneIn(2) {
		return fmt.Sprintf("SELECT %s, %s(v) AS figures FROM %s%s", with("?", "v", g.declared("blend")+"(v, state)"), g.declared("digits"), g.stream(),
			g.pick("", " WHERE blend(v / 2, site) > 100"))
	}
	return fmt.Sprintf("SELECT %s FROM %s "+g.pick(", %s", "LEFT JOIN %s ON TRUE"),
		with("?", "v", "e * 111"), g.stream(), "LATERAL TABLE("+g.declared("digits")+"(v / 4)) AS u (e)")
}

func (g *generator) goAggregate() string {
	by := g.some(0, 2, keys[:5])
	values := []string{"seq", "COUNT(*)", "v", g.declared("commonest") + "(v)" + g.pick("", " FILTER (WHERE state <> 'idle')")}
	for _, key := range by {
		values = append(values, key, key)
	}
	var from string
	if g.oneIn(2) {
		from = g.anyRows()
	} else {
		from, by = "TABLE("+fmt.Sprintf(g.windowCall(), g.plainStream())+")", append(by, "window_start", "window_end")
	}
	return query{items: []string{with("MAX(?)", values...)}, from: from, groupBy: by}.String()
}

func (g *generator) goProcessor() string {
	items := with("?", "ts", "rowtime", "seq", "members", "v", "CAST(MOD(total, 1000) AS INT)", "x", "CAST(total AS DOUBLE)",
		"state", "IF(members = 1, 'run', 'fault')", "band", "IF(members < 3, 'low', 'high')")
	return fmt.Sprintf("SELECT %s FROM TABLE(%s(TABLE %s %s, DESCRIPTOR(ts), v, %s))",
		items, g.declared("bursts"), g.stream(), partitionBy(deviceKeys), g.pick("1", "5", "20", "60"))
}
