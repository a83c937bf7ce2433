package field

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/leaktest"
	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/internal/plugintest"
	"github.com/blinklist/blinklist/internal/streamlog"
)

const (
	// Each plug-in multiplies by its module's factor: the decoder, a function before the aggregate, and one in the cloud after it.
	plugged = `
CREATE FUNCTION scale(v BIGINT) RETURNS BIGINT AS 'scale@1' LANGUAGE WASM WITH ('wasm.module' = 'guest.wasm', 'wasm.steps' = '1000000');
CREATE FUNCTION mean(v BIGINT) RETURNS DOUBLE STATE ROW<n BIGINT, sum BIGINT> AS 'mean@1' LANGUAGE WASM WITH ('wasm.module' = 'guest.wasm');
CREATE TABLE readings (v BIGINT, gateway STRING METADATA, ts AS PROCTIME()) WITH (
  'connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in/#', 'format' = 'wasm', 'wasm.module' = 'guest.wasm', 'wasm.function' = 'decode@1');
CREATE MATERIALIZED VIEW scaled AS SELECT gateway, SUM(scale(v)) AS total, scale(COUNT(*)) AS n, mean(v) AS mean FROM readings GROUP BY gateway;`
	scaledByGateway = "SELECT total, n, mean FROM scaled ORDER BY gateway"
)

func withGuest(t *testing.T, job string, factor int) cloud.JobChange {
	return cloud.JobChange{SQL: job, AllowBreaking: true, Modules: []cloud.Module{{Path: "guest.wasm", Wasm: plugintest.Guest(t, factor)}}}
}

func (f *fleet) plug(job string, factor int, stages ...string) cloud.Applied {
	f.t.Helper()
	change := withGuest(f.t, job, factor)
	if change.Stages = stages; stages != nil {
		change.Soak = "manual"
	}
	applied, err := f.change(change)
	f.must(err)
	return applied
}

func (g *gateway) transmit(values ...int) {
	for _, value := range values {
		g.broker.Publish(mqtttest.Message{Topic: "in/d", Payload: fmt.Append(nil, value)})
	}
	g.awaitAcks()
}

func (g *gateway) awaitVersion(number int) {
	g.t.Helper()
	g.awaitStatus(fmt.Sprint("at version ", number), func(s edge.Status) bool { return s.Ready && len(s.Jobs) == 1 && s.Jobs[0].Version == number })
}

func thrice(row string) string { return row + "; " + row + "; " + row }

func TestAModuleIsReplacedLiveAtEveryCut(t *testing.T) {
	long(t)
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		f.plug(plugged, 1)
		var all []*gateway
		for _, cut := range cuts {
			all = append(all, f.joinAt(cut, cut))
		}
		each := func(do func(*gateway)) {
			for _, g := range all {
				do(g)
			}
		}
		each(func(g *gateway) { g.transmit(1); g.link(0, 0) })
		each(func(g *gateway) { g.transmit(3) })

		// What was taken under the old module is finished with it. Only the cloud's own call changes for all rows.
		applied := f.plug(plugged, 2)
		f.contains("the outcome", fmt.Sprint(applied.Kept, applied.Notes), "[scaled]", "scale@1 gets a new module under the same version")
		f.pass(10 * time.Second)
		each(func(g *gateway) { g.link(1, 1) })
		each(func(g *gateway) { g.awaitVersion(3) })
		f.await(scaledByGateway, thrice("4,4,2.0"))
		each(func(g *gateway) { g.transmit(5) })
		f.await(scaledByGateway, thrice("24,6,8.0"))
		f.stopCloud(true)
		f.startCloud()
		f.expect(scaledByGateway, thrice("24,6,8.0"))

		_, err := f.cloud.RollBackJob(t.Context(), "job", cloud.Rollback{})
		f.must(err)
		each(func(g *gateway) { g.awaitVersion(4); g.transmit(8) })
		f.await(scaledByGateway, thrice("32,4,8.0"))

		// Only the declaration says how a STRING is passed, and it must count through a plain view too.
		const echoed = `CREATE FUNCTION echo(v STRING) RETURNS STRING AS 'echo@1' LANGUAGE WASM WITH ('wasm.module' = 'guest.wasm');
			CREATE VIEW plain AS SELECT echo(gateway) AS e FROM readings; CREATE MATERIALIZED VIEW echoed AS SELECT e, COUNT(*) AS n FROM plain GROUP BY e;`
		f.plug(plugged+echoed, 1)
		for _, change := range [][2]string{{"v STRING", "v BYTES"}, {"scale@1", "scale@2"}, {"decode@1", "decode@2"}, {"n BIGINT", "n INT"}, {"scale(v BIGINT)", "scale(v INT)"}} {
			dry := withGuest(t, strings.Replace(plugged+echoed, change[0], change[1], 1), 1)
			dry.DryRun = true
			if applied, err := f.change(dry); len(applied.Replaced) != 1 {
				t.Errorf("with %s: %+v, %v", change[1], applied, err)
			}
		}
	})
}

func TestAModuleThatAnOperatorCallsIsReplacedWithItsView(t *testing.T) {
	long(t)
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		declared, _, _ := strings.Cut(plugged, "CREATE MATERIALIZED VIEW")
		const counts = "(SELECT gateway, COUNT(*) AS n FROM readings GROUP BY gateway)"
		for query, kept := range map[string]bool{
			"SELECT n, COUNT(*) AS c FROM (SELECT SUM(scale(v)) AS n FROM readings GROUP BY gateway) GROUP BY n":                    true,
			"SELECT m, COUNT(*) AS c FROM (SELECT mean(v) AS m FROM readings GROUP BY gateway) GROUP BY m":                          false,
			"SELECT a.n FROM " + counts + " a JOIN " + counts + " b ON scale(a.n) > b.n AND a.gateway = b.gateway":                  false,
			"SELECT * FROM readings MATCH_RECOGNIZE (ORDER BY ts MEASURES A.v AS v PATTERN (A B) DEFINE B AS scale(B.v - A.v) > 0)": false,
		} {
			f.plug(declared+"CREATE MATERIALIZED VIEW w AS "+query, 1)
			if applied := f.plug(declared+"CREATE MATERIALIZED VIEW w AS "+query, 2); (len(applied.Kept) == 1) != kept {
				t.Errorf("%s: %+v", query, applied)
			}
		}

		// If this view were kept, the count of 1 would be taken back as 2, which it never was.
		job := declared + "CREATE MATERIALIZED VIEW w AS SELECT scale(n) AS s, COUNT(*) AS c FROM " + counts + " GROUP BY scale(n)"
		version := f.plug(job, 1).Version
		g := f.join("north")
		g.transmit(1)
		f.await("SELECT * FROM w", "1,1")
		g.link(0, 0)
		f.plug(job, 2)
		g.transmit(1, 1)
		g.link(1, 1)
		g.awaitVersion(version + 1)
		g.transmit(1)
		f.await("SELECT * FROM w", "2,1")
		f.await(fmt.Sprintf("SELECT * FROM `w@%d`", version), "3,1")
	})
}

func TestANewVersionOfADecoderReadsHistoryAgain(t *testing.T) {
	long(t)
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		job, _, _ := strings.Cut(plugged, "CREATE MATERIALIZED VIEW")
		job += strings.Replace(minutes, " AS\n", " WITH ('backfill' = 'true') AS\n", 1)
		f.plug(job, 1)
		g := f.join("north")
		g.transmit(1, 2)
		f.await(totals, "2,3")
		f.pass(5 * time.Minute)
		f.plug(strings.Replace(job, "decode@1", "decode@2", 1), 2)
		f.await(totals, "2,6")
		f.expect("SELECT SUM(total) FROM `minutes@2`", "3")
	})
}

func TestPluginsThatFailCostExactlyTheirRowsAtEveryCut(t *testing.T) {
	long(t)
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		f.must(f.cloud.SetPartitions(t.Context(), 2))
		f.plug(strings.Replace(plugged, "SUM(scale(v))", "SUM(scale(v - 100))", 1)+" CREATE MATERIALIZED VIEW other AS SELECT SUM(v) FROM readings;", 1)
		for _, cut := range cuts {
			g := f.joinAt(cut, cut)
			g.link(0, 0)
			g.transmit(101, -1, -3, -5, -6, 99, 98, 102) // four fail in the decoder, and two in the function
			g.cutPower()
			g.start()
			g.link(1, 1)
		}
		f.settle(scaledByGateway, thrice("3,4,100.0"))
		f.expect("SELECT * FROM other", "1200")
		f.expect("SELECT rejects FROM _gateways", thrice("6"))
		f.expect("SELECT kind, COUNT(*) FROM _rejects WHERE reason LIKE '%panic at main.go:%: unlucky' OR reason LIKE '%ran for more than 1000000 steps' GROUP BY kind ORDER BY 1",
			"payload,3; value,6")
	})
}

func TestAModuleCrossesABreakingLinkOnceAndRunsOffline(t *testing.T) {
	long(t)
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.keys = gatewayKey
		g.start()
		g.link(0, 0)
		job := plugged + sink + "INSERT INTO alerts SELECT 'd', scale(v) FROM readings WHERE v > 50;"
		f.plug(job, 2)
		g.wire.setRate(4 << 10)
		before, breaks := g.linkBytes(), 0
		for ; g.edge.Status().Jobs[0].Version == 1 && breaks < 20; breaks++ {
			g.link(1, 1)
			g.awaitStatus("connected", func(s edge.Status) bool { return s.Connected })
			f.pass(time.Minute)
			g.link(0, 0)
			g.awaitStatus("offline", func(s edge.Status) bool { return !s.Connected })
		}
		if spent, stored := int64(g.linkBytes()-before), int64(f.extent("modules").Bytes); breaks < 2 || spent > stored*3/2 {
			t.Fatalf("%d connections took %d bytes for a module of %d", breaks, spent, stored)
		}

		g.cutPower()
		g.start()
		g.transmit(1, 30)
		g.expectAlerts("120", 1)
		before = g.linkBytes()
		g.link(1, 1)
		f.await(scaledByGateway, "124,4,62.0")
		f.plug(job+" -- another version with the same module", 2)
		g.awaitVersion(3)
		if spent := g.linkBytes() - before; spent > 40<<10 {
			t.Errorf("the link carried %d bytes, as if the module had been sent again", spent)
		}
	})
}

func TestAModuleThatIsLargerThanTheDaysBudgetLeavesTheReserveAndStillArrives(t *testing.T) {
	long(t)
	simulate(t, readings+"CREATE MATERIALIZED VIEW alarms WITH ('priority' = 'true') AS SELECT v FROM readings;", func(t *testing.T, f *fleet) {
		const budget = 500_000
		g := f.prepare("north")
		g.settings.LinkBytes, g.settings.Keepalive = budget, 30*time.Minute
		g.start()
		f.plug(plugged, 1)
		g.awaitProblem("link budget")
		g.measure(91)
		f.await("SELECT COUNT(*) FROM `alarms@1`", "1")
		if f.pass(23 * time.Hour); g.linkBytes() > budget || g.edge.Status().Jobs[0].Version != 1 {
			t.Fatalf("the first day took %d bytes: %+v", g.linkBytes(), g.edge.Status())
		}
		f.pass(4 * time.Hour)
		g.awaitVersion(2)
	})
}

func TestAModuleGoesOutInStagesAndOnlyWhereItMayRun(t *testing.T) {
	long(t)
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		f.plug(plugged, 1)
		canary, strict, small := f.prepare("canary"), f.prepare("strict"), f.prepare("small")
		strict.allowed.Plugins = []string{plugins.HashOf(plugintest.Guest(t, 1))}
		small.settings.MemoryBytes = 16 << 20
		canary.start()
		strict.start()
		small.boot()
		small.awaitProblem("its plug-ins need a --memory of", "the gateway has 16 MiB")
		small.stop()

		f.plug(plugged, 2, "name:canary", "name:strict")
		canary.awaitVersion(3)
		canary.transmit(1)
		strict.transmit(1)
		f.await(scaledByGateway, "4,1,4.0; 1,1,1.0")

		f.must(f.cloud.PromoteJob(t.Context(), "job"))
		f.await("SELECT state, note LIKE '%on strict%--allow-plugins%' FROM _versions WHERE version = 3", "rolled back,true")
		canary.awaitVersion(2)
		canary.transmit(1)
		strict.transmit(1)
		f.await(scaledByGateway, "5,2,2.5; 2,2,1.0")
	})
}

func TestEveryNodeHasAModuleThatOneWasGiven(t *testing.T) {
	long(t)
	simulateCluster(t, 1, 2, countAndSum, func(t *testing.T, c *cluster) {
		first := c.owner("views-0")
		c.useOther(first)
		c.plug(plugged, 2)
		first.kill()
		g := c.joinAll("north", "raw")
		g.transmit(1)
		c.onEach(scaledByGateway, "4,2,4.0")
	})
}

func TestModulesAreEncryptedBackedUpAndAtLastDeleted(t *testing.T) {
	long(t)
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		f.stopCloud(false)
		f.cloudKeys, f.store = firstKey, &streamlog.Memory{}
		f.startCloud()
		f.refuses(cloud.JobChange{SQL: plugged}, "job.sql:2:", "it was not sent with the job")
		f.refuses(withGuest(t, strings.Replace(plugged, "mean@1", "echo@1", 1), 1), "job.sql:3:", "exports no function echo_merge")
		f.plug(plugged, 1)
		pinned := f.query("SELECT REGEXP_EXTRACT(text, 'guest.wasm@sha256:[0-9a-f]+') FROM _jobs")
		if stored := f.streams()["modules"]; len(stored) < 100<<10 || leaktest.Shows(stored, "blinklist_v1") {
			t.Fatalf("the store has %d bytes of modules, which are not encrypted", len(stored))
		}
		f.restoreFile(f.backup())
		g := f.joinAt("north", "raw")
		g.transmit(7)
		f.await(scaledByGateway, "7,1,7.0")
		g.stop()

		// It stays while an offline gateway may have messages for it, and for a week more.
		for i := range 10 {
			f.apply(fmt.Sprint(countAndSum, "-- ", i))
		}
		later := func(days time.Duration) uint64 {
			f.cloudSkew.Add(int64(days * 24 * time.Hour))
			f.pass(61 * time.Minute)
			return f.extent("modules").Bytes
		}
		stays := later(100)
		f.must(f.cloud.RemoveGateway(t.Context(), "north"))
		if lingers, gone := later(6), later(2); stays == 0 || lingers != stays || gone != 0 {
			t.Fatalf("the store had %d bytes, then %d, and then %d", stays, lingers, gone)
		}
		f.stopCloud(false)
		f.startCloud()
		f.refuses(cloud.JobChange{SQL: strings.ReplaceAll(plugged, "guest.wasm", pinned), AllowBreaking: true}, "the cloud has no module with that hash")
	})
}
