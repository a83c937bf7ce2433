package field

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/netsim"
	"github.com/blinklist/blinklist/offload"
)

// nodeIPs all lead to the one cloud, which has a session for each connection as a cluster has.
var nodeIPs = []string{"127.0.2.1:7400", "127.0.2.2:7400", "127.0.2.3:7400"}

// prepareFor returns a gateway that has not run, and knows the nodes by their IPs or by one name.
func (f *fleet) prepareFor(name string, oneName bool) *gateway {
	g := f.prepare(name)
	if g.addresses = nodeIPs; oneName {
		f.network.Name("nodes:7400", nodeIPs...)
		g.addresses = []string{"nodes:7400"}
	}
	g.settings = offload.Settings{Offload: "partials"}
	return g
}

func (f *fleet) joinNodes(transport offload.Transport, oneName bool) *gateway {
	g := f.prepareFor("north", oneName)
	g.wire.blockUDP(transport == offload.TCP)
	g.start()
	g.awaitTransport(transport)
	return g
}

// node returns the IP in use, if any.
func (g *gateway) node() string {
	switch status := g.edge.Status(); {
	case !status.Connected:
		return ""
	case status.LinkIP != "":
		return status.LinkIP
	default:
		return status.Link
	}
}

// alarmTime raises the nth alarm, and returns how long it takes to reach the view.
func (g *gateway) alarmTime(n int) time.Duration {
	g.t.Helper()
	began := time.Now()
	g.measure(-1)
	g.await(alarmCount, fmt.Sprint(n))
	return time.Since(began)
}

// countMoves calls each every second for a while, and counts the changes of node and the losses of the connection.
func (g *gateway) countMoves(seconds int, each func(second int)) (moves int) {
	at := g.node()
	for second := range seconds {
		each(second)
		if g.pass(time.Second); g.node() != at {
			at, moves = g.node(), moves+1
		}
	}
	return moves
}

func TestFleetSpreadsOverTheNodesAndLeavesADeadOneInItsOwnTime(t *testing.T) {
	const size = 24
	simulate(t, bulky, func(t *testing.T, f *fleet) {
		var all []*gateway
		for i := range size {
			all = append(all, f.prepareFor(fmt.Sprint("g", i), i%2 == 0))
			all[i].boot()
		}
		f.pass(5 * time.Second)
		home, load := map[*gateway]string{}, map[string]int{}
		for _, g := range all {
			home[g] = g.node()
			load[g.node()]++
		}
		if len(load) != len(nodeIPs) || slices.Min(slices.Collect(maps.Values(load))) < size/6 {
			t.Fatalf("the fleet is spread as %v", load)
		}

		heal := f.network.CutOff(nodeIPs[0])
		for _, g := range all {
			g.measure(-1)
		}
		moved, instants, refuges := map[*gateway]bool{}, map[int]bool{}, map[string]bool{}
		for instant := range 55 {
			f.pass(100 * time.Millisecond)
			for _, g := range all {
				if at := g.node(); at != "" && at != home[g] && !moved[g] {
					moved[g], instants[instant], refuges[at] = true, true, true
				}
			}
		}
		if len(moved) != load[nodeIPs[0]] || len(instants) < len(moved)/2 || len(refuges) != 2 {
			t.Fatalf("of %v, %d moved, at %v and to %v", load, len(moved), instants, refuges)
		}
		f.expect(alarmCount, fmt.Sprint(size))

		heal()
		for g := range moved {
			g.stop()
			g.boot()
		}
		f.pass(time.Second)
		for _, g := range all {
			if g.node() != home[g] {
				t.Fatalf("%s began at %s, and is at %q after a restart", g.name, home[g], g.node())
			}
		}

		// A node that stops in good order tells them all in the same instant.
		f.stopCloud(false)
		f.startCloud()
		f.pass(1200 * time.Millisecond)
		if away := slices.DeleteFunc(slices.Clone(all), func(g *gateway) bool { return g.node() != "" }); len(away) < size/3 || len(away) == size {
			t.Fatalf("%d of %d are still away", len(away), size)
		}
		f.pass(2 * time.Second)
		for _, g := range all {
			if g.node() == "" || g.node() == home[g] {
				t.Fatalf("%s lost %s, and is at %q", g.name, home[g], g.node())
			}
		}
	})
}

func TestGatewayDeliversThroughAnotherNodeWithinSeconds(t *testing.T) {
	for name, oneName := range map[string]bool{"addresses": false, "one name": true} {
		t.Run(name, func(t *testing.T) {
			simulateBoth(t, bulky, func(t *testing.T, f *fleet, transport offload.Transport) {
				log := f.ail()
				g := f.joinNodes(transport, oneName)
				leaves := func(what string, alarm int, within time.Duration) {
					t.Helper()
					from := g.node()
					took := g.alarmTime(alarm)
					if t.Logf("%s: %s", what, took); took > within || g.node() == from {
						t.Fatalf("want at most %s; it went from %s to %q", within, from, g.node())
					}
				}
				for death := range 4 {
					f.pass(35 * time.Second)
					heal := f.network.CutOff(g.node())
					leaves("a silent node", death+1, 5500*time.Millisecond)
					heal()
				}
				f.pass(35 * time.Second)
				log.stuckWrites.Store(2) // the alarm is a row of both lanes
				leaves("a node that stores nothing", 5, 7*time.Second)
				f.settle(alarmCount, "5")
			})
		})
	}
}

func TestBacklogGoesOnThroughAnotherNode(t *testing.T) {
	simulateBoth(t, bulky, func(t *testing.T, f *fleet, transport offload.Transport) {
		g := f.joinNodes(transport, false)
		g.wire.setRate(50_000)
		rows := g.publishNoise(600_000)
		g.awaitStatus("sending", func(s edge.Status) bool { return s.LinkSentBytes > 200_000 })
		from := g.node()
		f.network.CutOff(from)
		if f.pass(6 * time.Second); g.node() == "" || g.node() == from {
			t.Fatalf("it went from %s to %q", from, g.node())
		}
		f.settle(bulkyRows, fmt.Sprint(rows))
	})
}

func TestGatewayTriesOtherNodesAfterOneThatDoesNotWelcomeIt(t *testing.T) {
	simulateBoth(t, bulky, func(t *testing.T, f *fleet, transport offload.Transport) {
		log := f.ail()
		g := f.joinNodes(offload.QUIC, false)
		home := g.node()
		g.wire.blockUDP(transport == offload.TCP)
		for _, c := range []struct {
			reads  *atomic.Int64
			nodes  int64
			within time.Duration
		}{{&log.failedReads, 1, time.Second}, {&log.stuckReads, 1, 6 * time.Second}, {&log.stuckReads, 2, 13 * time.Second}} {
			g.stop()
			c.reads.Store(c.nodes)
			g.boot()
			f.until(func() string { return map[bool]string{true: "no node was called"}[c.reads.Load() == c.nodes] })
			if f.pass(c.within); g.node() == "" || g.node() == home {
				t.Fatalf("after %s and %d bad nodes, %s first, it is at %q", c.within, c.nodes, home, g.node())
			}
		}
	})
}

func TestBusyCloudIsNoReasonToMove(t *testing.T) {
	simulateBoth(t, bulky, func(t *testing.T, f *fleet, transport offload.Transport) {
		log := f.ail()
		g := f.joinNodes(transport, false)
		log.applyTime.Store(int64(40 * time.Second))
		if moves := g.countMoves(200, func(int) { g.measure(1) }); moves > 0 || g.edge.Status().BacklogSegments < 10 {
			t.Fatalf("it moved %d times while its lane was held back: %+v", moves, g.edge.Status())
		}
		// That doesn't keep it from seeing the node die.
		from := g.node()
		heal := f.network.CutOff(from)
		if f.pass(7500 * time.Millisecond); g.node() == "" || g.node() == from {
			t.Fatalf("it went from %s to %q", from, g.node())
		}
		heal()
		log.applyTime.Store(0)
		f.await(bulkyRows, "200")

		// Slow writes look like a stuck node until it has seen that the others are no quicker.
		log.writeTime.Store(int64(8 * time.Second))
		g.countMoves(60, func(int) { g.measure(1) })
		if moves := g.countMoves(300, func(int) { g.measure(1) }); moves > 0 {
			t.Fatalf("it still moved %d times", moves)
		}
		log.writeTime.Store(0)
		f.await(bulkyRows, "560")
	})
}

func TestPoorLinkIsNoReasonToMove(t *testing.T) {
	for name, link := range map[string]netsim.Conditions{
		"satellite": {Delay: 900 * time.Millisecond, Jitter: 100 * time.Millisecond, RateUp: 8000, RateDown: 8000, Loss: 0.01},
		"narrow":    {Delay: 200 * time.Millisecond, RateUp: 1500, RateDown: 1500},
	} {
		t.Run(name, func(t *testing.T) {
			simulateBoth(t, bulky, func(t *testing.T, f *fleet, transport offload.Transport) {
				g := f.prepareFor("ship", false)
				link := link
				link.NoUDP, link.NoTCP = transport == offload.TCP, transport == offload.QUIC
				g.wire.Set(link)
				g.start()
				rows := g.publishNoise(200_000)
				if moves := g.countMoves(300, func(int) { g.measure(0) }); moves > 0 {
					t.Fatalf("it moved %d times", moves)
				}
				f.await(bulkyRows, fmt.Sprint(rows))
			})
		})
	}
}

func TestShortOutagesAreNoReasonToMove(t *testing.T) {
	simulate(t, bulky, func(t *testing.T, f *fleet) {
		g := f.joinNodes(offload.QUIC, false)
		moves := g.countMoves(300, func(second int) {
			if g.link(1, 1); second%30 < 8 {
				g.link(0, 0)
			}
			g.measure(-1)
		})
		if dials := len(g.wire.udpDials()); moves > 0 || dials > 12 {
			t.Fatalf("in ten outages it moved %d times, and dialled %d", moves, dials)
		}
		f.await(alarmCount, "300")
	})
}

func TestFirewallThatEndsEachUDPFlowDoesNotSendTheGatewayRoundTheNodes(t *testing.T) {
	simulate(t, bulky, func(t *testing.T, f *fleet) {
		g := f.joinNodes(offload.QUIC, false)
		g.wire.flowLimit.Store(25)
		rows := g.publishNoise(300_000)
		f.pass(20 * time.Second)
		f.expect(bulkyRows, fmt.Sprint(rows))
	})
}

func TestSuspicionKeepsToItsShareOfTheLinkBudget(t *testing.T) {
	const budget = 2_000_000
	simulate(t, bulky, func(t *testing.T, f *fleet) {
		log := f.ail()
		one, several := f.prepare("one"), f.prepareFor("several", false)
		for _, g := range []*gateway{one, several} {
			g.settings = offload.Settings{LinkBytes: budget, Offload: "partials"}
			g.start()
		}
		log.applyTime.Store(int64(2 * time.Minute))
		for range 30 {
			one.measure(1)
			several.measure(1)
			f.pass(time.Minute)
		}
		if more := several.billed() - one.billed(); more <= 0 || more > budget*2/100 {
			t.Fatalf("knowing of other nodes has cost %d bytes", more)
		}
		if dials := len(one.wire.udpDials()); dials != 2 {
			t.Fatalf("a gateway with one node dialled %d times, and not just to join and to connect", dials)
		}
		log.applyTime.Store(0)
		f.await(bulkyRows, "60")
	})
}

// To connect again would cost its bytes, and its place in the line for memory.
func TestLongKeepaliveOutlastsALaneThatIsHeldBack(t *testing.T) {
	const connecting = 10_000 // on TCP, the tries of QUIC take half of that
	simulateBoth(t, bulky, func(t *testing.T, f *fleet, transport offload.Transport) {
		log := f.ail()
		g := f.joinOver(transport, offload.Settings{Keepalive: 10 * time.Minute, Offload: "partials"})
		log.applyTime.Store(int64(4 * time.Minute))
		for range 3 {
			g.measure(1)
			f.pass(10 * time.Second)
		}
		before := g.billed()
		moves := g.countMoves(180, func(int) {})
		if s, cost := g.edge.Status(), g.billed()-before; moves > 0 || cost > connecting || s.BacklogSegments == 0 || s.LinkTransport != string(transport) {
			t.Fatalf("waiting has cost %d bytes and %d changes of the connection: %+v", cost, moves, s)
		}
		log.applyTime.Store(0)
		f.await(bulkyRows, "3")
	})
}
