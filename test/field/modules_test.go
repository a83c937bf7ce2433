package field

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/plugintest"
	"github.com/blinklist/blinklist/offload"
)

func (g *gateway) awaitReady() {
	g.t.Helper()
	g.awaitStatus("ready with no problem", func(s edge.Status) bool { return s.Ready && len(s.Problems) == 0 })
}

func TestAllJobsPluginsShareAGatewaysMemoryAndRunOnceItIsRaised(t *testing.T) {
	long(t)
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		const lack = "need a --memory of"
		memory := func(mebibytes int64) { f.setFor(cloud.Selector{}, offload.Settings{MemoryBytes: mebibytes << 20}, 1) }
		another := func(factor int) {
			change := withGuest(t, strings.Replace(plugged, "VIEW scaled", "VIEW other", 1), factor)
			change.File = "another.sql"
			_, err := f.cloud.ChangeJob(t.Context(), change)
			f.must(err)
		}
		f.plug(plugged, 1)
		g := f.prepare("north")
		g.settings.MemoryBytes = 56 << 20
		g.start()

		// The job that came later gives way, though its name comes first, and after a restart too.
		another(2)
		g.awaitProblem("job another: ", lack)
		g.cutPower()
		g.boot()
		g.awaitProblem("job another: ", lack)
		g.awaitStatus("reading for one job", func(s edge.Status) bool { return s.Tables[0].Subscribed && len(s.Problems) == 1 })
		g.transmit(1)
		f.await(scaledByGateway, "1,1,1.0")
		memory(128)
		g.awaitReady()

		// Jobs with one module share it. An update that ends that is refused, until there is room.
		another(1)
		g.awaitStatus("updated", func(s edge.Status) bool { return s.Jobs[0].Version == 2 && s.Jobs[1].Version == 2 })
		memory(56)
		another(2)
		g.awaitProblem("update of job another: ", lack)
		memory(128)
		g.awaitReady()
		g.transmit(1)
		f.await("SELECT total FROM other", "4")
	})
}

func TestARollbackOvertakesAModuleAndNeedsNoneAgain(t *testing.T) {
	long(t)
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		f.plug(plugged, 1)
		g := f.join("north")
		f.setFor(cloud.Selector{}, offload.Settings{LinkBytes: 20 << 20}, 1)
		g.wire.setRate(16 << 10) // any slower, and a full queue makes a round trip longer than the link allows
		for i, reconnects := range []bool{false, true} {
			f.plug(plugged, 2)
			if f.pass(8 * time.Second); reconnects {
				g.link(0, 0)
				g.awaitOffline()
			}
			before := g.linkBytes()
			_, err := f.cloud.RollBackJob(t.Context(), "job", cloud.Rollback{})
			f.must(err)
			g.link(1, 1)
			g.awaitVersion(4 + 2*i)
			if spent := g.linkBytes() - before; spent > 200<<10 {
				t.Errorf("the rollback took %d bytes of the link", spent)
			}
		}
		g.transmit(3)
		g.wire.setRate(1 << 20)
		f.plug(plugged, 2)
		g.awaitVersion(7)
		g.transmit(3)
		f.await("SELECT total FROM scaled", "15")
	})
}

func TestAModuleGoesOnWhenABudgetIsSetHalfway(t *testing.T) {
	long(t)
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.wire.setRate(8 << 10)
		f.plug(plugged, 1)
		f.pass(10 * time.Second)
		f.setFor(cloud.Selector{}, offload.Settings{LinkBytes: 20 << 20}, 1)
		f.pass(3 * time.Minute)
		if status := g.edge.Status(); status.Jobs[0].Version != 2 {
			t.Fatalf("the module has not come: %+v", status)
		}
	})
}

func TestAFoldLeavesAnEarlierModulesBacklogAlone(t *testing.T) {
	long(t)
	// A view keeps each message's topic, which is noise, so that the backlog grows.
	job := strings.Replace(plugged, "gateway STRING METADATA,", "gateway STRING METADATA, `from` STRING,", 1) +
		"CREATE MATERIALIZED VIEW last AS SELECT MAX(`from`) AS topic, SUM(scale(v)) AS total FROM readings;"
	test := func(t *testing.T, f *fleet, cut string) {
		// The gateway has the second module from the start, so it can switch before the link has carried its backlog.
		first := withGuest(t, job+"CREATE FUNCTION echo(v INT) RETURNS INT AS 'echo@1' LANGUAGE WASM WITH ('wasm.module' = 'next.wasm');", 1)
		first.Modules = append(first.Modules, cloud.Module{Path: "next.wasm", Wasm: plugintest.Guest(t, 2)})
		_, err := f.change(first)
		f.must(err)
		g := f.prepare("north")
		g.diskBytes, g.settings.Offload, g.settings.MemoryBytes = 4<<20, cut, 128<<20
		g.start()
		publish := func() {
			g.broker.Publish(mqtttest.Message{Topic: "in/" + f.noise(8000), Payload: []byte("1")})
			f.pass(6 * time.Second)
		}
		const old = 30
		g.link(0, 0)
		for range old {
			publish()
		}
		f.plug(job, 2)
		g.wire.setRate(4 << 10)
		g.link(1, 1)
		g.awaitVersion(3)
		if g.link(0, 0); g.edge.Status().BacklogBytes < 100<<10 {
			t.Fatalf("too little is left of the old module's messages: %+v", g.edge.Status())
		}
		later := 0
		for before := g.edge.Status().FoldedBytes; g.edge.Status().FoldedBytes == before; later++ {
			publish()
		}
		g.wire.setRate(0)
		g.link(1, 1)
		f.await("SELECT total FROM last", fmt.Sprint(old+4*later))
		f.expect("SELECT total, mean FROM scaled", f.query(fmt.Sprintf("SELECT total, CAST(total AS DOUBLE) / %d FROM last", old+later)))
	}
	for _, cut := range []string{"rows", "raw"} {
		t.Run(cut, func(t *testing.T) { simulate(t, countAndSum, func(t *testing.T, f *fleet) { test(t, f, cut) }) })
	}
}

func TestAPluginFeedsALedger(t *testing.T) {
	long(t)
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		scale, _, _ := strings.Cut(strings.TrimSpace(plugged), "\n")
		job := ledgerOf(1) + scale + "CREATE LEDGER STREAM bookings USING book AS SELECT device, scale(v) AS v FROM readings;"
		f.plug(job, 1)
		var all []*gateway
		for _, cut := range cuts {
			g := f.joinAt(cut, cut)
			g.link(0, 0)
			g.measure(10)
			g.awaitAcks()
			all = append(all, g)
		}
		f.plug(job, 2)
		for _, g := range all {
			g.link(1, 1)
			g.awaitVersion(3)
			g.measure(100)
		}
		f.await(allBalances, "d,630")
		f.stopCloud(true)
		f.startCloud()
		f.settle(allBalances, "d,630")
	})
}
