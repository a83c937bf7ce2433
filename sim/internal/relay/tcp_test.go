package relay

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/netsim"
)

func (r *rig) connect() (client, cloud net.Conn) {
	client = r.dial("tcp")
	cloud, err := r.streams.Accept()
	r.must(err)
	return client, r.keep(cloud)
}

func (r *rig) expectStream(conn net.Conn, want string) {
	r.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		r.Fatalf("got %.20q and %v; want %.20q", got, err, want)
	}
}

func (r *rig) expectEnd(conn net.Conn) {
	r.Helper()
	if n, err := conn.Read(make([]byte, 1)); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		r.Fatalf("read %d bytes and %v; want the connection to end", n, err)
	}
}

// expectSilence can only pass wrongly on a slow machine, and never fail.
func (r *rig) expectSilence(conn net.Conn) {
	r.Helper()
	r.must(conn.SetReadDeadline(time.Now().Add(50 * time.Millisecond)))
	if n, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		r.Fatalf("read %d bytes and %v; want silence", n, err)
	}
	r.must(conn.SetReadDeadline(time.Now().Add(patience)))
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func TestStreamCrossesWholeAndNoSoonerThanTheLinkAllows(t *testing.T) {
	for name, c := range map[string]struct {
		netsim.Conditions
		least time.Duration
	}{
		"delay":     {netsim.Conditions{Delay: 50 * time.Millisecond, Jitter: time.Millisecond, Reorder: 0.2, Duplicate: 0.2}, 100 * time.Millisecond},
		"rate":      {netsim.Conditions{RateUp: 1e6, RateDown: 5e5}, 300 * time.Millisecond},
		"small MTU": {netsim.Conditions{MTU: 104, RateUp: 1e6}, 200 * time.Millisecond},
		"loss":      {netsim.Conditions{Loss: 0.02}, 250 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			r, text := start(t, c.Conditions), noise(100_000)
			client, cloud := r.connect()
			began := time.Now()
			for _, ends := range [][2]net.Conn{{client, cloud}, {cloud, client}} {
				go func() {
					_, _ = io.WriteString(ends[0], text)
					_ = ends[0].(*net.TCPConn).CloseWrite()
				}()
				r.expectStream(ends[1], text)
				r.expectEnd(ends[1])
			}
			if took := time.Since(began); took < c.least {
				t.Errorf("it took only %s", took)
			}
			r.await("the connection to go", func() bool { return len(r.relay.connections) == 0 })
		})
	}
}

func TestPartitionHoldsDataAndACloseUntilItHeals(t *testing.T) {
	r := start(t, netsim.Conditions{})
	client, cloud := r.connect()
	r.relay.Set(netsim.Conditions{NoUp: true, NoDown: true})
	r.write(client, "held")
	r.must(client.Close())
	r.awaitDrops(netsim.Up, 1)
	r.expectSilence(cloud)
	r.relay.Set(netsim.Conditions{})
	r.expectStream(cloud, "held")
	r.expectEnd(cloud)
}

func TestResetCrossesOnlyAnOpenLink(t *testing.T) {
	r := start(t, netsim.Conditions{})
	client, cloud := r.connect()
	r.relay.Set(netsim.Conditions{NoTCP: true})
	r.must(client.(*net.TCPConn).SetLinger(0))
	r.must(client.Close())
	r.awaitDrops(netsim.Up, 1)
	r.expectSilence(cloud)
	r.relay.Set(netsim.Conditions{})
	r.expectEnd(cloud)
}

func TestLostAcknowledgementsStallAStream(t *testing.T) {
	r, text := start(t, netsim.Conditions{}), noise(20_000)
	client, cloud := r.connect()
	r.relay.Set(netsim.Conditions{NoDown: true})
	r.write(client, text)
	const window = windowSegments * 1200
	r.expectStream(cloud, text[:window])
	r.expectSilence(cloud)
	r.relay.Set(netsim.Conditions{})
	r.expectStream(cloud, text[window:])
}

func TestConnectionMadeInAPartitionGetsNowhere(t *testing.T) {
	r := start(t, netsim.Conditions{NoDown: true})
	lost := r.dial("tcp")
	r.write(lost, "lost")
	r.await("the call", func() bool { return len(r.relay.connections) == 1 })
	r.relay.Set(netsim.Conditions{})
	r.expectSilence(lost)
	client, cloud := r.connect()
	r.write(client, "next")
	r.expectStream(cloud, "next")
	r.must(lost.Close())
	r.await("the lost one to go", func() bool { return len(r.relay.connections) == 1 })
}

func TestForgottenConnectionFallsSilent(t *testing.T) {
	for name, forget := range waysToForget {
		t.Run(name, func(t *testing.T) {
			r := start(t, netsim.Conditions{NATTimeout: time.Hour})
			client, cloud := r.connect()
			forget(r)
			r.write(cloud, "lost")
			r.must(cloud.Close())
			r.awaitDrops(netsim.Down, 2)
			r.expectSilence(client)
			r.must(client.Close())
			r.await("the connection to go", func() bool { return len(r.relay.connections) == 0 })
		})
	}
}

func TestCallToACloudThatIsDownEnds(t *testing.T) {
	r := start(t, netsim.Conditions{})
	r.must(r.streams.Close())
	r.expectEnd(r.dial("tcp"))
}

func TestConnectionTooManyDisplacesTheStalest(t *testing.T) {
	r := start(t, netsim.Conditions{})
	busy, busyAtCloud := r.connect()
	stale, _ := r.connect()
	for range maxConnections - 1 {
		r.write(busy, "x")
		r.expectStream(busyAtCloud, "x")
		r.connect()
	}
	r.expectEnd(stale)
	r.write(busy, "still there")
	r.expectStream(busyAtCloud, "still there")
}
