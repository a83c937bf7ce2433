package field

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/mqtttest"
)

func TestBadPayloadsAreAcknowledgedCountedAndKept(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		for i := range 2000 {
			g.broker.Publish([]mqtttest.Message{{Topic: "in/d", Payload: []byte("???")}, {Topic: "in/d"}, reading("d", f.now(), -1), {Topic: "in/d", Payload: []byte{0xff}}}[i%4])
		}
		g.measure(7)
		g.awaitAcks()
		f.await(totals, "1,7")
		f.await("SELECT rejects FROM _gateways", "1500")
		f.contains("the cloud's sample", f.query("SELECT gateway, kind, source, topic, payload FROM _rejects"), "north,payload,job.readings,in/d,???")

		g.cutPower()
		g.start()
		list := g.rejects()
		if kept, counted := strings.Count(list, "\n"), g.edge.Status().Rejects["payload"]; kept != 1500 || counted != 1500 {
			t.Fatalf("after a power cut, %d rejects are kept and %d counted; want 1500", kept, counted)
		}
		f.contains("the rejects", list, `"payload":"???"`, `"payload":"\\xff"`, "empty")
	})
}

func TestRetainedMessageCountsOnceThroughRestarts(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		retained := reading("d", f.now(), 5)
		retained.Retain = true
		g.broker.Publish(retained)
		g.start()
		g.awaitAcks()
		for _, interrupt := range []func(){g.stop, g.cutPower, func() { g.stop(); g.broker.Restart() }} {
			interrupt()
			g.start()
			f.pass(time.Minute)
		}
		f.settle(totals, "1,5")
		if repeats := g.edge.Status().Tables[0].Repeats; repeats != 1 {
			t.Fatalf("%d repeats are counted; want the one from the new session", repeats)
		}
	})
}

func TestBrokerThatForgetsIsSubscribedToAgainAndTheGapReported(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(1)
		g.awaitAcks()
		g.broker.SetDown(true)
		g.awaitStatus("unready", func(s edge.Status) bool { return !s.Ready && len(s.Problems) == 1 })
		f.await("SELECT CARDINALITY(problems) FROM _gateways", "1")
		g.broker.Restart()
		g.measure(100) // no session is there to queue it
		g.broker.SetDown(false)
		g.awaitStatus("ready", func(s edge.Status) bool { return s.Ready })
		g.measure(2)
		f.await(totals, "2,3")
		f.await("SELECT gateway, kind FROM _rejects", "north,gap")
		f.contains("the gap", g.rejects(), "between 2026-03-01T10:00:0")
		f.await("SELECT CARDINALITY(problems) FROM _gateways", "0")
	})
}

func TestGatewayBootsAndWorksWhileTheCloudIsDown(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.stop()
		f.stopCloud(false)
		g.token = "" // its identity is stored
		g.start()
		g.measure(1, 2, 3)
		g.awaitAcks()
		f.pass(time.Hour)
		f.startCloud()
		f.settle(byMinute, "0,3,true,[]")
	})
}

// backlog seals a segment of about 2 KB every few seconds, and returns the totals.
func (g *gateway) backlog(segments int) string {
	sum := 0
	for range segments {
		for minute := range 100 {
			value := g.random.IntN(1 << 30)
			g.broker.Publish(reading("d", dawn.Add(-time.Duration(minute)*time.Minute), value))
			sum += value
		}
		g.pass(6 * time.Second)
	}
	return fmt.Sprintf("%d,%d", 100*segments, sum)
}

func TestEverySegmentTakesEffectOnceWhenTheLinkFailsInABacklog(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.link(0, 0)
		want := g.backlog(260) // the three breaks let up to about 230 segments cross
		for range 3 {
			before := f.query("SELECT segments FROM _gateways")
			g.breakAfter(60_000)
			f.pass(2 * time.Minute)
			if now := f.query("SELECT segments FROM _gateways"); now == before || g.edge.Status().BacklogSegments == 0 {
				t.Fatalf("the link was to break in the middle of the backlog; the cloud went from segment %s to %s", before, now)
			}
		}
		g.link(1, 1)
		f.settle(totals, want)
	})
}

func TestEverySegmentTakesEffectOnceWhenOnlyRepliesAreLost(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.link(1, 0)
		want := g.backlog(3)
		f.await(totals, want)
		if g.edge.Status().BacklogSegments == 0 {
			t.Fatal("the gateway let go of segments that it never saw confirmed")
		}
		g.cutPower()
		g.start()
		g.link(1, 1)
		g.awaitStatus("drained", func(s edge.Status) bool { return s.BacklogSegments == 0 })
		f.settle(totals, want)
	})
}

func TestBacklogDrainsWithNoNewMessage(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.link(0, 0)
		want := g.backlog(5)
		f.pass(time.Hour)
		f.expect("SELECT COUNT(*) FROM minutes", "0")
		g.link(1, 1)
		f.pass(35 * time.Second) // one reconnect interval, and a little
		f.expect(totals, want)
	})
}

func TestReconnectsAreJitteredAndAtMostThirtySecondsApart(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.link(0, 0)
		g.awaitStatus("offline", func(s edge.Status) bool { return !s.Connected })
		f.pass(time.Hour)
		gaps := map[time.Duration]bool{}
		dials := g.wire.udpDials()
		for i := 3; i < len(dials); i++ { // after the join and the first connection
			gap := dials[i].Sub(dials[i-1])
			if gaps[gap] = true; gap > 30*time.Second {
				t.Errorf("attempt %d came %s after the one before", i, gap)
			}
		}
		if len(gaps) < 100 {
			t.Fatalf("an hour's attempts had only %d different gaps", len(gaps))
		}
	})
}

// A call that a stopping cloud takes is dropped without a word, and the gateway would wait a minute for its answer.
func TestGatewayDoesNotCallAStoppingCloud(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		f.pass(5 * time.Second)
		before, stoppedAt := len(g.wire.udpDials()), time.Now()
		f.stopCloud(false)
		f.startCloud()
		g.measure(1)
		f.await("SELECT n FROM minutes", "1")
		if pause := g.wire.udpDials()[before].Sub(stoppedAt); pause < 250*time.Millisecond || pause > time.Second {
			t.Errorf("the gateway called again after %s", pause)
		}
	})
}

func TestLargeSegmentsCrossAPathThatDropsLargePackets(t *testing.T) {
	const job = readings + `CREATE MATERIALIZED VIEW everything AS SELECT device, v FROM readings;`
	simulate(t, job, func(t *testing.T, f *fleet) {
		g := f.join("north")
		for range 20_000 {
			g.broker.Publish(reading(fmt.Sprintf("%016x", f.random.Uint64()), f.now(), 2))
		}
		f.await("SELECT COUNT(*), SUM(v) FROM everything", "20000,40000")
		if sent := g.linkBytes(); sent < 100*maxPayload {
			t.Fatalf("only %d bytes crossed the link, too few to need full packets", sent)
		}
	})
}

func TestOversizedMessageIsRejectedWithItsSize(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(1)
		g.broker.Publish(mqtttest.Message{Topic: "in/camera", Payload: bytes.Repeat([]byte("x"), 8*connectors.MaxPayloadBytes)})
		g.measure(2)
		g.awaitAcks()
		f.await(totals, "2,3")
		f.contains("the rejects", g.rejects(), `"kind":"oversized"`, "2097152 bytes", "in/camera")
	})
}

func TestRedeliveriesAreDroppedButEqualReadingsAreNot(t *testing.T) {
	for name, interrupt := range map[string]func(*gateway){
		"power cut":                     func(g *gateway) { g.cutPower(); g.start() },
		"clean stop, with a checkpoint": func(g *gateway) { g.stop(); g.start() },
		"lost connection":               func(g *gateway) { g.broker.SetDown(true); g.broker.SetDown(false) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, countAndSum, func(t *testing.T, f *fleet) {
				g := f.join("north")
				same := reading("d", f.now(), 1)
				g.broker.DropAcks(true)
				for range 300 {
					g.broker.Publish(same)
				}
				f.pass(2 * time.Second)
				interrupt(g)
				f.pass(6 * time.Second)
				interrupt(g)
				g.broker.DropAcks(false)
				interrupt(g)
				g.broker.Publish(same)
				g.awaitAcks()
				f.settle(totals, "301,301")
				if repeats := g.edge.Status().Tables[0].Repeats; repeats < 300 {
					t.Fatalf("only %d repeats are counted", repeats)
				}
			})
		})
	}
}

func TestQuietGatewayIsNearlySilent(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(1)
		f.settle(byMinute, "0,1,true,[]")
		segments := func() (n int) {
			_, _ = fmt.Sscan(f.query("SELECT segments FROM _gateways"), &n)
			return n
		}
		before := segments()
		f.pass(time.Hour)
		if sent := segments() - before; sent != 12 {
			t.Fatalf("a quiet hour took %d segments; want one every five minutes", sent)
		}
	})
}

func TestMessageWhoseRowsWouldFillMemoryIsRejected(t *testing.T) {
	const job = `CREATE TABLE r (v BIGINT, topic STRING METADATA)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in/#', 'format' = 'json');
CREATE MATERIALIZED VIEW counts AS SELECT COUNT(*) AS n, COUNT(v) AS given, COUNT(topic) AS topics FROM r;`
	simulate(t, job, func(t *testing.T, f *fleet) {
		g := f.join("north")
		for _, rows := range []int{1000, 80_000, 1000, 1} {
			g.broker.Publish(mqtttest.Message{Topic: "in/" + strings.Repeat("x", 2000), Payload: []byte("[" + strings.Repeat("{},", rows-1) + `{"v":1}]`)})
		}
		f.settle("SELECT * FROM counts", "2001,3,2001")
		f.contains("the rejects", g.rejects(), `"kind":"oversized"`, "80000 rows")
	})
}

func TestPrimaryKeyRemovesADevicesOwnRepeats(t *testing.T) {
	job := "SET 'primary-key.remembered' = '1000';" + strings.Replace(countAndSum, "WATERMARK", "PRIMARY KEY (device, ts) NOT ENFORCED, WATERMARK", 1)
	for _, cut := range cuts {
		t.Run(cut, func(t *testing.T) {
			simulate(t, job, func(t *testing.T, f *fleet) {
				g := f.joinAt("north", cut)
				send := func(first, count int) { // one message, as from a device's buffer
					var rows [][]byte
					for i := first; i < first+count; i++ {
						rows = append(rows, reading("d", dawn.Add(-time.Duration(i)*time.Millisecond), 1).Payload)
					}
					g.broker.Publish(mqtttest.Message{Topic: "in/d", Payload: fmt.Appendf(nil, "[%s]", bytes.Join(rows, []byte(",")))})
					g.awaitAcks()
				}
				send(100, 100)
				g.cutPower()
				g.start()
				send(50, 200)
				g.stop()
				g.start()
				send(0, 2500)
				g.stop()
				g.start()
				send(1500, 1000)
				f.settle(totals, "2500,2500")
				if repeats := g.edge.Status().Tables[0].Repeats; repeats != 100+200+1000 {
					t.Fatalf("%d repeats are counted", repeats)
				}
				send(100, 1) // long forgotten
				for range 2 {
					g.broker.Publish(mqtttest.Message{Topic: "in/d", Payload: fmt.Appendf(nil, `{"ts":%d,"v":1}`, dawn.UnixMilli())})
				}
				f.settle(totals, "2503,2503")
			})
		})
	}
}

// breakingConn ends in place of the first packet of a kind.
type breakingConn struct {
	net.Conn
	kind byte
}

func (c breakingConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if n > 0 && buffer[0]>>4 == c.kind {
		return 0, errors.Join(io.ErrNoProgress, c.Close())
	}
	return n, err
}

func TestALostSessionIsReportedThoughBothAnswersWereLost(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(1)
		f.await(totals, "1,1")
		g.stop()
		g.broker.Restart()
		g.measure(10)
		lost := []byte{packets.CONNACK, packets.SUBACK}
		g.tap = func(conn net.Conn) net.Conn {
			if len(lost) == 0 {
				g.measure(100) // it waits in the new session, as if that were the old
				return conn
			}
			conn, lost = breakingConn{conn, lost[0]}, lost[1:]
			return conn
		}
		g.start()
		f.await(totals, "2,101")
		f.await("SELECT COUNT(*) FROM _rejects WHERE kind = 'gap'", "1")
	})
}
