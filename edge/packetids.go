package edge

import (
	"slices"

	"github.com/blinklist/blinklist/offload"
)

// anyHash stands for that of a message whose journal record is unreadable.
const anyHash = 0

// packetIDs follows the ids of a session's new messages. If they only rise, those of unreadable
// journal records follow from the ids around them. So messages that a seal has counted are still
// recognised when a broker that missed their acknowledgements sends them again.
type packetIDs struct {
	last uint16
	// unproven is how many more ids must rise before the broker is again known to count them up.
	unproven uint64
	// gap says, during a replay, that sealed records are missing since last.
	gap bool
}

func (r *repeats) followID(id uint16) {
	if id == 0 {
		return
	}
	r.closeGap(id - 1)
	if r.ids.last != 0 && int16(id-r.ids.last) <= 0 {
		if r.ids.unproven == 0 { // the assumed ids may now be given to new messages
			r.recent = slices.DeleteFunc(r.recent, func(d delivery) bool { return d.hash == anyHash })
		}
		r.ids.unproven = maxRecent
	} else if r.ids.unproven > 0 {
		r.ids.unproven--
	}
	r.ids.last = id
}

// closeGap takes the ids after the last, through the given one, for those of the missing records.
func (r *repeats) closeGap(through uint16) {
	if !r.ids.gap {
		return
	}
	for left := min(through-r.ids.last, maxRecent); left > 0; left-- {
		r.addRecent(delivery{id: through - left + 1, hash: anyHash})
	}
	r.ids = packetIDs{last: through} // the seal has vouched that they rise
}

// lastIDs returns what a lane's seal keeps: the last id of each of its tables whose ids rise.
func (t *task) lastIDs(lane offload.Lane) map[uint64]uint16 {
	last := map[uint64]uint16{}
	for _, table := range t.tables {
		if ids := table.repeats.ids; table.feeds(lane) && ids.last != 0 && ids.unproven == 0 {
			last[table.id] = ids.last
		}
	}
	return last
}

// noteGaps is told of each record of a replay, and of the journal's end.
func (l *loop) noteGaps(number uint64, missing bool) {
	for _, t := range l.task.tables {
		l.mendPosition(t, number, missing)
		seal := l.outboxes[offload.Bulk].sealPoint
		if priority := l.outboxes[offload.Priority].sealPoint; priority.Sealed > seal.Sealed && priority.LastIDs[t.id] != 0 {
			seal = priority
		}
		if last := seal.LastIDs[t.id]; number >= seal.Sealed {
			t.repeats.closeGap(last)
		} else if missing && last != 0 {
			t.repeats.ids.gap = true
		}
	}
}
