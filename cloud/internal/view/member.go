package view

import (
	"slices"

	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
)

// member is what a view knows of one gateway. It is stored as JSON. touchMember must follow each change.
type member struct {
	ID uint64 `json:"id"`
	ingest.Gateway
	// From is the end of the last window that was complete before the view waited for it.
	From int64 `json:"from"`
	// QuietUntil is From as it joined, or when it was last known to have had no row. Windows between
	// that and From didn't wait for it, yet may get its rows.
	QuietUntil int64 `json:"quiet_until"`

	// As last reported; see offload.Progress.
	Watermark int64 `json:"watermark"`
	Newest    int64 `json:"newest"`
	Before    int64 `json:"before"`
	Idle      bool  `json:"idle,omitempty"`

	// Lane is that of its last report, and Carried marks each lane that has had its rows.
	Lane    offload.Lane        `json:"lane,omitempty"`
	Carried [offload.Lanes]bool `json:"carried"`

	// On the cloud's clock: its last report, and the time by which all that it had acknowledged is here.
	Heard     int64 `json:"heard"`
	Delivered int64 `json:"delivered"`
	RemovedAt int64 `json:"removed_at,omitempty"`
	// Left says that it was removed because it has gone on to a later version of the job.
	Left bool `json:"left,omitempty"`
	// Owed is from its first From to its last removal, if it has rejoined.
	Owed *offload.Span `json:"owed,omitempty"`

	// Lacks are the stretches of event time in which rows of it are lost for good.
	Lacks  offload.Spans  `json:"lacks,omitempty"`
	Losing *loss          `json:"losing,omitempty"`
	Parked []offload.Part `json:"parked,omitempty"`
	// CatchUp is the history from the view's first window on, and Backfill all the rest. Each is nil unless it was asked for.
	CatchUp  *Backfill `json:"catch_up,omitempty"`
	Backfill *Backfill `json:"backfill,omitempty"`

	scope *scope
	place int // in the scope's index
}

// loss is a span that may yet end sooner. The lost rows may be newer than any that the next report
// shows, so it ends at a still newer row, or else where believable rows did.
type loss struct {
	offload.Span
	Reported bool `json:"reported"`
}

func (m *member) startLosing(now int64) {
	lost := offload.Span{First: max(m.Watermark, min(m.From, m.QuietUntil)), Last: now + watermark.FarFuture}
	if m.Idle {
		lost.First = m.Delivered
	}
	if m.Losing != nil {
		m.lack(m.Losing.First, m.Losing.Last)
	}
	m.Losing = &loss{Span: lost}
}

func (m *member) lack(first, last int64) {
	m.Lacks = m.Lacks.With(offload.Span{First: first, Last: last})
}

func (m *member) report(p offload.Progress, sealedAt, now int64) {
	if m.Losing != nil {
		if m.Losing.Reported && p.Newest > m.Newest {
			m.lack(m.Losing.First, min(p.Newest, m.Losing.Last))
			m.Losing = nil
		} else {
			m.Losing.Reported = true
		}
	}
	if m.Idle {
		m.From = max(m.From, m.scope.Frontier)
	}
	// The gateway has checked its rows against this clock, but is not relied on to have done so.
	if IsBelievable(p.Watermark, now) && p.Newest >= -maxTime && p.Newest <= maxTime {
		m.Watermark, m.Newest = max(m.Watermark, p.Watermark), max(m.Newest, p.Newest)
	}
	for _, b := range m.scans() {
		if b.Unreported && p.Before == watermark.None {
			p.Before = m.Newest // a ruined checkpoint may have taken the true one with it
		}
		b.Unreported = false
	}
	m.Idle = p.Idle
	m.Before, m.Heard, m.Delivered = max(m.Before, p.Before), now, max(m.Delivered, min(sealedAt, now))
	if m.Idle {
		m.QuietUntil = m.Delivered
	}
}

// pending reports whether the gateway has yet to say that it is past a window.
func (m *member) pending(start, end int64) bool {
	return !m.Idle && m.Watermark < end && m.From < end && (m.RemovedAt == 0 || start < m.RemovedAt)
}

// missing reports whether a window may lack rows of this gateway.
func (m *member) missing(start, end int64) bool {
	return m.pending(start, end) || start <= m.Before && !m.scanned(start, end) || m.Left && m.leftAt() < end || m.owes(start, end) ||
		m.Losing != nil && m.Losing.Touches(start, end) || m.Lacks.Touch(start, end) ||
		slices.ContainsFunc(m.Parked, func(p offload.Part) bool { return p.Cut != offload.Partials || start <= p.Pane && p.Pane < end })
}
