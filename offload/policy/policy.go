// Package policy picks the cut of each of a gateway's queries. It reads no clock and does no I/O.
// It is not for users' programs: its names are exported for the package edge, and may change.
//
// Partials is home. In order of rank, the rules are: keep within what the link can carry (link.go),
// relieve a CPU that is short (relief.go), give up state that doesn't pay (state.go), and come home
// when there is room (home.go).
package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/blinklist/blinklist/offload"
)

// Memory is what one decision hands to the next. Its zero value is the start, whatever cuts are in force.
type Memory struct {
	started  bool
	last     time.Duration
	settled  bool // the last decision moved nothing
	averages [3]float64
	cpu      cpuMemory
	link     linkMemory
	tables   map[uint64]*tableMemory
	queries  map[queryKey]*queryMemory
}

type queryKey struct{ table, query uint64 }

// Decide returns the moves to make now, in order, and the memory for the next call. It changes
// neither argument. Call it about once a second under load, and every few seconds while anything is
// offloaded; after a longer gap, conditions have to hold afresh.
func Decide(in Input, memory Memory) ([]Move, Memory) {
	d := newDecision(in, memory)
	// Every rule watches every input, but only the first that wants to move does: after that the
	// host's figures are out of date.
	for _, rule := range []func(){d.retreat, d.relieve, d.shedState, d.comeHome} {
		d.mayMove = len(d.moves) == 0
		rule()
	}
	d.memory.settled = len(d.moves) == 0
	return d.moves, d.memory
}

// decision is one call's working state. Its tables and memory are its own copies.
type decision struct {
	Input
	memory   Memory
	elapsed  time.Duration // since the last call
	headroom float64       // bytes a second that moves may add; never negative
	spare    float64       // the running average of the host's
	mayMove  bool
	moves    []Move
}

func newDecision(in Input, old Memory) *decision {
	d := &decision{Input: in, memory: old}
	d.Tables = slices.Clone(in.Tables)
	if old.started {
		d.elapsed = in.Now - old.last
	}
	d.memory.started, d.memory.last = true, in.Now
	d.memory.tables, d.memory.queries = map[uint64]*tableMemory{}, map[queryKey]*queryMemory{}
	for i, t := range d.Tables {
		d.Tables[i].Queries = slices.Clone(t.Queries)
		d.memory.tables[t.ID] = copyOf(old.tables[t.ID])
		for _, q := range t.Queries {
			key := queryKey{t.ID, q.ID}
			d.memory.queries[key] = copyOf(old.queries[key])
		}
	}
	d.smooth()
	guessMissing(d.Tables)
	return d
}

func copyOf[T any](old *T) *T {
	if old == nil {
		return new(T)
	}
	return new(*old)
}

// queries yields every query with its table.
func (d *decision) queries(yield func(*Table, *Query) bool) {
	for i := range d.Tables {
		t := &d.Tables[i]
		for j := range t.Queries {
			if !yield(t, &t.Queries[j]) {
				return
			}
		}
	}
}

func (d *decision) memoryOf(t *Table, q *Query) *queryMemory {
	return d.memory.queries[queryKey{t.ID, q.ID}]
}

// change makes the moves that turn t into target. The queries go first, so that a table which
// leaves raw never runs a cut that it is about to give up.
func (d *decision) change(t *Table, target Table, reason string) {
	for i, q := range target.Queries {
		if q.Cut != t.Queries[i].Cut {
			d.moveQuery(t, &t.Queries[i], q.Cut, reason)
		}
	}
	if target.Raw == t.Raw {
		return
	}
	t.Raw = target.Raw
	*d.memory.tables[t.ID] = tableMemory{}
	move := Move{Table: t.ID, To: offload.Partials, Reason: reason}
	if t.Raw {
		move.To = offload.Raw
	}
	d.moves = append(d.moves, move)
}

func (d *decision) moveQuery(t *Table, q *Query, to offload.Cut, reason string) {
	q.Cut = to
	m := d.memoryOf(t, q)
	if m.shed != nil {
		m.backoff.begin(d.Now)
	}
	*m = queryMemory{backoff: m.backoff}
	d.moves = append(d.moves, Move{Table: t.ID, Query: q.ID, To: to, Reason: reason})
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func rate(bytes float64) string { return fmt.Sprintf("%s/s", size(int64(bytes))) }
