package field

import (
	"bytes"
	"fmt"
	"path"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/offload"
)

// newest returns the path of a file in the data folder, or of the newest one in a subfolder.
func (g *gateway) newest(name string) string {
	name = path.Join("/data", name)
	if files, _ := g.disk.List(name); len(files) > 0 {
		return path.Join(name, files[len(files)-1].Name)
	}
	return name
}

func (g *gateway) damage(name string, change func([]byte) []byte) {
	g.t.Helper()
	name = g.newest(name)
	data, err := g.disk.Read(name, 0)
	g.must(err)
	g.must(disk.Replace(g.disk, name, change(data)))
}

func zeros(data []byte) []byte { return make([]byte, len(data)) }

func flipMiddle(data []byte) []byte {
	data[len(data)/2] ^= 4
	return data
}

// flipBeforeTheEnd hits one of the last few small records, but not the last.
func flipBeforeTheEnd(data []byte) []byte {
	data[len(data)-250] ^= 4
	return data
}

func TestGatewayStartsUnattendedOnDamagedFiles(t *testing.T) {
	for name, c := range map[string]struct {
		file           string
		change         func([]byte) []byte
		rows, reported string
	}{
		"checkpoint of zeros":   {"checkpoint.db", zeros, "10,true", "checkpoint was unreadable"},
		"journal ends in zeros": {"journal", func(d []byte) []byte { return append(d, make([]byte, 4096)...) }, "10,true", "last 4096 bytes"},
		"journal cut short":     {"journal", func(d []byte) []byte { return d[:len(d)-7] }, "9,true", "no whole commit"},
		"flipped journal bit":   {"journal", flipBeforeTheEnd, "9,false", "any messages in them are lost"},
		"identity of zeros":     {"identity", zeros, "10,true", ""},
		"jobs of zeros":         {"jobs", zeros, "10,true", ""},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "SET 'sync.interval' = '1 h';"+countAndSum, func(t *testing.T, f *fleet) {
				g := f.join("north")
				for range 9 {
					g.measure(1)
					f.pass(2 * time.Second)
				}
				g.cutPower()
				g.damage(c.file, c.change)
				g.start()
				g.measure(1)
				f.settle("SELECT n, _complete FROM minutes", c.rows)
				if c.reported != "" {
					f.contains("the cloud's rejects", f.query("SELECT reason FROM _rejects WHERE kind = 'damage'"), c.reported, "/data/damaged/"+c.file)
					_, err := g.disk.Read("/data/damaged/"+c.file, 0)
					f.must(err)
				}
			})
		})
	}
}

func TestDamagedSegmentOnTheGatewayIsSkippedAndItsWindowsMarked(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.link(0, 0)
		for range 9 {
			g.measure(1)
			f.pass(6 * time.Second)
		}
		g.stop()
		g.reconnectOnADamagedOutbox(flipMiddle)
		f.await("SELECT kind FROM _rejects", "damage")
		for range 2 {
			f.pass(2 * time.Minute)
			g.measure(1)
		}
		f.settle("SELECT n, _missing FROM minutes ORDER BY window_start LIMIT 1", "8,[north]")
		f.expect("SELECT n, _missing FROM minutes ORDER BY window_start DESC LIMIT 1", "1,[]")
	})
}

func TestFullDiskAcknowledgesNothingAndRecovers(t *testing.T) {
	for name, failures := range map[string][2]error{"write": {syscall.ENOSPC, nil}, "fsync": {nil, syscall.ENOSPC}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, countAndSum, func(t *testing.T, f *fleet) {
				g := f.join("north")
				g.measure(1)
				f.await(totals, "1,1")
				g.disk.Fail(failures[0], failures[1])
				g.measure(2, 3)
				g.awaitProblem("no space left")
				g.measure(4)
				f.settle(byMinute, "0,1,false,[north]")
				if n := g.broker.Unacknowledged(); n != 3 {
					t.Fatalf("%d messages are unacknowledged, want 3", n)
				}
				g.disk.Fail(nil, nil)
				g.awaitAcks()
				g.cutPower()
				g.start()
				f.settle(totals, "4,10")
			})
		})
	}
}

func TestBacklogStaysWithinTheDiskBudget(t *testing.T) {
	long(t)
	simulate(t, readings+`CREATE MATERIALIZED VIEW everything AS SELECT device, v FROM readings;`, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.diskBytes = 4 << 20
		g.start()
		g.link(0, 0)
		for range 3000 {
			var noise bytes.Buffer
			for range 250 {
				fmt.Fprintf(&noise, "%016x", f.random.Uint64())
			}
			message := reading(noise.String(), f.now(), 1)
			message.Topic = "in/d"
			g.broker.Publish(message)
		}
		g.awaitProblem("backlog fills the budget")
		f.pass(time.Hour)
		if used := g.edge.Status().DiskUsedBytes; used > g.diskBytes || g.broker.Unacknowledged() == 0 {
			t.Fatalf("%d bytes are used, and %d messages unacknowledged", used, g.broker.Unacknowledged())
		}
		g.cutPower()
		g.boot()
		g.link(1, 1)
		f.settle("SELECT COUNT(*) FROM everything", "3000")
		if status := g.edge.Status(); len(status.Problems) > 0 || status.DiskUsedBytes > g.diskBytes/2 {
			t.Fatalf("after draining: %+v", status)
		}
	})
}

func TestOldCopyOfAGatewayIsRefusedLoudly(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.stop()
		copyOfCard := func() *disk.Memory { return g.disk.CutPower(func(int) int { return 0 }) }
		backup, original := copyOfCard(), copyOfCard()
		g.disk = original
		g.start()
		g.measure(1)
		f.await(totals, "1,1")
		g.stop()

		// The copy gets further than the original before it connects, so only the checksums differ.
		g.disk = backup
		g.link(0, 0)
		g.start()
		g.backlog(10)
		g.link(1, 1)
		g.awaitProblem("a clone or an old copy", "gateway replace")
		g.awaitStatus("unready, with its backlog", func(s edge.Status) bool { return !s.Ready && s.BacklogSegments >= 10 })
		f.await("SELECT problems[1] LIKE '%old copy%' FROM _gateways", "true")
		f.settle(totals, "1,1")
	})
}

func TestOfTwoClonesOneGoesOnAndTheOtherIsRefusedLoudly(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g, clone := f.join("north"), f.hardware("clone", "")
		g.stop()
		card := g.disk
		g.disk, clone.disk = card.CutPower(func(int) int { return 0 }), card.CutPower(func(int) int { return 0 })
		g.start()
		clone.boot()
		for range 5 {
			g.measure(1)
			clone.measure(100)
			f.pass(time.Minute)
		}
		winner, loser, want := g, clone, "5,5"
		if !g.edge.Status().Ready {
			winner, loser, want = clone, g, "5,500"
		}
		loser.awaitProblem("a clone or an old copy")
		winner.awaitStatus("ready", func(s edge.Status) bool { return s.Ready })
		f.settle(totals, want)
	})
}

func TestCloudRestoredFromABackupGetsWhatIsLeftAndMarksTheRest(t *testing.T) {
	simulate(t, countsDevices, func(t *testing.T, f *fleet) {
		g, truth := f.smallDisk(offload.Settings{Offload: "raw"}), ledger{}
		g.link(1, 1)
		run := func(minutes int) {
			for range minutes * 60 {
				truth.noisy(g, 1000)
				f.pass(time.Second)
			}
		}
		run(2)
		backup := f.store.Backup()
		run(10) // more is confirmed than there is room to keep
		if from := g.edge.Status().ResendFrom; from.Sub(dawn) < 3*time.Minute {
			t.Fatalf("the gateway can still resend from %s", from)
		}
		f.restore(backup)
		run(5)
		f.await("SELECT reason LIKE '%restored from a backup%' FROM _rejects", "true")
		f.contains("the gateway's rejects", g.rejects(), "no longer keeps")
		f.pass(patience)
		truth.checkSafety(f)
		f.expect("SELECT n, _complete FROM minutes WHERE window_start = TIMESTAMP '2026-03-01 10:15:00'", "60,true")
		f.expect("SELECT COUNT(*) > 0 FROM minutes WHERE NOT _complete", "true")
	})
}

// replaceCloud puts a cloud with an empty data folder at the same address.
func (f *fleet) replaceCloud() {
	f.stopCloud(true)
	f.store = &streamlog.Memory{}
	f.startCloud()
}

func TestSmallJobIsUnaffectedByAJobThatCannotRun(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		other := strings.NewReplacer("MQTT_URL", "OTHER_URL", "minutes", "others").Replace(countAndSum)
		_, err := f.cloud.ApplyJob(t.Context(), "other.sql", other)
		f.must(err)
		g.awaitProblem("${OTHER_URL} is not set")
		g.measure(4)
		f.settle(byMinute, "0,1,true,[]")
		if g.edge.Status().Ready {
			t.Fatal("the gateway is ready with a source that isn't subscribed")
		}
	})
}
