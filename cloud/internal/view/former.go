package view

import (
	"fmt"
	"math"
	"slices"

	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
)

// Leave stops the view from waiting for a gateway that has been replaced, and whose place is empty from now on.
// Every window that it had not reported names it, those to come too.
func (v *View) Leave(id uint64, now int64) {
	m := v.members[id]
	if m == nil || m.RemovedAt != 0 {
		return
	}
	if m.Idle {
		m.lack(m.Delivered, maxTime)
	} else {
		m.lack(max(m.Watermark, -maxTime), maxTime)
	}
	v.Remove(id, now)
}

// EndVacancy follows Leave, once another has taken the gateway's place.
func (v *View) EndVacancy(id uint64, now int64) {
	if m := v.members[id]; m != nil && len(m.Lacks) > 0 && m.Lacks[len(m.Lacks)-1].Last == maxTime {
		open := &m.Lacks[len(m.Lacks)-1]
		open.Last = max(open.First, now)
		v.touchMember(m)
	}
}

// Release stops a former view from waiting for a gateway that has gone on to a later version of the job. Every window
// that it doesn't report keeps naming it. Its last reports may yet be on their way from another partition.
func (v *View) Release(id uint64, now int64) {
	if m := v.members[id]; m != nil && m.RemovedAt == 0 {
		m.Left = true
		v.Remove(id, now)
	}
}

// leftAt returns the event time from which a member that has Left may have given its rows to another version.
func (m *member) leftAt() int64 {
	if m.Idle {
		return m.Delivered
	}
	return m.Watermark
}

// Rejoin is Join for a gateway that the job had ceased to be for. It may never have heard of that, and
// still hold rows of the windows that named it, so those do until it has reported them.
func (v *View) Rejoin(id uint64, now int64) {
	if m := v.members[id]; m != nil && m.RemovedAt != 0 {
		owed := offload.Span{First: m.From, Last: m.RemovedAt}
		if m.Owed != nil {
			owed.First = m.Owed.First
		}
		m.Owed, m.RemovedAt, m.Heard, m.From = &owed, 0, now, max(m.From, m.scope.Frontier)
		v.touchMember(m)
	}
}

// owes reports whether a window from before a gateway was left out of the job still waits for it, now that it is back.
func (m *member) owes(start, end int64) bool {
	return m.Owed != nil && !m.Idle && max(m.Watermark, m.Owed.First) < end && start < m.Owed.Last
}

// IsBelievable reports whether a gateway's watermark may count.
func IsBelievable(mark, now int64) bool { return mark >= -maxTime && mark <= now+watermark.FarFuture }

// StopAt keeps a former INSERT from giving the results that end after a time, which are its successor's.
func (d *Derived) StopAt(end int64) {
	d.through = end
	for _, r := range d.runs {
		if o, isSink := r.result.(*sinkOutcome); isSink {
			o.Through = end
		}
	}
}

// StartAt keeps an INSERT from giving the results that end by a time and may have rows from before it came. It has
// only a part of those, which would overwrite or repeat what its predecessor gives. math.MinInt64 lifts that.
func (d *Derived) StartAt(end int64) {
	d.after = end
	for _, r := range d.runs {
		if o, isSink := r.result.(*sinkOutcome); isSink {
			o.followStart()
		}
	}
}

func (o *sinkOutcome) followStart() {
	if o.Withholds = nil; o.view.after != math.MinInt64 {
		o.Withholds = o.withholds
	}
}

// withholds reports whether a result is one of those. Unless a catch-up may have brought its rows, they are lost to the sink.
func (o *sinkOutcome) withholds(start, end int64) bool {
	d := o.view
	predates := func(m *member) bool {
		return start <= m.Before || m.Newest == watermark.None && !m.Idle && m.From < end
	}
	if end > d.after || !slices.ContainsFunc(d.timedScopes(o.scope), func(s *scope) bool { return slices.ContainsFunc(s.members, predates) }) {
		return false
	}
	if end != o.rejected && end <= d.feeds[0].catchUpFrom(d.after) {
		o.rejected = end
		d.reject(rejects.Late, fmt.Sprintf("rows of the window that ends at %s were not written: they reached their gateway after "+
			"this version of the INSERT did, and the window is an earlier version's", rejects.SpellTime(end)))
	}
	return true
}

// lastMark takes a former INSERT to its end once all gateways have left it, even if their watermarks never came so far.
func (d *Derived) lastMark(mark int64, scopes []*scope) int64 {
	if d.through == math.MaxInt64 || slices.ContainsFunc(scopes, func(s *scope) bool { return s.all().pendingAfter != never || s.all().idle }) {
		return mark
	}
	return max(mark, d.through)
}
