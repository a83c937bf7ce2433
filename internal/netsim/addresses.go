package netsim

import (
	"net"
	"net/netip"
	"slices"
)

// Name makes a host:port stand for some IP:ports. The cloud answers at each that has no node of its own.
// Any other name stands for CloudAddress.
func (n *Network) Name(address string, ips ...string) {
	var resolved []net.Addr
	for _, ip := range ips {
		resolved = append(resolved, net.UDPAddrFromAddrPort(netip.MustParseAddrPort(ip)))
	}
	n.names.Store(address, resolved)
}

// CutOff drops all packets to and from an IP:port's machine without a word, until heal is called.
func (n *Network) CutOff(ip string) (heal func()) {
	machine := netip.MustParseAddrPort(ip).Addr()
	n.cut.Store(machine, true)
	return func() { n.cut.Delete(machine) }
}

func (n *Network) reaches(ip netip.Addr) bool {
	_, cut := n.cut.Load(ip)
	return !cut
}

func (n *Network) resolve(address string) []net.Addr {
	if resolved, named := n.names.Load(address); named {
		return slices.Clone(resolved.([]net.Addr))
	}
	if ip, err := netip.ParseAddrPort(address); err == nil {
		return []net.Addr{net.UDPAddrFromAddrPort(ip)}
	}
	return []net.Addr{cloudAddress}
}

func ipOf(address net.Addr) netip.Addr {
	udp, _ := address.(*net.UDPAddr)
	return udp.AddrPort().Addr().Unmap()
}
