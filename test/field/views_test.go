package field

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestRowsAfterTheRetentionGoToTheRejects(t *testing.T) {
	simulate(t, "SET 'retention' = '10 min'; SET 'view.ttl' = '1 h';"+countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(1)
		f.pass(9 * time.Minute)
		g.broker.Publish(reading("slow", dawn, 2))
		f.await(totals, "2,3")
		f.pass(10 * time.Minute)
		f.stopCloud(false)
		f.startCloud()
		g.broker.Publish(reading("slower", dawn, 44))
		f.await("SELECT gateway, kind, source FROM _rejects", "north,late,job.minutes")
		f.contains("the reject", f.query("SELECT reason, payload FROM _rejects"), "2026-03-01T10:00:00Z", "retention", "44")
		f.expect(byMinute, "0,2,true,[]")
		f.pass(time.Hour)
		f.expect(byMinute, "")
		f.stopCloud(true)
		f.startCloud()
		f.expect(byMinute, "")
	})
}

func TestRetentionWaitsForWhatAnOfflineGatewayAcknowledgedInTime(t *testing.T) {
	simulate(t, "SET 'retention' = '10 min';"+countAndSum, func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		north.measure(1)
		south.measure(1)
		f.settle(byMinute, "0,2,true,[]")
		south.link(0, 0)
		south.broker.Publish(reading("slow", dawn, 1))
		f.pass(2 * time.Hour)
		south.link(1, 1)
		f.settle(byMinute, "0,3,true,[]")
		f.expect("SELECT COUNT(*) FROM _rejects", "0")
	})
}

func TestMaximumWaitBoundsWhatALostGatewayHoldsOpen(t *testing.T) {
	simulate(t, "SET 'retention' = '10 min'; SET 'max-wait' = '30 min';"+countAndSum, func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		south.link(0, 0)
		north.measure(1)
		south.measure(1)
		f.pass(time.Hour)
		south.link(1, 1)
		f.await("SELECT gateway, kind FROM _rejects", "south,late")
		f.settle(byMinute, "0,1,false,[south]")
	})
}

func TestRowGroupedByLabelWaitsOnlyForThoseGateways(t *testing.T) {
	const job = readings + `
CREATE MATERIALIZED VIEW sites AS SELECT site, window_start, COUNT(*) AS n
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) GROUP BY site, window_start, window_end;
CREATE MATERIALIZED VIEW each_one AS SELECT gateway, window_start, COUNT(*) AS n
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) GROUP BY gateway, window_start, window_end;
CREATE MATERIALIZED VIEW busy AS SELECT site, n FROM sites WHERE n > 1;`
	simulate(t, job, func(t *testing.T, f *fleet) {
		a, b, c, d := f.join("a", "site", "mill"), f.join("b", "site", "mill"), f.join("c", "site", "port"), f.join("d")
		b.link(0, 0)
		for _, g := range []*gateway{a, a, b, c, d} {
			g.measure(1)
		}
		f.settle("SELECT site, n, _missing FROM sites ORDER BY site NULLS LAST", "mill,2,[b]; port,1,[]; ,1,[]")
		f.expect("SELECT gateway, _complete FROM each_one ORDER BY gateway", "a,true; c,true; d,true")
		f.expect("SELECT site, n, _missing FROM busy", "mill,2,[b]")
	})
}

func TestNewGatewayReopensNoWindowAndARemovedOneStaysNamed(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		north := f.join("north")
		north.measure(1)
		f.pass(2 * time.Minute)
		south := f.join("south")
		south.link(0, 0)
		north.measure(1)
		f.pass(2 * time.Minute)
		f.expect(byMinute, "0,1,true,[]; 2,1,false,[south]")
		f.must(f.cloud.RemoveGateway(t.Context(), "south"))
		f.pass(time.Minute)
		north.measure(1)
		f.settle(byMinute, "0,1,true,[]; 2,1,false,[south]; 5,1,true,[]")
	})
}

func TestUpdateKeepsUnchangedViewsAndMarksWhatNewOnesLack(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		north.measure(1)
		south.measure(1)
		f.await(totals, "2,2")
		if f.apply(countAndSum).Changed {
			t.Fatal("the same job counts as a change")
		}
		south.link(0, 0)
		applied := f.apply("-- now with a copy\n" + countAndSum + unfilled)
		if got := fmt.Sprint(applied.Kept, applied.Added); got != "[minutes] [again]" {
			t.Fatalf("kept and added: %s", got)
		}
		again := strings.Replace(byMinute, "minutes", "again", 1)
		for minute := range 3 {
			f.pass(dawn.Add(time.Duration(minute)*time.Minute + 20*time.Second).Sub(f.now()))
			north.measure(1)
			south.measure(1)
			if minute == 1 {
				f.pass(time.Second)
				south.link(1, 1)
			}
		}
		f.settle(byMinute, "0,4,true,[]; 1,2,true,[]; 2,2,true,[]")
		f.expect(again, "0,1,false,[north,south]; 1,1,false,[south]; 2,2,true,[]")
	})
}

func TestOldStateNeverMergesIntoAJobMadeAgain(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.link(0, 0)
		g.measure(100)
		f.pass(time.Minute)
		f.must(f.cloud.RemoveJob(t.Context(), "job"))
		f.apply(strings.Replace(countAndSum, "SUM(v)", "MAX(v)", 1))
		g.link(1, 1)
		f.await("SELECT kind FROM _rejects", "segment")
		f.pass(time.Minute)
		g.measure(1, 2)
		f.settle(totals, "2,2")
		g.awaitAcks() // the old job's session is gone too
	})
}

func TestUpdateThatAGatewayCannotRunLeavesTheOldJobRunning(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		f.apply(strings.Replace(countAndSum, "MQTT_URL", "MQTT_ULR", 1))
		g.awaitProblem("${MQTT_ULR} is not set", "earlier version keeps running")
		f.await("SELECT problems[1] LIKE '%MQTT_ULR%' FROM _gateways", "true")
		g.measure(3)
		f.await(totals, "1,3")
		f.apply(countAndSum)
		f.await("SELECT CARDINALITY(problems) FROM _gateways", "0")
	})
}

func TestViewsWithoutWindows(t *testing.T) {
	const job = "SET 'retention' = '1 min'; SET 'view.ttl' = '1 h';" + readings + `
CREATE MATERIALIZED VIEW high AS SELECT gateway, v FROM readings WHERE v > 10;
CREATE MATERIALIZED VIEW ever AS SELECT COUNT(*) AS n, MAX(v) AS peak FROM readings;`
	simulate(t, job, func(t *testing.T, f *fleet) {
		f.expect("SELECT * FROM ever", "0,")
		f.join("north").measure(5, 11)
		f.join("south").measure(12)
		f.await("SELECT * FROM high ORDER BY v DESC", "south,12; north,11")
		f.stopCloud(false)
		f.startCloud()
		f.expect("SELECT COUNT(*) FROM high", "2")
		f.pass(2 * time.Hour)
		f.expect("SELECT COUNT(*) FROM high", "0")
		f.expect("SELECT * FROM ever", "3,12")
	})
}

func TestViewOnARenamedTableNamesWhatItLacks(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g, other := f.join("north"), f.join("south")
		g.measure(1)
		other.measure(1)
		f.pass(patience)
		g.link(0, 0)
		f.apply(strings.ReplaceAll(countAndSum, "readings", "samples"))
		f.pass(patience)
		for range 3 {
			g.measure(1)
			other.measure(1)
			f.pass(time.Minute)
		}
		g.link(1, 1)
		f.pass(patience)
		f.expect(byMinute, "6,1,false,[north]; 7,1,false,[north]; 8,1,false,[north]")
	})
}

func TestRestartWithTheSameJobFileUndoesNoUpdate(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		startWith := func(text string) bool {
			applied, err := f.cloud.StartJob(t.Context(), "job.sql", text)
			f.must(err)
			return applied.Changed
		}
		startWith(countAndSum)
		f.apply(strings.Replace(countAndSum, "SUM(v)", "MAX(v)", 1))
		f.join("north").measure(1, 2)
		f.await(totals, "2,2")
		f.stopCloud(true)
		f.startCloud()
		if startWith(countAndSum) {
			t.Fatal("the old file was applied again")
		}
		f.expect(totals, "2,2")
		f.must(f.cloud.RemoveJob(t.Context(), "job"))
		if startWith(countAndSum) {
			t.Fatal("a removed job came back")
		}
		if !startWith("-- edited\n" + countAndSum) {
			t.Fatal("an edited file was not applied")
		}
	})
}

func TestRandomClocksCannotFillAViewWithFutureWindows(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		for day := range 10_005 {
			g.broker.Publish(reading("d", dawn.AddDate(0, 0, day+1), 1))
		}
		g.measure(1)
		f.await("SELECT COUNT(*) FROM _rejects WHERE reason LIKE '%in the future%'", "5")
		f.expect(totals, "10001,10001")
	})
}

func TestHopWindowsStayExactThroughFaultsAndExpire(t *testing.T) {
	long(t)
	const job = "SET 'retention' = '10 min'; SET 'view.ttl' = '30 min';" + readings + `
CREATE MATERIALIZED VIEW hops AS SELECT window_end, COUNT(*) AS n
FROM TABLE(HOP(TABLE readings, DESCRIPTOR(ts), INTERVAL '2' MINUTE, INTERVAL '6' MINUTE)) GROUP BY window_start, window_end;`
	simulate(t, job, func(t *testing.T, f *fleet) {
		gateways, truth, checked := []*gateway{f.join("north"), f.join("south")}, map[string]int{}, map[string]bool{}
		measure := func(g *gateway) {
			g.measure(1)
			for i := range time.Duration(3) {
				truth[f.now().Truncate(2*time.Minute).Add((i+1)*2*time.Minute).Format("1504")]++
			}
		}
		check := func() {
			for _, row := range strings.Fields(strings.ReplaceAll(f.query("SELECT DATE_FORMAT(window_end, 'HHmm'), n FROM hops WHERE _complete"), ";", "")) {
				end, count, _ := strings.Cut(row, ",")
				if checked[end] = true; count != fmt.Sprint(truth[end]) {
					t.Fatalf("the window that ends at %s has %s rows, want %d", end, count, truth[end])
				}
			}
		}
		measure(gateways[0])
		measure(gateways[1])
		for range 150 {
			g := gateways[f.random.IntN(2)]
			measure(g)
			f.injectFault(g)
			f.pass(time.Duration(f.random.IntN(100)) * time.Second)
			check()
		}
		for _, g := range gateways {
			g.link(1, 1)
		}
		f.pass(10 * time.Minute)
		if check(); len(checked) != len(truth) {
			t.Fatalf("%d of %d windows were seen complete", len(checked), len(truth))
		}
		f.pass(time.Hour)
		f.expect("SELECT COUNT(*) FROM hops", "0")
	})
}
