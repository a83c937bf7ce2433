package netsim

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/internal/host"
)

// Link is one gateway's path to the cloud, through a NAT. It is safe for concurrent use.
type Link struct {
	network *Network
	gateway atomic.Pointer[node]
	metered atomic.Int64

	// mutex also guards the link's sockets, and both ends of its TCP connections.
	mutex    sync.Mutex
	path     *Path
	nat      nat
	received int64
	watcher  func(bytes int, c *Conditions)
}

// Usage is what a link has carried, with IP, UDP and TCP headers.
type Usage struct {
	// Billed is all that the gateway sent and all that reached it, with TCP's retransmissions and
	// acknowledgements. A packet counts from when it sets out.
	Billed int64
	// Metered is the part of that which a gateway can know, and its link budget caps. It leaves out TCP's
	// retransmissions, the headers that a small MTU adds, and whatever the gateway never reads.
	Metered  int64
	Up, Down Traffic
}

// Plug puts a machine on the link, by setting its ListenUDP, ResolveUDP and DialTCP. Every address leads
// to the cloud, unless it is cut off. Unplug is like that of PlugCloud.
func (l *Link) Plug(machine *host.Host) (unplug func()) {
	gateway := &node{}
	machine.ListenUDP = func(string) (net.PacketConn, error) {
		return &gatewaySocket{udpSocket: newUDPSocket(gateway), link: l}, nil
	}
	machine.ResolveUDP = func(_ context.Context, address string) ([]net.Addr, error) { return l.network.resolve(address), nil }
	machine.DialTCP = func(ctx context.Context, address string) (net.Conn, error) {
		return l.dial(ctx, gateway, ipOf(l.network.resolve(address)[0]))
	}
	l.gateway.Store(gateway)
	return gateway.unplug
}

// Set applies to the packets that are sent from now on.
func (l *Link) Set(c Conditions) { l.Change(func(old *Conditions) { *old = c }) }

// Change is Set for a part of the conditions. The function must not use the link.
func (l *Link) Change(change func(*Conditions)) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.nat.expire(time.Now(), l.path.Conditions.NATTimeout) // a longer timeout brings no flow back
	change(&l.path.Conditions)
}

// Watch has a function called after each packet that passes, so that it can change the conditions at
// an exact point in the traffic. It replaces the one before, and must not use the link.
func (l *Link) Watch(watcher func(bytes int, c *Conditions)) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.watcher = watcher
}

// Rebind makes the NAT forget every flow. UDP goes on from a new outside port, and replies to the old
// one vanish. TCP connections die without a word.
func (l *Link) Rebind() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	clear(l.nat.mappings)
}

// Usage returns the counts since the link was made.
func (l *Link) Usage() Usage {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	up := l.path.Traffic(Up)
	return Usage{Billed: up.Bytes + l.received, Metered: l.metered.Load(), Up: up, Down: l.path.Traffic(Down)}
}

func (l *Link) knows(m *mapping, now time.Time) bool {
	return l.nat.knows(m, now, l.path.Conditions.NATTimeout)
}

// passes reports whether a flow's packets have a way to go.
func (l *Link) passes(m *mapping, now time.Time) bool {
	return l.knows(m, now) && l.network.reaches(m.to)
}

// carry sends a packet that is lost for sure unless it has a way to go. The caller holds the mutex.
func (l *Link) carry(now time.Time, d Direction, protocol Protocol, payloadBytes int, hasWay bool) Fate {
	if !hasWay {
		l.path.Drop(d, protocol, payloadBytes)
		return Fate{}
	}
	fate, size := l.path.Carry(now, d, protocol, payloadBytes), payloadBytes+protocol.HeaderBytes()
	if d == Down {
		l.received += int64(fate.Copies * size)
	}
	if fate.Copies > 0 && l.watcher != nil {
		l.watcher(size, &l.path.Conditions)
	}
	return fate
}
