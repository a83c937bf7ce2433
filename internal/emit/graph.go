package emit

import (
	"cmp"
	"fmt"
	"math"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/dataflow"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/statecodec"
)

// Graph runs a query that has a plan.Graph. Its results wait for the watermark of all its tables.
type Graph struct {
	query    *plan.Query
	out      Output
	maxBytes int
	graph    *dataflow.Graph
	inputs   []Input
	// marks has each feed's watermark.
	marks   []int64
	changes *Changelog
}

// NewGraph returns a query that holds at most about maxBytes of state. newInput gives each feed an empty input.
func NewGraph(query *plan.Query, settings plan.Settings, newInput func(*plan.Query) Input, maxBytes int, out Output) *Graph {
	g := &Graph{query: query, out: out, maxBytes: maxBytes, changes: NewChangelog(query, func(_, _ int64) bool { return true }, out.Rows)}
	g.graph = dataflow.New(query.Graph, dataflow.Config{
		Waits: true, StateTTL: settings.StateTTL, Output: g.changes.Apply,
		Reject: func(kind rejects.Kind, reason string) { out.Reject(kind, -1, query.Name+": "+reason) },
	})
	for _, feed := range query.Graph.Feeds {
		g.inputs, g.marks = append(g.inputs, newInput(feed)), append(g.marks, math.MinInt64)
	}
	return g
}

// FeedInlet is where one table's rows enter a Graph.
type FeedInlet struct {
	*Graph
	feed   int
	report func(origin int, reason string)
}

// Inlet returns where the rows of one feed's table go. Their own problems are passed to report.
func (g *Graph) Inlet(feed int, report func(origin int, reason string)) FeedInlet {
	return FeedInlet{g, feed, report}
}

// Push is that of an Inlet.
func (in FeedInlet) Push(rows *column.Batch) {
	if in.graph.Size() > in.maxBytes && rows.Len > 0 {
		in.out.Reject(rejects.Alert, -1, fmt.Sprintf("%s left out %d rows, as its state fills its %d bytes of memory; "+
			"use fewer keys, set table.exec.state.ttl, or raise the memory budget", in.query.Name, rows.Len, in.maxBytes))
		return
	}
	input := in.inputs[in.feed]
	if input.Push(rows, in.report); !in.query.Graph.Feeds[in.feed].Aggregates || input.Size() > finiteFlushBytes {
		in.drain(in.feed)
	}
}

// Finish follows the table's last row.
func (in FeedInlet) Finish() {
	in.drain(in.feed)
	in.graph.Finish(in.feed)
}

func (g *Graph) drain(feed int) {
	g.inputs[feed].Flush(flushBytes, func(pane int64, b *column.Batch) { g.graph.Push(feed, pane, b) })
}

// Advance is that of an Inlet.
func (in FeedInlet) Advance(at Progress) {
	if in.marks[in.feed] = at.Mark; at.Idle {
		in.marks[in.feed] = never
	}
	t := keyed.Time{Mark: never, Closed: math.MinInt64, Now: at.Now}
	for i, feed := range in.query.Graph.Feeds {
		if in.drain(i); feed.Window != nil {
			t.Mark = min(t.Mark, in.marks[i])
		}
	}
	switch {
	case t.Mark == never:
		t.Mark = math.MinInt64
	case in.graph.Size() > in.maxBytes: // corrections matter less than the next rows
		t.Closed = t.Mark
	case t.Mark != math.MinInt64:
		t.Closed = t.Mark - minLateness
	}
	in.graph.Flush(t)
	in.changes.Flush(t)
}

// NextEnd is that of an Inlet.
func (in FeedInlet) NextEnd() (int64, bool) {
	due := in.graph.NextDue()
	return due, due != never && in.query.Graph.Feeds[in.feed].Window != nil
}

// Size returns the bytes of state held.
func (g *Graph) Size() int { return g.graph.Size() + g.changes.Size() }

// End gives all that is left, once every table has ended.
func (g *Graph) End() {
	for feed := range g.inputs {
		g.drain(feed)
	}
	g.graph.End()
	g.changes.Flush(g.graph.Time())
}

// Save follows an Advance, and adds the state to a snapshot under keys that start with key.
func (g *Graph) Save(into statecodec.Snapshot, key string) {
	into.Put(key, g.marks)
	g.graph.SaveWhole(into, key)
}

// Load restores a new graph from what Save wrote, if anything.
func (g *Graph) Load(from statecodec.Snapshot, key string) error {
	return cmp.Or(from.Get(key, &g.marks), g.graph.LoadWhole(from, key))
}
