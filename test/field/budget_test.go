package field

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/offload"
)

const linkBudget = 1_000_000

var frugal = offload.Settings{LinkBytes: linkBudget, Keepalive: 2 * time.Minute}

// bill is what the network has counted of a gateway's bytes, at each quarter of an hour.
type bill struct {
	*gateway
	totals []int
}

// run lets hours pass, and fails if any 24 of them are over the budget.
func (b *bill) run(hours int, eachQuarter func(quarter int)) {
	b.t.Helper()
	for quarter := range 4 * hours {
		eachQuarter(quarter)
		b.pass(15 * time.Minute)
		if b.totals = append(b.totals, b.billed()); b.lastDay() > linkBudget {
			b.t.Fatalf("%d bytes were used in the 24 hours before %s", b.lastDay(), b.now())
		}
	}
}

func (b *bill) lastDay() int {
	last := len(b.totals) - 1
	if last < 4*24 {
		return b.totals[last]
	}
	return b.totals[last] - b.totals[last-4*24]
}

func TestLinkBudgetHoldsABacklogButNoAlarm(t *testing.T) {
	long(t)
	simulateBoth(t, bulky, func(t *testing.T, f *fleet, transport offload.Transport) {
		g := f.joinOver(transport, frugal)
		rows, b := fmt.Sprint(g.publishNoise(1_800_000)), &bill{gateway: g}
		b.run(1, func(int) {})
		g.awaitProblem("link budget", "only the reserve of the 1.0 MB", "until 2026-03-02 11:0")
		f.contains("the cloud's list", f.query("SELECT state, problems FROM _gateways"), "offline", "link budget")
		if status, billed := g.edge.Status(), b.lastDay(); billed > linkBudget*9/10 || billed < linkBudget*8/10 || int(status.LinkUsedBytes) < billed ||
			status.LinkUsedBytes != int64(status.LinkSentBytes+status.LinkReceivedBytes) {
			t.Fatalf("the network counted %d bytes; %+v", billed, status)
		}
		alarms := 0
		b.run(74, func(quarter int) {
			if quarter%20 == 0 {
				g.measure(-1)
				f.pass(5 * time.Second)
				alarms++
				f.expect(alarmCount, fmt.Sprint(alarms))
			}
		})
		f.expect(bulkyRows, rows)
		if problems := g.edge.Status().Problems; len(problems) > 0 {
			t.Fatal(problems)
		}
	})
}

func TestLinkBudgetHoldsThroughCrashesWrongClocksAndAFloodOfAlarms(t *testing.T) {
	long(t)
	simulateBoth(t, bulky, func(t *testing.T, f *fleet, transport offload.Transport) {
		g := f.joinOver(transport, frugal)
		g.publishNoise(3e6)
		b, spent := &bill{gateway: g}, false
		b.run(40, func(int) {
			g.measure(-1)
			f.pass(time.Duration(f.random.IntN(3000)) * time.Millisecond)
			spent = spent || strings.Contains(strings.Join(g.edge.Status().Problems, ""), "all of the 1.0 MB")
			if f.random.IntN(8) == 0 {
				g.cutPower()
				g.skew.Add(int64(48 * time.Hour))
				g.start()
			}
		})
		if total := g.billed(); !spent || total < linkBudget*3/2 {
			t.Fatalf("in 40 hours %d bytes were used; the reserve ran out: %t", total, spent)
		}
	})
}

func TestHeldGatewayHearsOfALargerBudget(t *testing.T) {
	simulate(t, bulky, func(t *testing.T, f *fleet) {
		g := f.joinOver(offload.QUIC, frugal)
		rows := fmt.Sprint(g.publishNoise(1_500_000))
		f.pass(time.Hour)
		g.awaitProblem("link budget")
		f.setFor(labelled(), offload.Settings{LinkBytes: 10 * linkBudget}, 1)
		f.pass(12 * time.Hour)
		f.expect(bulkyRows, rows)
	})
}

func TestBudgetBelowWhatIsUsedLeavesTheReserve(t *testing.T) {
	simulate(t, bulky, func(t *testing.T, f *fleet) {
		g := f.joinOver(offload.QUIC, offload.Settings{})
		f.await(bulkyRows, fmt.Sprint(g.publishNoise(2e6)))
		f.setFor(labelled(), offload.Settings{LinkBytes: linkBudget}, 1)
		g.awaitProblem("link budget", "only the reserve")
		g.awaitOffline()
		g.measure(-1)
		f.await(alarmCount, "1")
	})
}

func TestTimeSwitchedOffCountsOnceTheCloudHasToldIt(t *testing.T) {
	simulate(t, bulky, func(t *testing.T, f *fleet) {
		g := f.joinOver(offload.QUIC, frugal)
		rows := fmt.Sprint(g.publishNoise(1_200_000))
		g.awaitProblem("link budget")
		g.stop()
		f.pass(26 * time.Hour)
		g.start()
		f.await(bulkyRows, rows)
	})
}

func TestDaysOutageUsesATenthOfTheLinkBudget(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.settings = frugal
		g.start()
		before, dials := g.billed(), len(g.wire.udpDials())
		g.link(0, 0)
		g.measure(1)
		f.pass(24 * time.Hour)
		if used, tries := g.billed()-before, len(g.wire.udpDials())-dials; used > linkBudget/10 || tries < 20 {
			t.Fatalf("%d attempts used %d bytes", tries, used)
		}
		f.contains("the link's status", g.edge.Status().Link, "no answer", "the next attempt is in")
		g.link(1, 1)
		f.pass(90 * time.Minute)
		f.expect(totals, "1,1")
	})
}

func TestFullDiskDoesNotStopABudgetedLink(t *testing.T) {
	simulate(t, bulky, func(t *testing.T, f *fleet) {
		g := f.joinOver(offload.QUIC, offload.Settings{LinkBytes: 20 * linkBudget})
		rows, _ := g.pileUp(10, 100_000)
		g.disk.Fail(syscall.ENOSPC, nil)
		g.link(1, 1)
		f.await(bulkyRows, rows)
		g.disk.Fail(nil, nil)
		g.awaitStatus("well", func(s edge.Status) bool { return len(s.Problems) == 0 })
	})
}
