package worker

import (
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/finish"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
)

// A source is probed at least this often, and however short its windows are, at most that often.
const longestProbeStep, shortestProbeStep = time.Minute, 250 * time.Millisecond

// batch returns the parts so far of a reading's batch. The first reading of one drops what a crash has left of another.
func (src *Source) batch(r *intake.Reading, segment *offload.Segment) (parts []offload.Part) {
	if r.Piece > 0 {
		parts = slices.Clip(src.Pending)
	}
	if segment != nil {
		parts = append(parts, segment.Parts...)
	}
	return parts
}

// finishReading finishes a batch that is whole, and otherwise returns nil.
func (s *State) finishReading(in intake.Input, segment *offload.Segment) *finish.Finished {
	if src := s.Sources[in.Gateway]; src != nil && !in.Reading.More {
		return s.Plans.Finish(s.origin(src.ID), src.batch(in.Reading, segment), nil, in.At)
	}
	return nil
}

// applyReading takes what finishReading returned, and reports whether some gateway should now be asked for its watermark.
func (s *State) applyReading(in intake.Input, segment *offload.Segment, f *finish.Finished) (ask bool) {
	src, r := s.Sources[in.Gateway], in.Reading
	if src == nil {
		return false
	}
	views := s.viewsOf(src)
	if last := src.Last().Number; r.Number > last+1 {
		s.reject(src.ID, rejects.Damage, src.Job+"."+src.Table, nil, fmt.Sprintf("readings %d to %d are damaged in the cloud's store, and any rows in them are lost", last+1, r.Number-1))
		for _, v := range views {
			v.Lose(src.ID, offload.Bulk, s.At)
		}
	}
	if src.Lanes[offload.Bulk] = (LastSegment{r.Number, s.Input}); r.More {
		src.Pending = src.batch(r, segment)
		return false
	}
	if r.Gap != "" {
		s.reject(src.ID, rejects.Gap, src.Job+"."+src.Table, nil, r.Gap)
		src.Rejected++
	}
	src.Pending, ask = nil, s.merge(&src.Sender, offload.Bulk, f)
	if r.Messages > 0 {
		src.Messages, src.ReadAt = src.Messages+r.Messages, s.At
		src.Read.Add(int(r.Messages), s.At)
	}
	for _, d := range f.Decoded {
		if seen := d.Seen; seen.Newest != watermark.None && timingOf(d.Definition) == src.Timing {
			src.Time.Guesses, src.Time.Idle, src.RowAt = []watermark.Progress{seen}, false, s.At
			src.Time.Settle(s.At)
		}
	}
	if r.DrainedAt != 0 {
		src.Delivered = min(r.DrainedAt, s.At)
		if from, possible := s.idleFrom(src, 0); possible && from <= r.DrainedAt {
			src.Time.Elapse(0, watermark.Now{Time: src.Delivered, Trusted: true})
		}
	}
	for _, v := range views {
		ask = src.report(v, s.At) || ask
	}
	return ask
}

// idleFrom returns when a source that was subscribed at some time counts as idle, if no row comes.
func (s *State) idleFrom(src *Source, subscribedAt int64) (from int64, possible bool) {
	views := s.viewsOf(src)
	if len(views) == 0 || views[0].Settings.IdleTimeout == 0 {
		return 0, false
	}
	return max(src.RowAt, subscribedAt) + views[0].Settings.IdleTimeout.Microseconds(), true
}

// ProbeDue returns when to ask next whether a source is drained: when it would become idle, when
// idle time would close a window, and otherwise now and then, for the retention's sake.
func (s *State) ProbeDue(src *Source, subscribedAt int64) int64 {
	since, step := max(src.Delivered, subscribedAt), longestProbeStep.Microseconds()
	from, possible := s.idleFrom(src, subscribedAt)
	if possible && since < from {
		return min(from, since+step)
	}
	for _, v := range s.viewsOf(src) {
		if w, mark := v.Query.Window, src.Time.Watermark(v.Query.Source.WatermarkDelay); possible && w != nil && mark != watermark.None {
			step = min(step, w.EndAtOrBefore(mark)+w.Slide-mark)
		}
	}
	return since + max(step, shortestProbeStep.Microseconds())
}
