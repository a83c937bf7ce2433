package edge

import (
	"context"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/history"
	"github.com/blinklist/blinklist/offload"
)

// fetch returns raw parts with the next messages in a Fetch's range, and adds their size to sent.
// Once that is over the limit, the walk is done.
func (s *scanner) fetch(ctx context.Context, task scanTask, sent *int, budget int) (parts []offload.Part, err error) {
	const arrivalBytes = 32 // at most, besides its messages
	w := s.walk
	w.within = history.Range{From: task.From, To: task.To}
	reader, err := history.NewReader(task.source.endpoint, s.guard.LookupEnv, s.origin(), w.within)
	if err != nil {
		return nil, err
	}
	var raw rawBuffer
	var chosen []connectors.Message
	take := func(e *entry) {
		chosen = chosen[:0]
		reader.Choose(e.messages, e.now.Time, func(m connectors.Message) {
			if len(chosen) == 0 {
				*sent += arrivalBytes
			}
			if *sent += messageBytes(&m); *sent <= offload.MaxFetchBytes {
				chosen = append(chosen, m)
			}
		})
		narrowed := *e
		narrowed.messages = chosen
		raw.add(task.source.header, &narrowed)
	}
	for budget > 0 && len(raw.parts) <= 2 && !w.done() {
		size, err := w.step(ctx, take)
		if err != nil {
			return nil, err
		}
		if budget -= size; *sent > offload.MaxFetchBytes {
			w.Record = w.Until
		}
	}
	for _, part := range raw.take() {
		parts = append(parts, offload.Part{Cut: offload.Raw, Rows: part.rows})
	}
	return parts, nil
}
