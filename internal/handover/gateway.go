// Package handover runs a feed's Local graph, whose state has one owner at any place in a gateway's
// log: the gateway, which then ships results, or the cloud, which gets the rows. A graph's result is a
// function of its rows and its watermark, so both give the same. It does no I/O and reads no clock.
package handover

import (
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/dataflow"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// stepBytes bounds the data of a step, but for one row that is larger, or a twin's second.
const stepBytes = 64 << 10

// Reject is told of each problem.
type Reject func(kind rejects.Kind, origin int, reason string)

// work is what both owners have.
type work struct {
	feed     *plan.Query
	settings *plan.Settings
	config   dataflow.Config
	graph    *dataflow.Graph
}

func (w *work) reset() { w.graph = dataflow.New(w.feed.Local, w.config) }

func (w *work) push(pane int64, b *column.Batch) {
	w.graph.Push(slices.Index(w.feed.Owner.Graph.Feeds, w.feed), pane, b)
}

// closed returns the time before which a watermark lets no row in.
func (w *work) closed(mark int64) int64 {
	if mark == watermark.None {
		return mark
	}
	return mark - w.settings.KeyedLateness.Microseconds()
}

func (w *work) flush(mark, now int64) {
	w.graph.StateTTL = w.settings.StateTTL
	w.graph.Flush(keyed.Time{Mark: mark, Closed: w.closed(mark), Now: now})
}

// Gateway is a gateway's side of one feed.
type Gateway struct {
	work
	reject  Reject
	partial *operator.Partial
	results changes
	// steps go first in the next seal.
	steps [][]byte
	// recall is nil unless it is taking the state back.
	recall *recall
	gatewayState
}

type gatewayState struct {
	// Away is the ticket under which the cloud owns the state, or zero.
	Away uint64 `json:"away,omitempty"`
	// Mark is the highest watermark so far, and Told the last that the cloud's state was brought to.
	Mark int64 `json:"mark"`
	Told int64 `json:"told"`
}

// NewGateway returns the owner of an empty state.
func NewGateway(feed *plan.Query, settings plan.Settings, reject Reject) *Gateway {
	g := &Gateway{reject: reject, partial: operator.NewPartial(feed), gatewayState: gatewayState{Mark: watermark.None, Told: watermark.None}}
	g.work = work{feed: feed, settings: &settings, config: dataflow.Config{
		Output: g.results.add, Reject: func(kind rejects.Kind, reason string) { reject(kind, -1, feed.Owner.Name+": "+reason) },
	}}
	g.reset()
	return g
}

// IsAway reports whether the cloud owns the state.
func (g *Gateway) IsAway() bool { return g.Away != 0 }

// Push takes in a table's rows. Call Advance after it. Which rows are late is decided here, whoever
// owns the state, so that no move and no outage changes the answer.
func (g *Gateway) Push(rows *column.Batch) {
	times, closed := rows.Columns[g.feed.Source.EventTime], g.closed(g.Mark)
	g.partial.PushIf(rows, func(origin int, reason string) { g.reject(rejects.Value, origin, reason) }, func(row int) bool {
		if times.Ints[row] < closed {
			g.reject(rejects.Late, rows.Origin(row), fmt.Sprintf("%s left out a row of %s, more than %s behind the gateway's watermark; raise gateway.key.lateness",
				g.feed.Owner.Name, rejects.SpellTime(times.Ints[row]), g.settings.KeyedLateness))
		}
		return times.Ints[row] >= closed
	})
}

// Advance takes in the watermark that the gateway would report.
func (g *Gateway) Advance(mark, now int64) {
	if g.Mark = max(g.Mark, mark); !g.IsAway() {
		g.partial.Flush(stepBytes, g.push)
		g.flush(g.Mark, now)
	}
}

// NextDue returns a watermark before which Advance has no result without rows, or keyed.Never.
func (g *Gateway) NextDue() int64 { return g.graph.NextDue() }

// StateSize returns the bytes of the state that it owns.
func (g *Gateway) StateSize() int { return g.graph.Size() }

// Size returns the bytes that a seal would free. It is 0 only if nothing waits for one.
func (g *Gateway) Size() int {
	size := g.partial.Size() + g.results.bytes
	for _, step := range g.steps {
		size += len(step)
	}
	return size
}

func (g *Gateway) queue(step offload.Step) { g.steps = append(g.steps, step.Encode()) }

func (g *Gateway) queueResults() {
	g.results.flush(g.feed, func(b *column.Batch) { g.queue(offload.Step{Kind: offload.Results, Data: b.Encode()}) })
}

// Seal returns the encoded steps since the last call.
func (g *Gateway) Seal() [][]byte {
	if g.queueResults(); g.IsAway() && (g.partial.Size() > 0 || g.Mark > g.Told) {
		g.partial.Flush(stepBytes, func(pane int64, b *column.Batch) {
			step := offload.Step{Kind: offload.Input, Ticket: g.Away, Value: pane, Data: b.Encode()}
			g.queue(step)
			g.copyForRecall(step)
		})
		g.Told = g.Mark
		g.queue(offload.Step{Kind: offload.Advance, Ticket: g.Away, Value: g.Mark})
	}
	steps := g.steps
	g.steps = nil
	return steps
}

// HandOver gives the state to the cloud. A seal and then a checkpoint must follow at once: a restart
// between those two finds the state still here, and the cloud's copy is never used.
func (g *Gateway) HandOver(ticket uint64) {
	g.queueResults()
	snapshot, offset := g.graph.Export(1)[0], 0
	for piece := range slices.Chunk(snapshot, stepBytes) {
		g.queue(offload.Step{Kind: offload.State, Ticket: ticket, Value: int64(offset), Data: piece})
		offset += len(piece)
	}
	g.queue(offload.Step{Kind: offload.State, Ticket: ticket, Value: int64(offset)})
	g.Away, g.Told = ticket, g.Mark
	g.reset()
}

// Save follows a seal, and adds the state to a snapshot under keys that start with key.
func (g *Gateway) Save(into statecodec.Snapshot, key string) {
	into.Put(key, g.gatewayState)
	g.graph.SaveWhole(into, key)
}

// Load restores a new Gateway from what Save wrote, if anything.
func (g *Gateway) Load(from statecodec.Snapshot, key string) error {
	if err := from.Get(key, &g.gatewayState); err != nil {
		return err
	}
	return g.graph.LoadWhole(from, key)
}
