package field

import (
	"context"
	"encoding/base64"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/netsim"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/offload"
)

var backlogMB = flag.Int("backlog-mb", 7, "size of the backlog that crosses a poor link; the documented figures are for 50")

const (
	// bulky ships every row. A negative value is also an alarm.
	bulky = readings + `
CREATE MATERIALIZED VIEW everything AS SELECT device, v FROM readings;
CREATE MATERIALIZED VIEW alarms WITH ('priority' = 'true') AS SELECT v FROM readings WHERE v < 0;
`
	bulkyRows  = "SELECT COUNT(*) FROM everything WHERE v > 0"
	alarmCount = "SELECT COUNT(*) FROM alarms"
	rowBytes   = 3000
)

func noise(random *rand.Rand, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return data
}

// joinOver returns a gateway whose firewall lets only one transport pass.
func (f *fleet) joinOver(transport offload.Transport, settings offload.Settings) *gateway {
	f.t.Helper()
	g := f.prepare("north")
	g.settings = settings.Over(offload.Settings{Offload: "partials"})
	g.wire.Change(func(c *netsim.Conditions) { c.NoUDP, c.NoTCP = transport == offload.TCP, transport == offload.QUIC })
	g.start()
	g.awaitTransport(transport)
	return g
}

func (g *gateway) awaitTransport(transport offload.Transport) {
	g.t.Helper()
	g.awaitStatus("on "+string(transport), func(s edge.Status) bool { return s.LinkTransport == string(transport) })
}

func (g *gateway) awaitOffline() {
	g.t.Helper()
	g.awaitStatus("offline", func(s edge.Status) bool { return !s.Connected })
}

// publishNoise publishes rows that take about this many bytes after compression, and counts them.
func (g *gateway) publishNoise(bytes int) (rows int) {
	g.publishRows(bytes/rowBytes, rowBytes)
	return bytes / rowBytes
}

func (g *gateway) publishRows(count, bytesEach int) {
	for range count {
		g.broker.Publish(reading(base64.StdEncoding.EncodeToString(noise(g.random, bytesEach)), g.now(), 1))
	}
}

// pileUp cuts the link and seals a backlog. It returns the count of its rows, and its size.
func (g *gateway) pileUp(count, bytesEach int) (rows string, size int) {
	g.t.Helper()
	g.link(0, 0)
	g.awaitOffline()
	g.publishRows(count, bytesEach)
	g.awaitAcks()
	g.pass(time.Minute)
	files, err := g.disk.List("/data/outbox")
	g.must(err)
	for _, file := range files {
		size += int(file.Size)
	}
	return fmt.Sprint(count), size
}

// countPayload returns a function that tells what the gateway has sent since, into a dead link
// too. It leaves out only the headers that every packet has, so handshakes and framing count.
func (g *gateway) countPayload(transport offload.Transport) func() int {
	headers := map[offload.Transport]int{offload.QUIC: netsim.UDP.HeaderBytes() + 22, offload.TCP: netsim.TCP.HeaderBytes()}[transport]
	total := func() int {
		sent := g.wire.Usage().Up
		return int(sent.Bytes) - headers*int(sent.Packets)
	}
	before := total()
	return func() int { return total() - before }
}

// awaitBreak reports false if the backlog was delivered first.
func (g *gateway) awaitBreak() (broke bool) {
	g.t.Helper()
	g.until(func() string {
		if broke = g.wire.isCut(); broke || g.edge.Status().BacklogSegments == 0 {
			return ""
		}
		return "the link neither broke nor delivered the backlog"
	})
	return broke
}

func TestBacklogCrossesABreakingLinkWithLittleSentTwiceAndAlarmsFirst(t *testing.T) {
	long(t)
	simulateBoth(t, bulky, func(t *testing.T, f *fleet, transport offload.Transport) {
		g := f.joinOver(transport, offload.Settings{})
		rows, size := g.pileUp(*backlogMB*1e6/rowBytes, rowBytes)
		g.wire.setRate(250_000)
		sent, began, breaks, slowest := g.countPayload(transport), time.Now(), 0, time.Duration(0)
		for ; ; breaks++ {
			g.measure(-1)
			f.pass(2 * time.Second)
			g.breakAfter(2e6)
			for !g.edge.Status().Connected {
				f.pass(10 * time.Millisecond)
			}
			connected := time.Now()
			f.await(alarmCount, fmt.Sprint(breaks+1))
			if slowest = max(slowest, time.Since(connected)); !g.awaitBreak() {
				break
			}
			g.awaitOffline()
		}
		twice := float64(sent()-size) / float64(size)
		t.Logf("%d bytes, %d breaks, %s: %.2f%% more was sent, and the slowest alarm took %s", size, breaks, time.Since(began).Round(time.Second), 100*twice, slowest)
		if breaks < size/2e6 || twice >= 0.05 || slowest > 5*time.Second {
			t.Error("want a break each 2 MB, under 5%, and at most 5 s")
		}
		f.settle(bulkyRows, rows)
	})
}

// Each break comes late in a large segment, all of which would be sent again without resuming.
func TestBreakCostsAWindowAndNotASegment(t *testing.T) {
	simulateBoth(t, bulky, func(t *testing.T, f *fleet, transport offload.Transport) {
		g := f.joinOver(transport, offload.Settings{})
		for n := range 3 {
			g.pileUp(1, 180_000)
			g.wire.setRate(20_000)
			sent := g.countPayload(transport)
			if g.breakAfter(140_000); !g.awaitBreak() {
				t.Fatal("the link did not break")
			}
			g.awaitOffline()
			g.link(1, 1)
			f.await(bulkyRows, fmt.Sprint(n+1))
			if again := sent() - 180_000; again > 80_000 {
				t.Fatalf("%d bytes more than the segment were sent", again)
			}
		}
	})
}

func TestBacklogGathersSpeedOnALinkWithALongDelay(t *testing.T) {
	long(t)
	simulate(t, bulky, func(t *testing.T, f *fleet) {
		g := f.joinOver(offload.QUIC, offload.Settings{})
		rows, size := g.pileUp(*backlogMB*1e6/rowBytes, rowBytes)
		g.wire.setRate(1_250_000)
		g.wire.setDelay(300 * time.Millisecond)
		g.link(1, 1)
		g.awaitTransport(offload.QUIC)
		began := time.Now()
		for g.edge.Status().BacklogSegments > 0 {
			// The first window alone would give about 70 kB/s.
			if f.pass(time.Second); time.Since(began) > time.Duration(size/80_000)*time.Second {
				t.Fatalf("%d bytes take over %s", size, time.Since(began))
			}
		}
		t.Logf("%d bytes took %s", size, time.Since(began))
		f.await(bulkyRows, rows)
	})
}

func TestAlarmOvertakesABacklogOnASlowLink(t *testing.T) {
	simulateBoth(t, bulky, func(t *testing.T, f *fleet, transport offload.Transport) {
		const rate = 10_000
		g := f.joinOver(transport, offload.Settings{})
		g.wire.setRate(rate)
		g.publishNoise(1e6)
		for alarm := range 3 {
			f.pass(20 * time.Second)
			g.measure(-1)
			f.pass(5 * time.Second)
			f.expect(alarmCount, fmt.Sprint(alarm+1))
		}
		if g.edge.Status().BacklogSegments == 0 {
			t.Fatal("there was no backlog left to overtake")
		}
	})
}

// prefixRecords counts the records that the cloud keeps for resuming, and those that it ever wrote.
func (f *fleet) prefixRecords() (kept, written int) {
	stream, err := f.store.Stream(f.t.Context(), "prefixes")
	f.must(err)
	probe, err := stream.Append(f.t.Context(), "probe", nil, streamlog.Anywhere)
	f.must(err)
	f.must(stream.Trim(f.t.Context(), "probe", probe+1))
	for sequence := range probe {
		if _, err := stream.Get(f.t.Context(), sequence+1); err == nil {
			kept++
		}
	}
	return kept, int(probe) - 1
}

func TestSegmentCrossesALinkOnWhichNoConnectionCarriesItWhole(t *testing.T) {
	simulateBoth(t, bulky, func(t *testing.T, f *fleet, transport offload.Transport) {
		g := f.joinOver(transport, offload.Settings{})
		rows, size := g.pileUp(1, 180_000)
		for try := 0; ; try++ {
			if g.breakAfter(40_000); !g.awaitBreak() {
				break
			} else if try > size/20_000 {
				t.Fatalf("%d connections have not delivered %d bytes", try, size)
			}
			g.awaitOffline()
		}
		f.settle(bulkyRows, rows)
		if kept, written := f.prefixRecords(); kept > 0 || written == 0 {
			t.Fatalf("the cloud wrote %d prefix records, and still keeps %d", written, kept)
		}
	})
}

func TestTransferGoesOnAfterEitherSideRestarts(t *testing.T) {
	const rate = 5_000
	for name, restart := range map[string]func(*gateway){
		"gateway stops":   func(g *gateway) { g.stop(); g.start() },
		"gateway crashes": func(g *gateway) { g.cutPower(); g.start() },
		"cloud stops":     func(g *gateway) { g.stopCloud(false); g.startCloud() },
		"cloud crashes":   func(g *gateway) { g.stopCloud(true); g.startCloud() },
	} {
		t.Run(name, func(t *testing.T) {
			simulateBoth(t, bulky, func(t *testing.T, f *fleet, transport offload.Transport) {
				g := f.joinOver(transport, offload.Settings{})
				rows, size := g.pileUp(1, 180_000)
				g.wire.setRate(rate)
				g.link(1, 1)
				g.awaitTransport(transport)
				sent := g.countPayload(transport)
				f.pass(time.Duration(size*3/4/rate) * time.Second)
				f.expect(bulkyRows, "0")
				restart(g)
				f.await(bulkyRows, rows)
				// What was in flight is lost, and with a cloud that crashes, what it had not saved.
				if again := sent() - size; again > size/3 {
					t.Fatalf("%d of %d bytes were sent again", again, size)
				}
			})
		})
	}
}

func TestFastLinkCostsTheCloudNoWritesForResuming(t *testing.T) {
	long(t)
	simulateBoth(t, bulky, func(t *testing.T, f *fleet, transport offload.Transport) {
		g := f.joinOver(transport, offload.Settings{})
		f.await(bulkyRows, fmt.Sprint(g.publishNoise(2e6)))
		if _, written := f.prefixRecords(); written > 0 {
			t.Fatalf("the cloud wrote %d prefix records", written)
		}
	})
}

// flood sends segments of 50 kB in a lane until the link ends.
func (c *client) flood(link *offload.Link, lane offload.Lane) {
	frame := c.encode(offload.Segment{Parts: []offload.Part{{Cut: offload.Partials, Rows: noise(c.random, 50_000)}}})
	go func() {
		sender, envelope := link.Sender(lane, offload.Prefix{}), offload.Envelope{Lane: lane, Frame: frame}
		for sender.Send(c.t.Context(), envelope) == nil {
			envelope.After = envelope.Position()
		}
	}()
}

// holdings asks the cloud for the number of each lane's last segment.
func (c *client) holdings() (numbers [offload.Lanes]uint64) {
	link, answer, err := c.ask(hello)
	c.must(err)
	link.Close(nil)
	for lane, holding := range answer.Welcome {
		numbers[lane] = holding.Last.Number
	}
	return numbers
}

func TestBulkAndHistoryShareTheLink(t *testing.T) {
	simulateBoth(t, countAndSum, func(t *testing.T, f *fleet, transport offload.Transport) {
		c := f.client("north")
		c.transport = transport
		c.wire.setRate(100_000)
		link, _, err := c.ask(hello)
		f.must(err)
		c.flood(link, offload.Bulk)
		f.pass(10 * time.Second)
		c.flood(link, offload.History)
		before := c.holdings()
		f.pass(20 * time.Second)
		after := c.holdings()
		if bulk, history := after[offload.Bulk]-before[offload.Bulk], after[offload.History]; bulk < 12 || history < 12 {
			t.Fatalf("of the link's 40 segments, %d were bulk and %d history", bulk, history)
		}
		if rate := link.Rate(); rate < 80_000 || rate > 100_000 {
			t.Fatalf("the rate was measured as %.0f", rate)
		}
	})
}

// slowLog makes the worker take a second for each record.
type (
	slowLog    struct{ streamlog.Log }
	slowStream struct{ streamlog.Stream }
)

func (l slowLog) Stream(ctx context.Context, name string) (streamlog.Stream, error) {
	stream, err := l.Log.Stream(ctx, name)
	if name == "intake" {
		stream = slowStream{stream}
	}
	return stream, err
}

func (s slowStream) Follow(ctx context.Context, after uint64, each func(streamlog.Record) error) error {
	return s.Stream.Follow(ctx, after, func(record streamlog.Record) error {
		time.Sleep(time.Second)
		return each(record)
	})
}

func TestAlarmOvertakesABacklogInASlowCloud(t *testing.T) {
	simulate(t, bulky, func(t *testing.T, f *fleet) {
		f.stopCloud(false)
		f.startCloudOn(slowLog{f.store})
		g := f.joinOver(offload.QUIC, offload.Settings{})
		g.link(0, 0)
		for range 60 {
			g.measure(1)
			f.pass(6 * time.Second)
		}
		g.link(1, 1)
		g.awaitTransport(offload.QUIC)
		f.pass(5 * time.Second)
		g.measure(-1)
		f.pass(5 * time.Second)
		f.expect(alarmCount, "1")
		if backlog := g.edge.Status().BacklogSegments; backlog < 30 {
			t.Fatalf("only %d segments were left to overtake", backlog)
		}
		f.await(bulkyRows, "60")
	})
}

func TestRemovedGatewayLeavesNoPrefix(t *testing.T) {
	simulate(t, bulky, func(t *testing.T, f *fleet) {
		g := f.joinOver(offload.QUIC, offload.Settings{})
		g.pileUp(1, 180_000)
		g.breakAfter(40_000)
		g.awaitBreak()
		f.await("SELECT state FROM _gateways", "offline")
		f.must(f.cloud.RemoveGateway(t.Context(), "north"))
		if kept, written := f.prefixRecords(); kept > 0 || written == 0 {
			t.Fatalf("the cloud wrote %d prefix records, and still keeps %d", written, kept)
		}
	})
}
