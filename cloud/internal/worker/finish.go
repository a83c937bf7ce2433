package worker

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

const (
	maxPlannedJobs = 64
	partBytes      = 256 << 10
	// samplesPerHour is what a gateway itself would have sent of the rejects that the cloud finds for it.
	samplesPerHour = 100
)

// finished is a segment's parts, taken to the partials cut on its gateway's behalf.
type finished struct {
	parts   []offload.Part
	failed  []failure
	decoded []*chain.Decoded
	// samples are the first of the rejects.
	samples  []rejects.Reject
	rejected uint64
}

type failure struct {
	part offload.Part
	err  error
}

// plans is the chain.Plans of a state. Only the worker's goroutine uses it.
type plans struct{ *State }

func (p plans) View(id offload.QueryID) (*plan.Query, string) {
	if v := p.Views[id]; v != nil {
		return v.Query, v.Job
	}
	return nil, ""
}

func (p plans) Job(version uint64) (job *chain.Job, err error) {
	if job = p.planned[version]; job != nil {
		return job, nil
	}
	stored, known := p.catalog.Versions[version]
	if !known {
		return nil, errors.New("they came under a version of their job that this cloud has never had; it must have been restored from a backup")
	}
	if len(p.planned) >= maxPlannedJobs {
		clear(p.planned)
	}
	if job, err = chain.CompileForCloud(p.formats, stored); err == nil {
		p.planned[version] = job
		p.fill(job.Name, job.Job.Job)
	}
	return job, err
}

// finish changes nothing that a query can see, so the costly work needs no lock. It leaves a key
// with one partial for each segment, however many rows that key had.
func (s *State) finish(id uint64, parts []offload.Part, boots []offload.Boot, now int64) *finished {
	f := &finished{}
	finisher := chain.Finisher{
		Plans: plans{s}, Gateway: s.origin(id), Now: now, Boots: boots,
		Reject: func(r rejects.Reject) {
			if f.rejected++; len(f.samples) < samplesPerHour || r.Kind == rejects.Clock {
				f.samples = append(f.samples, r)
			}
		},
	}
	for _, part := range parts {
		if part.Cut == offload.Partials || part.Cut == offload.Keyed {
			f.parts = append(f.parts, part)
		} else if decoded, err := finisher.Take(part); err != nil {
			f.failed = append(f.failed, failure{part, err})
		} else if decoded != nil {
			f.decoded = append(f.decoded, decoded)
		}
	}
	finisher.Flush(partBytes, func(query offload.QueryID, _ *plan.Query, pane int64, b *column.Batch) {
		f.parts = append(f.parts, offload.Part{Query: query, Cut: offload.Partials, Pane: pane, Rows: b.Encode()})
	})
	return f
}

// merge applies what finish returned, and reports whether some gateway should be asked for its watermark.
func (s *State) merge(sender *Sender, lane offload.Lane, f *finished) (ask bool) {
	orphans := s.mergeParts(sender.ID, lane, f.parts)
	for _, failed := range f.failed {
		if !s.park(sender.ID, failed) {
			orphans++
		}
	}
	for _, decoded := range f.decoded {
		if ask = s.follow(sender, decoded) || ask; decoded.Orphaned {
			orphans++
		}
	}
	if orphans > 0 {
		s.reject(sender.ID, rejects.Segment, "", nil, fmt.Sprintf("%d batches of rows came for views that have since been removed or replaced", orphans))
	}
	if hour := s.At / time.Hour.Microseconds(); hour != sender.SampleHour {
		sender.SampleHour, sender.Sampled = hour, 0
	}
	for _, sample := range f.samples[:min(len(f.samples), samplesPerHour-sender.Sampled)] {
		s.keepSample(sender.ID, sample)
		sender.Sampled++
	}
	sender.Rejected += f.rejected
	return ask
}

func (s *State) mergeParts(id uint64, lane offload.Lane, parts []offload.Part) (orphans int) {
	for _, part := range parts {
		v := s.Views[part.Query]
		if v == nil {
			orphans++
			continue
		}
		s.join(v, id, s.At)
		rows, err := v.Merge(id, lane, part, s.At)
		if err == nil {
			continue
		}
		kind, what := rejects.Segment, "rows"
		if errors.Is(err, view.ErrClosed) {
			kind = rejects.Late
		}
		if v.Query.Window != nil {
			what = "rows from " + rejects.SpellTime(part.Pane)
		}
		s.reject(id, kind, v.Job+"."+v.Query.Name, spell(rows, v.Query.Shipped), fmt.Sprintf("%s were not counted: %v", what, err))
	}
	return orphans
}

// spell returns the first rows as JSON, enough to fill a reject.
func spell(rows *column.Batch, fields []column.Field) (text []byte) {
	for row := 0; rows != nil && row < rows.Len && len(text) < rejects.MaxTextBytes; row++ {
		text = append(column.AppendJSONObject(text, fields, rows.Columns, row), ' ')
	}
	return text
}

// park leaves a part that can't be finished with each of its views, and reports whether it has any.
func (s *State) park(id uint64, failed failure) (parked bool) {
	queries := []offload.QueryID{failed.part.Query}
	if failed.part.Cut == offload.Raw && failed.part.Query == 0 {
		header, _, _ := offload.DecodeRaw(failed.part.Rows) // as much of it as can be read
		queries = slices.Compact(slices.Sorted(slices.Values(header.Queries)))
	}
	for _, query := range queries {
		if v := s.Views[query]; v != nil {
			failed.part.Query, parked = query, true
			s.join(v, id, s.At)
			v.Park(id, failed.part, s.At)
			s.reject(id, rejects.Segment, v.Job+"."+v.Query.Name, nil, fmt.Sprintf("rows were not counted: %v", failed.err))
		}
	}
	return parked
}

// retryParked gives an upgraded cloud the chance to finish what an earlier one could not.
func (s *State) retryParked(v *view.View) {
	v.RetryParked(s.At, func(id uint64, part offload.Part) ([]offload.Part, bool) {
		f := s.finish(id, []offload.Part{part}, nil, s.At)
		return f.parts, len(f.failed) == 0
	})
}

// follow does for a raw part what the gateway would have done with the times of its rows. The
// gateway itself reads only a sample of them, so its own reports may be behind.
func (s *State) follow(sender *Sender, d *chain.Decoded) (ask bool) {
	table, newest := consumedKey(d.Job.ID, d.Table.Name), d.Time.Believed.Newest
	if known, ok := sender.Consumed[table]; !ok || newest > known {
		sender.Consumed = maps.Clone(sender.Consumed)
		if sender.Consumed == nil {
			sender.Consumed = map[string]int64{}
		}
		sender.Consumed[table] = newest
	}
	for id, v := range s.Views {
		switch {
		case slices.Contains(d.Queries, id):
			if s.join(v, sender.ID, s.At); d.Misdated && v.Query.ReadsArrival {
				v.Lose(sender.ID, offload.Bulk, s.At)
			}
			ask = v.Reach(sender.ID, d.Time.Watermark(d.Table.WatermarkDelay), s.At) || ask
		case d.Job.Views[id] == nil && consumedKey(s.catalog.Jobs[v.Job].ID, v.Query.Source.Name) == table:
			v.Predate(sender.ID, newest)
		}
	}
	return ask
}

func consumedKey(job uint64, table string) string { return fmt.Sprintf("%x/%s", job, table) }
