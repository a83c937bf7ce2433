package cloud

import (
	"context"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

// maxWants are worked on at a time. Each answer brings a new report, and so the rest.
const maxWants = 16

// wants has, for each piece of state that a gateway last asked for, what stops the goroutine that answers it.
type wants map[offload.StateWant]func()

type pieceRequest struct {
	Gateway uint64
	Want    offload.StateWant
}

// follow takes in those of a report.
func (w *wants) follow(ctx context.Context, s *session, now []offload.StateWant) {
	before := *w
	*w = wants{}
	for want, stop := range before {
		if slices.Contains(now, want) {
			(*w)[want] = stop
		} else {
			stop()
		}
	}
	for _, want := range now {
		if (*w)[want] == nil && len(*w) < maxWants {
			(*w)[want] = start(ctx, func(ctx context.Context) { s.answerWant(ctx, want) })
		}
	}
}

func (s *session) answerWant(ctx context.Context, want offload.StateWant) {
	for ctx.Err() == nil {
		// The query moves if the partitions grow.
		asking, cancel := context.WithTimeout(ctx, tickInterval)
		partition := catalog.PartitionOf(uint64(want.Query), s.catalog.Partitions())
		a, err := s.ask(asking, question{Task: viewsOf(partition), Piece: &pieceRequest{s.gateway.ID, want}})
		if cancel(); err == nil {
			_ = s.send(offload.Message{Pieces: []offload.StatePiece{a.Piece}}) // if this fails, so does the session
			return
		}
		wake.After(ctx, retryInterval)
	}
}
