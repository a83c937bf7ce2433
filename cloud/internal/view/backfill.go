package view

import (
	"cmp"
	"slices"

	"github.com/blinklist/blinklist/internal/history"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
)

// Backfill is how far a gateway has come in sending what it had consumed before it had the view.
type Backfill struct {
	// It is of the panes From <= t < To.
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Segments is the number of the next one.
	Segments uint64 `json:"segments"`
	Done     bool   `json:"done,omitempty"`
	// Stopped says that it is Done only because the view's option was cleared.
	Stopped bool `json:"stopped,omitempty"`
	// Unreported says that the gateway has yet to tell which windows came before the view.
	Unreported bool `json:"unreported,omitempty"`
	// Lacks are the stretches of event time that it doesn't cover in full.
	Lacks offload.Spans `json:"lacks,omitempty"`
}

func (b *Backfill) running() bool { return b != nil && !b.Done }

func (b *Backfill) covers(start, end int64) bool {
	return b != nil && b.Done && !b.Lacks.Touch(start, end)
}

func (m *member) scans() []*Backfill {
	if m.CatchUp == nil && m.Backfill == nil {
		return nil
	}
	return slices.DeleteFunc([]*Backfill{m.CatchUp, m.Backfill}, func(b *Backfill) bool { return b == nil })
}

// scanned reports whether history has given all the rows of a window that came before the view.
func (m *member) scanned(start, end int64) bool {
	if m.CatchUp == nil {
		return m.Backfill.covers(start, end)
	}
	from := m.CatchUp.From
	return (end <= from || m.CatchUp.covers(max(start, from), end)) && (start >= from || m.Backfill.covers(start, min(end, from)))
}

func (m *member) newScan(from, to int64) *Backfill {
	return &Backfill{From: from, To: to, Unreported: m.Newest == watermark.None && !m.Idle}
}

// CatchUpID turns a view's id into that of its catch-up, and back.
func CatchUpID(id offload.QueryID) offload.QueryID { return id ^ 1<<62 }

// AwaitCatchUps makes a new view ask the gateways that have joined for their history of the windows that end after a time.
func (v *View) AwaitCatchUps(after int64) {
	for _, m := range v.members {
		m.CatchUp = m.newScan(v.catchUpFrom(after), history.Forever)
		v.touchMember(m)
	}
}

// catchUpFrom returns the first pane of the results that end after a time. Those of a feed's owner may be longer than its own.
func (v *View) catchUpFrom(after int64) int64 {
	w := v.Query.Window
	if after <= -history.Forever {
		return -history.Forever
	}
	from := w.Start(w.FirstEnd(after))
	if owner := v.Query.Owner; owner != nil {
		if length, bounded := plan.LongestSpan(owner.Graph.Anchors); bounded && length > w.Size {
			from = min(from, w.PaneOf(after-length))
		}
	}
	return max(from, -history.Forever)
}

func (b *Backfill) abandon() { b.Done, b.Lacks = true, offload.Spans{history.Always} }

// AwaitBackfills makes the view ask the gateways that have joined for their history. One that was
// stopped starts again only if nothing of it has been counted, as a new scan is cut up differently.
func (v *View) AwaitBackfills() {
	for _, m := range v.members {
		switch b := m.Backfill; {
		case m.RemovedAt != 0:
		case b == nil:
			if m.Backfill = m.newScan(-history.Forever, history.Forever); m.CatchUp != nil {
				m.Backfill.To = m.CatchUp.From
			}
			v.touchMember(m)
		case b.Stopped && b.Segments == 0:
			*b = Backfill{From: b.From, To: b.To, Unreported: b.Unreported}
			v.touchMember(m)
		}
	}
}

// EachBackfilling yields the scans that the view waits for, in no set order of gateways.
func (v *View) EachBackfilling(yield func(gateway uint64, fetch offload.Fetch)) {
	for id, m := range v.members {
		for _, b := range m.scans() {
			if b.running() && m.RemovedAt == 0 {
				yield(id, offload.Fetch{ID: v.scanID(m, b), View: v.ID, From: b.From, To: b.To})
			}
		}
	}
}

func (v *View) scanID(m *member, b *Backfill) offload.QueryID {
	if b == m.CatchUp {
		return CatchUpID(v.ID)
	}
	return v.ID
}

// AbandonBackfills keeps what has come, and leaves marked what has not come in full.
func (v *View) AbandonBackfills() {
	for _, m := range v.members {
		if m.Backfill.running() {
			m.Backfill.abandon()
			m.Backfill.Stopped = true
			v.touchMember(m)
		}
	}
}

// TakeBackfill calls merge for a segment of a gateway's backfill or catch-up, unless its rows may have been counted.
func (v *View) TakeBackfill(id uint64, scan *offload.Scan, parts []offload.Part, now int64, merge func([]offload.Part)) {
	m := v.members[id]
	if m == nil {
		return
	}
	b := m.Backfill
	if scan.ID != v.ID {
		b = m.CatchUp
	}
	if !b.running() {
		return
	}
	parts = slices.DeleteFunc(parts, func(p offload.Part) bool {
		return p.Query != v.ID || p.Cut != offload.Partials || p.Pane < b.From || p.Pane >= b.To
	})
	switch {
	case scan.Number < b.Segments: // the gateway has forgotten how far it had come
		b.abandon()
		v.touchMember(m)
		return
	case scan.Number > b.Segments:
		b.Lacks = offload.Spans{history.Always}
	}
	// What the scan found is from before the view, whatever the gateway has reported. A gap with no
	// end, or a row from the far future, must not mark every window to come.
	predate := func(at int64) {
		if at <= now+watermark.FarFuture {
			m.Before = max(m.Before, at)
		}
	}
	for _, span := range scan.Lacks {
		b.Lacks = b.Lacks.With(history.Clamp(span))
		predate(span.Last)
	}
	for _, part := range parts {
		predate(part.Pane)
	}
	v.touchMember(m) // a sink may judge the rows as they are merged
	merge(parts)
	b.Segments, b.Done = scan.Number+1, scan.Done
	if v.touchMember(m); b.Done {
		v.advance(m.scope, now)
	}
}

// GatewayBackfill is a Backfill with its gateway's name.
type GatewayBackfill struct {
	Gateway string
	Backfill
}

// Backfills returns those of the gateways that have not been removed, by name, each after its catch-up.
func (v *View) Backfills() (all []GatewayBackfill) {
	for _, m := range v.members {
		for _, b := range m.scans() {
			if m.RemovedAt == 0 {
				all = append(all, GatewayBackfill{m.Name, *b})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b GatewayBackfill) int { return cmp.Compare(a.Gateway, b.Gateway) })
	return all
}
