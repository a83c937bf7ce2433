package twin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/keyed"
)

// Graph is the twins of one Logic. It is for one goroutine, but for Scan.
type Graph struct {
	logic   *Logic
	code    Code
	reject  func(reason string)
	twins   keyed.Store[state, *state]
	rosters keyed.Store[roster, *roster]

	pending      []change
	pendingBytes int
	flushing
	key, packed []byte
	found       []link
	peers       []Peer
}

type change struct {
	name string
	Report
	retract bool
}

// flushing is what one Flush works with. Its lists are in the order in which their items came up.
type flushing struct {
	visits map[string]*visit
	// The visits in each of these lists have the mark of the same name.
	edited, unlinked, stale []*visit
	// enrolments are the changes to rosters, by the keys in enrolled.
	enrolments map[string][]member
	enrolled   []string
}

// visit is a twin during a Flush, whether it changes or is only read.
type visit struct {
	name string
	state
	was                     state
	edited, unlinked, stale bool

	claims *Claims // once they are needed
	// gained and lost are changes to its watchers.
	gained, lost []string
	// seen are its links to twins that exist, once they are needed.
	seen []sight
	// due is the last round in which its result is to be computed, so far.
	due                int
	ownResults, failed bool
}

// New returns a graph with no twins.
func New(logic *Logic, reject func(reason string)) *Graph {
	return &Graph{logic: logic, code: logic.NewCode(), reject: reject, key: make([]byte, 0, 1+MaxNameBytes)}
}

// Stores returns all of its state after a Flush.
func (g *Graph) Stores() []keyed.Saved { return []keyed.Saved{&g.twins, &g.rosters} }

// Take notes a twin's report, or that it no longer holds, for the next Flush.
func (g *Graph) Take(name string, r Report, retract bool) {
	switch {
	case isName(name):
		g.pending = append(g.pending, change{name, r, retract})
		g.pendingBytes += 96 + len(name) + len(r.Gateway) + len(r.Shared) + len(r.Claims)
	case !retract:
		g.complain(name, fmt.Sprintf("it was left out, as a twin's name is not NULL and has 1 to %d bytes", MaxNameBytes))
	}
}

// Pending returns the bytes that wait for a Flush.
func (g *Graph) Pending() int { return g.pendingBytes }

func (g *Graph) complain(name, problem string) {
	g.reject(fmt.Sprintf("twin %.60q: %s", name, problem))
}

// Flush brings links and results up to date. Unless out is nil, it is told of the rows that may have changed.
func (g *Graph) Flush(t keyed.Time, out *Changes) {
	if g.expire(t); len(g.pending) == 0 {
		return
	}
	g.visits, g.enrolments = make(map[string]*visit, len(g.pending)), map[string][]member{}
	for _, c := range g.pending {
		g.edit(g.visit(c.name)).take(c.Report, c.retract)
	}
	g.relink(slices.Clone(g.edited))
	for _, v := range g.edited {
		if v.report() != v.was.report() || v.exists() != v.was.exists() {
			g.markStale(v)
			for name := range v.watchers.all() {
				g.markStale(g.visit(name))
			}
		}
	}
	g.compute()
	for _, v := range g.edited {
		if out != nil {
			out.add(g, v)
		}
		if !v.equal(&v.was) {
			g.twins.Edit(append(g.key[:0], v.name...)).Value = v.state
		}
	}
	g.twins.Settle(t, func(e *keyed.Entry[state]) bool {
		e.Closes = keyed.Never
		for _, r := range e.Value.reports {
			e.Closes = min(e.Closes, r.ends())
		}
		return e.Value.exists() || e.Value.watchers != ""
	})
	g.rosters.Settle(t, func(e *keyed.Entry[roster]) bool { return len(e.Value.members) > 0 })
	g.pending, g.pendingBytes, g.flushing = nil, 0, flushing{}
}

// expire takes back the reports that have ended by a time that is closed. Whoever gave one has done so long before,
// unless that gateway is gone or has lost its state.
func (g *Graph) expire(t keyed.Time) {
	for i, c := range g.pending {
		if !c.retract && c.ends() <= t.Closed {
			g.pending[i].retract = true
			g.complain(c.name, "it was left out, as it expired at a time that is closed; check its clock, or raise the retention")
		}
	}
	var ended []change
	for _, e := range g.twins.Wake(t) {
		for _, r := range e.Value.reports {
			if r.ends() <= t.Closed {
				ended = append(ended, change{e.Key, r, true})
			}
		}
	}
	g.pending = slices.Insert(g.pending, 0, ended...)
}

func (g *Graph) visit(name string) *visit {
	v := g.visits[name]
	if v != nil {
		return v
	}
	if e := g.twins.Find(append(g.key[:0], name...)); e != nil {
		v = &visit{name: e.Key, state: e.Value, was: e.Value}
	} else {
		v = &visit{name: strings.Clone(name)} // which rosters may keep
	}
	g.visits[v.name] = v
	return v
}

// edit has a twin and its row compared with what they were, at the end of the Flush.
func (g *Graph) edit(v *visit) *visit {
	if !v.edited {
		v.edited, g.edited = true, append(g.edited, v)
	}
	return v
}

// markUnlinked has a twin's links found anew.
func (g *Graph) markUnlinked(v *visit) {
	if !v.unlinked {
		v.unlinked, g.unlinked = true, append(g.unlinked, v)
	}
}

// markStale has a twin's results computed anew in every round.
func (g *Graph) markStale(v *visit) {
	if !v.stale {
		v.stale, g.stale = true, append(g.stale, v)
	}
}

func (g *Graph) claimsOf(v *visit) *Claims {
	if v.claims == nil {
		v.claims, _ = g.logic.claims(g.code, v.report())
	}
	return v.claims
}

func (l *Logic) claims(code Code, r Report) (*Claims, []string) {
	c := code.Claims(r.Claims)
	return &c, c.mend(l)
}
