package edge

import (
	"context"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/history"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

// backfill returns a view's partials of the next records from before the view came.
func (s *scanner) backfill(ctx context.Context, task scanTask, budget int) (parts []offload.Part, err error) {
	w, query := s.walk, task.source.views[task.View].plan
	w.within, w.needsTrueArrival = history.Range{From: task.From, To: task.To}, query.ReadsArrival
	// Only the view's own rejects are new: the table's were counted when its messages came.
	inView := false
	reader, err := ingest.NewReader(task.source.endpoint, s.guard.LookupEnv, s.origin(), func(_ int, r rejects.Reject) {
		if r.Source = task.source.name; inView {
			s.rejects.Add(r)
		}
	})
	if err != nil {
		return nil, err
	}
	partial := operator.NewPartial(query)
	take := func(e *entry) {
		reader.Read(e.messages, e.now.Time, func(rows *column.Batch) {
			inView = true
			partial.Push(rows, reader.Report)
			inView = false
		})
	}
	most := int(min(int64(stateBytes(s.settings())), int64(s.disk()/8)) / 4)
	for budget > 0 && partial.Size() < most && !w.done() {
		size, err := w.step(ctx, take)
		if err != nil {
			return nil, err
		}
		budget -= size
	}
	if w.done() && !w.Began { // nothing says where the view came, or what the table had had by then
		w.lack(-history.Forever, history.Forever)
	}
	partial.Flush(segmentBytes/2, func(pane int64, b *column.Batch) {
		if pane < task.From || pane >= task.To {
			return
		}
		if rows := b.Encode(); len(rows) <= maxPartBytes {
			parts = append(parts, offload.Part{Query: task.View, Cut: offload.Partials, Pane: pane, Rows: rows})
			return
		}
		inView = true
		reader.Reject(rejects.Oversized, -1, oversized(query.Name))
		if query.Window != nil {
			w.lack(pane, pane+query.Window.Pane-1)
		}
	})
	return parts, nil
}
