// Package finish does what a gateway has left undone of its part of the queries. With one partition
// the view task calls on it. With more, each has a Task that does so ahead of the view tasks.
package finish

import (
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
)

const (
	partBytes = 256 << 10
	// SamplesPerHour is what a gateway itself would have sent of the rejects that the cloud finds for it.
	SamplesPerHour = 100
)

// Finished is a segment's parts, taken to the partials cut on its gateway's behalf. All but the Parts is stored as JSON.
type Finished struct {
	Parts   []offload.Part `json:"-"`
	Failed  []Failure      `json:"failed,omitempty"`
	Decoded []Decoded      `json:"decoded,omitempty"`
	// Samples are the first of the rejects.
	Samples  []rejects.Reject `json:"samples,omitempty"`
	Rejected uint64           `json:"rejected,omitempty"`
	// Worked is the bytes of the parts that were not at that cut.
	Worked int `json:"-"`
}

// Failure is a part that can't be finished.
type Failure struct {
	Part   offload.Part `json:"part"`
	Reason string       `json:"reason"`
}

// Decoded is what the views need of a chain.Decoded.
type Decoded struct {
	// Version is that of the job.
	Version   uint64             `json:"version"`
	Table     string             `json:"table"`
	Queries   []offload.QueryID  `json:"queries,omitempty"`
	Seen      watermark.Progress `json:"seen"`
	Watermark int64              `json:"watermark"`
	Misdated  bool               `json:"misdated,omitempty"`
	Orphaned  bool               `json:"orphaned,omitempty"`
	// Definition is only for a source in the cloud, whose readings are in no bundle.
	Definition *plan.Table `json:"-"`
}

func isFinished(part offload.Part) bool {
	return part.Cut == offload.Partials || part.Cut == offload.Keyed
}

func allFinished(parts []offload.Part) bool {
	return !slices.ContainsFunc(parts, func(part offload.Part) bool { return !isFinished(part) })
}

// Finish leaves a key with one partial for each segment, however many rows that key had.
func (p *Plans) Finish(sender ingest.Gateway, parts []offload.Part, boots []offload.Boot, now int64) *Finished {
	f := &Finished{}
	finisher := chain.Finisher{
		Plans: p, Gateway: sender, Now: now, Boots: boots,
		Reject: func(r rejects.Reject) {
			if f.Rejected++; len(f.Samples) < SamplesPerHour || r.Kind == rejects.Clock {
				f.Samples = append(f.Samples, Dated(r, now))
			}
		},
	}
	emit := func(query offload.QueryID, _ *plan.Query, pane int64, b *column.Batch) {
		f.Parts = append(f.Parts, offload.Part{Query: query, Cut: offload.Partials, Pane: pane, Rows: b.Encode()})
	}
	for _, part := range parts {
		if isFinished(part) {
			finisher.FlushEvents(partBytes, emit)
			f.Parts = append(f.Parts, part)
			continue
		}
		f.Worked += len(part.Rows)
		if d, err := finisher.Take(part); err != nil {
			f.Failed = append(f.Failed, Failure{part, err.Error()})
		} else if d != nil {
			f.Decoded = append(f.Decoded, Decoded{
				Version: d.Job.Version, Table: d.Table.Name, Queries: d.Queries, Seen: d.Time.Believed, Watermark: d.Time.Watermark(d.Table.WatermarkDelay),
				Misdated: d.Misdated, Orphaned: d.Orphaned, Definition: d.Table,
			})
		}
	}
	finisher.Flush(partBytes, emit)
	return f
}

// Dated returns a gateway's reject with a time that can be stored.
func Dated(r rejects.Reject, now int64) rejects.Reject {
	if year := r.Time.UTC().Year(); year < 1 || year > 9999 {
		r.Time = time.UnixMicro(now)
	}
	return r
}
