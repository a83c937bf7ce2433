package field

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/mqtttest"
	sp "github.com/blinklist/blinklist/internal/sparkplugtest"
)

const (
	plant = `
CREATE TABLE plant (
  edge_node_id STRING, message_type STRING, metric STRING, ts TIMESTAMP(3), long_value BIGINT, is_stale BOOLEAN,
  WATERMARK FOR ts AS ts - INTERVAL '1' SECOND
) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'spBv1.0/#', 'format' = 'sparkplug-b');`
	metricSums = "SELECT metric, SUM(long_value) AS total FROM plant WHERE message_type = 'NDATA' GROUP BY metric"
	plantJob   = plant + "CREATE MATERIALIZED VIEW sums AS " + metricSums + ";"
	allSums    = "SELECT metric, total FROM sums ORDER BY metric NULLS FIRST"
)

// edgeNode sends Int32 metrics by their aliases alone.
type edgeNode struct {
	*gateway
	seq int
}

func (n *edgeNode) send(kind string, metrics ...[]byte) {
	n.broker.Publish(mqtttest.Message{Topic: "spBv1.0/hall/" + kind + "/press", Payload: sp.Payload(n.now().UnixMilli(), n.seq%256, metrics...)})
	n.seq++
}

// birth gives each name its index as an alias.
func (n *edgeNode) birth(bdSeq uint64, names ...string) {
	metrics := [][]byte{sp.BdSeq(bdSeq)}
	for alias, name := range names {
		metrics = append(metrics, sp.Metric(sp.Name(name), sp.Alias(uint64(alias)), sp.Type(3), sp.Int(0)))
	}
	n.seq = 0
	n.send("NBIRTH", metrics...)
}

func (n *edgeNode) data(alias, value int) {
	n.send("NDATA", sp.Metric(sp.Alias(uint64(alias)), sp.Int(int32(value))))
}

func (n *edgeNode) die(bdSeq uint64) {
	n.broker.Publish(mqtttest.Message{Topic: "spBv1.0/hall/NDEATH/press", Payload: sp.BdSeq(bdSeq)})
}

func TestSparkplugAliasesOutliveRestartsAndPowerCuts(t *testing.T) {
	const deaths = "CREATE MATERIALIZED VIEW deaths AS SELECT edge_node_id, is_stale FROM plant WHERE message_type = 'NDEATH';"
	for _, cut := range cuts {
		t.Run(cut, func(t *testing.T) {
			simulate(t, plantJob+deaths, func(t *testing.T, f *fleet) {
				g := f.joinAt("north", cut)
				node := &edgeNode{gateway: g}
				node.data(0, 1) // before any birth
				node.birth(7, "force", "heat")
				g.awaitAcks()
				g.cutPower() // only the journal has the birth
				g.start()
				node.data(0, -10)
				g.awaitAcks()
				g.stop() // only the checkpoint has it
				node.die(6)
				node.data(1, -200)
				g.start()

				g.awaitAcks()
				g.broker.DropAcks(true) // these come twice, and are neither a gap nor counted again
				node.data(0, -10)
				node.birth(7, "heat", "force")
				node.data(0, -200)
				f.pass(5 * time.Second)
				g.cutPower()
				g.broker.DropAcks(false)
				g.start()

				node.seq += 3
				node.data(1, -10)
				node.die(7)
				f.settle(allSums, ",; force,-30; heat,-400")
				f.expect("SELECT edge_node_id, is_stale FROM deaths ORDER BY 2", "press,false; press,true")
				f.expect("SELECT rejects FROM _gateways", "2")
				f.contains("the rejects", f.query("SELECT kind, reason FROM _rejects"),
					"value,alias 0 is unknown", "gap,edge node hall/press should have sent seq 2 next")
				if sent := g.broker.Published(); len(sent) > 0 {
					t.Fatalf("the gateway published to %s without leave", sent[0].Topic)
				}
			})
		})
	}
}

// shuffleAliases sends values while births swap the aliases and the cut moves, and returns the true sums.
func (n *edgeNode) shuffleAliases(rounds int, fault func()) string {
	names, truth := []string{"a", "b", "c"}, map[string]int{}
	for round := range rounds {
		if round == 0 || n.random.IntN(3) == 0 {
			n.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
			n.birth(0, names...)
		}
		for range 1 + n.random.IntN(40) {
			alias, value := n.random.IntN(3), -n.random.IntN(1000)
			n.data(alias, value)
			truth[names[alias]] += value
		}
		n.pass(time.Duration(n.random.IntN(8000)) * time.Millisecond)
		n.settings.Offload = cuts[round%3] // from its next start on
		fault()
	}
	return fmt.Sprintf("a,%d; b,%d; c,%d", truth["a"], truth["b"], truth["c"])
}

func TestSparkplugValuesKeepTheirNamesUnderRandomFaults(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulateSeed(t, seed, plantJob, func(t *testing.T, f *fleet) {
				g := f.joinAt("north", "raw")
				want := (&edgeNode{gateway: g}).shuffleAliases(30, func() { f.injectFault(g) })
				g.link(1, 1)
				f.settle(allSums, want)
				f.expect("SELECT COUNT(*) FROM _rejects WHERE kind <> 'damage'", "0")
			})
		})
	}
}

func TestSparkplugHistoryKeepsTheNamesOfItsTime(t *testing.T) {
	simulate(t, plantJob, func(t *testing.T, f *fleet) {
		g := f.joinWithDisk("north", 64, "raw")
		node := &edgeNode{gateway: g}
		want := node.shuffleAliases(8, func() {
			g.cutPower()
			g.start()
		})
		node.birth(0, "later", "names", "differ")
		f.await(allSums, want)
		if got := g.local("", "", metricSums+" ORDER BY 1").rows; got != want {
			t.Fatalf("the gateway's history has %s, want %s", got, want)
		}
		number, err := f.cloud.RequestHistory(t.Context(), cloud.HistoryRequest{Gateway: "north", Table: "plant", From: atMinute(0), To: atMinute(60)})
		f.must(err)
		f.await("SELECT state FROM _history", "done")
		f.expect(strings.Replace(metricSums, "plant", fmt.Sprint("_history_", number), 1)+" ORDER BY 1", want)
		f.apply(plantJob + "CREATE MATERIALIZED VIEW again WITH ('backfill' = 'true') AS " + metricSums + ";")
		f.await("SELECT metric, total FROM again ORDER BY 1", want)
		node.data(0, 5) // a new version of the job keeps the aliases
		f.await(allSums, want+"; later,5")
	})
}

func TestSparkplugAliasesOutliveAFold(t *testing.T) {
	long(t)
	simulate(t, plantJob, func(t *testing.T, f *fleet) {
		g := f.joinWithDisk("north", 4, "raw")
		node := &edgeNode{gateway: g}
		g.link(0, 0)
		node.birth(0, "force")
		for range 150 {
			for range 8 { // enough at once for several pieces
				node.send("NDATA", sp.Metric(sp.Alias(0), sp.Int(-1), sp.Nested(8, sp.Nested(8, []byte(g.noise(5000))))))
			}
			node.seq++
			f.pass(5 * time.Second)
		}
		g.awaitStatus("folding", func(s edge.Status) bool { return s.FoldedBytes > 0 })
		g.link(1, 1)
		f.settle(allSums, "force,-1200")
		f.expect("SELECT rejects FROM _gateways", "149")
	})
}

func TestSparkplugAlertsKnowTheAliasesWhileTheDiskIsFull(t *testing.T) {
	simulate(t, plant+sink+"INSERT INTO alerts SELECT metric, long_value FROM plant WHERE metric = 'heat' AND long_value > 90;", func(t *testing.T, f *fleet) {
		g := f.join("north")
		node := &edgeNode{gateway: g}
		node.birth(0, "force", "heat")
		g.awaitAcks()
		g.disk.Fail(syscall.ENOSPC, nil)
		node.data(0, 1)
		f.pass(10 * time.Second)
		node.data(0, 94)
		node.data(1, 95)
		f.pass(10 * time.Second)
		g.expectAlerts("95", 1)
		g.disk.Fail(nil, nil)
		g.awaitAcks()
	})
}

func TestSparkplugRebirthIsRequestedOnceAndNotByAReplay(t *testing.T) {
	job := strings.Replace(plantJob, "'sparkplug-b'", "'sparkplug-b', 'sparkplug-b.request-rebirth' = 'true'", 1)
	simulate(t, job, func(t *testing.T, f *fleet) {
		g := f.joinAt("north", "raw")
		node := &edgeNode{gateway: g}
		for range 50 {
			node.data(0, 1)
		}
		g.awaitAcks()
		g.cutPower()
		g.start()
		node.birth(0, "force")
		node.data(0, 3)
		f.settle(allSums, ",; force,3")
		if sent := g.broker.Published(); len(sent) != 1 || sent[0].Topic != "spBv1.0/hall/NCMD/press" || sent[0].Retain {
			t.Fatalf("the gateway published %v", sent)
		}
	})
}
