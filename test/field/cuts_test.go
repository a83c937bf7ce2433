package field

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/gauge"
	"github.com/blinklist/blinklist/internal/mqtttest"
)

var cuts = []string{"partials", "rows", "raw"}

// joinAt returns a ready gateway that is set to one cut.
func (f *fleet) joinAt(name, cut string) *gateway {
	g := f.prepare(name)
	g.settings.Offload = cut
	g.start()
	return g
}

// cuts returns each view's name and cut.
func (g *gateway) cuts() string {
	var all []string
	for _, query := range g.edge.Status().Queries {
		all = append(all, strings.TrimPrefix(query.Name, "job.")+" "+query.Cut)
	}
	return strings.Join(all, ", ")
}

func (g *gateway) expectCuts(want string) {
	g.t.Helper()
	if got := g.cuts(); got != want {
		g.t.Fatalf("the cuts are %q, want %q: %+v", got, want, g.edge.Status().Queries)
	}
}

func withOptions(view, options string) string {
	return strings.Replace(view, " AS\n", " WITH ("+options+") AS\n", 1)
}

func TestEveryReadingCountsOnceWhileCutsMoveUnderRandomFaults(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulateSeed(t, seed, "SET 'sync.interval' = '2 s';"+countAndSum, func(t *testing.T, f *fleet) {
				gateways, truth := []*gateway{f.joinAt("a", "raw"), f.joinAt("b", "rows")}, ledger{}
				for _, g := range gateways {
					truth.publish(g, f.now(), 1)
				}
				for range 120 {
					g := gateways[f.random.IntN(len(gateways))]
					for range f.random.IntN(40) {
						truth.publish(g, f.now(), f.random.IntN(1000))
					}
					f.pass(time.Duration(f.random.IntN(1500)) * time.Millisecond)
					g.settings.Offload = cuts[f.random.IntN(3)] // from its next start on
					if f.random.IntN(8) == 0 {
						options := []string{"'priority' = 'true'", "'offload' = 'rows'", "'offload' = 'raw'", "'offload' = 'auto'"}
						f.job = "SET 'sync.interval' = '2 s';" + readings + withOptions(minutes, options[f.random.IntN(4)])
						f.apply(f.job)
					}
					f.injectFault(g)
					f.pass(time.Duration(f.random.IntN(4000)) * time.Millisecond)
					truth.checkSafety(f)
				}
				for _, g := range gateways {
					g.link(1, 1)
				}
				f.settle(completeMinutes, truth.String())
			})
		})
	}
}

func TestRejectsAreCountedOnceAtEveryCut(t *testing.T) {
	const view = `CREATE MATERIALIZED VIEW shares AS SELECT SUM(100 / v) AS total FROM readings;`
	for _, cut := range cuts {
		for name, alert := range map[string]string{"": "", " beside an alert": sink + "INSERT INTO alerts SELECT device, v FROM readings WHERE v > 90;"} {
			t.Run(cut+name, func(t *testing.T) {
				simulate(t, readings+view+alert, func(t *testing.T, f *fleet) {
					g := f.joinAt("north", cut)
					g.expectCuts("shares " + cut)
					g.measure(50, 0)
					g.broker.Publish(mqtttest.Message{Topic: "in/d", Payload: []byte("???")})
					f.await("SELECT total FROM shares", "2")
					g.cutPower()
					g.start()
					f.settle("SELECT rejects FROM _gateways", "2")
					f.expect("SELECT gateway, kind, source FROM _rejects ORDER BY kind", "north,payload,job.readings; north,value,job.readings")
					f.expect("SELECT payload FROM _rejects WHERE kind = 'payload'", "???")
				})
			})
		}
	}
}

func TestWindowsCompleteAlikeAtEveryCut(t *testing.T) {
	for _, cut := range cuts {
		t.Run(cut, func(t *testing.T) {
			simulate(t, "SET 'table.exec.source.idle-timeout' = '0';"+countAndSum, func(t *testing.T, f *fleet) {
				g := f.joinAt("north", cut)
				g.stop()
				for _, minute := range []time.Duration{-9, -5, -8} { // they come together, and the newest is not the last
					g.broker.Publish(reading("d", dawn.Add(minute*time.Minute+30*time.Second), 1))
				}
				g.start()
				f.settle(byMinute, "51,1,true,[]; 52,1,true,[]; 55,1,false,[north]")

				f.apply("SET 'table.exec.source.idle-timeout' = '0';" + countAndSum + unfilled)
				f.pass(patience)
				g.broker.Publish(reading("d", dawn.Add(-5*time.Minute), 1))
				g.measure(1)
				f.settle("SELECT n, _missing FROM again ORDER BY window_start LIMIT 1", "1,[north]")
			})
		})
	}
}

func TestRawBacklogIsReadByTheJobThatItCameUnder(t *testing.T) {
	job := strings.Replace(countAndSum, "'json'", "'csv'", 1)
	simulate(t, job, func(t *testing.T, f *fleet) {
		g := f.joinAt("north", "raw")
		g.link(0, 0)
		g.broker.Publish(mqtttest.Message{Topic: "in/d", Payload: []byte("device,ts,v\nd,2026-03-01 10:00:00,1")})
		g.awaitAcks()
		f.pass(time.Minute)
		f.apply(strings.Replace(job, "'csv'", "'csv', 'csv.field-delimiter' = ';'", 1))
		g.link(1, 1)
		f.settle("SELECT window_start, n FROM minutes", "2026-03-01T10:00:00.000Z,1")
	})
}

func TestPinsOutrankTheGatewaysSetting(t *testing.T) {
	view := func(name, options string) string {
		return withOptions(strings.Replace(minutes, "minutes", name, 1), options)
	}
	job := countAndSum + view("pinned", "'offload' = 'partials'") + view("urgent", "'priority' = 'true'")
	simulate(t, job, func(t *testing.T, f *fleet) {
		g := f.joinAt("north", "raw")
		g.expectCuts("minutes rows, pinned partials, urgent partials")
		g.measure(3)
		f.apply(countAndSum + view("urgent", "'priority' = 'true'"))
		f.pass(time.Second)
		g.expectCuts("minutes raw, urgent partials")
		g.measure(4)
		f.settle(totals, "2,7")
		f.expect(strings.Replace(totals, "minutes", "urgent", 1), "2,7")
	})
}

func TestOneQueryFeedsALocalSinkAndTheCloud(t *testing.T) {
	const job = readings + sink + `
CREATE MATERIALIZED VIEW alarms WITH ('priority' = 'true') AS SELECT device, v FROM readings WHERE v > 90;
INSERT INTO alerts SELECT * FROM alarms;`
	simulate(t, job, func(t *testing.T, f *fleet) {
		g := f.join("north")
		f.pass(time.Second)
		g.measure(5, 91)
		f.pass(200 * time.Millisecond) // well within a commit interval
		f.expect("SELECT v FROM alarms", "91")
		g.expectAlerts("91", 1)
		g.link(0, 0)
		g.measure(92)
		g.awaitAcks()
		g.stop()
		g.damage("checkpoint.db", zeros)
		g.start()
		g.link(1, 1)
		f.settle("SELECT v FROM alarms ORDER BY v", "91; 92")
	})
}

func TestStarvedGatewayOffloadsAndComesHome(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g, truth := f.join("north"), ledger{}
		g.stepCost.Store(int64(2 * time.Millisecond)) // decoding and the query each take 0.2 cores
		run := func(seconds int) (seen []string) {
			for range seconds * 100 {
				truth.publish(g, f.now(), f.random.IntN(1000))
				f.pass(10 * time.Millisecond)
				seen = append(seen, g.cuts())
			}
			return slices.Compact(seen)
		}
		expect := func(seen []string, want string) {
			t.Helper()
			if got := strings.Join(seen, " > "); got != want {
				t.Fatalf("the cuts went %q, want %q: %+v", got, want, g.edge.Status().Queries)
			}
		}
		expect(run(20), "minutes partials")
		g.reading.Store(&gauge.Reading{Cores: 1, Used: 0.45, Waiting: 0.5, DiskFree: -1})
		expect(run(10), "minutes partials > minutes raw")
		f.contains("the reason", g.edge.Status().Queries[0].Reason, "cores")
		g.reading.Store(&gauge.Reading{Cores: 1, Used: 0.05, DiskFree: -1})
		expect(run(60), "minutes raw")
		g.reading.Store(nil)
		expect(run(60), "minutes raw > minutes partials")
		g.awaitStatus("counting its moves", func(s edge.Status) bool { return s.Moves == 2 })
		f.settle(completeMinutes, truth.String())
	})
}

func TestMillionKeysLeaveASmallJobAlone(t *testing.T) {
	keys := 1_000_000
	if !*fullSize {
		keys = 150_000
	}
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		large := strings.NewReplacer("in/#", "many/#").Replace(readings) + "CREATE MATERIALIZED VIEW each_key AS SELECT device, COUNT(*) AS n FROM readings GROUP BY device;"
		_, err := f.cloud.ApplyJob(t.Context(), "large.sql", large)
		f.must(err)
		g := f.prepare("north")
		g.settings.MemoryBytes = 16 << 20
		g.start()
		largest := map[string]int{}
		for batch := range keys / 1000 {
			var rows []string
			for i := range 1000 {
				rows = append(rows, fmt.Sprintf(`{"device":"key-%d"}`, batch*1000+i))
			}
			g.broker.Publish(mqtttest.Message{Topic: "many/x", Payload: []byte("[" + strings.Join(rows, ",") + "]")})
			g.measure(1)
			f.pass(20 * time.Millisecond)
			for _, query := range g.edge.Status().Queries {
				largest[query.Name] = max(largest[query.Name], query.StateBytes)
			}
		}
		f.pass(6 * time.Second)
		f.expect(totals, fmt.Sprintf("%d,%[1]d", keys/1000))
		f.await("SELECT COUNT(*) FROM each_key", fmt.Sprint(keys))
		if small, large := largest["job.minutes"], largest["large.each_key"]; small == 0 || small > 4<<10 || large < 1<<20 || large > 4<<20 {
			t.Fatalf("the gateway showed at most %d bytes of state for the small job, and %d for the large", small, large)
		}
		f.expect("SELECT name, state_bytes > 1000000 FROM _jobs", "job,false; large,true")
	})
}

func TestViewThatGainsPriorityCompletesNoWindowAheadOfItsBacklog(t *testing.T) {
	const noise = "CREATE MATERIALIZED VIEW everything AS SELECT device FROM readings;"
	simulate(t, countAndSum+noise, func(t *testing.T, f *fleet) {
		g, truth := f.join("north"), ledger{}
		g.link(0, 0)
		for range 300 {
			truth.noisy(g, 8000)
			f.pass(time.Second)
		}
		f.apply(readings + withOptions(minutes, "'priority' = 'true'") + noise)
		g.breakAfter(100_000)
		g.awaitStatus("updated", func(s edge.Status) bool { return s.Queries[0].Priority })
		f.pass(time.Minute)
		g.stop()
		g.damage("checkpoint.db", zeros)
		g.start()
		g.link(1, 1)
		for g.edge.Status().BacklogSegments > 0 {
			f.pass(20 * time.Millisecond)
			truth.checkSafety(f)
		}
		f.settle(completeMinutes, truth.String())
	})
}

func TestRuinedCheckpointAfterAViewGainedPriorityCountsNothingAgain(t *testing.T) {
	const view = "CREATE MATERIALIZED VIEW alarms AS\nSELECT v FROM readings;"
	simulate(t, readings+view, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(1)
		f.await("SELECT v FROM alarms", "1")
		f.apply(readings + withOptions(view, "'priority' = 'true'"))
		f.pass(time.Minute)
		g.stop()
		g.damage("checkpoint.db", zeros)
		g.start()
		f.settle("SELECT v FROM alarms", "1")
	})
}

func TestCloudHearsOfTheCutsThatComeWithNewJobs(t *testing.T) {
	const offloaded = "SELECT CARDINALITY(offloaded) FROM _gateways"
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.settings.Offload = "rows"
		// A slow disk lets the uplink look for news in the middle of the switch.
		g.renaming = func(string) error { g.stall.Store(int64(5 * time.Second)); return nil }
		g.start()
		f.settle(offloaded, "1")
		f.apply(countAndSum + unfilled)
		f.settle(offloaded, "2")
		f.apply(countAndSum)
		f.settle(offloaded, "1")
	})
}
