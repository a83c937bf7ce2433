package worker

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/finish"
	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

// merge applies a segment's finished parts, and reports whether some gateway should be asked for its watermark.
func (s *State) merge(sender *Sender, lane offload.Lane, f *finish.Finished) (ask bool) {
	orphans := s.mergeParts(sender.ID, lane, f.Parts)
	for _, failed := range f.Failed {
		if !s.park(sender.ID, failed) {
			orphans++
		}
	}
	for _, decoded := range f.Decoded {
		if ask = s.follow(sender, decoded) || ask; decoded.Orphaned {
			orphans++
		}
	}
	if orphans > 0 {
		s.rejectOnce(sender.ID, rejects.Segment, "", nil, fmt.Sprintf("%d batches of rows came for queries that have since been removed or replaced", orphans))
	}
	if hour := s.At / time.Hour.Microseconds(); hour != sender.SampleHour {
		sender.SampleHour, sender.Sampled = hour, 0
	}
	for _, sample := range f.Samples[:min(len(f.Samples), finish.SamplesPerHour-sender.Sampled)] {
		s.keepSample(sender.ID, sample)
		sender.Sampled++
	}
	sender.Rejected += f.Rejected
	return ask
}

func (s *State) mergeParts(id uint64, lane offload.Lane, parts []offload.Part) (orphans int) {
	for _, part := range parts {
		if s.takeEvents(id, part) {
			continue
		}
		v := s.joined(part.Query, id)
		if v == nil {
			if query, _ := s.Plans.View(part.Query); query == nil {
				orphans++
			}
			continue
		}
		if v.HasRowsOf(id) {
			s.worked += len(part.Rows)
		}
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
		s.reject(id, kind, v.Job+"."+v.Name, spell(rows, v.Query.Shipped), fmt.Sprintf("%s were not counted: %v", what, err))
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
func (s *State) park(id uint64, failed finish.Failure) (parked bool) {
	queries := []offload.QueryID{failed.Part.Query}
	if failed.Part.Cut == offload.Raw && failed.Part.Query == 0 {
		header, _, _ := offload.DecodeRaw(failed.Part.Rows) // as much of it as can be read
		queries = slices.Compact(slices.Sorted(slices.Values(header.Queries)))
	}
	for _, query := range queries {
		if planned, job := s.Plans.View(query); planned != nil {
			s.rejectOnce(id, rejects.Segment, job+"."+planned.Name, nil, "rows were not counted: "+failed.Reason)
			failed.Part.Query, parked = query, true
		} else if s.rejectEvents(id, query) {
			parked = true
		}
		if v := s.joined(query, id); v != nil && !v.Query.FeedsLedger() { // a later try would change the ledger's order
			v.Park(id, failed.Part, s.At)
		}
	}
	return parked
}

// retryParked gives an upgraded cloud the chance to finish what an earlier one could not.
func (s *State) retryParked(v *view.View) {
	v.RetryParked(s.At, func(id uint64, part offload.Part) ([]offload.Part, bool) {
		f := s.Plans.Finish(s.origin(id), []offload.Part{part}, nil, s.At)
		return f.Parts, len(f.Failed) == 0
	})
}

// follow does for a raw part what the gateway would have done with the times of its rows. The
// gateway itself reads only a sample of them, so its own reports may be behind.
func (s *State) follow(sender *Sender, d finish.Decoded) (ask bool) {
	job := s.catalog.Versions[d.Version]
	table, newest := consumedKey(job.ID, d.Table), d.Seen.Newest
	sender.noteConsumed(table, newest)
	for _, id := range d.Queries {
		s.noteReached(id, d.Watermark)
	}
	for id, v := range s.Views {
		switch {
		case !v.Follows(sender.ID):
		case slices.Contains(d.Queries, id):
			if s.join(v, sender.ID, s.At); d.Misdated && v.Query.ReadsArrival {
				v.Lose(sender.ID, offload.Bulk, s.At)
			}
			ask = v.Reach(sender.ID, d.Watermark, s.At) || ask
		case s.Plans.Queries[id].Former != 0 || job.Has(id):
		case consumedKey(s.catalog.Jobs[v.Job].ID, v.Query.Source.Name) == table:
			v.Predate(sender.ID, newest)
		}
	}
	return ask
}

// noteConsumed copies the map, as readers keep their Sender.
func (s *Sender) noteConsumed(table string, newest int64) {
	if known, ok := s.Consumed[table]; !ok || newest > known {
		consumed := make(map[string]int64, len(s.Consumed)+1)
		maps.Copy(consumed, s.Consumed)
		consumed[table], s.Consumed = newest, consumed
	}
}

func consumedKey(job uint64, table string) string { return fmt.Sprintf("%x/%s", job, table) }
