package worker

import (
	"context"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/replies"
	"github.com/blinklist/blinklist/offload"
)

// Bulletin is all that a partition wants gateways to be told. Every node keeps a copy, for its own sessions.
type Bulletin struct {
	// Edition tells it from any other.
	Edition uint64 `json:"edition"`
	// Partitions is how many bulletins there are beside it, itself included.
	Partitions int `json:"partitions"`
	// Ordered is that of the catalog that it goes by.
	Ordered uint64 `json:"ordered"`
	// Waiting has, by gateway and query, the end of a window that waits for its watermark.
	Waiting map[uint64]map[offload.QueryID]int64 `json:"waiting,omitempty"`
	// Fetches has what each gateway is to scan its history for. Requests come first, the oldest of them first.
	Fetches map[uint64][]offload.Fetch `json:"fetches,omitempty"`
	// Replies tells each gateway's session of those that wait for it. It has all from before the catalog's event Released.
	Replies  map[uint64][]replies.Notice `json:"replies,omitempty"`
	Released uint64                      `json:"released,omitempty"`
	// Tables, in the first partition's, are the lookup tables that are cached whole.
	Tables []offload.Table `json:"tables,omitempty"`
}

func (s *State) bulletin() *Bulletin {
	b := &Bulletin{Partitions: s.Partitions, Ordered: s.catalog.Ordered, Waiting: map[uint64]map[offload.QueryID]int64{}, Fetches: map[uint64][]offload.Fetch{}}
	b.Replies, b.Released = s.notices()
	for _, r := range s.Requests {
		if r.EndedAt == 0 {
			b.Fetches[r.Gateway] = append(b.Fetches[r.Gateway], r.Fetch)
		}
	}
	views := s.Reported()
	for _, id := range slices.Sorted(maps.Keys(views)) {
		views[id].EachBackfilling(func(gateway uint64, fetch offload.Fetch) { b.Fetches[gateway] = append(b.Fetches[gateway], fetch) })
		views[id].EachWaiting(func(gateway uint64, end int64) {
			if b.Waiting[gateway] == nil {
				b.Waiting[gateway] = map[offload.QueryID]int64{}
			}
			b.Waiting[gateway][id] = end
		})
	}
	for _, id := range slices.Sorted(maps.Keys(s.tables)) {
		if t := s.tables[id]; t.Data != nil && s.Partition == 0 {
			b.Tables = append(b.Tables, t.Table)
		}
	}
	return b
}

// Bulletin waits until the views run, and there may be another edition than one that the caller has.
func (w *Worker) Bulletin(ctx context.Context, has uint64) (b *Bulletin, err error) {
	err = w.asking.Until(ctx, func() bool {
		edition := w.edition.Load()
		return edition != has && w.ReadRunning(func(s *State) {
			b = s.bulletin()
			b.Edition = edition
		}) == nil
	})
	return b, err
}

// Piece waits until it can answer a gateway that takes its state back.
func (w *Worker) Piece(ctx context.Context, gateway uint64, want offload.StateWant) (piece offload.StatePiece, err error) {
	err = w.asking.Until(ctx, func() (known bool) {
		return w.ReadRunning(func(s *State) {
			var data []byte
			if v := s.Views[want.Query]; v != nil {
				piece, data, known = v.Piece(gateway, want)
			}
			if known {
				piece.Frame = w.Framer.Append(nil, offload.PieceFormat, data)
			}
		}) == nil && known
	})
	return piece, err
}

// ask says that there may be news for some gateway.
func (w *Worker) ask() {
	w.edition.Add(1)
	w.asking.Raise()
}
