package view

import (
	"slices"

	"github.com/blinklist/blinklist/internal/plan"
)

// index holds a scope's members, and keeps their summary at a cost of O(log members) for a change.
// It is a tournament tree: node i sums up nodes 2i and 2i+1, and the second half of the nodes are
// the members' own. Only views with a window have nodes. Nothing of it is stored.
type index struct {
	members []*member
	nodes   []summary
	// cutoff is what the nodes go by: a member last heard before it is past the maximum wait.
	cutoff int64
}

func (x *index) add(m *member) {
	m.place, x.members = len(x.members), append(x.members, m)
}

// update follows each addition or change of a member.
func (x *index) update(w *plan.Window, m *member) {
	if m.place >= len(x.nodes)/2 {
		x.grow()
	}
	i := len(x.nodes)/2 + m.place
	for x.nodes[i] = m.summary(w, x.cutoff); i > 1; i /= 2 {
		x.sum(i / 2)
	}
}

func (x *index) sum(i int) { x.nodes[i] = x.nodes[2*i].with(&x.nodes[2*i+1]) }

// grow doubles the room for members.
func (x *index) grow() {
	leaves, room := x.nodes[len(x.nodes)/2:], max(1, len(x.nodes))
	x.nodes = slices.Repeat([]summary{nobody}, 2*room)
	copy(x.nodes[room:], leaves)
	for i := room - 1; i > 0; i-- {
		x.sum(i)
	}
}

// all sums up every member. Who is waited for is as of the last setCutoff.
func (x *index) all() *summary {
	if x.nodes == nil {
		return &nobody
	}
	return &x.nodes[1]
}

// setCutoff moves the cutoff either way, and visits only the members that it passes.
func (x *index) setCutoff(w *plan.Window, cutoff int64) {
	x.cutoff = cutoff
	x.find(func(s *summary) bool {
		return s.oldestWaited < cutoff || s.newestOverdue >= cutoff && s.newestOverdue != nobody.newestOverdue
	},
		func(m *member) bool {
			x.update(w, m)
			return false
		})
}

// find reports whether found is true of a member. It skips those under a summary that may rules out.
func (x *index) find(may func(*summary) bool, found func(*member) bool) bool {
	return x.nodes != nil && x.findUnder(1, may, found)
}

func (x *index) findUnder(i int, may func(*summary) bool, found func(*member) bool) bool {
	switch place := i - len(x.nodes)/2; {
	case place >= len(x.members) || !may(&x.nodes[i]):
		return false
	case place >= 0:
		return found(x.members[place])
	}
	return x.findUnder(2*i, may, found) || x.findUnder(2*i+1, may, found)
}
