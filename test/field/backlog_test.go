package field

import (
	"flag"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/gauge"
	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/offload"
)

var fullSize = flag.Bool("full-size", false, "run the long outages and large states at the sizes that docs/performance.md reports")

const hourly = `
CREATE TABLE readings (device STRING, ts TIMESTAMP(3), v DOUBLE, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in/#', 'format' = 'json');
CREATE MATERIALIZED VIEW hours AS
SELECT device, window_start, COUNT(*) AS n, AVG(v) AS mean, MIN(v) AS low, MAX(v) AS high
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' HOUR)) GROUP BY device, window_start, window_end;`

// smallDisk returns a ready gateway with the least disk budget, and no link.
func (f *fleet) smallDisk(settings offload.Settings) *gateway {
	g := f.prepare("north")
	g.diskBytes, g.settings = 4<<20, settings
	g.start()
	g.link(0, 0)
	return g
}

func (g *gateway) filesBytes() (size int64) {
	for _, dir := range []string{"", "journal", "outbox", "offered", "outbox-priority", "offered-priority"} {
		files, _ := g.disk.List(strings.TrimSuffix("/data/"+dir, "/"))
		for _, file := range files {
			size += file.Size
		}
	}
	return size
}

// With -full-size this is the benchmark of thirty days in 64 MiB.
func TestLongOutageFitsTheDiskAndIsExact(t *testing.T) {
	long(t)
	const devices = 100
	hours, budget := 14, int64(4<<20)
	if *fullSize {
		hours, budget = 30*24, 64<<20
	}
	simulate(t, hourly, func(t *testing.T, f *fleet) {
		g := f.prepare("ship")
		g.diskBytes = budget
		g.start()
		g.link(0, 0)
		f.pass(dawn.Add(time.Hour).Sub(f.now()))
		type group struct{ sum, low, high int } // in hundredths
		var want []string
		var values [devices]int
		var mostFiles int64
		for hour := range hours {
			var groups [devices]group
			for step := range 360 {
				for d := range devices {
					values[d] += f.random.IntN(19) - 9
					v := values[d]
					if step == 0 {
						groups[d] = group{0, v, v}
					}
					groups[d] = group{groups[d].sum + v, min(groups[d].low, v), max(groups[d].high, v)}
					g.broker.Publish(mqtttest.Message{Topic: "in/d", Payload: fmt.Appendf(nil, `{"device":"d%02d","ts":%d,"v":%.2f}`, d, f.now().UnixMilli(), float64(v)/100)})
					if d%20 == 19 {
						f.pass(2 * time.Second)
					}
				}
				if step%10 == 0 {
					mostFiles = max(mostFiles, g.filesBytes())
				}
			}
			for d, group := range groups {
				want = append(want, fmt.Sprintf("d%02d,360,%d,%d,%d,true", d, group.sum, group.low, group.high))
			}
			if status := g.edge.Status(); len(status.Problems) > 0 || g.broker.Unacknowledged() > devices {
				t.Fatalf("after %d hours: %+v", hour+1, status)
			}
			if hour%(hours/2) == hours/4 {
				g.cutPower()
				g.start()
			}
		}
		status, before := g.edge.Status(), g.linkBytes()
		if mostFiles > budget || status.FoldedBytes == 0 || status.DiskLeftSeconds < 3600 {
			t.Fatalf("the files took up to %d bytes: %+v", mostFiles, status)
		}
		g.link(1, 1)
		g.awaitStatus("drained", func(s edge.Status) bool { return s.BacklogSegments == 0 })
		f.pass(time.Minute)
		f.expect("SELECT device, n, CAST(ROUND(mean * n * 100) AS BIGINT), CAST(ROUND(low * 100) AS BIGINT), CAST(ROUND(high * 100) AS BIGINT), _complete "+
			"FROM hours ORDER BY window_start, device", strings.Join(want, "; "))
		t.Logf("RESULT %d readings; files peaked at %.1f MiB, history included; the backlog ended at %.1f MiB and took %.1f MB of link",
			hours*360*devices, float64(mostFiles)/(1<<20), float64(status.BacklogBytes)/(1<<20), float64(g.linkBytes()-before)/1e6)
	})
}

// noise returns text that compresses to about so many bytes.
func (f *fleet) noise(bytes int) string {
	var text strings.Builder
	for range bytes / 8 {
		fmt.Fprintf(&text, "%016x", f.random.Uint64())
	}
	return text.String()
}

// noisy publishes a reading whose device is noise.
func (l ledger) noisy(g *gateway, bytes int) {
	value := g.random.IntN(1000)
	message := reading(g.noise(bytes), g.now(), value)
	message.Topic = "in/d"
	g.broker.Publish(message)
	minute := g.now().Truncate(time.Minute).Unix()
	l[minute] = [2]int{l[minute][0] + 1, l[minute][1] + value}
}

const countsDevices = readings + `
CREATE MATERIALIZED VIEW minutes AS
SELECT window_start, COUNT(device) AS n, SUM(v) AS total
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end;`

func TestFoldingIsExactUnderRandomFaults(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulateSeed(t, seed, "SET 'sync.interval' = '1 s';"+countsDevices, func(t *testing.T, f *fleet) {
				g, truth, folded := f.smallDisk(offload.Settings{Offload: cuts[1+seed%2]}), ledger{}, false
				for round := range 100 {
					for range 8 {
						for range 8 {
							truth.noisy(g, 1000)
						}
						f.pass(time.Second)
					}
					folded = folded || g.edge.Status().FoldedBytes > 0
					if f.injectFault(g); round%25 < 23 {
						g.link(0, 0)
					} else { // some of the backlog is sent, and its confirmations are lost
						g.breakAfter(f.random.IntN(200_000))
						f.pass(40 * time.Second)
					}
					truth.checkSafety(f)
				}
				if !folded {
					t.Fatal("nothing was folded")
				}
				g.wire.Watch(nil) // no break is to come
				g.link(1, 1)
				f.settle(completeMinutes, truth.String())
			})
		})
	}
}

func TestSegmentsThatMayHaveReachedTheCloudAreNeverFolded(t *testing.T) {
	long(t)
	for name, harm := range map[string]func(*gateway){
		"restart":        func(*gateway) {},
		"damaged mark":   func(g *gateway) { g.damage("offered", func(d []byte) []byte { d[len(d)-3] ^= 1; return d }) },
		"marks of zeros": func(g *gateway) { g.damage("offered", zeros) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "SET 'sync.interval' = '1 s';"+countsDevices, func(t *testing.T, f *fleet) {
				g, truth := f.smallDisk(offload.Settings{Offload: "raw"}), ledger{}
				g.link(1, 0)
				for second := range 600 {
					for range 8 {
						truth.noisy(g, 1000)
					}
					if f.pass(time.Second); second == 30 {
						f.expect("SELECT SUM(n) > 0 FROM minutes", "true")
						g.cutPower()
						harm(g)
						g.start()
					}
				}
				if g.edge.Status().FoldedBytes == 0 {
					t.Fatal("nothing was folded")
				}
				g.link(1, 1)
				f.settle(completeMinutes, truth.String())
			})
		})
	}
}

// eachDevice can't be folded, as every reading has a group of its own.
const eachDevice = readings + `
CREATE MATERIALIZED VIEW devices AS
SELECT device, window_start, SUM(v) AS v
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) GROUP BY device, window_start, window_end;`

func TestSheddingGivesUpTheOldestAndMarksExactlyTheirWindows(t *testing.T) {
	long(t)
	for _, cut := range cuts {
		t.Run(cut, func(t *testing.T) {
			simulate(t, eachDevice, func(t *testing.T, f *fleet) {
				f.join("south").measure(0)
				g, truth := f.smallDisk(offload.Settings{WhenFull: offload.WhenFullShed, Offload: cut}), ledger{}
				for step := range 30 * 60 {
					if truth.noisy(g, 4000); step == 300 {
						g.cutPower()
						g.start()
					}
					if f.pass(time.Second); g.filesBytes() > g.diskBytes || g.broker.Unacknowledged() > 5 {
						t.Fatalf("%d bytes are used, and %d messages unacknowledged", g.filesBytes(), g.broker.Unacknowledged())
					}
				}
				g.link(1, 1)
				g.awaitStatus("drained", func(s edge.Status) bool { return s.BacklogSegments == 0 && s.Rejects["shed"] > 0 })
				f.pass(patience)
				marked := 0
				for row := range strings.SplitSeq(f.query("SELECT window_start, COUNT(*) FILTER (WHERE device <> 'd'), SUM(v), MIN(_complete) FROM devices GROUP BY window_start ORDER BY 1"), "; ") {
					start, err := time.Parse(time.RFC3339, row[:strings.Index(row, ",")])
					f.must(err)
					exact, complete := strings.HasPrefix(row, truth.row(start.Unix())+","), strings.HasSuffix(row, "true")
					if exact != complete || !complete && start.After(dawn.Add(22*time.Minute)) {
						t.Fatalf("the view has %s, and the truth is %s", row, truth.row(start.Unix()))
					}
					if !complete {
						marked++
					}
				}
				if marked == 0 {
					t.Fatal("no window is marked")
				}
				f.expect("SELECT COUNT(*) > 0, MIN(kind), MAX(kind) FROM _rejects WHERE kind <> 'damage'", "true,shed,shed")
			})
		})
	}
}

func TestAlertsGoOnWhileNothingIsAcknowledged(t *testing.T) {
	const windowed = `INSERT INTO alerts SELECT 'minute', SUM(v)
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) WHERE v > 1000 GROUP BY window_start, window_end;`
	for name, stall := range map[string]func(*gateway) (free func()){
		"budget": func(g *gateway) func() {
			for len(g.edge.Status().Problems) == 0 {
				ledger{}.noisy(g, 20_000)
				g.pass(time.Second)
			}
			g.awaitProblem("backlog fills the budget", "broker drops")
			return func() { g.link(1, 1) }
		},
		"disk": func(g *gateway) func() {
			g.disk.Fail(syscall.ENOSPC, nil)
			g.measure(1)
			g.awaitProblem("no space left")
			return func() { g.link(1, 1); g.disk.Fail(nil, nil) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, eachDevice+sink+"INSERT INTO alerts SELECT device, v FROM readings WHERE v > 1000;"+windowed, func(t *testing.T, f *fleet) {
				g := f.smallDisk(offload.Settings{})
				free := stall(g)
				for range 3000 { // more than the broker's window
					g.measure(1)
				}
				f.pass(f.now().Truncate(time.Minute).Add(61 * time.Second).Sub(f.now()))
				g.measure(1001, 1002)
				f.pass(time.Millisecond)
				g.expectAlerts("1001; 1002", 2)
				f.pass(70 * time.Second)
				g.expectAlerts("1001; 1002; 2003", 3)
				free()
				g.awaitAcks()
				f.settle("SELECT MAX(v) FILTER (WHERE v < 3000) FROM devices", "2003")
				if _, ids := g.alerts(); ids != 3 || len(g.edge.Status().Problems) > 0 {
					t.Fatalf("the alerts have %d ids: %+v", ids, g.edge.Status())
				}
			})
		})
	}
}

func TestStatusSaysHowLongTheDiskWillLast(t *testing.T) {
	long(t)
	simulate(t, eachDevice, func(t *testing.T, f *fleet) {
		g := f.smallDisk(offload.Settings{})
		var foretold time.Time
		for second := 0; len(g.edge.Status().Problems) == 0; second++ {
			ledger{}.noisy(g, 2000)
			if f.pass(time.Second); second == 300 {
				foretold = f.now().Add(time.Duration(g.edge.Status().DiskLeftSeconds) * time.Second)
			}
		}
		if off := f.now().Sub(foretold).Abs(); off > f.now().Sub(dawn)/10 {
			t.Fatalf("the disk was to be full at %s, and was at %s", foretold, f.now())
		}
	})
}

func TestHistoryGivesWayOnAFileSystemSmallerThanTheBudget(t *testing.T) {
	long(t)
	const fileSystem = 16 << 20
	simulate(t, countsDevices, func(t *testing.T, f *fleet) {
		g, truth := f.join("north"), ledger{}
		for range 1200 {
			g.reading.Store(&gauge.Reading{Cores: 4, Spare: 4, DiskFree: fileSystem - g.filesBytes()})
			truth.noisy(g, 20_000)
			if f.pass(time.Second); g.filesBytes() > fileSystem {
				t.Fatalf("%d bytes are used", g.filesBytes())
			}
		}
		if used := g.filesBytes(); used < fileSystem/3 {
			t.Fatalf("only %d bytes are kept", used)
		}
		f.settle(completeMinutes, truth.String())
	})
}

func TestOldCopyWhoseSegmentsWereFoldedOtherwiseIsRefused(t *testing.T) {
	simulate(t, "SET 'sync.interval' = '1 s';"+countsDevices, func(t *testing.T, f *fleet) {
		g, truth := f.smallDisk(offload.Settings{Offload: "raw"}), ledger{}
		fill := func(l ledger, seconds int) {
			for range seconds * 8 {
				l.noisy(g, 1000)
				f.pass(time.Second / 8)
			}
		}
		f.pass(time.Minute)
		fill(truth, 30)
		g.stop()
		copyOfCard := func() *disk.Memory { return g.disk.CutPower(func(int) int { return 0 }) }
		backup := copyOfCard()
		g.disk = copyOfCard()
		g.link(1, 1)
		g.start()
		f.await(completeMinutes, truth.String())
		g.stop()

		g.disk = backup
		g.link(0, 0)
		g.start()
		fill(ledger{}, 200)
		g.awaitStatus("folded", func(s edge.Status) bool { return s.FoldedBytes > 0 })
		g.link(1, 1)
		g.awaitProblem("a clone or an old copy")
		f.settle(completeMinutes, truth.String())
	})
}

func TestSheddingSparesASmallJob(t *testing.T) {
	long(t)
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		_, err := f.cloud.ApplyJob(t.Context(), "large.sql", eachDevice)
		f.must(err)
		g, truth := f.smallDisk(offload.Settings{WhenFull: offload.WhenFullShed}), ledger{}
		for step := range 900 {
			truth.noisy(g, 8000)
			if f.pass(time.Second); step == 700 {
				g.cutPower()
				g.start()
			}
		}
		g.awaitProblem("shedding", "raise --disk")
		g.link(1, 1)
		f.settle(completeMinutes, truth.String())
		f.expect("SELECT COUNT(*) < 900 FROM devices", "true")
		f.await("SELECT CARDINALITY(problems) FROM _gateways", "0")
	})
}

func TestFoldedMessagesStillMarkAViewThatComesLater(t *testing.T) {
	job := "SET 'table.exec.source.idle-timeout' = '0';" + countsDevices
	simulate(t, job, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.diskBytes, g.settings.Offload, g.bootID = 4<<20, "raw", 7
		g.start()
		g.link(0, 0)
		for range 50 { // past the file that has been offered
			g.broker.Publish(mqtttest.Message{Topic: "in/d", Payload: reading(g.noise(8000), dawn.Add(-9*time.Minute), 1).Payload})
			f.pass(5 * time.Second)
		}
		g.stop()
		for _, minute := range []time.Duration{-9, -5, -8} { // they come together, and the newest is not the last
			g.broker.Publish(reading("d", dawn.Add(minute*time.Minute+30*time.Second), 1))
		}
		g.start()
		for range 150 {
			g.broker.Publish(mqtttest.Message{Topic: "in/d", Payload: reading(g.noise(8000), dawn.Add(-9*time.Minute), 1).Payload})
			f.pass(5 * time.Second)
		}
		g.link(1, 1)
		f.pass(patience)
		f.apply(job + unfilled)
		f.pass(patience)
		g.broker.Publish(reading("d", dawn.Add(-5*time.Minute), 1))
		g.measure(1)
		f.settle("SELECT n, _missing FROM again ORDER BY window_start LIMIT 1", "1,[north]")
		f.expect("SELECT COUNT(*) FROM _rejects", "0")
	})
}
