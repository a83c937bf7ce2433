package field

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func into(name, columns, options string) string {
	return fmt.Sprintf("CREATE TABLE %s (%s) WITH ('connector' = 'database', 'table' = '%[1]s'%[3]s);\nINSERT INTO %[1]s ", name, columns, options)
}

const (
	sumByMinute = "SELECT window_start, SUM(v) FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end;\n"
	sinkCounts  = "SELECT name, state, waiting_rows, delivered_rows, refused_rows, problem FROM _sinks"
)

var (
	upserted  = into("upserted", "at TIMESTAMP(3) PRIMARY KEY NOT ENFORCED, total BIGINT, _complete BOOLEAN", "") + sumByMinute
	appended  = into("appended", "at TIMESTAMP(3), total BIGINT", "") + sumByMinute
	forwarded = into("forwarded", "device STRING, v BIGINT", "") + "SELECT device, v FROM readings;\n"
)

func TestUpsertsComeEarlyAndAppendsWhenComplete(t *testing.T) {
	for _, cut := range cuts {
		t.Run(cut, func(t *testing.T) {
			simulate(t, readings+upserted+appended, func(t *testing.T, f *fleet) {
				north, south := f.joinAt("north", cut), f.joinAt("south", cut)
				south.link(0, 0)
				north.measure(5)
				south.measure(3)
				f.settleRows("upserted", "0,5,false")
				f.awaitRows("appended", "")
				f.stopCloud(cut == "rows")
				f.startCloud()
				south.link(1, 1)
				f.settleRows("upserted", "0,8,true")
				f.awaitRows("appended", "0,8")

				north.broker.Publish(reading("late", dawn, 2))
				f.settleRows("upserted", "0,10,true")
				f.awaitRows("appended", "0,8; 0,8,retracted; 0,10,revised")
			})
		})
	}
}

func TestMaximumWaitReleasesAnIncompleteWindow(t *testing.T) {
	marked := into("marked", "at TIMESTAMP(3), total BIGINT, _complete BOOLEAN", "") + sumByMinute
	simulate(t, "SET 'max-wait' = '5 min';"+readings+upserted+marked, func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		south.link(0, 0)
		north.measure(5)
		south.broker.Publish(reading("d", dawn.Add(-time.Minute), 1))
		f.pass(7 * time.Minute)
		f.awaitRows("marked", "0,5,false")
		f.awaitRows("upserted", "0,5,false")
		south.link(1, 1) // it has nothing for that window, whose row must change all the same
		f.settleRows("upserted", "0,5,true; 59,1,true")
	})
}

func TestUpsertsDeleteAndKeepTheLatestRowOfAKey(t *testing.T) {
	job := readings + into("leader", "device STRING PRIMARY KEY NOT ENFORCED, total BIGINT", "") +
		"SELECT device, SUM(v) AS total FROM readings GROUP BY device ORDER BY total DESC LIMIT 1;" +
		into("newest", "device STRING PRIMARY KEY NOT ENFORCED, at TIMESTAMP(3), total BIGINT", "") +
		"SELECT device, window_start, SUM(v) FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY device, window_start, window_end;"
	simulate(t, job, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.read("a", 5)
		f.settleRows("leader", "a,5")
		g.read("b", 7)
		f.awaitRows("leader", "b,7")
		f.stopCloud(true)
		f.startCloud()
		for minute := range 20 {
			g.broker.Publish(reading("b", dawn.Add(-time.Duration(minute)*time.Minute), -1))
		}
		f.settleRows("leader", "a,5")
		f.awaitRows("newest", "a,0,5; b,3,7")
	})
}

func TestKeyThatGatewaysShareHasTheLatestRowOfAny(t *testing.T) {
	job := readings + into("newest", "device STRING PRIMARY KEY NOT ENFORCED, origin STRING, total BIGINT", "") + `SELECT device, gateway, SUM(v)
FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY device, gateway, window_start, window_end HAVING SUM(v) > 0;`
	simulate(t, job, func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		north.measure(5)
		f.awaitRows("newest", "d,north,5")
		south.broker.Publish(reading("d", dawn.Add(-time.Minute), 1))
		f.settleRows("newest", "d,north,5")
		north.broker.Publish(reading("d", dawn, -5))
		f.settleRows("newest", "d,south,1")
	})
}

func TestDestinationThatIsDownHoldsBackOnlyItsSink(t *testing.T) {
	simulate(t, countAndSum+upserted+forwarded, func(t *testing.T, f *fleet) {
		g := f.join("north")
		f.destination.setDown("forwarded", true)
		g.read("a", 1)
		g.read("poison", 2)
		f.settleRows("upserted", "0,3,true")
		g.read("b", 4)
		f.await(totals, "3,7")
		f.await(sinkCounts+" WHERE problem IS NOT NULL", "forwarded,running,3,0,0,connection refused")

		f.destination.with("forwarded", func(t *destinationTable) { t.down, t.unanswered = false, 2 })
		f.settleRows("forwarded", "a,1; b,4")
		f.expect(sinkCounts+" WHERE name = 'forwarded'", "forwarded,running,0,2,1,")
		f.expect("SELECT kind, source, reason, payload FROM _rejects", "sink,job.forwarded,it breaks a constraint,{device:poison,v:2}")
	})
}

func TestEachRowIsWrittenOnceThroughCrashes(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed+1), func(t *testing.T) {
			simulateSeed(t, seed+1, readings+forwarded, func(t *testing.T, f *fleet) {
				g := f.join("north")
				var want []string
				for i := range 60 {
					g.measure(i)
					want = append(want, "d,"+strconv.Itoa(i))
					f.destination.with("forwarded", func(t *destinationTable) { t.down, t.unanswered = f.random.IntN(4) == 0, f.random.IntN(2) })
					if f.pass(time.Duration(f.random.IntN(12000)) * time.Millisecond); f.random.IntN(4) == 0 {
						f.stopCloud(f.random.IntN(4) > 0)
						f.startCloud()
					}
				}
				f.destination.setDown("forwarded", false)
				f.settleRows("forwarded", strings.Join(want, "; "))
				f.destination.with("forwarded", func(table *destinationTable) {
					writes, firsts := slices.Compact(table.writes), map[string]bool{}
					for _, write := range writes {
						first, _, _ := strings.Cut(write, "-")
						firsts[first] = true
					}
					if len(firsts) != len(writes) {
						t.Errorf("a write was tried again with other rows: %v", writes)
					}
				})
			})
		})
	}
}

func TestGatheringSinkGetsFewWritesAndDrainsWhenRemoved(t *testing.T) {
	files := into("files", "v BIGINT", ", 'wait' = '10m'") + "SELECT v FROM readings;"
	simulate(t, countAndSum+files, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(1)
		f.pass(time.Minute)
		g.measure(2)
		f.pass(8 * time.Minute)
		f.stopCloud(true)
		f.startCloud()
		f.expect(sinkCounts, "files,running,2,0,0,")
		f.awaitRows("files", "1; 2")

		g.measure(3)
		f.await(totals, "3,6")
		f.destination.setDown("files", true)
		f.apply(countAndSum)
		f.pass(time.Hour)
		f.stopCloud(true)
		f.startCloud()
		f.await(sinkCounts, "files,draining,1,2,0,connection refused")
		f.destination.setDown("files", false)
		f.awaitRows("files", "1; 2; 3")
		f.settle(sinkCounts, "")
		f.stopCloud(true)
		f.startCloud()
		f.expect(sinkCounts, "")
		output, err := f.store.Stream(t.Context(), "output")
		f.must(err)
		for sequence := range uint64(20) {
			if _, err := output.Get(t.Context(), sequence+1); err == nil {
				t.Errorf("record %d of a sink that is gone is still stored", sequence+1)
			}
		}
	})
}

func TestRowsOfARemovedSinkAreGivenUpAfterTheRetention(t *testing.T) {
	simulate(t, "SET 'retention' = '1 h';"+readings+forwarded, func(t *testing.T, f *fleet) {
		f.destination.setDown("forwarded", true)
		f.join("north").measure(1, 2)
		f.await("SELECT waiting_rows FROM _sinks", "2")
		f.must(f.cloud.RemoveJob(t.Context(), "job"))
		f.pass(59 * time.Minute)
		f.expect("SELECT state FROM _sinks", "draining")
		f.await("SELECT kind, SUBSTRING(reason, 1, 20) FROM _rejects", "sink,2 rows were given up")
		f.expect(sinkCounts, "")
	})
}

func TestUpdatedOptionsTakeOverASinksBacklog(t *testing.T) {
	simulate(t, readings+forwarded, func(t *testing.T, f *fleet) {
		f.destination.setDown("forwarded", true)
		f.join("north").measure(1)
		f.await("SELECT problem FROM _sinks", "connection refused")
		f.apply(readings + strings.Replace(forwarded, "'table' = 'forwarded'", "'table' = 'other'", 1))
		f.settleRows("other", "d,1")

		_, err := f.cloud.ApplyJob(t.Context(), "job.sql", readings+strings.Replace(forwarded, "= 'forwarded'", "= '${UNSET}'", 1))
		f.contains("the refusal", fmt.Sprint(err), "${UNSET} is not set")
	})
}

func TestAppendSinkWaitsForLookups(t *testing.T) {
	job := devices("'lookup.cache' = 'NONE'") + into("owners", "owner STRING, total BIGINT", "") + `SELECT owner, SUM(v)
FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE) JOIN devices USING (device) GROUP BY owner, window_start, window_end;`
	simulate(t, job, func(t *testing.T, f *fleet) {
		g := f.join("north")
		f.directory.set(owned("ann", 50, 0))
		g.measure(1)
		f.pass(20 * time.Second)
		f.directory.rows.Store(nil)
		g.measure(2)
		f.settleRows("owners", "")
		f.directory.set(owned("ann", 50, 0))
		f.settleRows("owners", "ann,3")
	})
}

func TestOrderedStateOnAGatewayFeedsASink(t *testing.T) {
	table := strings.Replace(readings, "'format'", "'gateway.key' = 'device', 'format'", 1)
	job := table + into("moved", "v BIGINT", "") + "SELECT v FROM DEADBAND(TABLE readings PARTITION BY device, DESCRIPTOR(ts), v, 3);" +
		into("sessions", "n BIGINT", "") +
		"SELECT COUNT(*) FROM SESSION(TABLE readings PARTITION BY device, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY device, window_start, window_end;"
	simulate(t, job, func(t *testing.T, f *fleet) {
		g := f.join("north")
		f.join("south").link(0, 0)
		for _, value := range []int{5, 6, 20} {
			g.measure(value)
			f.pass(10 * time.Second)
		}
		f.awaitRows("moved", "5; 20")
		f.settleRows("sessions", "3")
	})
}

func TestBacklogOfAReplacedSinkOverwritesNoNewerRow(t *testing.T) {
	latest := into("latest", "device STRING PRIMARY KEY NOT ENFORCED, v BIGINT", "")
	eachNumberOfPartitions(t, readings+latest+"SELECT device, v FROM readings;", func(t *testing.T, f *fleet) {
		g := f.join("north")
		f.destination.setDown("latest", true)
		g.measure(1)
		f.await("SELECT problem FROM _sinks", "connection refused")
		for _, factor := range []string{"10", "100"} {
			f.apply(readings + latest + "SELECT device, v * " + factor + " FROM readings;")
			f.pass(time.Minute)
			g.measure(2)
			f.pass(time.Minute)
		}
		f.await("SELECT state, waiting_rows FROM _sinks ORDER BY state DESC", "running,1; draining,1; draining,1")
		f.destination.with("latest", func(t *destinationTable) { t.down, t.stuckOn = false, "d,1" })
		f.pass(time.Minute)
		f.stopCloud(true)
		f.startCloud()
		f.pass(time.Minute)
		f.awaitRows("latest", "")
		f.destination.with("latest", func(t *destinationTable) { t.stuckOn = "" })
		f.settleRows("latest", "d,200")
	})
}

func TestSinkWithMendedColumnsDoesNotWaitForTheOneItReplaces(t *testing.T) {
	job := func(name, value string) string {
		return readings + into("latest", "device STRING PRIMARY KEY NOT ENFORCED, "+name+" BIGINT", "") + "SELECT device, " + value + " FROM readings;"
	}
	simulate(t, job("misspelt", "v"), func(t *testing.T, f *fleet) {
		g := f.join("north")
		f.destination.with("latest", func(t *destinationTable) { t.stuckOn = "d,1" })
		g.measure(1)
		f.await("SELECT problem FROM _sinks", "connection refused")
		f.apply(job("v", "v * 10"))
		f.pass(time.Minute)
		g.measure(2)
		f.awaitRows("latest", "d,20")
	})
}

func TestKeyGoesBackToAnEarlierRowHoweverManyAreRetracted(t *testing.T) {
	job := readings + into("odd", "device STRING PRIMARY KEY NOT ENFORCED, at TIMESTAMP(3)", "") + `SELECT device, window_start
FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY device, window_start, window_end HAVING MOD(COUNT(*), 2) = 1;`
	simulate(t, job, func(t *testing.T, f *fleet) {
		g := f.join("north")
		toggle := func(from, to int) {
			for _, minute := range f.random.Perm(to - from) {
				g.broker.Publish(reading("d", dawn.Add(time.Duration(from+minute)*time.Minute-time.Hour), 0))
			}
		}
		toggle(0, 50)
		f.awaitRows("odd", "d,49")
		toggle(5, 30)
		f.settleRows("odd", "d,49")
		f.stopCloud(true)
		f.startCloud()
		toggle(30, 50)
		f.awaitRows("odd", "d,4")
		toggle(0, 5)
		f.settleRows("odd", "")
	})
}
