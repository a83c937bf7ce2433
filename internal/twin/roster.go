package twin

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/statecodec"
)

// The first byte of a roster's key says what it lists.
const (
	ofCell byte = iota
	ofGroup
	ofParent
)

var admits = [...]int{ofCell: MaxInCell, ofGroup: MaxInGroup, ofParent: MaxChildren}

// roster lists the twins of a cell, a group or a parent, by name. Only the first are admitted, but it keeps all, as
// the others move up when those go.
type roster struct {
	members   []member
	nameBytes int
}

type member struct {
	name string
	spot spot // in a cell
	// count is of the twins that say so, which for a parent's parent may be many.
	count int
}

func (m member) compare(other member) int {
	return cmp.Or(strings.Compare(m.name, other.name), slices.Compare(m.spot.at[:], other.spot.at[:]), cmp.Compare(m.spot.radius, other.spot.radius))
}

// merged returns the roster with the counts of some members added, all in one pass, as it may be long.
func (r roster) merged(changes []member) (result roster) {
	slices.SortFunc(changes, member.compare)
	old, size := r.members, len(r.members)
	for _, m := range changes {
		size += m.count
	}
	result.members = make([]member, 0, max(0, size))
	for result.nameBytes = r.nameBytes; len(changes) > 0; {
		m := changes[0]
		i, found := slices.BinarySearchFunc(old, m, member.compare)
		result.members, old, m.count = append(result.members, old[:i]...), old[i:], 0
		if found {
			m, old, result.nameBytes = old[0], old[1:], result.nameBytes-len(m.name)
		}
		for ; len(changes) > 0 && changes[0].compare(m) == 0; changes = changes[1:] {
			m.count += changes[0].count
		}
		if m.count > 0 {
			result.members, result.nameBytes = append(result.members, m), result.nameBytes+len(m.name)
		}
	}
	result.members = append(result.members, old...)
	return result
}

func (r roster) first(n int) []member { return r.members[:min(len(r.members), n)] }

func has(members []member, name string) bool {
	_, found := slices.BinarySearchFunc(members, name, func(m member, name string) int { return strings.Compare(m.name, name) })
	return found
}

// admitted returns the members that take part, and how many more there are.
func (g *Graph) admitted(key []byte) (members []member, over int) {
	if e := g.rosters.Find(key); e != nil {
		members = e.Value.first(admits[key[0]])
		over = len(e.Value.members) - len(members)
	}
	return members, over
}

func (g *Graph) rosterKey(of byte, name string) []byte { return append(append(g.key[:0], of), name...) }

func (r *roster) Size() int { return r.nameBytes + 56*cap(r.members) }

func (r *roster) Save(w *statecodec.Writer) {
	w.Count(len(r.members))
	for _, m := range r.members {
		w.Text(m.name)
		w.Count(m.count)
		placed := m.spot != spot{}
		if w.Bool(placed); placed {
			for _, number := range [...]float64{m.spot.at[0], m.spot.at[1], m.spot.at[2], m.spot.radius} {
				w.Fixed(math.Float64bits(number))
			}
		}
	}
}

func (r *roster) Load(from *statecodec.Reader) {
	number := func() float64 { return math.Float64frombits(from.Fixed()) }
	r.members = make([]member, from.Count())
	for i := range r.members {
		m := &r.members[i]
		if m.name, m.count = from.Text(), int(from.Uint()); from.Bool() {
			m.spot = spot{[3]float64{number(), number(), number()}, number()}
		}
		r.nameBytes += len(m.name)
	}
}
