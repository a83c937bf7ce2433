package edge

import (
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/handover"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
)

// viewQuery is the gateway's part of a materialized view.
type viewQuery struct {
	id   offload.QueryID
	name string // job.view
	plan *plan.Query
	// output holds what the next seal hands over, unless the table is raw.
	output collector
	// turns come before that, in a feed of a ledger.
	turns turns
	// keyed takes the place of output if the plan has a Local graph. Cut then says who owns its state.
	keyed *handover.Gateway
	// recalledAt is when its state was last asked for, or found too large.
	recalledAt time.Time
	// lacks are the windows that the next seal marks.
	lacks offload.Spans
	// shipped is what the cloud was last told.
	shipped offload.Progress
	// owedThrough is the end of the last window that may have had rows of it in this run.
	owedThrough int64
	costs       viewCosts
	viewState
}

var nothingShipped = offload.Progress{Watermark: watermark.None}

type viewState struct {
	// Before is the time of the newest row that the table had had when this query came.
	Before int64 `json:"before"`
	// Since is the first journal record that it saw, or zero if that is not known.
	Since uint64 `json:"since,omitempty"`
	// Cut is Partials or Rows, and holds unless the table is raw. Reason says why it was chosen.
	Cut    offload.Cut `json:"cut"`
	Reason string      `json:"reason,omitempty"`
	// Lane follows the plan. After a change, the view's watermark must not overtake its rows on
	// the other lane, so it is held back until the cloud has confirmed that lane's HeldFor.
	Lane    offload.Lane `json:"lane,omitempty"`
	HeldFor uint64       `json:"held_for,omitempty"`
}

// collector is a view's work up to one cut.
type collector struct {
	cut    offload.Cut
	fields []column.Field
	holder
}

type holder interface {
	Push(rows *column.Batch, report operator.Report)
	Size() int
	Flush(maxBytes int, emit func(pane int64, b *column.Batch))
}

func newCollector(query *plan.Query, cut offload.Cut) collector {
	if cut == offload.Rows {
		return collector{cut, query.RowColumns, operator.NewRows(query)}
	}
	return collector{offload.Partials, query.Shipped, operator.NewPartial(query)}
}

// cutAt must follow a seal.
func (v *viewQuery) cutAt(cut offload.Cut) {
	v.output = newCollector(v.plan, cut)
	v.Cut, v.costs.trial, v.costs.at[v.output.cut].unsealed = v.output.cut, nil, 0
	v.costs.tried.at = time.Now() // the cut that it leaves has just been measured
}

// unsealedBytes returns the memory held at one cut, for a trial too.
func (v *viewQuery) unsealedBytes(cut offload.Cut) int {
	if trial := v.costs.trial; trial != nil && trial.cut == cut {
		return trial.Size()
	} else if cut == v.Cut {
		return v.outputBytes()
	}
	return 0
}

// outputBytes is 0 only if nothing waits for a seal.
func (v *viewQuery) outputBytes() int {
	if v.keyed != nil {
		return v.keyed.Size()
	}
	return v.output.Size() + v.turns.bytes
}

func (v *viewQuery) lane() offload.Lane {
	if v.plan.Priority {
		return offload.Priority
	}
	return offload.Bulk
}

func (v *viewQuery) otherLane() offload.Lane { return offload.Bulk + offload.Priority - v.lane() }

// followLanes holds back the watermark of each view that has changed lanes, for as long as need be.
func (l *loop) followLanes() {
	for _, t := range l.task.tables {
		for _, view := range t.views {
			other := l.outboxes[view.otherLane()].state()
			if view.Lane != view.lane() {
				view.Lane, view.HeldFor = view.lane(), other.Last.Number
			}
			if view.HeldFor > 0 && other.Confirmed >= view.HeldFor {
				view.HeldFor, view.shipped = 0, nothingShipped
			}
		}
	}
}
