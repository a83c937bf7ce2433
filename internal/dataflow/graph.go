// Package dataflow runs a plan.Graph. Rows and retractions go in, and the changes to the result come
// out. Whatever the order and batches of its input, the result is in the end that of all rows at once.
// It reads no clock, and gateways, the cloud and local runs all use it.
package dataflow

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/statecodec"
)

const never = keyed.Never

// Config says how a graph runs.
type Config struct {
	// Waits holds a result back until the watermark says that it is final. Otherwise it shows early.
	Waits bool
	// Split says that the Local graphs of its feeds run elsewhere. Push then takes their results.
	Split bool
	// StateTTL is that of plan.Settings.
	StateTTL time.Duration
	// Output takes changes to the result. It may keep nothing of a batch.
	Output func(*column.Batch)
	Reject func(kind rejects.Kind, reason string)
}

// Graph is one running plan.Graph.
type Graph struct {
	Config
	feeds []*plan.Query
	reads []read
	// stateful has an operator after those that feed it.
	stateful  []stateful
	stores    []keyed.Saved
	enrichers []*enrich

	// time is that of the flush in progress or the last one, and closed is Closed as the last one left it.
	time   keyed.Time
	closed int64
	ended  bool
	// finished are the feeds that will have no more rows.
	finished []plan.Read
	// pane is that of the batch in hand.
	pane int64
	// abandoned, if not nil, says that no one wants the result any more. A join asks at each row, as one batch can give billions.
	abandoned func() bool
}

type read struct {
	*plan.Read
	next func(*column.Batch)
}

// stateful is an operator that holds rows.
type stateful interface {
	push(input int, b *column.Batch)
	// flush passes on what its rows and the graph's time have changed.
	flush()
	// unsettled returns the bytes that it holds outside its stores.
	unsettled() int
}

// New returns a graph that has had no rows.
func New(p *plan.Graph, config Config) *Graph {
	g := &Graph{Config: config, feeds: p.Feeds, time: keyed.Time{Mark: math.MinInt64, Closed: math.MinInt64}, closed: math.MinInt64}
	g.build(p.Root, config.Waits, func(b *column.Batch) { g.Output(b) })
	return g
}

func (g *Graph) build(n *plan.Node, waits bool, next func(*column.Batch)) {
	if feed := plan.LocalFeed(g.feeds, n); feed >= 0 && g.Split {
		g.reads = append(g.reads, read{&plan.Read{Feed: feed}, next})
		return
	}
	var op stateful
	push, base := func(_ int, b *column.Batch) { next(b) }, node{g, n, newOutlet(n.Columns, next), waits}
	switch p := n.Operation.(type) {
	case *plan.Read:
		g.reads = append(g.reads, read{p, next})
	case *plan.Transform:
		t := operator.NewTransform(p)
		push = func(_ int, b *column.Batch) { t.Apply(b, g.report, next) }
	case *plan.Aggregate:
		op = newAggregate(base, p)
	case *plan.Join:
		op = newJoin(base, p)
	case *plan.Rank:
		op = newRank(base, p)
	case *plan.Sequence:
		op = newSequencer(base, p)
	case *plan.Hold:
		op, waits = newHold(base, p), false
	case *plan.Twins:
		op, waits = newTwins(base, p), false
	case *plan.Enrich:
		op = newEnrich(base, p)
	}
	if op != nil {
		push = op.push
	}
	for i, input := range n.Inputs {
		g.build(input, waits, func(b *column.Batch) { push(i, b) })
	}
	if op != nil {
		g.stateful = append(g.stateful, op)
	}
}

// Push takes in a batch of a feed's Shipped columns, all of one pane, and keeps none of its memory.
func (g *Graph) Push(feed int, pane int64, b *column.Batch) {
	g.pane = pane
	g.push(plan.Read{Feed: feed}, b)
}

func (g *Graph) push(from plan.Read, b *column.Batch) {
	for _, r := range g.reads {
		if *r.Read == from && b.Len > 0 {
			r.next(b)
		}
	}
}

// Finish follows a feed's last Push. A join then needn't keep rows for it to match.
func (g *Graph) Finish(feed int) { g.finished = append(g.finished, plan.Read{Feed: feed}) }

// isFinished reports whether a node is sure to give no more rows.
func (g *Graph) isFinished(n *plan.Node) bool {
	switch p := n.Operation.(type) {
	case *plan.Read:
		return slices.Contains(g.finished, *p)
	case *plan.Transform:
		return g.isFinished(n.Inputs[0])
	default:
		return false
	}
}

// Flush brings the result up to date with all that has been pushed, and with the time.
func (g *Graph) Flush(t keyed.Time) {
	if !g.Waits { // forgotten state doesn't come back; only an alert's provisional time may have been wrong
		t.Closed = max(t.Closed, g.closed)
	}
	g.time = g.holdOpen(t)
	for _, op := range g.stateful {
		op.flush()
		if e, is := op.(*enrich); is && g.Waits { // nothing after it is final while rows wait in it
			g.time.Mark = min(g.time.Mark, e.earliestWaiting())
		}
	}
	g.closed = g.time.Closed
}

// Closed returns how far the flushes so far have closed time.
func (g *Graph) Closed() int64 { return g.closed }

// End is the last Flush, of an input that has ended. If it is also the first, no row is ever retracted.
func (g *Graph) End() {
	g.ended = true
	g.Flush(keyed.Time{Mark: never - 1, Closed: g.closed})
}

// NextDue returns a watermark before which a Flush with no new rows gives nothing, or keyed.Never.
func (g *Graph) NextDue() int64 {
	due := int64(never)
	for _, s := range g.stores {
		due = min(due, s.NextDue())
	}
	return due
}

// Size returns about the bytes held.
func (g *Graph) Size() (size int) {
	for _, s := range g.stores {
		size += s.Size()
	}
	for _, op := range g.stateful {
		size += op.unsettled()
	}
	return size
}

// Save follows a Flush, and adds what has changed since the last Save, or everything. Its keys are:
//
//	PREFIXclosed    JSON
//	PREFIXSTORE/KEY an entry of a store, which is numbered in the order of the plan
func (g *Graph) Save(put keyed.Put, prefix string, everything bool) {
	put(prefix+"closed", strconv.AppendInt(nil, g.closed, 10))
	for i, s := range g.stores {
		s.Save(put, prefix+strconv.Itoa(i)+"/", everything)
	}
}

// Evict follows a Flush, and is that of keyed.Saved.
func (g *Graph) Evict(to keyed.Shelter, prefix string, changedBefore int64) {
	for i, s := range g.stores {
		s.Evict(to, prefix+strconv.Itoa(i)+"/", changedBefore)
	}
}

// Evicted returns the bytes that Size leaves out.
func (g *Graph) Evicted() (size int) {
	for _, s := range g.stores {
		size += s.Evicted()
	}
	return size
}

// Restore takes in one value that Save wrote, given its key without the prefix.
func (g *Graph) Restore(key string, value []byte) error {
	if key == "closed" {
		return statecodec.Snapshot{key: value}.Get(key, &g.closed)
	}
	digits, key, _ := strings.Cut(key, "/")
	i, err := strconv.Atoi(digits)
	if err != nil || i < 0 || i >= len(g.stores) {
		return fmt.Errorf("%w: the state is of an operator that the query lacks", statecodec.ErrCorrupt)
	}
	return g.stores[i].Restore(key, value)
}

func (g *Graph) report(_ int, reason string) { g.Reject(rejects.Value, reason) }

// node is what the stateful operators have in common.
type node struct {
	*Graph
	plan *plan.Node
	out  *outlet
	// Waits is that of the Config, but for the operators beneath a hold or twins.
	Waits bool
}

func (n node) unsettled() int { return 0 }

// isClosed reports, and tells the user, that a row has come for state that is gone.
func (n node) isClosed(until int64) bool {
	if until <= n.closed {
		n.Reject(rejects.Late, "a row for "+rejects.SpellTime(until)+" was left out, as that time is closed")
	}
	return until <= n.closed
}

// expiry returns the time by which the keys that are made from an input expire, and their life or 0.
// A retraction must find the state that its row made. So that of rows which are updated has no life
// of its own, and that of rows which late data can revise lives on from when their time is closed.
func (n node) expiry(input int) (now, life int64) {
	switch n.plan.Inputs[input].Changes {
	case plan.Updates:
		return 0, 0
	case plan.Revises:
		return max(0, min(n.time.Now, n.time.Closed)), n.StateTTL.Microseconds()
	default:
		return n.time.Now, n.StateTTL.Microseconds()
	}
}
