package netsim

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/blinklist/blinklist/internal/host"
)

// CloudAddress is what a gateway gives as its cloud's address.
const CloudAddress = "127.0.0.1:7400"

var cloudAddress = net.UDPAddrFromAddrPort(netip.MustParseAddrPort(CloudAddress))

// Network joins a cloud to any number of links, in memory. Under testing/synctest, make it inside the bubble.
type Network struct {
	// clouds has the *node at each netip.Addr. That at the zero Addr answers at all others.
	clouds sync.Map
	// names has the []net.Addr of each host:port, and cut each netip.Addr that is cut off.
	names, cut sync.Map

	mutex sync.RWMutex
	seeds *rand.PCG
	// links has each link under the outside address of its NAT.
	links  map[netip.Addr]*Link
	lastIP netip.Addr
}

// node is a machine, from when it is plugged in. Only a cloud's has a socket and a listener here.
type node struct {
	ip       netip.Addr
	gone     atomic.Bool
	socket   atomic.Pointer[cloudSocket]
	listener atomic.Pointer[tcpListener]
}

func (n *node) unplug()       { n.gone.Store(true) }
func (n *node) present() bool { return n != nil && !n.gone.Load() }

// New returns a network with nothing on it. A link's random numbers depend on the seed and on how many were made before it.
func New(seed uint64) *Network {
	return &Network{seeds: rand.NewPCG(seed, 0), links: map[netip.Addr]*Link{}, lastIP: netip.AddrFrom4([4]byte{127, 1, 0, 0})}
}

// PlugCloud gives a machine the cloud's address, whichever it asks for, by setting its ListenUDP and ListenTCP.
// After unplug, its sockets send and get nothing more, and nor do those that it opens later.
// Unplug never blocks, and any goroutine may call it, any number of times.
func (n *Network) PlugCloud(machine *host.Host) (unplug func()) { return n.plug(netip.Addr{}, machine) }

// PlugNode is PlugCloud for one IP:port only.
func (n *Network) PlugNode(ip string, machine *host.Host) (unplug func()) {
	return n.plug(netip.MustParseAddrPort(ip).Addr(), machine)
}

// cloudAt returns nil if nothing has been plugged in for an address.
func (n *Network) cloudAt(ip netip.Addr) *node {
	for _, key := range [...]netip.Addr{ip, {}} {
		if cloud, found := n.clouds.Load(key); found {
			return cloud.(*node)
		}
	}
	return nil
}

func (n *Network) plug(ip netip.Addr, machine *host.Host) (unplug func()) {
	cloud := &node{ip: ip}
	machine.ListenUDP = func(string) (net.PacketConn, error) {
		socket := &cloudSocket{udpSocket: newUDPSocket(cloud), network: n}
		cloud.socket.Store(socket)
		return socket, nil
	}
	machine.ListenTCP = func(string) (net.Listener, error) {
		listener := &tcpListener{node: cloud}
		cloud.listener.Store(listener)
		return listener, nil
	}
	n.clouds.Store(ip, cloud)
	return cloud.unplug
}

// NewLink returns one gateway's path to the cloud.
func (n *Network) NewLink(c Conditions) *Link {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.lastIP = n.lastIP.Next()
	link := &Link{network: n, path: NewPath(n.seeds.Uint64(), c), nat: nat{ip: n.lastIP.AsSlice(), mappings: map[int]*mapping{}}}
	n.links[n.lastIP] = link
	return link
}

// linkAt returns nil if no link has the address.
func (n *Network) linkAt(address *net.UDPAddr) *Link {
	n.mutex.RLock()
	defer n.mutex.RUnlock()
	return n.links[address.AddrPort().Addr().Unmap()]
}
