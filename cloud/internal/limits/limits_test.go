package limits

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/blinklist/blinklist/offload"
)

func simulate(t *testing.T, maxGateways int, test func(*testing.T, *Node)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, New(maxGateways, func() error { return nil }, slog.New(slog.DiscardHandler)))
	})
}

func address(ip string) net.Addr {
	return net.UDPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(ip), 1))
}

// fill has as many callers as fit say their hello.
func fill(t *testing.T, g *Gate, ip func(int) string) (passes []offload.Pass) {
	for i := range maxStrangers {
		pass, admitted := g.Admit(address(ip(i)))
		if !admitted || pass.AwaitTurn(t.Context()) != nil {
			t.Fatalf("caller %d was not let in", i)
		}
		passes = append(passes, pass)
	}
	return passes
}

func TestFleetBehindOneAddressGetsInAtThePaceAndNoHandshakeIsWasted(t *testing.T) {
	simulate(t, 1, func(t *testing.T, n *Node) {
		const fleet = 5000
		gate, began := n.Gate(offload.QUIC), time.Now()
		var callers sync.WaitGroup
		for range fleet {
			callers.Go(func() {
				pass, admitted := gate.Admit(address("192.0.2.1"))
				for ; !admitted; pass, admitted = gate.Admit(address("192.0.2.1")) {
					time.Sleep(3 * time.Second)
				}
				defer pass.Return()
				err := pass.AwaitTurn(t.Context())
				if time.Sleep(time.Second); err != nil || pass.Displaced().Err() != nil {
					t.Errorf("a gateway lost its place: %v", err)
				}
			})
		}
		callers.Wait()
		least := (fleet - handshakeBurst) * time.Second / time.Duration(handshakesPerCore*runtime.GOMAXPROCS(0))
		if took := time.Since(began); took < least || took > time.Minute || gate.count() > 0 || len(gate.networks) > 0 {
			t.Errorf("it took %s, at a pace that allows %s, and %d strangers are left", took, least, gate.count())
		}
	})
}

func TestOneNetworkYieldsPlacesUntilTheSharesAreEqual(t *testing.T) {
	simulate(t, 1, func(t *testing.T, n *Node) {
		gate := n.Gate(offload.QUIC)
		passes := fill(t, gate, func(i int) string { return fmt.Sprintf("2001:db8:0:%x::1", i) })
		if _, admitted := gate.Admit(address("2001:db8:0:ffff::1")); admitted || !gate.Crowded() {
			t.Fatal("a network displaced a handshake of its own")
		}
		got := 0
		for range maxStrangers {
			if _, admitted := gate.Admit(address("192.0.2.1")); admitted {
				got++
			}
		}
		if got != maxStrangers/2 || passes[got-1].Displaced().Err() != nil || passes[got].Displaced().Err() == nil {
			t.Errorf("the second network got %d places; want half, and those of the newest", got)
		}
	})
}

func TestLingererGivesWayButNotToALargerNetwork(t *testing.T) {
	simulate(t, 1, func(t *testing.T, n *Node) {
		gate := n.Gate(offload.TCP)
		passes := fill(t, gate, func(i int) string { return fmt.Sprint("192.0.2.", min(i, 1)) })
		time.Sleep(grace)
		for range maxStrangers {
			if _, admitted := gate.Admit(address("192.0.2.1")); !admitted {
				t.Fatal("lingerers kept a caller out")
			}
		}
		if passes[0].Displaced().Err() != nil || passes[1].Displaced().Err() == nil {
			t.Error("want the lone caller kept, and the oldest of the others displaced")
		}
	})
}

func TestDisplacedCallersThatStayAreBounded(t *testing.T) {
	simulate(t, 1, func(t *testing.T, n *Node) {
		gate := n.Gate(offload.TCP)
		var passes []offload.Pass
		for range 2 * (maxStrangers + maxLeaving) {
			if pass, admitted := gate.Admit(address("192.0.2.1")); admitted {
				passes = append(passes, pass)
			}
		}
		for _, pass := range passes {
			pass.Return()
			pass.Return()
		}
		if len(passes) != maxStrangers+maxLeaving || gate.leaving != 0 || gate.count() != 0 {
			t.Errorf("%d were admitted, and %d and %d are left", len(passes), gate.count(), gate.leaving)
		}
	})
}

func TestUnfitNodeAdmitsNobody(t *testing.T) {
	trouble := errors.New("cut off")
	gate := New(1, func() error { return trouble }, nil).Gate(offload.QUIC)
	_, before := gate.Admit(address("192.0.2.1"))
	trouble = nil
	if _, after := gate.Admit(address("192.0.2.1")); before || !after {
		t.Errorf("admitted while unfit: %v, and after: %v", before, after)
	}
}

func seat(t *testing.T, n *Node, gateway uint64) *Seat {
	t.Helper()
	s, err := n.Seat(t.Context(), gateway)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestFullNodeTakesOnlyTheGatewaysThatItHas(t *testing.T) {
	simulate(t, 1, func(t *testing.T, n *Node) {
		for _, s := range []*Seat{seat(t, n, 1), seat(t, n, 1)} {
			if _, err := n.Seat(t.Context(), 2); !errors.Is(err, errFull) {
				t.Fatalf("a second gateway got: %v", err)
			}
			s.Leave()
		}
		seat(t, n, 2)
	})
}

func TestNodeForgetsOnlyTheGatewaysThatHaveLongLeft(t *testing.T) {
	simulate(t, 3, func(t *testing.T, n *Node) {
		for gateway := range uint64(3) {
			seat(t, n, gateway).Leave()
		}
		time.Sleep(quotaLife / 2)
		seat(t, n, 1).Leave()
		seat(t, n, 2)
		time.Sleep(quotaLife * 3 / 4)
		n.mutex.Lock()
		defer n.mutex.Unlock()
		if n.quotas[0] != nil || len(n.quotas) != 2 {
			t.Errorf("it holds the quotas %v", n.quotas)
		}
	})
}

func TestSlowSegmentLosesItsMemoryOnlyToOneThatWaits(t *testing.T) {
	simulate(t, 1, func(t *testing.T, n *Node) {
		var hungUp atomic.Bool
		var release func()
		release, _ = n.bulk.reserve(t.Context(), bulkBytes, func() {
			hungUp.Store(true)
			release()
		})
		if time.Sleep(10 * lease); hungUp.Load() {
			t.Fatal("nobody waited for its memory")
		}
		free, err := n.bulk.reserve(t.Context(), bulkBytes, func() { t.Error("one that came and went was hung up on") })
		if err != nil || !hungUp.Load() {
			t.Fatalf("the next got its memory with %v, and no hang-up", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), lease/2)
		defer cancel()
		if _, err := n.bulk.reserve(ctx, smallBytes+1, nil); err == nil {
			t.Fatal("the budget was overdrawn")
		}
		free()
		if time.Sleep(lease); n.bulk.used.Load() != 0 || n.bulk.waiting.Load() != 0 {
			t.Error("the budget is not whole again")
		}
	})
}

func TestPriorityBytesHaveARateThatReconnectingDoesNotReset(t *testing.T) {
	simulate(t, 1, func(t *testing.T, n *Node) {
		const segments = 18
		began := time.Now()
		for range segments {
			s := seat(t, n, 1)
			release, err := s.AwaitSegment(t.Context(), offload.Priority, offload.MaxSegmentBytes, nil)
			if err != nil {
				t.Fatal(err)
			}
			release()
			s.Leave()
		}
		if took := time.Since(began).Round(time.Millisecond); took != 5*time.Second {
			t.Errorf("9 MiB took %s", took)
		}
	})
}

func TestWarningsAreThinnedOutAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		n := New(1, nil, slog.New(slog.NewTextHandler(&log, nil)))
		for range warningBurst + 100 {
			n.Warn("refused")
		}
		time.Sleep(warningInterval + time.Second)
		n.Warn("refused")
		if strings.Count(log.String(), "\n") != warningBurst+1 || !strings.HasSuffix(log.String(), "warnings_left_out=100\n") {
			t.Error(log.String())
		}
	})
}
