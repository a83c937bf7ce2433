package worker

import (
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// MaxPositionBytes of a source's state fit in one input beside a raw part of RawPartBytes.
	MaxPositionBytes, RawPartBytes = 96 << 10, 384 << 10
	// A source is probed at least this often, and however short its windows are, at most that often.
	longestProbeStep, shortestProbeStep = time.Minute, 250 * time.Millisecond
)

// Reading is an input from a source that the cloud reads. If it has messages, they are a raw part in the input's segment.
type Reading struct {
	// Number counts the source's readings.
	Number uint64
	// Position is the source's State once this reading has taken effect.
	Position []byte
	// A batch of messages that fills several readings counts as a whole or not at all. Piece numbers
	// them from zero, and all but the last say that More follow.
	Piece uint64
	More  bool
	// Messages counts those of the batch, in its last reading.
	Messages uint64
	// DrainedAt, unless zero, is a time by which all that the source had is in earlier readings.
	DrainedAt int64
	// Gap says what the broker has lost before these messages, if anything.
	Gap string
}

func (r *Reading) write(w *statecodec.Writer) {
	w.Uint(r.Number)
	w.Bytes(r.Position)
	w.Uint(r.Piece)
	w.Bool(r.More)
	w.Uint(r.Messages)
	w.Int(r.DrainedAt)
	w.Text(r.Gap)
}

func readReading(r *statecodec.Reader) *Reading {
	return &Reading{Number: r.Uint(), Position: r.Bytes(), Piece: r.Uint(), More: r.Bool(), Messages: r.Uint(), DrainedAt: r.Int(), Gap: r.Text()}
}

// batch returns the parts so far of a reading's batch. The first reading of one drops what a crash has left of another.
func (src *Source) batch(r *Reading, segment *offload.Segment) (parts []offload.Part) {
	if r.Piece > 0 {
		parts = slices.Clip(src.Pending)
	}
	if segment != nil {
		parts = append(parts, segment.Parts...)
	}
	return parts
}

// finishReading is finish for a batch that is whole, and otherwise returns nil.
func (s *State) finishReading(in Input, segment *offload.Segment) *finished {
	if src := s.Sources[in.Gateway]; src != nil && !in.Reading.More {
		return s.finish(src.ID, src.batch(in.Reading, segment), nil, in.At)
	}
	return nil
}

// applyReading takes what finishReading returned, and reports whether some gateway should now be asked for its watermark.
func (s *State) applyReading(in Input, segment *offload.Segment, f *finished) (ask bool) {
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
	}
	for _, d := range f.decoded {
		if seen := d.Time.Believed; seen.Newest != watermark.None && timingOf(d.Table) == src.Timing {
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
