// Package relay puts a faulty link between real gateways and a real cloud: it passes on UDP and TCP, in real
// time, with the fates that package netsim gives to packets. All of its clients share that one link.
package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/blinklist/blinklist/internal/netsim"
	"github.com/blinklist/blinklist/internal/wake"
)

// The limits of a relay. A flow or connection too many displaces the one that has been silent longest.
const (
	maxFlows       = 256
	maxConnections = 128
	// maxDatagrams may be under way in each direction, each of up to maxDatagramBytes. Others are dropped.
	maxDatagrams, maxDatagramBytes = 8192, 2048
	// maxSegments may be under way in each direction of a connection. Then its sender waits.
	maxSegments = 512
)

// Relay is safe for concurrent use.
type Relay struct {
	to      netip.AddrPort
	log     *slog.Logger
	packets *net.UDPConn
	streams *net.TCPListener
	queues  [2]*netsim.Queue[datagram]
	// changed is raised by Set and Rebind.
	changed wake.Signal
	workers sync.WaitGroup

	mutex       sync.Mutex
	path        *netsim.Path
	underWay    [2]int
	flows       map[netip.AddrPort]*flow
	connections map[*connection]bool
}

// Usage is what was put on the link, with the headers that a real one would add.
// TCP's segments, acknowledgements and retransmissions are those of the model.
type Usage struct{ Up, Down netsim.Traffic }

// Listen takes the same port on UDP and TCP, or any free one for port 0. It looks up the cloud's
// address, to, once. The sockets stay open until Serve returns.
func Listen(listen, to string, seed uint64, c netsim.Conditions, log *slog.Logger) (*Relay, error) {
	cloud, err := net.ResolveUDPAddr("udp", to)
	if err == nil && (cloud.Port == 0 || cloud.IP == nil || cloud.IP.IsUnspecified()) {
		err = errors.New("it lacks a host or a port")
	}
	if err != nil {
		return nil, fmt.Errorf("the cloud's address %q: %w; give it as HOST:PORT", to, err)
	}
	local, err := net.ResolveUDPAddr("udp", listen)
	if err != nil {
		return nil, fmt.Errorf("the address to listen on, %q: %w; give it as HOST:PORT", listen, err)
	}
	everywhere := local.IP == nil || local.IP.IsUnspecified()
	if local.Port == cloud.Port && (local.IP.Equal(cloud.IP) || everywhere && cloud.IP.IsLoopback()) {
		return nil, fmt.Errorf("a relay on %s would pass packets to itself; listen on another port than the cloud's", listen)
	}
	r := &Relay{
		to: netip.AddrPortFrom(cloud.AddrPort().Addr().Unmap(), cloud.AddrPort().Port()), log: log, path: netsim.NewPath(seed, c),
		flows: map[netip.AddrPort]*flow{}, connections: map[*connection]bool{},
	}
	if r.packets, r.streams, err = bind(local); err != nil {
		return nil, fmt.Errorf("listening for gateways: %w; choose another address", err)
	}
	for d := range r.queues {
		r.queues[d] = netsim.NewQueue[datagram](maxDatagrams)
	}
	return r, nil
}

// bind may have to try several ports if it is asked for any.
func bind(local *net.UDPAddr) (*net.UDPConn, *net.TCPListener, error) {
	const tries = 16
	for try := 1; ; try++ {
		packets, err := net.ListenUDP("udp", local)
		if err != nil {
			return nil, nil, err
		}
		streams, err := net.ListenTCP("tcp", (*net.TCPAddr)(packets.LocalAddr().(*net.UDPAddr)))
		if err == nil {
			return packets, streams, nil
		}
		if _ = packets.Close(); local.Port != 0 || try == tries || !errors.Is(err, syscall.EADDRINUSE) {
			return nil, nil, err
		}
	}
}

// Addr returns the address that gateways connect to, on UDP or TCP.
func (r *Relay) Addr() net.Addr { return r.packets.LocalAddr() }

// Serve relays until ctx ends, and then closes every socket and returns nil. Call it once.
func (r *Relay) Serve(ctx context.Context) error {
	serving, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r.workers.Go(func() { fail(r.readClients()) })
	r.workers.Go(func() { r.accept(serving) })
	r.workers.Go(func() { r.deliver(serving, netsim.Up) })
	r.workers.Go(func() { r.deliver(serving, netsim.Down) })
	<-serving.Done()
	_, _ = r.packets.Close(), r.streams.Close()
	for _, queue := range r.queues {
		queue.Close()
	}
	r.Rebind() // closes the flows
	r.workers.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("reading from gateways: %w", context.Cause(serving))
}

// Set applies to the packets that are sent from now on. A stalled connection tries again at once.
func (r *Relay) Set(c netsim.Conditions) {
	defer r.changed.Raise()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.forget(r.expired) // a longer timeout brings no flow back
	r.path.Conditions = c
}

// Rebind makes the NAT forget every flow. UDP goes on from a new port, and replies to the old one
// vanish. TCP connections fall silent for good.
func (r *Relay) Rebind() {
	defer r.changed.Raise()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.forget(func(time.Time) bool { return true })
}

// Usage returns the counts since Listen.
func (r *Relay) Usage() Usage {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return Usage{r.path.Traffic(netsim.Up), r.path.Traffic(netsim.Down)}
}

// forget drops from the NAT what was last used at a time that is stale. The caller holds the mutex.
func (r *Relay) forget(stale func(used time.Time) bool) {
	for _, f := range r.flows {
		if stale(f.used) {
			r.closeFlow(f)
		}
	}
	for c := range r.connections {
		c.forgotten = c.forgotten || stale(c.used)
	}
}

func (r *Relay) expired(used time.Time) bool {
	timeout := r.path.Conditions.NATTimeout
	return timeout > 0 && time.Since(used) >= timeout
}
