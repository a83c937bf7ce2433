package twin

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// relink brings rosters, links and watchers up to date with the twins that have had reports.
func (g *Graph) relink(reported []*visit) {
	var moves []move
	for _, v := range reported {
		if v.report().Claims == v.was.report().Claims {
			continue
		}
		var problems []string
		v.claims, problems = g.logic.claims(g.code, v.report())
		for _, problem := range problems {
			g.complain(v.name, problem)
		}
		was, _ := g.logic.claims(g.code, v.was.report())
		g.enrol(v.name, was, v.claims, -1)
		g.enrol(v.name, v.claims, was, 1)
		moved := !was.samePlace(v.claims)
		moves = append(moves, move{v, was, moved}, move{v, v.claims, moved})
	}
	for _, key := range g.enrolled {
		moves = append(moves, g.mergeRoster(key)...)
	}
	for _, m := range moves {
		g.disturb(m)
	}
	for _, v := range g.unlinked {
		g.link(v)
	}
	for _, v := range g.edited {
		g.updateWatchers(v)
	}
}

// enrol adds a count to the rosters that some claims put a twin on, and that the others don't.
func (g *Graph) enrol(name string, c, others *Claims, count int) {
	add := func(key []byte, m member) {
		if g.enrolments[string(key)] == nil {
			g.enrolled = append(g.enrolled, string(key))
		}
		g.enrolments[string(key)] = append(g.enrolments[string(key)], m)
	}
	if c.Place != nil && g.logic.MaxRadius > 0 && !c.samePlace(others) {
		s := spotOf(c)
		add(g.homeOf(&s), member{name, s, count})
	}
	if c.group() != "" && c.group() != others.group() {
		add(g.rosterKey(ofGroup, c.group()), member{name: name, count: count})
	}
	if slices.Equal(c.Parents, others.Parents) {
		return
	}
	for _, parent := range c.Parents {
		if parent != name {
			add(g.rosterKey(ofParent, parent), member{name: name, count: count})
		}
		name = parent
	}
}

// move is a twin that has come to some claims, or has left them. Placed says that its cell is among what has changed.
type move struct {
	*visit
	with   *Claims
	placed bool
}

// mergeRoster applies a roster's changes, and returns the twins that have gained or lost their admission.
func (g *Graph) mergeRoster(key string) (moves []move) {
	e := g.rosters.Edit([]byte(key))
	was, most := e.Value, admits[key[0]]
	if e.Value = was.merged(g.enrolments[key]); key[0] == ofParent {
		parent := g.edit(g.visit(key[1:]))
		parent.isParent = len(e.Value.members) > 0
		g.markUnlinked(parent)
		return nil
	}
	if len(was.members) <= most && len(e.Value.members) <= most {
		return nil
	}
	for _, pair := range [2][2]roster{{was, e.Value}, {e.Value, was}} {
		for _, m := range pair[0].first(most) {
			if !has(pair[1].first(most), m.name) {
				v := g.visit(m.name)
				moves = append(moves, move{v, g.claimsOf(v), true})
			}
		}
	}
	return moves
}

// disturb marks a twin, and all whose links its move may change.
func (g *Graph) disturb(m move) {
	g.markUnlinked(m.visit)
	if m.placed && m.with.Place != nil && g.logic.MaxRadius > 0 {
		s := spotOf(m.with)
		for other := range g.around(&s, g.logic.MaxRadius) {
			if _, near := other.spot.sees(&s); near {
				g.markUnlinked(g.visit(other.name))
			}
		}
	}
	if m.with.Likeness == nil {
		return
	}
	markIfAlike := func(name string) {
		if other := g.visit(name); !other.unlinked {
			if _, linked := g.claimsOf(other).likes(m.with); linked {
				g.markUnlinked(other)
			}
		}
	}
	for name := range m.watchers.all() { // among which are all that see it as near
		markIfAlike(name)
	}
	members, _ := g.admitted(g.rosterKey(ofGroup, m.with.group()))
	for _, other := range members {
		markIfAlike(other.name)
	}
}

// link finds all of a twin's links.
func (g *Graph) link(v *visit) {
	c, packed, over, why := g.claimsOf(v), g.packed[:0], 0, ""
	leaveOut := func(count int, reason string, limit int) {
		if over += count; count > 0 && v.over == 0 {
			why = fmt.Sprintf(reason, limit)
		}
	}
	// keep takes the best of one kind.
	keep := func(found []link, more int) []link {
		g.found = found[:0]
		found, worse := g.best(found)
		leaveOut(more+worse, "it has more than %d links of one kind; raise MaxLinks", g.logic.MaxLinks)
		for _, l := range found {
			packed = l.appendTo(packed)
		}
		return found
	}
	found := g.found[:0]
	for _, name := range c.Named {
		if name != v.name {
			found = append(found, link{kind: Named, name: name})
		}
	}
	keep(found, 0)
	if v.isParent {
		children, more := g.admitted(g.rosterKey(ofParent, v.name))
		for _, child := range children {
			packed = link{kind: Child, name: child.name}.appendTo(packed)
		}
		leaveOut(more, "it has more than %d children; put parents between", MaxChildren)
	}
	found, more, admitted := g.near(v, g.found[:0])
	if !admitted {
		leaveOut(1, "it is near none, as more than %d twins share its cell; lower MaxRadius, or check their positions", MaxInCell)
	}
	if near := keep(found, more); c.Likeness != nil {
		if found, admitted = g.correlated(v, near); !admitted {
			leaveOut(1, "it correlates with none, as its group has more than %d twins; divide the group", MaxInGroup)
		}
		keep(found, 0)
	}
	if g.packed = packed; why != "" {
		g.complain(v.name, why)
	}
	if string(packed) != string(v.links) || over != v.over {
		g.setLinks(v, links(packed), over)
	}
}

// rank orders links of one kind: the nearest or the most alike first, and then by name.
func (l link) rank(other link) int {
	order := cmp.Compare(math.Abs(l.weight), math.Abs(other.weight))
	if l.kind == Correlated {
		order = -order
	}
	return cmp.Or(order, strings.Compare(l.name, other.name))
}

// best returns the first links of one kind in their order, and how many more there are.
func (g *Graph) best(found []link) (_ []link, worse int) {
	slices.SortFunc(found, link.rank)
	kept := min(len(found), g.logic.MaxLinks)
	return found[:kept], len(found) - kept
}

// near finds links among which are the nearest, and counts the rest. In a crowd, one move has all find theirs
// anew. So those that are surely within the radius, and surely not among the nearest, aren't measured or sorted.
func (g *Graph) near(v *visit, found []link) (_ []link, more int, admitted bool) {
	if v.claims.Place == nil || g.logic.MaxRadius == 0 {
		return found, 0, true
	}
	s := spotOf(v.claims)
	if members, _ := g.admitted(g.homeOf(&s)); !has(members, v.name) {
		return found, 0, false
	}
	beaten, within := math.Inf(1), chordOf(s.radius-slack)
	for other := range g.around(&s, s.radius) {
		if squared := s.squaredChord(&other.spot); squared > beaten*beaten && squared < within*within {
			more++
		} else if metres, near := s.sees(&other.spot); near && other.name != v.name {
			found = append(found, link{Near, metres, other.name})
		}
		if len(found) > 2*g.logic.MaxLinks {
			nearest, worse := g.best(found)
			found, more, beaten = nearest, more+worse, nearest[len(nearest)-1].weight+slack
		}
	}
	return found, more, true
}

func (g *Graph) correlated(v *visit, near []link) (found []link, admitted bool) {
	try := func(name string) {
		if r, linked := v.claims.likes(g.claimsOf(g.visit(name))); linked && name != v.name {
			found = append(found, link{Correlated, r, name})
		}
	}
	if v.claims.group() == "" {
		for _, l := range near {
			try(l.name)
		}
		return found, true
	}
	members, _ := g.admitted(g.rosterKey(ofGroup, v.claims.group()))
	if !has(members, v.name) {
		return nil, false
	}
	for _, m := range members {
		try(m.name)
	}
	return found, true
}

func (g *Graph) setLinks(v *visit, list links, over int) {
	was, is := v.links.names(), list.names()
	for _, name := range was {
		if _, stays := slices.BinarySearch(is, name); !stays {
			other := g.edit(g.visit(name))
			other.lost = append(other.lost, v.name)
		}
	}
	for _, name := range is {
		if _, stays := slices.BinarySearch(was, name); !stays {
			other := g.edit(g.visit(name))
			other.gained = append(other.gained, v.name)
		}
	}
	g.edit(v).links, v.over = list, over
	g.markStale(v)
}

// updateWatchers applies all changes in one pass, as a twin may have very many.
func (g *Graph) updateWatchers(v *visit) {
	if v.gained == nil && v.lost == nil {
		return
	}
	slices.Sort(v.lost)
	g.packed = g.packed[:0]
	for name := range v.watchers.all() {
		if _, lost := slices.BinarySearch(v.lost, name); !lost {
			g.packed = appendName(g.packed, name)
		}
	}
	for _, name := range v.gained {
		g.packed = appendName(g.packed, name)
	}
	v.watchers = names(g.packed)
}
