package field

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/netsim"
	"github.com/blinklist/blinklist/offload"
)

func TestGatewayWorksOverTCPAndReturnsToQUIC(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.joinOver(offload.TCP, offload.Settings{})
		g.measure(1)
		f.await(totals, "1,1")

		dials := len(g.wire.udpDials())
		f.pass(6 * time.Hour)
		if tries := len(g.wire.udpDials()) - dials; tries < 12 || tries > 30 {
			t.Fatalf("QUIC was tried %d times in six hours", tries)
		}

		// A reconnection doesn't wait for UDP again.
		f.stopCloud(false)
		f.startCloud()
		f.pass(1500 * time.Millisecond)
		if status := g.edge.Status(); status.LinkTransport != "tcp" {
			t.Fatalf("it is not back on TCP: %+v", status)
		}

		g.wire.blockUDP(false)
		for range 31 * 6 {
			g.measure(1)
			f.pass(10 * time.Second)
		}
		if status := g.edge.Status(); status.LinkTransport != "quic" {
			t.Fatalf("it has not returned to QUIC: %+v", status)
		}
		f.settle(totals, "187,187")

		g.wire.blockUDP(true)
		g.measure(1)
		f.await(totals, "188,188")
	})
}

func TestQUICIsPreferred(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.prepare("ship")
		g.wire.setDelay(latency + 400*time.Millisecond)
		g.start()
		if status := g.edge.Status(); status.LinkTransport != "quic" {
			t.Fatalf("%+v", status)
		}
	})
}

func TestUnreachableCloudIsExplainedForBothTransports(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.link(0, 0)
		g.awaitStatus("explaining", func(s edge.Status) bool {
			return strings.Contains(s.Link, "that UDP can pass") && strings.Contains(s.Link, "that TCP can pass")
		})
	})
}

func TestBothSidesNoticeADeadLinkByTheKeepalive(t *testing.T) {
	const state = "SELECT state FROM _gateways"
	simulateBoth(t, countAndSum, func(t *testing.T, f *fleet, transport offload.Transport) {
		g := f.joinOver(transport, offload.Settings{})
		idleHour := func() int {
			f.pass(time.Hour)
			before := g.billed()
			for range 360 {
				if f.pass(10 * time.Second); !g.edge.Status().Connected {
					t.Fatal("an idle link was lost")
				}
			}
			return g.billed() - before
		}
		usual := idleHour()
		g.link(0, 0)
		f.pass(61 * time.Second)
		if f.expect(state, "offline"); g.edge.Status().Connected {
			t.Fatal("the gateway has not noticed")
		}

		g.link(1, 1)
		f.setFor(labelled(), offload.Settings{Keepalive: 10 * time.Minute}, 1)
		sparing := idleHour()
		t.Logf("an idle hour takes %d bytes, and %d with a keepalive of 10 minutes", usual, sparing)
		if sparing > usual/3 {
			t.Fatal("the new keepalive is not in force")
		}

		// Segments don't wait for the keepalive to find out.
		g.link(0, 0)
		g.measure(1)
		f.pass(2 * time.Minute)
		if f.expect(state, "connected"); g.edge.Status().Connected {
			t.Fatal("the gateway has not noticed")
		}
		f.pass(20 * time.Minute)
		f.expect(state, "offline")
	})
}

func TestRemovalIsToldOverTCP(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.joinOver(offload.TCP, offload.Settings{})
		f.must(f.cloud.RemoveGateway(t.Context(), "north"))
		g.awaitProblem("it was removed")
	})
}

func TestFirewallThatEndsEachUDPFlowEarlyLeavesTheGatewayOnTCP(t *testing.T) {
	long(t)
	// A trial of QUIC finds out the lower limits, and only a backlog finds out the highest.
	for limit, mostAway := range map[int64]time.Duration{4: 0, 6: 0, 8: 0, 12: 0, 40: 10 * time.Minute} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			simulate(t, bulky, func(t *testing.T, f *fleet) {
				g := f.joinOver(offload.TCP, offload.Settings{})
				g.wire.flowLimit.Store(limit)
				g.wire.blockUDP(false)
				rows, away := 0, time.Duration(0)
				for range 720 {
					rows += g.publishNoise(rowBytes)
					if f.pass(5 * time.Second); g.edge.Status().LinkTransport != "tcp" {
						away += 5 * time.Second
					}
				}
				if away > mostAway {
					t.Errorf("it was off TCP for %s of an hour", away)
				}
				f.await(bulkyRows, fmt.Sprint(rows))
			})
		})
	}
}

func TestGatewayMovesToTCPWhenUDPDiesAfterTheWelcome(t *testing.T) {
	for _, delay := range []time.Duration{0, 1500 * time.Millisecond} {
		t.Run(fmt.Sprint(delay), func(t *testing.T) {
			simulate(t, bulky, func(t *testing.T, f *fleet) {
				g := f.join("north")
				g.stop()
				g.wire.flowLimit.Store(25)
				g.wire.setDelay(latency + delay)
				g.start()
				rows := g.publishNoise(300_000)
				f.pass(5 * time.Minute)
				f.expect(bulkyRows, fmt.Sprint(rows))
			})
		})
	}
}

func TestIdleSocketsDoNotShutOutAGateway(t *testing.T) {
	simulate(t, bulky, func(t *testing.T, f *fleet) {
		g := f.joinOver(offload.TCP, offload.Settings{})
		g.stop()
		const sockets = 600
		closed := make(chan struct{}, sockets)
		var stranger host.Host
		f.newWire().plug(&stranger)
		for range sockets {
			go func() {
				if conn, err := stranger.DialTCP(t.Context(), netsim.CloudAddress); err == nil {
					_, _ = conn.Read(make([]byte, 1))
					_ = conn.Close()
					closed <- struct{}{}
				}
			}()
		}
		f.pass(time.Second)
		g.boot()
		if f.pass(4 * time.Second); !g.edge.Status().Connected {
			t.Error("the gateway is shut out")
		}
		if f.pass(10 * time.Second); len(closed) < sockets || !g.edge.Status().Connected {
			t.Errorf("the cloud has closed %d of the idle sockets: %+v", len(closed), g.edge.Status())
		}
	})
}
