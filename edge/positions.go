package edge

import (
	"slices"

	"github.com/blinklist/blinklist/offload"
)

// maxSealedPositionBytes bounds the sources' states in a seal, as each record of the outbox repeats them.
const maxSealedPositionBytes = 4 << 10

// moveTo takes in the state that a source has reported with messages.
func (t *table) moveTo(state []byte, appends bool) {
	if !appends {
		t.Session = nil // the source may still hold the one that it was made from
	}
	t.Session, t.Positioned = append(t.Session, state...), true
}

func (t *table) feeds(lane offload.Lane) bool {
	return lane == offload.Bulk || slices.ContainsFunc(t.views, func(v *viewQuery) bool { return v.lane() == lane })
}

// positions returns what a lane's seal keeps of its sources' states. Otherwise damage to the journal
// would send a source back to messages that the seal has counted.
func (t *task) positions(lane offload.Lane) map[uint64][]byte {
	positions, room := map[uint64][]byte{}, maxSealedPositionBytes
	for _, table := range t.tables {
		if table.Positioned && table.feeds(lane) && len(table.Session) <= room {
			positions[table.id], room = slices.Clone(table.Session), room-len(table.Session)
		}
	}
	return positions
}

// mendPosition is told of each record of a replay, and of the journal's end.
func (l *loop) mendPosition(t *table, number uint64, missing bool) {
	seal := l.outboxes[offload.Bulk].sealPoint
	if priority := l.outboxes[offload.Priority].sealPoint; priority.Sealed > seal.Sealed && priority.Positions[t.id] != nil {
		seal = priority
	}
	if number < seal.Sealed {
		t.positionLost = t.positionLost || missing
	} else if state := seal.Positions[t.id]; t.positionLost && state != nil {
		t.moveTo(state, false)
		t.positionLost = false
	}
}
