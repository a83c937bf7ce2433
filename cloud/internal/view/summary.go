package view

import (
	"math"

	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
)

// never is the least of no times.
const never = math.MaxInt64

// summary is what the path of a segment needs to know of some members. One is waited for if it is
// neither removed nor past the maximum wait.
type summary struct {
	// fastest is the highest watermark.
	fastest int64
	// Of those that are waited for: the lowest watermark of one that is not idle, the time by which
	// all that they had acknowledged is here, and the earliest Heard.
	slowest, delivered, oldestWaited int64
	// newestOverdue is the latest Heard of those past the maximum wait.
	newestOverdue int64
	// Of those that are not removed: the lowest volunteers, and the end after which a window has one pending.
	volunteers, pendingAfter int64
	// doubts touches every window that lacks rows of one for another reason, and maybe more.
	doubts offload.Span
	// These say whether any that is not removed is so.
	idle, backfilling bool
}

// nobody is the summary of no members.
var nobody = summary{
	fastest: watermark.None, slowest: never, delivered: never, oldestWaited: never, newestOverdue: watermark.None,
	volunteers: never, pendingAfter: never, doubts: offload.Span{First: never, Last: watermark.None},
}

func (a *summary) with(b *summary) summary {
	return summary{
		fastest: max(a.fastest, b.fastest), slowest: min(a.slowest, b.slowest), delivered: min(a.delivered, b.delivered),
		oldestWaited: min(a.oldestWaited, b.oldestWaited), newestOverdue: max(a.newestOverdue, b.newestOverdue),
		volunteers: min(a.volunteers, b.volunteers), pendingAfter: min(a.pendingAfter, b.pendingAfter),
		doubts: hull(a.doubts, b.doubts), idle: a.idle || b.idle, backfilling: a.backfilling || b.backfilling,
	}
}

func hull(a, b offload.Span) offload.Span {
	return offload.Span{First: min(a.First, b.First), Last: max(a.Last, b.Last)}
}

// summary counts the member as past the maximum wait if it was last heard before cutoff.
func (m *member) summary(w *plan.Window, cutoff int64) summary {
	s := nobody
	if s.fastest, s.doubts = m.Watermark, m.doubts(); m.RemovedAt != 0 {
		return s
	}
	if s.volunteers, s.idle, s.backfilling = m.volunteers(w), m.Idle, m.Backfill.running(); !m.Idle {
		s.pendingAfter = max(m.Watermark, m.From)
	}
	if m.Heard < cutoff {
		s.newestOverdue = m.Heard
		return s
	}
	s.oldestWaited, s.delivered = m.Heard, m.Delivered
	// No user has asked for a catch-up, so the maximum wait bounds how long it holds a sink back.
	if s.backfilling = s.backfilling || m.CatchUp.running(); s.backfilling {
		s.delivered = watermark.None
	}
	if !m.Idle {
		s.slowest = m.Watermark
	}
	return s
}

// volunteers returns the last end of a window for which the gateway need not be asked for its watermark.
func (m *member) volunteers(w *plan.Window) int64 {
	if m.Watermark == watermark.None || m.RemovedAt != 0 {
		return never
	}
	return max(m.Watermark, w.LastEnd(w.PaneOf(m.Newest)))
}

// doubts touches each window for which missing is true, unless the member is only pending and not removed.
func (m *member) doubts() offload.Span {
	all := nobody.doubts
	add := func(first, last int64) { all = hull(all, offload.Span{First: first, Last: last}) }
	if m.RemovedAt != 0 && !m.Idle {
		add(max(m.Watermark, m.From), m.RemovedAt)
	}
	if m.owes(watermark.None, never) {
		add(max(m.Watermark, m.Owed.First), m.Owed.Last)
	}
	if m.Left {
		add(m.leftAt(), never)
	}
	if b := m.Backfill; b == nil || !b.Done || m.CatchUp != nil {
		add(watermark.None, m.Before)
	} else {
		for _, span := range b.Lacks {
			add(span.First, min(span.Last, m.Before))
		}
	}
	if m.Losing != nil {
		add(m.Losing.First, m.Losing.Last)
	}
	for _, span := range m.Lacks {
		add(span.First, span.Last)
	}
	for _, part := range m.Parked {
		if add(part.Pane, part.Pane); part.Cut != offload.Partials {
			add(watermark.None, never)
		}
	}
	return all
}
