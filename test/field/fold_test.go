package field

import (
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/offload"
)

const eachKey = readings + "CREATE MATERIALIZED VIEW each_key AS SELECT device, COUNT(*) AS n, SUM(v) AS total FROM readings GROUP BY device;"

// publishTwice sends a reading for each of some new, large keys, and then another. So a fold that spans both halves them.
func (g *gateway) publishTwice(keys int) {
	names := make([]string, keys)
	for i := range names {
		names[i] = g.noise(4000)
	}
	for range 2 {
		for _, name := range names {
			g.broker.Publish(mqtttest.Message{Topic: "in/d", Payload: reading(name, g.now(), 1).Payload})
			g.pass(time.Second)
		}
	}
}

func TestFoldOfLargeGroupsStaysWithinTheDiskBudget(t *testing.T) {
	long(t)
	simulate(t, eachKey, func(t *testing.T, f *fleet) {
		g, most := f.prepare("north"), atomic.Int64{}
		g.diskBytes, g.settings.Offload = 4<<20, "partials"
		g.renaming = func(string) error { most.Store(max(most.Load(), g.filesBytes())); return nil }
		g.start()
		g.link(0, 0)
		for range 5 {
			g.publishTwice(80)
		}
		if status := g.edge.Status(); most.Load() > g.diskBytes || status.FoldedBytes == 0 {
			t.Fatalf("the files took up to %d bytes: %+v", most.Load(), status)
		}
		g.link(1, 1)
		f.settle("SELECT COUNT(*), MIN(n), MAX(n) FROM each_key", "400,2,2")
	})
}

func TestFoldThatKeepsFailingDoesNotHoldUpShedding(t *testing.T) {
	long(t)
	simulate(t, eachKey, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.diskBytes, g.settings = 4<<20, offload.Settings{Offload: "partials", WhenFull: offload.WhenFullShed}
		g.renaming = func(path string) error {
			if data, _ := g.disk.Read(path, 0); len(data) > 64<<10 {
				return syscall.ENOSPC
			}
			return nil
		}
		g.start()
		g.link(0, 0)
		for range 60 {
			g.publishTwice(10)
		}
		g.awaitAcks()
		g.awaitProblem("shedding")
	})
}

func TestFoldingMergesMoreKeysThanMemoryHolds(t *testing.T) {
	long(t)
	const keys, rounds = 30_000, 12
	simulate(t, eachKey, func(t *testing.T, f *fleet) {
		g, sum := f.smallDisk(offload.Settings{MemoryBytes: 16 << 20, Offload: "partials"}), 0
		for range rounds {
			for batch := range uint64(keys / 1000) {
				var rows []string
				for i := range uint64(1000) {
					value := f.random.IntN(1000)
					sum, rows = sum+value, append(rows, fmt.Sprintf(`{"device":"%x","v":%d}`, (batch*1000+i)*0x9e3779b97f4a7c15, value))
				}
				g.broker.Publish(mqtttest.Message{Topic: "in/x", Payload: []byte("[" + strings.Join(rows, ",") + "]")})
				f.pass(time.Second)
			}
		}
		if s := g.edge.Status(); len(s.Problems) > 0 || s.BacklogBytes > g.diskBytes/2 {
			t.Fatalf("%+v", s)
		}
		g.link(1, 1)
		g.awaitStatus("drained", func(s edge.Status) bool { return s.BacklogSegments == 0 })
		f.pass(time.Minute)
		f.expect("SELECT COUNT(*), MIN(n), MAX(n), SUM(total) FROM each_key", fmt.Sprintf("%d,%d,%[2]d,%d", keys, rounds, sum))
	})
}

func TestFoldingBehindASlowLinkGoesOnPastWhatDoesNotFold(t *testing.T) {
	long(t)
	simulate(t, eachKey, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.diskBytes, g.settings.Offload = 16<<20, "partials"
		g.start()
		g.wire.setRate(1000)
		publish := func(device string) {
			g.broker.Publish(mqtttest.Message{Topic: "in/d", Payload: reading(device, g.now(), 1).Payload})
			f.pass(time.Second)
		}
		for range 200 {
			publish(g.noise(20_000))
		}
		before, same := g.edge.Status(), g.noise(100_000)
		for range 200 {
			publish(same)
		}
		if s := g.edge.Status(); before.FoldedBytes > 0 || before.BacklogBytes < 3<<20 || s.FoldedBytes < 2<<20 {
			t.Fatalf("before the repeated key: %+v\nafter it: %+v", before, s)
		}
		g.wire.setRate(0)
		f.settle("SELECT COUNT(*), SUM(n) FROM each_key", "201,400")
	})
}

func TestAPriorityBacklogThatDoesNotFoldLeavesTheOtherItsTurn(t *testing.T) {
	long(t)
	const job = readings + `CREATE MATERIALIZED VIEW each_key AS SELECT device, COUNT(*) AS n FROM readings WHERE v > 0 GROUP BY device;
CREATE MATERIALIZED VIEW alarms WITH ('priority' = 'true') AS SELECT device FROM readings WHERE v < 0;`
	simulate(t, job, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.diskBytes, g.settings.Offload = 64<<20, "partials"
		g.start()
		g.wire.setRate(1000)
		publish := func(device string, value int) {
			g.broker.Publish(mqtttest.Message{Topic: "in/d", Payload: reading(device, g.now(), value).Payload})
		}
		same := g.noise(100_000)
		for range 1200 {
			publish(g.noise(4000), -1)
			publish(same, 1)
			f.pass(time.Second / 4)
		}
		if s := g.edge.Status(); s.FoldedBytes < 2<<20 {
			t.Fatalf("the repeated key was not folded: %+v", s)
		}
		g.wire.setRate(0)
		f.settle("SELECT COUNT(*), SUM(n) FROM each_key", "1,1200")
		f.settle("SELECT COUNT(*) FROM alarms", "1200")
	})
}

func TestRejectsThatAFoldFindsCountOnce(t *testing.T) {
	for name, c := range map[string]struct {
		folds int
		end   func(*gateway)
	}{
		"power cut":         {1, (*gateway).cutPower},
		"stop":              {1, (*gateway).stop},
		"folded once again": {4, (*gateway).stop}, // after a start, folding begins at the oldest file
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, countAndSum, func(t *testing.T, f *fleet) {
				g, published := f.prepare("north"), 0
				g.diskBytes, g.settings.Offload = 4<<20, "raw"
				g.start()
				g.link(0, 0)
				for range c.folds {
					for before := g.edge.Status().FoldedBytes; g.edge.Status().FoldedBytes == before; published++ {
						g.broker.Publish(mqtttest.Message{Topic: "in/d", Payload: []byte("?" + g.noise(8000))})
						g.pass(time.Second)
					}
					if g.edge.Status().Rejects["payload"] == 0 {
						t.Error("the gateway's own count lacks what the fold found")
					}
					c.end(g)
					g.start()
				}
				g.link(1, 1)
				g.measure(1)
				f.settle("SELECT n, _complete FROM minutes", "1,true")
				f.expect("SELECT rejects FROM _gateways", fmt.Sprint(published))
			})
		})
	}
}
