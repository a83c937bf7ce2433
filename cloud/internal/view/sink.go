package view

import (
	"fmt"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/emit"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/watermark"
)

// sinkOutcome hands a scope's results to the view's Deliver.
type sinkOutcome struct {
	*emit.Changelog
	view  *Derived
	scope string
	// The last stretch of time that was judged, as the rows of one mostly come together.
	span             [2]int64
	judged, complete bool
	// doubts is the hash of what the last review went by.
	doubts uint64
	// rejected is the end of the last result that was reported as withheld.
	rejected int64
}

func (d *Derived) newSinkOutcome(scope string) *sinkOutcome {
	o := &sinkOutcome{view: d, scope: scope}
	o.Changelog = emit.NewChangelog(d.Query, o.isComplete, func(b *column.Batch, change connectors.Change) {
		d.Delivered.Add(b.Len, d.now)
		d.Deliver(b, change)
	})
	o.Through = d.through
	o.followStart()
	return o
}

func (o *sinkOutcome) isComplete(start, end int64) bool {
	if span := [2]int64{start, end}; !o.judged || o.span != span {
		o.span, o.judged, o.complete = span, true, o.view.complete(o.scope, start, end)
	}
	return o.complete
}

func (o *sinkOutcome) apply(b *column.Batch) {
	o.judged = false
	o.Apply(b)
}

func (o *sinkOutcome) flush() {
	d := o.view
	t := d.runs[o.scope].graph.Answered()
	t.Mark, o.judged = unlessBackfilling(t.Mark, d.timedScopes(o.scope)), false
	if o.Flush(t); d.ticked && d.Query.Completes && d.Query.Key != nil {
		o.review(t)
	}
}

// unlessBackfilling holds a sink's time back while gateways are still sending the history that it starts with.
func unlessBackfilling(mark int64, scopes []*scope) int64 {
	for _, s := range scopes {
		if s.all().backfilling {
			return watermark.None
		}
	}
	return mark
}

// review corrects _complete where it has changed for times that the watermark had passed: by a loss,
// or as a gateway that was no longer waited for has returned. It looks at every row, but only then.
func (o *sinkOutcome) review(t keyed.Time) {
	doubts := xxhash.New()
	for _, s := range o.view.timedScopes(o.scope) {
		for _, m := range s.members {
			behind := int64(math.MaxInt64)
			if !m.Idle && max(m.Watermark, m.From) < s.Frontier || m.Owed != nil && m.Watermark < m.From {
				behind = m.Watermark
			}
			_, _ = fmt.Fprintln(doubts, behind, m.Before, m.RemovedAt, m.Lacks, m.Losing, m.Backfill, m.CatchUp, len(m.Parked)) // hashes never fail
		}
	}
	if o.doubts != doubts.Sum64() {
		o.doubts = doubts.Sum64()
		o.Review()
		o.Flush(t)
	}
}
