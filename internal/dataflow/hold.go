package dataflow

import (
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/plan"
)

// hold keeps changes on a shelf for each time at which they are due, where those that undo each other cancel.
type hold struct {
	node
	until       []plan.Anchor
	shelves     keyed.Store[shelf, *shelf]
	key, packed []byte
}

func newHold(n node, p *plan.Hold) *hold {
	h := &hold{node: n, until: []plan.Anchor{p.Until}}
	n.stores = append(n.stores, &h.shelves)
	return h
}

func (h *hold) push(_ int, b *column.Batch) {
	for row := range b.Len {
		_, due := plan.Span(h.until, b.Columns, row)
		h.key, h.packed = column.AppendIntKey(h.key[:0], due), column.Pack(h.packed[:0], b.Columns[:len(h.plan.Columns)], row)
		e := h.shelves.Edit(h.key)
		s, i := &e.Value, e.Value.find(h.packed)
		if e.Due = min(due, never-1); i < 0 { // the end of the input releases all
			i = s.add(string(h.packed))
		}
		if s.rows[i].value += column.Weight(b.Retracts, row); s.rows[i].value == 0 {
			s.remove(i)
		}
	}
}

func (h *hold) flush() {
	h.shelves.Settle(h.time, func(e *keyed.Entry[shelf]) bool {
		if h.Waits && e.Due > h.time.Mark {
			return len(e.Value.rows) > 0
		}
		for _, sign := range [2]int64{-1, 1} {
			for _, row := range e.Value.rows {
				for range sign * row.value {
					h.out.add("", 0, row.packed, sign < 0)
				}
			}
		}
		return false
	})
	h.out.flush()
}
