package showcase

import (
	"net"
	"slices"
	"sync"
)

// heldPackets is how many a cut link keeps, as a modem would. They wake a gateway that has come to try only rarely.
const heldPackets = 4

// Link is a gateway's way to the cloud. While it is cut, packets vanish both ways.
type Link struct {
	mutex sync.Mutex
	cut   bool
	held  []func()
}

// Up reports whether it is not cut.
func (l *Link) Up() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return !l.cut
}

// Set cuts or mends it.
func (l *Link) Set(up bool) {
	l.mutex.Lock()
	held := l.held
	l.cut, l.held = !up, nil
	l.mutex.Unlock()
	for _, send := range held {
		if up {
			send()
		}
	}
}

func (l *Link) listen(string) (net.PacketConn, error) {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	return cuttable{socket, l}, err
}

type cuttable struct {
	net.PacketConn
	link *Link
}

func (c cuttable) WriteTo(packet []byte, to net.Addr) (int, error) {
	if c.link.Up() {
		return c.PacketConn.WriteTo(packet, to)
	}
	packet = slices.Clone(packet)
	c.link.mutex.Lock()
	defer c.link.mutex.Unlock()
	send := func() { _, _ = c.PacketConn.WriteTo(packet, to) } // its socket may be closed by then
	c.link.held = append(c.link.held[max(0, len(c.link.held)+1-heldPackets):], send)
	return len(packet), nil
}

func (c cuttable) ReadFrom(packet []byte) (int, net.Addr, error) {
	for {
		if n, from, err := c.PacketConn.ReadFrom(packet); err != nil || c.link.Up() {
			return n, from, err
		}
	}
}
