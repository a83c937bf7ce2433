package netsim

import (
	"bytes"
	"net"
	"net/netip"
	"sync/atomic"
	"time"
)

// inboxPackets is how many may be unread or on their way to one socket. Later ones are dropped.
const inboxPackets = 1 << 16

type datagram struct {
	data []byte
	from *net.UDPAddr
}

// udpSocket is the receiving half of a socket, which is the same on both sides.
type udpSocket struct {
	node   *node
	inbox  *Queue[datagram]
	closed *atomic.Bool
}

func newUDPSocket(n *node) udpSocket {
	return udpSocket{n, NewQueue[datagram](inboxPackets), new(atomic.Bool)}
}

func (s udpSocket) deliver(fate Fate, data []byte, from *net.UDPAddr) {
	packet := datagram{bytes.Clone(data), from}
	for range fate.Copies {
		s.inbox.Put(fate.Arrives, packet)
	}
}

func (s udpSocket) ReadFrom(buffer []byte) (int, net.Addr, error) {
	for {
		packet, err := s.inbox.Take()
		if err != nil {
			return 0, nil, err
		}
		if s.node.present() {
			return copy(buffer, packet.data), packet.from, nil
		}
	}
}

func (s udpSocket) Close() error {
	s.closed.Store(true)
	s.inbox.Close()
	return nil
}

func (s udpSocket) SetReadDeadline(at time.Time) error {
	s.inbox.setDeadline(at)
	return nil
}

func (s udpSocket) SetDeadline(at time.Time) error { return s.SetReadDeadline(at) }
func (udpSocket) SetWriteDeadline(time.Time) error { return nil } // a write never waits

// Without these two, QUIC logs a warning.
func (udpSocket) SetReadBuffer(int) error  { return nil }
func (udpSocket) SetWriteBuffer(int) error { return nil }

type gatewaySocket struct {
	udpSocket
	link    *Link
	mapping *mapping
}

// LocalAddr is that of a socket that is bound to no address. Only the NAT's has a meaning.
func (*gatewaySocket) LocalAddr() net.Addr { return &net.UDPAddr{IP: net.IPv4zero} }

func (s *gatewaySocket) ReadFrom(buffer []byte) (int, net.Addr, error) {
	n, from, err := s.udpSocket.ReadFrom(buffer)
	if err == nil {
		s.link.metered.Add(int64(n + UDP.HeaderBytes()))
	}
	return n, from, err
}

func (s *gatewaySocket) WriteTo(data []byte, to net.Addr) (int, error) {
	if s.closed.Load() {
		return 0, net.ErrClosed
	}
	if s.node.present() {
		s.send(data, ipOf(to))
	}
	return len(data), nil
}

func (s *gatewaySocket) send(data []byte, to netip.Addr) {
	l := s.link
	l.mutex.Lock()
	defer l.mutex.Unlock()
	now := time.Now()
	l.metered.Add(int64(len(data) + UDP.HeaderBytes()))
	fate := l.carry(now, Up, UDP, len(data), true)
	if fate.Copies == 0 {
		return
	}
	if !l.knows(s.mapping, now) {
		s.mapping = l.nat.open(now, to, s)
	}
	s.mapping.used = now
	if cloud := l.network.cloudAt(to); cloud.present() && l.network.reaches(to) {
		if socket := cloud.socket.Load(); socket != nil {
			socket.deliver(fate, data, s.mapping.outside)
		}
	}
}

type cloudSocket struct {
	udpSocket
	network *Network
}

func (*cloudSocket) LocalAddr() net.Addr { return cloudAddress }

func (s *cloudSocket) WriteTo(data []byte, to net.Addr) (int, error) {
	if s.closed.Load() {
		return 0, net.ErrClosed
	}
	if address, ok := to.(*net.UDPAddr); ok && s.node.present() {
		if link := s.network.linkAt(address); link != nil {
			link.sendDown(data, address.Port)
		}
	}
	return len(data), nil
}

// sendDown bills a packet for a closed socket too, as it still reaches the machine.
func (l *Link) sendDown(data []byte, port int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	now, m := time.Now(), l.nat.mappings[port]
	known := l.passes(m, now) && m.socket != nil
	if known {
		m.used = now
	}
	if fate := l.carry(now, Down, UDP, len(data), known && m.socket.node.present()); fate.Copies > 0 {
		m.socket.deliver(fate, data, cloudAddress)
	}
}
