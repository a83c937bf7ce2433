package field

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/edge"
)

const (
	byOwner = `CREATE MATERIALIZED VIEW owners AS SELECT owner, window_start, SUM(v) AS total
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) LEFT JOIN devices USING (device)
GROUP BY owner, window_start, window_end;`
	overLimit   = sink + `INSERT INTO alerts SELECT device, v FROM readings JOIN devices USING (device) WHERE v > most;`
	ownerTotals = "SELECT owner, SUM(total) FROM owners GROUP BY owner ORDER BY owner"
	whole       = "'lookup.cache' = 'FULL'"
)

func devices(options string) string {
	return readings + `CREATE TABLE devices (device STRING, owner STRING, most INT)
WITH ('connector' = 'http', 'url' = '${DIRECTORY}', 'format' = 'json', ` + options + ");\n"
}

// owned returns a directory in which the device d has an owner and a limit, among so many others.
func owned(owner string, most, others int) string {
	random := rand.New(rand.NewPCG(uint64(most), 1))
	rows := []string{fmt.Sprintf(`{"device":"d","owner":%q,"most":%d}`, owner, most)}
	for range others {
		rows = append(rows, fmt.Sprintf(`{"device":"%x","owner":"%x%x"}`, random.Uint64(), random.Uint64(), random.Uint64()))
	}
	return "[" + strings.Join(rows, ",") + "]"
}

func TestSyncedTableEnrichesOfflineAndIsReloaded(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		f.directory.set(owned("ann", 50, 2000))
		f.apply(devices(whole) + byOwner + overLimit)
		g := f.alone()
		g.measure(40, 60)
		g.awaitAcks()
		g.expectAlerts("60", 1)

		// The replay has the table that the rows first met.
		f.directory.set(owned("bob", 500, 2000))
		f.pass(2 * time.Minute)
		g.measure(100)
		g.awaitAcks()
		g.cutPower()
		g.start()
		g.link(1, 1)
		f.settle(ownerTotals, "ann,200")
		g.measure(400)
		f.await(ownerTotals, "ann,200; bob,400")
		if _, ids := g.alerts(); ids != 2 {
			t.Errorf("%d alerts were raised, and only 60 and 100 were over their limit", ids)
		}

		// A table that fails, or hasn't changed, costs the link nothing, through restarts of both sides.
		before := g.linkBytes()
		f.directory.rows.Store(nil)
		f.stopCloud(false)
		f.startCloud()
		f.await("SELECT synced_rows, problem LIKE '%devices can''t be read%connection refused' FROM _lookups", "2001,true")
		f.directory.set(owned("bob", 500, 2000))
		f.await("SELECT problem IS NULL FROM _lookups", "true")
		g.stop()
		g.start()
		g.measure(1)
		f.settle(ownerTotals, "ann,200; bob,401")
		if spent := g.linkBytes() - before; spent > 40<<10 {
			t.Errorf("the link carried %d bytes, as if the table had been sent again", spent)
		}
	})
}

func TestSyncedTableAtEachCut(t *testing.T) {
	for _, cut := range []string{"partials", "rows", "raw"} {
		t.Run(cut, func(t *testing.T) {
			simulate(t, countAndSum, func(t *testing.T, f *fleet) {
				job := devices(whole) + strings.Replace(byOwner, " AS SELECT", " WITH ('offload' = '"+cut+"') AS SELECT", 1)
				f.directory.set(owned("ann", 0, 0))
				f.apply(job)
				g := f.join("north")
				g.measure(1)
				f.await(ownerTotals, "ann,1")

				// The view, and a backlog, outlive a new column of the table.
				g.link(0, 0)
				g.measure(2)
				f.pass(time.Minute)
				if applied := f.apply(strings.Replace(job, "devices (device", "devices (room INT, device", 1)); len(applied.Kept) != 1 {
					t.Fatalf("%+v", applied)
				}
				f.pass(15 * time.Minute)
				g.link(1, 1)
				f.await(ownerTotals, "ann,3")

				f.directory.set(owned("bob", 0, 0))
				f.pass(2 * time.Minute)
				g.measure(4)
				f.await(ownerTotals, "ann,3; bob,4")
				f.stopCloud(true)
				f.startCloud()
				f.expect(ownerTotals, "ann,3; bob,4")
			})
		})
	}
}

func TestJobWaitsForItsTableOverABreakingLink(t *testing.T) {
	long(t)
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.link(0, 0)
		f.directory.set(owned("ann", 0, 25_000)) // more than one input of the worker
		f.apply(devices(whole+", 'lookup.full-cache.periodic-reload.interval' = '1 d'") + byOwner)
		g.wire.setRate(4 << 10)
		before := g.linkBytes()
		runsIt := func(s edge.Status) bool { return len(s.Queries) == 1 && s.Queries[0].Name == "job.owners" }
		breaks := 0
		for ; !runsIt(g.edge.Status()) && breaks < 20; breaks++ {
			g.link(1, 1)
			g.awaitStatus("connected", func(s edge.Status) bool { return s.Connected })
			f.pass(time.Minute)
			g.link(0, 0)
			g.awaitStatus("offline", func(s edge.Status) bool { return !s.Connected })
		}
		g.link(1, 1)
		g.measure(7)
		f.await(ownerTotals, "ann,7")
		f.expect(fmt.Sprintf("SELECT synced_bytes > 512 * 1024, %d < 1.5 * synced_bytes, %d > 1 FROM _lookups", g.linkBytes()-before, breaks), "true,true,true")
	})
}

func TestJobIsRefusedIfItsTableCannotBeSynced(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		refused := func(job string, parts ...string) {
			_, err := f.cloud.ApplyJob(t.Context(), "job.sql", job)
			f.contains("the error", fmt.Sprint(err), parts...)
		}
		refused(devices(whole)+byOwner, "table devices can't be read", "connection refused")
		refused(strings.Replace(devices("'lookup.cache' = 'NONE'"), "DIRECTORY", "OTHER", 1)+byOwner, "${OTHER} is not set")
		refused(devices("'lookup.cache' = 'PARTIAL'")+overLimit, "would need the cloud", "'FULL'")
		f.directory.set(owned("ann", 0, 100))
		refused(strings.Replace(devices(whole), "most INT", "wide AS LPAD(owner, 200000, '-')", 1)+byOwner, "16 MiB in memory", "'PARTIAL'")
		f.expect("SELECT queries FROM _jobs", "[minutes]")
	})
}

func TestRowsWaitForAFailingTableAndHoldUpNoOtherView(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		const windows = "SELECT owner, total, _complete, _missing FROM owners ORDER BY window_start, owner"
		f.directory.set(owned("ann", 0, 0))
		f.apply("SET 'retention' = '1 s';" + devices("'lookup.cache' = 'PARTIAL'") + minutes + byOwner)
		g := f.join("north")
		g.measure(1)
		f.await(ownerTotals, "ann,1")

		f.directory.rows.Store(nil)
		g.measure(2)
		f.await(ownerTotals, "ann,3")
		f.expect("SELECT hits, misses, requests, problem FROM _lookups", "1,1,1,")
		g.broker.Publish(reading("new", g.now(), 4), reading("unknown", g.now(), 8))
		f.pass(10 * time.Minute)
		f.expect(byMinute, "0,4,true,[]")
		for _, crash := range []bool{true, false} {
			f.stopCloud(crash)
			f.startCloud()
			f.expect(windows, "ann,3,false,[lookup:devices]")
			f.await("SELECT waiting_keys, problem FROM _lookups", "2,connection refused")
		}

		f.directory.set(`[{"device":"new","owner":"bob"}]`)
		f.await(windows, ",8,true,[]; ann,3,true,[]; bob,4,true,[]")
		f.await("SELECT waiting_keys, problem FROM _lookups", "0,")
	})
}

func TestRetractionTakesBackTheRowThatWasGiven(t *testing.T) {
	for _, cache := range []string{"FULL", "NONE"} {
		t.Run(cache, func(t *testing.T) {
			simulate(t, countAndSum, func(t *testing.T, f *fleet) {
				const all = "SELECT * FROM sums"
				f.directory.set(owned("ann", 0, 0))
				f.apply(devices("'lookup.cache' = '"+cache+"'") + `CREATE MATERIALIZED VIEW sums AS
SELECT owner, total FROM (SELECT device, SUM(v) AS total FROM readings GROUP BY device) JOIN devices USING (device);`)
				g := f.join("north")
				g.measure(1)
				f.await(all, "ann,1")
				f.directory.set(owned("bob", 0, 0))
				f.stopCloud(false)
				f.startCloud()
				f.settle(all, "ann,1")
				g.measure(2)
				f.await(all, "bob,3")

				// With no cache, these rows are taken back while they still wait.
				f.directory.rows.Store(nil)
				for range 3 {
					g.measure(10)
					f.pass(time.Minute)
				}
				f.directory.set(owned("bob", 0, 0))
				f.settle(all, "bob,33")
			})
		})
	}
}

func TestRowKeepsWhatItLookedUpWhileAnOperatorHoldsIt(t *testing.T) {
	const joined = " FROM readings LEFT JOIN devices USING (device)"
	views := "CREATE MATERIALIZED VIEW shares AS SELECT owner, v, SUM(v) OVER () AS total" + joined + ";" +
		"CREATE MATERIALIZED VIEW places AS SELECT owner, ROW_NUMBER() OVER (ORDER BY v DESC) AS place" + joined + ";" +
		"CREATE MATERIALIZED VIEW above AS SELECT v" + joined + " WHERE most + v > (SELECT SUM(v) FROM readings);"
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		f.directory.set(owned("ann", 50, 200))
		f.apply(devices(whole) + views)
		g := f.join("north")
		g.measure(1)
		f.await("SELECT * FROM shares", "ann,1,1")
		f.directory.set(owned("bob", 0, 0))
		f.pass(2 * time.Minute)
		g.measure(2)
		f.await("SELECT * FROM shares ORDER BY v", "ann,1,3; bob,2,3")
		f.expect("SELECT * FROM places ORDER BY place", "bob,1; ann,2")
		f.expect("SELECT * FROM above", "1")
	})
}
