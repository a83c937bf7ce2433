package policy

import (
	"fmt"
	"time"

	"github.com/blinklist/blinklist/offload"
)

const (
	burdenFor       = 20 * time.Second
	firstStateHold  = 30 * time.Second
	firstStateTrial = 5 * time.Minute

	// The bytes of partials, as multiples of the bytes of rows.
	savingMuch   = 1.0 / 3
	savingLittle = 0.5
	biggerFactor = 1.5

	leastByteSaving = 100     // a second
	leastState      = 1 << 20 // bytes; giving up less frees nothing
	newLoadFactor   = 2       // a load that has changed by this much says nothing about the old one
)

type queryMemory struct {
	burden   streak // at partials: its state doesn't pay
	welcome  streak // at rows: it could come home
	shed     *shedding
	backoff  backoff
	averages [4]float64
}

// shedding is how things stood when a query gave up its state. It never changes. At rows the query
// has no state, so nothing shows what partials would be like now, short of trying them.
type shedding struct {
	at         time.Duration
	stateBytes int64
	rowsBytes  float64
	overflowed bool
}

func clearlyBigger(bytes, than float64) bool {
	return bytes > biggerFactor*than && bytes-than >= leastByteSaving
}

// littleMemory is the number of free bytes below which the host is short.
func (h Host) littleMemory() int64 { return min(h.MemoryLimit/10, 64<<20) }

// shedState moves to rows each query whose partial aggregates cost more than they save.
func (d *decision) shedState() {
	for t, q := range d.queries {
		m := d.memoryOf(t, q)
		if q.Cut == offload.Rows && m.shed == nil && clearlyBigger(q.PartialsBytes, q.RowsBytes) {
			m.shed = d.shedding(q) // It left for another reason, but stays for this one.
		}
		why := ""
		if !t.Raw && !q.Pinned && q.Cut != offload.Rows && q.toRows().bytes <= d.headroom {
			why = d.burden(q)
		}
		if m.burden.observe(why != "", d.elapsed, burdenFor) && d.mayMove && !d.resting() {
			d.headroom -= max(q.toRows().bytes, 0)
			d.moveQuery(t, q, offload.Rows, fmt.Sprintf("%s: partials take %s and rows %s", why, rate(q.PartialsBytes), rate(q.RowsBytes)))
			m.shed = d.shedding(q)
			m.backoff.undo(d.Now)
		}
	}
}

func (d *decision) shedding(q *Query) *shedding {
	return &shedding{at: d.Now, stateBytes: q.StateBytes, rowsBytes: q.RowsBytes, overflowed: d.overflows(q)}
}

func (d *decision) overflows(q *Query) bool {
	return q.Spilling || d.Budgets.MemoryBytes > 0 && q.StateBytes > d.Budgets.MemoryBytes/2
}

// burden says why the query would be better off at rows, or nothing if it wouldn't.
func (d *decision) burden(q *Query) string {
	switch h := d.Host; {
	case clearlyBigger(q.PartialsBytes, q.RowsBytes):
		return "aggregating adds bytes"
	case q.PartialsBytes < savingLittle*q.RowsBytes:
		return ""
	case d.overflows(q):
		return fmt.Sprintf("the query's state of %s is too big for the gateway's memory, and saves little", size(q.StateBytes))
	case h.MemoryLimit > 0 && h.MemoryFree < h.littleMemory() && q.StateBytes >= leastState:
		return fmt.Sprintf("only %s of memory is free, and the query's state of %s saves little", size(h.MemoryFree), size(q.StateBytes))
	}
	return ""
}

// stateWelcome says why a query that shed its state may have it back, or nothing if it may not.
func (d *decision) stateWelcome(q *Query, m *queryMemory) string {
	switch h, then := d.Host, m.shed; {
	case q.PartialsBytes < savingMuch*q.RowsBytes:
		return "aggregating pays again"
	case h.MemoryLimit > 0 && then.stateBytes >= leastState && h.MemoryFree-then.stateBytes < 2*h.littleMemory():
		return ""
	case !then.overflowed && q.PartialsBytes <= q.RowsBytes:
		return "there is room for the query's state, and it adds no bytes"
	case q.RowsBytes > newLoadFactor*then.rowsBytes || q.RowsBytes < then.rowsBytes/newLoadFactor:
		return "the load has changed, so aggregating may pay again"
	case d.Now-then.at >= m.backoff.wait(firstStateTrial):
		return fmt.Sprintf("after %s it is time to see whether aggregating pays again", (d.Now - then.at).Round(time.Second))
	}
	return ""
}
