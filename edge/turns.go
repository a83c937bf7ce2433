package edge

import (
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/offload"
)

// turns is the events that a ledger's feeds took before those in one feed's output, in the order of the journal.
// Only the feed whose table had the last messages holds any events, so a seal keeps their order.
type turns struct {
	batches []turn
	bytes   int
}

type turn struct {
	view *viewQuery
	pane int64
	rows *column.Batch
}

// takeTurn comes before a table receives messages.
func (t *task) takeTurn(receiving *table) {
	for _, next := range receiving.views {
		for i := 0; next.plan.TakesTurns() && i < len(t.tables); i++ {
			for _, last := range t.tables[i].views {
				if last != next && last.plan.Owner == next.plan.Owner && last.outputBytes() > 0 {
					last.endTurn()
					next.turns, last.turns = last.turns, turns{}
				}
			}
		}
	}
}

func (v *viewQuery) endTurn() {
	const columnBytes = 200
	v.output.Flush(batchBytes[offload.Partials], func(pane int64, b *column.Batch) {
		rows := column.NewBatch(v.output.fields)
		rows.AppendAll(b)
		v.turns = turns{append(v.turns.batches, turn{v, pane, rows}), v.turns.bytes + rows.Capacity() + columnBytes*(1+len(rows.Columns))}
	})
}

// addTurns returns false if it had to leave out a row that no segment can hold.
func (s *sealer) addTurns(v *viewQuery) (whole bool) {
	whole = true
	for _, t := range v.turns.batches {
		_, fits := s.addRows(offload.Part{Query: t.view.id, Cut: t.view.Cut, Pane: t.pane}, t.view.output.fields, t.rows)
		whole = whole && fits
	}
	v.turns = turns{}
	return whole
}
