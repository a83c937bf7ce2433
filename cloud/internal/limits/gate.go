package limits

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/blinklist/blinklist/offload"
)

const (
	maxStrangers = 512
	// From crowd strangers on, a caller must prove its address. So forged ones hold no more places than that.
	crowd = 64
	// maxLeaving bounds those that were displaced and still exist. QUIC can't end one whose hello is incomplete.
	maxLeaving = 3 * maxStrangers
	// grace is how long a stranger is safe from its equals once its handshake has begun. Were it
	// displaced at once, a crowd would only ever begin handshakes.
	grace = 5 * time.Second
)

var errDisplaced = errors.New("another caller took its place")

// Gate is an offload.Gate. It holds the strangers of one transport: connections that have not yet
// shown themselves to be a gateway's. One network may have all the places, as a fleet behind a
// carrier's NAT needs to, but only while no other network wants one.
type Gate struct {
	node  *Node
	unfit func() error
	// dropsSilent says that a caller can be ended before its hello.
	dropsSilent bool

	mutex     sync.Mutex
	strangers []*stranger // oldest first
	networks  map[netip.Prefix]*network
	leaving   int
}

type network struct {
	prefix    netip.Prefix
	strangers int
}

// stranger is an offload.Pass.
type stranger struct {
	gate     *Gate
	from     *network
	life     context.Context
	displace context.CancelCauseFunc

	// It is safe from its equals while it waits, and until safeUntil.
	waits     bool
	safeUntil time.Time
	returned  bool
}

func newGate(node *Node, unfit func() error, dropsSilent bool) *Gate {
	return &Gate{node: node, unfit: unfit, dropsSilent: dropsSilent, networks: map[netip.Prefix]*network{}}
}

// prefixOf gives an IPv4 address, or the /48 of an IPv6 one, all of which one site may own.
func prefixOf(address net.Addr) netip.Prefix {
	var ip netip.Addr
	if known, ok := address.(interface{ AddrPort() netip.AddrPort }); ok {
		ip = known.AddrPort().Addr().Unmap()
	}
	prefix, _ := ip.Prefix(min(ip.BitLen(), 48)) // that length is in range
	return prefix
}

func (g *Gate) count() int {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return len(g.strangers)
}

// Crowded implements offload.Gate.
func (g *Gate) Crowded() bool { return g.count() >= crowd }

// Admit implements offload.Gate.
func (g *Gate) Admit(address net.Addr) (offload.Pass, bool) {
	if g.unfit() != nil {
		g.node.turnedAway.unfit.Add(1)
		return nil, false
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	prefix := prefixOf(address)
	from := g.networks[prefix]
	if from == nil {
		from = &network{prefix: prefix}
	}
	if len(g.strangers) == maxStrangers {
		victim := g.victim(from)
		if victim == nil || g.leaving == maxLeaving {
			g.node.turnedAway.crowded.Add(1)
			return nil, false
		}
		g.node.turnedAway.displaced.Add(1)
		g.remove(victim)
		g.leaving++
		victim.displace(errDisplaced)
	}
	s := &stranger{gate: g, from: from, waits: !g.dropsSilent}
	s.life, s.displace = context.WithCancelCause(context.Background())
	g.strangers, g.networks[prefix] = append(g.strangers, s), from
	from.strangers++
	return s, true
}

// victim returns who must give way to a newcomer, if anyone. It is of the largest network that has
// one: the oldest that lingers, or else the newest, on which the least has been spent.
func (g *Gate) victim(newcomer *network) (victim *stranger) {
	now, victimLingers := time.Now(), false
	for _, s := range g.strangers {
		lingers, size := !s.waits && !now.Before(s.safeUntil), s.from.strangers
		mustYield := size > newcomer.strangers+1 || lingers && size >= newcomer.strangers
		if mustYield && (victim == nil || size > victim.from.strangers || size == victim.from.strangers && !victimLingers) {
			victim, victimLingers = s, lingers
		}
	}
	return victim
}

func (g *Gate) remove(s *stranger) {
	g.strangers = slices.DeleteFunc(g.strangers, func(other *stranger) bool { return other == s })
	if s.from.strangers--; s.from.strangers == 0 {
		delete(g.networks, s.from.prefix)
	}
}

func (s *stranger) Displaced() context.Context { return s.life }

func (s *stranger) AwaitTurn(ctx context.Context) error {
	s.protect(true)
	defer s.protect(false)
	node := s.gate.node
	select {
	case node.handshakeTurn <- struct{}{}:
		defer func() { <-node.handshakeTurn }()
	case <-s.life.Done():
		return errDisplaced
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return await(ctx, node.handshakes, 1, &node.heldBack.handshakes)
}

func (s *stranger) protect(waits bool) {
	s.gate.mutex.Lock()
	defer s.gate.mutex.Unlock()
	s.waits, s.safeUntil = waits, time.Now().Add(grace)
}

func (s *stranger) Return() {
	g := s.gate
	g.mutex.Lock()
	defer g.mutex.Unlock()
	switch {
	case s.returned:
	case s.life.Err() != nil:
		g.leaving--
	default:
		g.remove(s)
	}
	s.returned = true
}
