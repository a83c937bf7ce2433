package netsim

import (
	"maps"
	"net"
	"net/netip"
	"time"
)

const firstPort, lastPort = 1024, 65535

// nat stands at the cloud's end of a link, so only the gateway's packets that have crossed keep a flow in its memory.
type nat struct {
	ip       net.IP
	opened   int
	mappings map[int]*mapping // by outside port
}

// mapping is a flow as the NAT knows it.
type mapping struct {
	outside *net.UDPAddr
	to      netip.Addr
	used    time.Time
	// socket is nil for TCP.
	socket *gatewaySocket
}

// open takes the ports in turn. A flow that still has the next one is forgotten.
func (n *nat) open(now time.Time, to netip.Addr, socket *gatewaySocket) *mapping {
	m := &mapping{&net.UDPAddr{IP: n.ip, Port: firstPort + n.opened%(lastPort-firstPort+1)}, to, now, socket}
	n.opened++
	n.mappings[m.outside.Port] = m
	return m
}

func (n *nat) knows(m *mapping, now time.Time, timeout time.Duration) bool {
	return m != nil && n.mappings[m.outside.Port] == m && (timeout <= 0 || now.Sub(m.used) < timeout)
}

func (n *nat) expire(now time.Time, timeout time.Duration) {
	if timeout > 0 {
		maps.DeleteFunc(n.mappings, func(_ int, m *mapping) bool { return !n.knows(m, now, timeout) })
	}
}
