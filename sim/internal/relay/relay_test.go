package relay

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/netsim"
)

// patience only keeps a failing test from hanging.
const patience = 20 * time.Second

// rig is a relay, and the sockets of the cloud behind it.
type rig struct {
	*testing.T
	relay   *Relay
	packets *net.UDPConn
	streams *net.TCPListener
	stop    func()
}

func start(t *testing.T, c netsim.Conditions) *rig {
	t.Parallel()
	r := &rig{T: t}
	var err error
	r.packets, r.streams, err = bind(&net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	r.must(err)
	t.Cleanup(func() { _, _ = r.packets.Close(), r.streams.Close() })
	r.must(r.packets.SetDeadline(time.Now().Add(patience)))
	r.must(r.streams.SetDeadline(time.Now().Add(patience)))
	r.relay, err = Listen("127.0.0.1:0", r.streams.Addr().String(), 1, c, slog.New(slog.NewTextHandler(t.Output(), nil)))
	r.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan struct{})
	go func() {
		defer close(served)
		if err := r.relay.Serve(ctx); err != nil {
			t.Error(err)
		}
	}()
	r.stop = func() { cancel(); <-served }
	t.Cleanup(r.stop)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) dial(network string) net.Conn {
	conn, err := net.Dial(network, r.relay.Addr().String())
	r.must(err)
	return r.keep(conn)
}

func (r *rig) keep(conn net.Conn) net.Conn {
	r.Cleanup(func() { _ = conn.Close() })
	r.must(conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

func (r *rig) write(conn net.Conn, text string) {
	r.Helper()
	_, err := conn.Write([]byte(text))
	r.must(err)
}

// await waits for something to hold inside the relay.
func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		r.relay.mutex.Lock()
		held := holds()
		if r.relay.mutex.Unlock(); held {
			return
		} else if time.Now().After(deadline) {
			r.Fatalf("waited in vain for %s: %+v", what, r.relay.Usage())
		}
	}
}

func (r *rig) awaitDrops(d netsim.Direction, count int64) {
	r.Helper()
	r.await("drops", func() bool { return r.relay.path.Traffic(d).DroppedPackets >= count })
}

// age makes the NAT's flows and connections seem silent for an hour.
func (r *rig) age() {
	r.relay.mutex.Lock()
	defer r.relay.mutex.Unlock()
	for _, f := range r.relay.flows {
		f.used = f.used.Add(-time.Hour)
	}
	for c := range r.relay.connections {
		c.used = c.used.Add(-time.Hour)
	}
}

var waysToForget = map[string]func(*rig){
	"rebinding":                func(r *rig) { r.relay.Rebind() },
	"timeout":                  (*rig).age,
	"timeout that then lapses": func(r *rig) { r.age(); r.relay.Set(netsim.Conditions{}) },
}

func TestBadAddressesAreExplained(t *testing.T) {
	r := start(t, netsim.Conditions{})
	taken, cloud := r.relay.Addr().String(), r.streams.Addr().String()
	for _, c := range []struct{ listen, to, want string }{
		{"127.0.0.1:0", "127.0.0.1", "give it as HOST:PORT"},
		{"127.0.0.1:0", "127.0.0.1:0", "lacks a host or a port"},
		{"127.0.0.1", cloud, "the address to listen on"},
		{cloud, cloud, "to itself"},
		{taken, cloud, "choose another address"},
	} {
		if _, err := Listen(c.listen, c.to, 1, netsim.Conditions{}, r.relay.log); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("from %q to %q gave %v; want %q", c.listen, c.to, err, c.want)
		}
	}
}

func TestServeEndsWithTrafficUnderWay(t *testing.T) {
	r := start(t, netsim.Conditions{})
	client, cloud := r.connect()
	r.write(r.dial("udp"), "opens a flow")
	r.expectAtCloud("opens a flow")
	r.relay.Set(netsim.Conditions{Delay: time.Hour, NoDown: true})
	r.write(client, "late")
	r.write(cloud, "stalled")
	r.write(r.dial("udp"), "late")
	r.awaitDrops(netsim.Down, 2)
	r.stop()
	r.expectEnd(client)
	r.expectEnd(cloud)
	if len(r.relay.flows)+len(r.relay.connections) > 0 {
		t.Fatal("sockets are left open")
	}
}
