package view

import "github.com/blinklist/blinklist/internal/watermark"

// Leave stops the view from waiting for a gateway whose place is empty from now on: it has been replaced, or has gone
// on to a later version of the job. Every window that it had not reported names it, those to come too.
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

// Rejoin is Join for a gateway that the job had ceased to be for.
func (v *View) Rejoin(id uint64, now int64) {
	if m := v.members[id]; m != nil && m.RemovedAt != 0 {
		m.RemovedAt, m.Heard, m.From = 0, now, max(m.From, m.scope.Frontier)
		v.touchMember(m)
	}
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
