package cloud

import (
	"cmp"
	"context"

	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/offload"
)

// figures are how the cloud fares with a query or a feed. Each partition has a share of them.
type figures struct {
	StateBytes int64 `json:"state_bytes,omitempty"`
	// Rate is the rows a second that it takes from its senders, and Written those that it gives its sink.
	Rate    float64 `json:"rate,omitempty"`
	Written float64 `json:"written,omitempty"`
	// Slowest is the sender that has come least far, to Watermark.
	Slowest   string `json:"slowest,omitempty"`
	Watermark int64  `json:"watermark,omitempty"`
	// Waiting rows have yet to reach its sink, perhaps for a Problem.
	Waiting uint64 `json:"waiting,omitempty"`
	Problem string `json:"problem,omitempty"`
}

func (f figures) with(more figures) figures {
	if more.Slowest != "" && (f.Slowest == "" || more.Watermark < f.Watermark) {
		f.Slowest, f.Watermark = more.Slowest, more.Watermark
	}
	f.StateBytes, f.Rate, f.Written, f.Waiting = f.StateBytes+more.StateBytes, f.Rate+more.Rate, f.Written+more.Written, f.Waiting+more.Waiting
	f.Problem = cmp.Or(f.Problem, more.Problem)
	return f
}

// figures adds this partition's to those of others, which may be nil.
func (t *viewTask) figures(state *worker.State, others map[offload.QueryID]figures) map[offload.QueryID]figures {
	all, now := map[offload.QueryID]figures{}, t.now()
	for id, v := range state.Views {
		resident, evicted := v.Size()
		f := figures{StateBytes: int64(resident + evicted), Rate: v.Merged.PerSecond(now)}
		f.Slowest, f.Watermark = v.Slowest()
		all[id] = f
	}
	for id, v := range state.Derived {
		resident, evicted := v.Size()
		f := figures{StateBytes: int64(resident + evicted), Written: v.Delivered.PerSecond(now)}
		if q := state.Sinks[id]; q != nil {
			status := t.sinks.get(uint64(id))
			f.Waiting, f.Problem = waitingRows(q, status.facts), status.problem
		} else if post := state.Replies[id]; post != nil {
			f.Waiting = uint64(post.Waiting())
		}
		all[id] = f
	}
	for id, f := range others {
		all[id] = all[id].with(f)
	}
	return all
}

// fetchFigures adds up those of the other partitions.
func (t *viewTask) fetchFigures(ctx context.Context, r *reading) error {
	r.figures = map[offload.QueryID]figures{}
	for partition := 1; partition < t.catalog.Partitions(); partition++ {
		a, err := t.ask(ctx, question{Task: viewsOf(partition), Figures: true})
		if err != nil {
			return err
		}
		for id, f := range a.Figures {
			r.figures[id] = r.figures[id].with(f)
		}
	}
	return nil
}
