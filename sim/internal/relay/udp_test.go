package relay

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/netsim"
)

// expectAtCloud returns the address from which the next datagram came.
func (r *rig) expectAtCloud(want string) net.Addr {
	r.Helper()
	return r.expectDatagram(r.packets, want)
}

func (r *rig) expectDatagram(socket net.Conn, want string) net.Addr {
	r.Helper()
	buffer := make([]byte, 4096)
	n, from, err := socket.(net.PacketConn).ReadFrom(buffer)
	if r.must(err); string(buffer[:n]) != want {
		r.Fatalf("got %q; want %q", buffer[:n], want)
	}
	return from
}

func (r *rig) reply(to net.Addr, text string) {
	r.Helper()
	_, err := r.packets.WriteTo([]byte(text), to)
	r.must(err)
}

func TestEachClientHasItsOwnDelayedFlow(t *testing.T) {
	const delay = 30 * time.Millisecond
	r := start(t, netsim.Conditions{Delay: delay})
	a, b, began := r.dial("udp"), r.dial("udp"), time.Now()
	r.write(a, "a")
	fromA := r.expectAtCloud("a")
	r.write(b, "b")
	r.reply(r.expectAtCloud("b"), "to b")
	r.reply(fromA, "to a")
	r.expectDatagram(a, "to a")
	r.expectDatagram(b, "to b")
	if took := time.Since(began); took < 3*delay {
		t.Errorf("three crossings took only %s", took)
	}
	if got, want := r.relay.Usage(), (Usage{netsim.Traffic{Packets: 2, Bytes: 58}, netsim.Traffic{Packets: 2, Bytes: 64}}); got != want {
		t.Errorf("the usage is %+v; want %+v", got, want)
	}
}

func TestSeedDecidesWhichDatagramsAreLostOrRepeated(t *testing.T) {
	c := netsim.Conditions{Loss: 0.3, Burst: 2, Duplicate: 0.3}
	r, twin := start(t, c), netsim.NewPath(1, c)
	client := r.dial("udp")
	for i := range 100 {
		r.write(client, fmt.Sprint(i))
		for range twin.Carry(time.Now(), netsim.Up, netsim.UDP, 0).Copies {
			r.expectAtCloud(fmt.Sprint(i))
		}
	}
	r.awaitDrops(netsim.Up, 10)
}

func TestDatagramsThatMayNotPassAreDropped(t *testing.T) {
	r := start(t, netsim.Conditions{})
	client := r.dial("udp")
	for i, c := range []netsim.Conditions{{NoUp: true, NoDown: true}, {NoUDP: true}, {MTU: 1000}, {}} {
		r.write(client, "up")
		outside, text := r.expectAtCloud("up"), strings.Repeat("x", 1000)
		if r.relay.Set(c); c == (netsim.Conditions{}) {
			text = strings.Repeat("x", maxDatagramBytes+1)
		}
		r.write(client, text)
		r.reply(outside, text)
		r.awaitDrops(netsim.Up, int64(i+1))
		r.awaitDrops(netsim.Down, int64(i+1))
		r.relay.Set(netsim.Conditions{})
		r.reply(outside, "down")
		r.expectDatagram(client, "down")
	}
}

func TestForgottenFlowGoesOnFromANewSocket(t *testing.T) {
	for name, forget := range waysToForget {
		t.Run(name, func(t *testing.T) {
			r := start(t, netsim.Conditions{NATTimeout: time.Hour})
			client := r.dial("udp")
			r.write(client, "before")
			r.expectAtCloud("before")
			old := r.flowOf(client)
			forget(r)
			r.write(client, "after")
			r.reply(r.expectAtCloud("after"), "found")
			r.expectDatagram(client, "found")
			if _, err := old.socket.Write(nil); err == nil || r.flowOf(client) == old {
				t.Fatal("the old socket is still open")
			}
		})
	}
}

func (r *rig) flowOf(client net.Conn) *flow {
	r.relay.mutex.Lock()
	defer r.relay.mutex.Unlock()
	return r.relay.flows[client.LocalAddr().(*net.UDPAddr).AddrPort()]
}

func TestReplyToAnExpiredFlowIsDropped(t *testing.T) {
	r := start(t, netsim.Conditions{NATTimeout: time.Hour})
	r.write(r.dial("udp"), "up")
	outside := r.expectAtCloud("up")
	r.age()
	r.reply(outside, "late")
	r.awaitDrops(netsim.Down, 1)
}

func TestFlowTooManyDisplacesTheStalest(t *testing.T) {
	r := start(t, netsim.Conditions{})
	busy, stale := r.dial("udp"), r.dial("udp")
	r.write(stale, "stale")
	r.expectAtCloud("stale")
	for range maxFlows - 1 {
		for _, client := range []net.Conn{busy, r.dial("udp")} {
			r.write(client, "up")
			r.expectAtCloud("up")
		}
	}
	if r.flowOf(stale) != nil || r.flowOf(busy) == nil {
		t.Fatal("want the stale flow gone and the busy one kept")
	}
}

func TestDatagramsUnderWayAreBounded(t *testing.T) {
	r := start(t, netsim.Conditions{Delay: time.Hour})
	client := r.dial("udp")
	for sent := int64(0); sent < maxDatagrams+64; {
		for range 64 { // few enough for the socket's buffer
			r.write(client, "x")
			sent++
		}
		r.await("the relay to read", func() bool { return r.relay.path.Traffic(netsim.Up).Packets == sent })
	}
	if dropped := r.relay.Usage().Up.DroppedPackets; dropped != 64 {
		t.Fatalf("%d were dropped", dropped)
	}
}
