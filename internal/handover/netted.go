package handover

import (
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
)

// Netted folds a run of one feed's Results steps. A row that was replaced many times in an outage then crosses the link once.
type Netted struct {
	fields []column.Field
	changes
}

// NewNetted is for a feed with a Local graph.
func NewNetted(feed *plan.Query) *Netted { return &Netted{fields: feed.Local.Root.Columns} }

// Take reports whether a step is one that it folds. Any other must follow the Steps so far.
func (n *Netted) Take(encoded []byte) bool {
	step, err := offload.DecodeStep(encoded)
	if err != nil || step.Kind != offload.Results {
		return false
	}
	b, err := column.Decode(step.Data, n.fields)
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
	n.flush(n.fields, left.add)
	n.changes = left
}

// Steps returns the net changes, and forgets them.
func (n *Netted) Steps() (steps [][]byte) {
	n.flush(n.fields, func(b *column.Batch) {
		steps = append(steps, offload.Step{Kind: offload.Results, Data: b.Encode()}.Encode())
	})
	return steps
}
