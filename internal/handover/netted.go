package handover

import (
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
)

// Netted folds a run of one feed's Results steps. A row that was replaced many times in an outage then crosses the link once.
type Netted struct {
	feed *plan.Query
	changes
}

// NewNetted is for a feed with a Local graph.
func NewNetted(feed *plan.Query) *Netted { return &Netted{feed: feed} }

// Take reports whether a step is one that it folds. Any other must follow the Steps so far.
func (n *Netted) Take(encoded []byte) bool {
	step, err := offload.DecodeStep(encoded)
	if err != nil || step.Kind != offload.Results {
		return false
	}
	b, err := column.Decode(step.Data, n.feed.Local.Root.Columns)
	if err == nil {
		n.add(b)
	}
	return err == nil
}

// Size returns the bytes held.
func (n *Netted) Size() int { return n.bytes }

// Compact frees the rows that have cancelled out.
func (n *Netted) Compact() {
	var left changes
	n.flush(n.feed, left.add)
	n.changes = left
}

// Steps returns the net changes, and forgets them.
func (n *Netted) Steps() (steps [][]byte) {
	n.flush(n.feed, func(b *column.Batch) {
		steps = append(steps, offload.Step{Kind: offload.Results, Data: b.Encode()}.Encode())
	})
	return steps
}
