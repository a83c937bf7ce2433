package view

import (
	"cmp"
	"slices"

	"github.com/blinklist/blinklist/internal/history"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
)

// Backfill is how far a gateway has come in sending what it had consumed before it had the view.
type Backfill struct {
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

func (b *Backfill) abandon() { b.Done, b.Lacks = true, offload.Spans{history.Always} }

// AwaitBackfills makes the view ask the gateways that have joined for their history. One that was
// stopped starts again only if nothing of it has been counted, as a new scan is cut up differently.
func (v *View) AwaitBackfills() {
	for _, m := range v.members {
		switch b := m.Backfill; {
		case m.RemovedAt != 0:
		case b == nil:
			m.Backfill = &Backfill{Unreported: m.Newest == watermark.None && !m.Idle}
			v.touchMember(m)
		case b.Stopped && b.Segments == 0:
			*b = Backfill{Unreported: b.Unreported}
			v.touchMember(m)
		}
	}
}

// Backfilling reports whether the view waits for a gateway's history.
func (v *View) Backfilling(id uint64) bool {
	m := v.members[id]
	return m != nil && m.Backfill.running()
}

// EachBackfilling yields the gateways for which Backfilling is true, in no set order.
func (v *View) EachBackfilling(yield func(gateway uint64)) {
	for id, m := range v.members {
		if m.Backfill.running() {
			yield(id)
		}
	}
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

// TakeBackfill calls merge for a segment of a gateway's backfill, unless its rows may have been counted.
func (v *View) TakeBackfill(id uint64, scan *offload.Scan, parts []offload.Part, now int64, merge func()) {
	if !v.Backfilling(id) {
		return
	}
	m := v.members[id]
	b := m.Backfill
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
	merge()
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

// Backfills returns those of the gateways that have not been removed, by name.
func (v *View) Backfills() (all []GatewayBackfill) {
	for _, m := range v.members {
		if m.Backfill != nil && m.RemovedAt == 0 {
			all = append(all, GatewayBackfill{m.Name, *m.Backfill})
		}
	}
	slices.SortFunc(all, func(a, b GatewayBackfill) int { return cmp.Compare(a.Gateway, b.Gateway) })
	return all
}
