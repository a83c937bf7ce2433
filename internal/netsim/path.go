package netsim

import (
	"math/rand/v2"
	"time"
)

// Direction is one of a link's two.
type Direction int

// Up is from the gateway to the cloud.
const (
	Up Direction = iota
	Down
)

// Back returns the other direction.
func (d Direction) Back() Direction { return 1 - d }

// Protocol is what a packet belongs to.
type Protocol int

// The protocols.
const (
	UDP Protocol = iota
	TCP
)

// HeaderBytes is what IPv4 and the protocol add to each payload. TCP has its timestamp option.
func (p Protocol) HeaderBytes() int {
	if p == TCP {
		return 52
	}
	return 28
}

const (
	// queueBytes is what may wait in each direction of a link with a rate. Later packets are dropped.
	queueBytes = 64 << 10
	// A segment's most is about what a 1280-byte tunnel leaves, and its least what IPv4's smallest MTU does.
	leastSegmentBytes, mostSegmentBytes = 16, 1200
	firstTimeout, longestTimeout        = 250 * time.Millisecond, 2 * time.Minute
)

// SegmentBytes is the most data that TCP puts in a packet.
func (c Conditions) SegmentBytes() int {
	if c.MTU <= 0 {
		return mostSegmentBytes
	}
	return min(max(c.MTU-TCP.HeaderBytes(), leastSegmentBytes), mostSegmentBytes)
}

// Timeout is how long TCP waits for an acknowledgement, when it has already waited in vain some times in a row.
func (c Conditions) Timeout(inVain int) time.Duration {
	return min(max(firstTimeout, 2*(c.Delay+c.Jitter))<<min(inVain, 10), longestTimeout)
}

// Fate is what becomes of a packet.
type Fate struct {
	// Copies is 0 for a lost packet, which has no times, and 2 for one that comes twice.
	Copies int
	// Leaves is when it is out of the link's queue.
	Leaves, Arrives time.Time
}

// Traffic counts what was put on one direction of a link. Bytes include headers, and the totals what was dropped.
type Traffic struct {
	Packets, Bytes               int64
	DroppedPackets, DroppedBytes int64
}

// Path decides the fate of a link's packets. It does no I/O and reads no clock, so the same seed and
// calls give the same fates. It is not safe for concurrent use.
type Path struct {
	// Conditions may change between two packets. Those under way keep their fates.
	Conditions Conditions
	ways       [2]way
}

// way is one direction. Each has its own random numbers, so that neither's packets change the other's fates.
type way struct {
	random  *rand.Rand
	inBurst bool
	// idleAt is when the queue will be empty, and latest when the last packet that kept its place arrives.
	idleAt, latest time.Time
	traffic        Traffic
}

// NewPath returns a path on which nothing is under way.
func NewPath(seed uint64, c Conditions) *Path {
	p := &Path{Conditions: c}
	seeds := rand.NewPCG(seed, 0)
	for i := range p.ways {
		p.ways[i].random = rand.New(rand.NewPCG(seeds.Uint64(), seeds.Uint64()))
	}
	return p
}

// Traffic returns the counts so far.
func (p *Path) Traffic(d Direction) Traffic { return p.ways[d].traffic }

// Carry puts a packet on the path at a time that is no earlier than the one before.
// The MTU stops only UDP, since TCP keeps to SegmentBytes.
func (p *Path) Carry(now time.Time, d Direction, protocol Protocol, payloadBytes int) Fate {
	c, w, size := &p.Conditions, &p.ways[d], payloadBytes+protocol.HeaderBytes()
	rate, cut := c.RateUp, c.NoUp
	if d == Down {
		rate, cut = c.RateDown, c.NoDown
	}
	filtered := protocol == TCP && c.NoTCP || protocol == UDP && (c.NoUDP || c.MTU > 0 && size > c.MTU)
	if cut || filtered || w.loses(c.Loss, c.Burst) || rate > 0 && w.idleAt.Sub(now) > timeToSend(queueBytes, rate) {
		p.Drop(d, protocol, payloadBytes)
		return Fate{}
	}
	w.traffic.Packets++
	w.traffic.Bytes += int64(size)

	fate, sending := Fate{Copies: 1, Leaves: now}, timeToSend(size, rate)
	if rate > 0 {
		w.idleAt = later(w.idleAt, now).Add(sending)
		fate.Leaves = w.idleAt
	}
	fate.Arrives = later(w.latest, w.jittered(fate.Leaves.Add(c.Delay), c.Jitter))
	if w.chance(c.Reorder) {
		// It is held for long enough that the next two of its size get past, and a random while more.
		fate.Arrives = fate.Arrives.Add(2*sending + time.Millisecond + w.upTo(c.Delay/4+c.Jitter))
	} else {
		w.latest = fate.Arrives
	}
	if w.chance(c.Duplicate) {
		fate.Copies = 2
	}
	return fate
}

// jittered delivers in whole frames where the jitter allows, as a radio does. So packets of many links
// arrive at one instant, which lets a simulation use all CPUs.
func (w *way) jittered(earliest time.Time, jitter time.Duration) time.Time {
	const frame = 10 * time.Millisecond
	if jitter < frame {
		return earliest.Add(w.upTo(jitter))
	}
	return earliest.Add(frame + w.upTo(jitter-frame)).Truncate(frame)
}

// Drop counts a packet that was lost for a reason that the path doesn't know.
func (p *Path) Drop(d Direction, protocol Protocol, payloadBytes int) {
	t, size := &p.ways[d].traffic, int64(payloadBytes+protocol.HeaderBytes())
	t.Packets, t.Bytes = t.Packets+1, t.Bytes+size
	t.DroppedPackets, t.DroppedBytes = t.DroppedPackets+1, t.DroppedBytes+size
}

// loses takes a step of Gilbert's model, in which a burst loses every packet and the rest lose none.
func (w *way) loses(share, burst float64) bool {
	if burst <= 1 || share <= 0 || share >= 1 {
		w.inBurst = false
		return w.chance(share)
	}
	// A share too large for bursts of this length makes them longer.
	ends := min(1/burst, (1-share)/share)
	if w.inBurst {
		w.inBurst = !w.chance(ends)
	} else {
		w.inBurst = w.chance(ends * share / (1 - share))
	}
	return w.inBurst
}

func (w *way) chance(share float64) bool { return share > 0 && w.random.Float64() < share }

func (w *way) upTo(most time.Duration) time.Duration {
	if most <= 0 {
		return 0
	}
	return time.Duration(w.random.Int64N(int64(most)))
}

func timeToSend(bytes int, rate int64) time.Duration {
	if rate <= 0 {
		return 0
	}
	return time.Duration(bytes) * time.Second / time.Duration(rate)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
