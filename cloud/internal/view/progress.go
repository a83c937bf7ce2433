package view

import (
	"cmp"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
)

// SetPriority follows an update of the job. After a change, either lane may hold the view's rows.
func (v *View) SetPriority(priority bool) {
	for _, m := range v.members {
		if priority != v.Priority {
			m.Carried[offload.Bulk], m.Carried[offload.Priority] = true, true
			v.touchMember(m)
		}
	}
	v.Priority = priority
}

// Lose records that some of a gateway's rows since its last report will never come on a lane.
func (v *View) Lose(id uint64, lane offload.Lane, now int64) {
	usual := offload.Bulk
	if v.Priority {
		usual = offload.Priority
	}
	if m := v.members[id]; m != nil && v.Query.Window != nil && (lane == usual || m.Carried[lane]) {
		m.startLosing(now)
		v.touchMember(m)
	}
}

// Lack records that a gateway's rows in a stretch of event time will never come.
func (v *View) Lack(id uint64, span offload.Span) {
	if m := v.members[id]; v.Query.Window != nil && -maxTime <= span.First && span.First <= span.Last && span.Last <= maxTime {
		m.lack(span.First, span.Last)
		v.touchMember(m)
	}
}

// Predate records that a gateway had consumed a row of this time before it had the view.
func (v *View) Predate(id uint64, newest int64) {
	if m := v.members[id]; m != nil && newest > m.Before {
		m.Before = newest
		v.touchMember(m)
	}
}

// Report takes in a gateway's progress. It returns true if gateways should now be asked for their
// watermarks: others, or this one if Waiting has just come to name it.
func (v *View) Report(id uint64, lane offload.Lane, progress offload.Progress, sealedAt, now int64) bool {
	if v.Query.Window == nil {
		return false
	}
	m := v.members[id]
	_, waited := v.Waiting(id)
	m.report(progress, sealedAt, now)
	m.Lane, m.Carried[lane] = lane, true
	return v.moveOn(m, waited, now)
}

// Reach takes in the watermark that a gateway's raw messages give, and returns as Report does.
func (v *View) Reach(id uint64, mark, now int64) bool {
	m := v.members[id]
	if v.Query.Window == nil || m.Lane != offload.Bulk || m.Idle || mark <= m.Watermark || mark > now+watermark.FarFuture {
		return false
	}
	_, waited := v.Waiting(id)
	m.Watermark = mark
	return v.moveOn(m, waited, now)
}

func (v *View) moveOn(m *member, waited bool, now int64) bool {
	v.touchMember(m)
	wanted := m.scope.wanted
	v.advance(m.scope, now)
	_, waiting := v.Waiting(m.ID)
	return waiting && !waited || m.scope.wanted != wanted && m.scope.waits()
}

// asksFor returns the end of the newest window for which gateways are asked for their watermarks.
func (s *scope) asksFor() int64 { return max(s.wanted, s.timer) }

// waits reports whether Waiting names any member.
func (s *scope) waits() bool { return s.all().volunteers < s.asksFor() }

// want says which watermark a feed's owner waits for, and returns as Report does.
func (v *View) want(scope string, mark int64) bool {
	s, w := v.scopes[scope], v.Query.Window
	if s == nil || w == nil || mark <= s.timer {
		return false
	}
	s.timer = w.FirstEnd(mark - 1)
	return s.waits()
}

// Waiting returns the end of a window that waits for a watermark which a gateway has no reason of
// its own to send.
func (v *View) Waiting(id uint64) (int64, bool) {
	m, w := v.members[id], v.Query.Window
	if m == nil || w == nil || m.Watermark == watermark.None || m.RemovedAt != 0 {
		return 0, false
	}
	return m.scope.asksFor(), m.volunteers(w) < m.scope.asksFor()
}

// EachWaiting yields what Waiting gives for each gateway that is waited for, in no set order.
func (v *View) EachWaiting(yield func(gateway uint64, end int64)) {
	for _, s := range v.scopes {
		end := s.asksFor()
		s.find(func(some *summary) bool { return some.volunteers < end }, func(m *member) bool {
			yield(m.ID, end)
			return false
		})
	}
}

// WatermarkColumns are those of Watermarks.
var WatermarkColumns = []column.Field{
	{Name: "view", Type: column.Type{Kind: column.String}}, {Name: "source", Type: column.Type{Kind: column.String}},
	{Name: "gateway", Type: column.Type{Kind: column.String}},
	{Name: "watermark", Type: column.Type{Kind: column.Timestamp, Precision: 6}}, {Name: "idle", Type: column.Type{Kind: column.Boolean}},
}

// Watermarks shows how far each gateway has come in each view that waits for it.
func Watermarks(views map[offload.QueryID]*View) *column.Batch {
	b := column.NewBatch(WatermarkColumns)
	for _, v := range slices.SortedFunc(maps.Values(views), func(a, b *View) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Query.Name, b.Query.Name))
	}) {
		for _, m := range slices.SortedFunc(maps.Values(v.members), func(a, b *member) int { return cmp.Compare(a.Name, b.Name) }) {
			if v.Query.Window == nil || m.RemovedAt != 0 {
				continue
			}
			for i, text := range []string{v.Name, v.Query.Source.Name, m.Name} {
				b.Columns[i].AppendString(text)
			}
			if m.Watermark == watermark.None {
				b.Columns[3].AppendNull()
			} else {
				b.Columns[3].AppendInt(m.Watermark)
			}
			b.Columns[4].AppendBool(m.Idle)
			b.Len++
		}
	}
	return b
}
