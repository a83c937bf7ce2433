// Package limits shares one node's CPU and memory among its callers, so that none of them, and no
// crowd of them, starves the others. docs/limits.md states the figures.
package limits

import (
	"context"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/blinklist/blinklist/internal/monitor"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

const (
	// handshakesPerCore, a second, take about half of it. handshakeBurst fits quic-go's accept queue.
	handshakesPerCore, handshakeBurst = 250, 32

	bulkBytes, priorityBytes = 64 << 20, 16 << 20

	warningInterval, warningBurst = 10 * time.Second, 20
)

// Node holds a node's limits.
type Node struct {
	log         *slog.Logger
	maxGateways int
	gates       map[offload.Transport]*Gate
	// bulk also serves the history lane.
	bulk, priority *budget
	// handshakes is waited for only with the turn, so that a caller who leaves the queue uses none.
	handshakes    *rate.Limiter
	handshakeTurn chan struct{}
	checks        chan struct{}
	warnings      *rate.Limiter
	unsaid        atomic.Uint64

	mutex  sync.Mutex
	quotas map[uint64]*quota
	// seated counts the gateways that have a connection.
	seated int

	turnedAway struct{ unfit, crowded, displaced, full, reconnecting, slow atomic.Uint64 }
	heldBack   struct{ handshakes, connections, messages, segments, memory atomic.Uint64 }
}

// New returns the limits of a node, which takes no caller while unfit returns an error.
func New(maxGateways int, unfit func() error, log *slog.Logger) *Node {
	cores := runtime.GOMAXPROCS(0)
	n := &Node{
		log: log, maxGateways: maxGateways, quotas: map[uint64]*quota{}, checks: make(chan struct{}, cores),
		handshakes: rate.NewLimiter(rate.Limit(handshakesPerCore*cores), handshakeBurst), handshakeTurn: make(chan struct{}, 1),
		warnings: rate.NewLimiter(rate.Every(warningInterval), warningBurst),
	}
	n.bulk, n.priority = newBudget(n, bulkBytes), newBudget(n, priorityBytes)
	n.gates = map[offload.Transport]*Gate{offload.QUIC: newGate(n, unfit, false), offload.TCP: newGate(n, unfit, true)}
	return n
}

// Gate returns that of a transport. Each has its own, so a flood on one leaves the other open.
func (n *Node) Gate(transport offload.Transport) *Gate { return n.gates[transport] }

// Check runs the check of a segment, one for each core at a time, as each may unpack the largest.
func (n *Node) Check(check func() error) error {
	n.checks <- struct{}{}
	defer func() { <-n.checks }()
	return check()
}

// Warn logs what a caller can cause at will, unless there has been too much of that.
func (n *Node) Warn(message string, args ...any) {
	if !n.warnings.Allow() {
		n.unsaid.Add(1)
		return
	}
	if unsaid := n.unsaid.Swap(0); unsaid > 0 {
		args = append(args, "warnings_left_out", unsaid)
	}
	n.log.Warn(message, args...)
}

// await takes from a rate, and counts it if that means waiting. If not, it works even after ctx has ended.
func await(ctx context.Context, limit *rate.Limiter, amount int, waits *atomic.Uint64) error {
	taken := limit.ReserveN(time.Now(), amount)
	if delay := taken.Delay(); delay > 0 {
		if waits.Add(1); !wake.After(ctx, delay) {
			taken.Cancel()
			return context.Cause(ctx)
		}
	}
	return nil
}

// Collect adds the metrics.
func (n *Node) Collect(m monitor.Metrics) {
	away, held := &n.turnedAway, &n.heldBack
	for reason, count := range map[string]*atomic.Uint64{
		"unfit": &away.unfit, "crowded": &away.crowded, "displaced": &away.displaced,
		"full": &away.full, "reconnecting": &away.reconnecting, "slow": &away.slow,
	} {
		m.Counter("blinklist_cloud_turned_away_total", "Connections that a limit refused or ended.", float64(count.Load()), "reason", reason)
	}
	for limit, count := range map[string]*atomic.Uint64{
		"handshakes": &held.handshakes, "connections": &held.connections, "messages": &held.messages,
		"segments": &held.segments, "memory": &held.memory,
	} {
		m.Counter("blinklist_cloud_held_back_total", "Waits that a limit caused.", float64(count.Load()), "limit", limit)
	}
	for transport, gate := range n.gates {
		m.Gauge("blinklist_cloud_strangers", "Connections that are not yet known as a gateway's.", float64(gate.count()), "transport", string(transport))
	}
	for name, b := range map[string]*budget{"bulk": n.bulk, "priority": n.priority} {
		m.Gauge("blinklist_cloud_receiving_bytes", "Memory set aside for large segments on their way in.", float64(b.used.Load()), "budget", name)
	}
}
