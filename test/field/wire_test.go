package field

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/netsim"
)

const (
	latency = 40 * time.Millisecond
	// maxPayload is what a 1280-byte IPv6 tunnel leaves for UDP. Every test runs over such a path.
	maxPayload = 1232
	// On a path with no rate, packets take up to jitter longer and a share of them are overtaken.
	jitter, overtaken = time.Millisecond, 0.05
)

// wire is a link to the cloud, and a firewall in front of it.
type wire struct {
	*netsim.Link
	// flowLimit, if above zero, is how many packets to the cloud the firewall lets pass before it blocks that UDP flow.
	flowLimit atomic.Int64

	mutex sync.Mutex
	dials []time.Time
}

func (f *fleet) newWire() *wire {
	w := &wire{Link: f.network.NewLink(netsim.Conditions{Delay: latency, MTU: maxPayload + netsim.UDP.HeaderBytes()})}
	w.setRate(0)
	return w
}

func (w *wire) plug(machine *host.Host) (unplug func()) {
	unplug = w.Plug(machine)
	listen := machine.ListenUDP
	machine.ListenUDP = func(address string) (net.PacketConn, error) {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.dials = append(w.dials, time.Now())
		socket, err := listen(address)
		return &limitedFlow{PacketConn: socket, limit: &w.flowLimit}, err
	}
	return unplug
}

// udpDials returns the times at which the gateway opened a UDP socket.
func (w *wire) udpDials() []time.Time {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.Clone(w.dials)
}

// setRate sets the bytes a second of each direction, or lifts the limit with zero.
func (w *wire) setRate(rate int) {
	w.Change(func(c *netsim.Conditions) {
		c.RateUp, c.RateDown, c.Jitter, c.Reorder = int64(rate), int64(rate), 0, 0
		if rate == 0 {
			c.Jitter, c.Reorder = jitter, overtaken
		}
	})
}

func (w *wire) setDelay(oneWay time.Duration) {
	w.Change(func(c *netsim.Conditions) { c.Delay = oneWay })
}

func (w *wire) blockUDP(blocked bool) { w.Change(func(c *netsim.Conditions) { c.NoUDP = blocked }) }

// setShares sets the shares of packets that pass to and from the cloud. Unless one is zero, they must be equal.
func (w *wire) setShares(up, down float64) {
	w.Change(func(c *netsim.Conditions) { c.NoUp, c.NoDown, c.Loss = up == 0, down == 0, 1-max(up, down) })
}

func (w *wire) isCut() (cut bool) {
	w.Change(func(c *netsim.Conditions) { cut = c.NoUp })
	return cut
}

func (g *gateway) link(up, down float64) { g.wire.setShares(up, down) }

// breakAfter heals the link until some more bytes have crossed it.
func (g *gateway) breakAfter(bytes int) {
	broke := false
	g.wire.Watch(func(passed int, c *netsim.Conditions) {
		if bytes -= passed; bytes <= 0 && !broke {
			c.NoUp, c.NoDown, broke = true, true, true
		}
	})
	g.link(1, 1)
}

// linkBytes returns what has crossed the link in either direction, with headers.
func (g *gateway) linkBytes() int {
	usage := g.wire.Usage()
	return int(usage.Up.Bytes - usage.Up.DroppedBytes + usage.Down.Bytes - usage.Down.DroppedBytes)
}

func (g *gateway) billed() int { return int(g.wire.Usage().Billed) }

type limitedFlow struct {
	net.PacketConn
	limit *atomic.Int64
	sent  atomic.Int64
}

func (f *limitedFlow) blocked() bool {
	limit := f.limit.Load()
	return limit > 0 && f.sent.Load() > limit
}

func (f *limitedFlow) WriteTo(packet []byte, to net.Addr) (int, error) {
	if f.sent.Add(1); f.blocked() {
		return len(packet), nil
	}
	return f.PacketConn.WriteTo(packet, to)
}

func (f *limitedFlow) ReadFrom(packet []byte) (int, net.Addr, error) {
	for {
		if n, from, err := f.PacketConn.ReadFrom(packet); err != nil || !f.blocked() {
			return n, from, err
		}
	}
}
