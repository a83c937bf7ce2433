package chain

import (
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
)

// events keeps the order of what a Finisher takes for ledgers. Only the partial whose turn it is holds any; those before are encoded.
type events struct {
	turn    running
	earlier []encodedEvents
	bytes   int
}

type encodedEvents struct {
	running
	rows []byte
}

// takeTurn comes before rows are given to a partial.
func (e *events) takeTurn(next running) {
	const partBytes = 64 << 10
	if !next.plan.FeedsLedger() || e.turn == next {
		return
	}
	if e.turn.Partial != nil {
		e.turn.Flush(partBytes, func(_ int64, b *column.Batch) {
			rows := b.Encode()
			e.earlier, e.bytes = append(e.earlier, encodedEvents{e.turn, rows}), e.bytes+cap(rows)
		})
	}
	e.turn = next
}

// FlushEvents is Flush for the feeds of ledgers alone. It must come before a part is passed on that Take has not had.
func (f *Finisher) FlushEvents(maxBytes int, emit func(id offload.QueryID, query *plan.Query, pane int64, b *column.Batch)) {
	for _, e := range f.events.earlier {
		b, _ := column.Decode(e.rows, e.plan.Shipped) // it has only been in memory
		emit(e.id, e.plan, 0, b)
	}
	if turn := f.events.turn; turn.Partial != nil {
		turn.Flush(maxBytes, func(pane int64, b *column.Batch) { emit(turn.id, turn.plan, pane, b) })
	}
	f.events = events{}
}
