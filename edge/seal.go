package edge

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// Segments mostly stay well below their limit, so that either side holds little of them at a time.
	segmentBytes = 128 << 10
	maxPartBytes = offload.MaxSegmentBytes - 1<<10
	// fieldBytes is the most that a part's header or a progress report takes.
	fieldBytes      = 48
	partHeaderBytes = 20 // as a rule
)

// batchBytes bound a part's batch in memory. Each names its devices anew, so one of rows should have several of each.
var batchBytes = map[offload.Cut]int{offload.Partials: segmentBytes / 2, offload.Rows: 2 * segmentBytes}

// batchFormat compresses a batch as its segment would. Such frames never leave the memory.
var batchFormat = statecodec.Format{Kind: 'B', Version: 1, MaxBytes: outboxFormat.MaxBytes}

// sealer packs output into segments.
type sealer struct {
	framer  *statecodec.Framer
	segment offload.Segment
	undated bool
	size    int
	sealed  []sealedSegment
	err     error
}

// reserve makes room for size more bytes, in a new segment if need be.
func (s *sealer) reserve(size int) {
	if s.size > 0 && s.size+size > segmentBytes {
		s.finish()
	}
	s.size += size
}

func (s *sealer) finish() {
	frame, err := s.segment.Encode(s.framer)
	s.sealed, s.err = append(s.sealed, sealedSegment{Envelope: offload.Envelope{Frame: frame}, undated: s.undated}), errors.Join(s.err, err)
	s.segment, s.size, s.undated = offload.Segment{JournalFrom: s.segment.JournalFrom, JournalTo: s.segment.JournalTo}, 0, false
}

func (s *sealer) addPart(part offload.Part, undated bool) {
	s.reserve(len(part.Rows) + fieldBytes)
	s.segment.Parts, s.undated = append(s.segment.Parts, part), s.undated || undated
}

// addRows returns the batch's encoded form, and false if it had to leave out a row that no segment can hold.
func (s *sealer) addRows(part offload.Part, fields []column.Field, b *column.Batch) (encoded []byte, whole bool) {
	if part.Rows = b.Encode(); len(part.Rows) <= maxPartBytes {
		s.addPart(part, false)
		return part.Rows, true
	}
	whole = b.Len > 1
	for row := 0; b.Len > 1 && row < b.Len; row++ {
		one := column.NewBatch(fields)
		one.AppendFrom(b, row)
		_, fits := s.addRows(part, fields, one)
		whole = whole && fits
	}
	return nil, whole
}

// addSteps returns false if it had to leave out one that no segment can hold.
func (s *sealer) addSteps(id offload.QueryID, steps [][]byte) (whole bool) {
	whole = true
	for _, step := range steps {
		if len(step) > maxPartBytes {
			whole = false
		} else {
			s.addPart(offload.Part{Query: id, Cut: offload.Keyed, Rows: step}, false)
		}
	}
	return whole
}

func (s *sealer) addLacks(id offload.QueryID, spans offload.Spans) {
	for _, span := range spans {
		s.reserve(fieldBytes)
		s.segment.Lacks = append(s.segment.Lacks, offload.Lack{Query: id, Span: span})
	}
}

func (s *sealer) addProgress(progress offload.Progress) {
	s.reserve(fieldBytes)
	s.segment.Progress = append(s.segment.Progress, progress)
}

func (s *sealer) addSamples(samples []rejects.Reject) {
	if len(samples) > 0 {
		encoded, err := json.Marshal(samples)
		s.reserve(len(encoded))
		s.segment.Rejects, s.err = encoded, errors.Join(s.err, err)
	}
}

func oversized(view string) string {
	return fmt.Sprintf("a row of %s is over the limit of %d bytes and was left out; select less of the payload", view, maxPartBytes)
}

// seal hands over, as segments, all that the journal records from <= n < to have given a lane.
func (t *task) seal(lane offload.Lane, framer *statecodec.Framer, from, to uint64, now watermark.Now) ([]sealedSegment, error) {
	s := sealer{framer: framer, segment: offload.Segment{JournalFrom: from, JournalTo: to, Lost: t.lost[lane]}}
	lost := false
	for _, table := range t.tables {
		if lane == offload.Bulk { // before any partials, which can only be of later messages
			for _, raw := range table.raw.take() {
				s.addPart(offload.Part{Cut: offload.Raw, Rows: raw.rows}, raw.undated)
			}
		}
		for view := range table.viewsOn(lane) {
			if w, newest := view.plan.Window, table.Time.Believed.Newest; w != nil && view.outputBytes() > 0 && newest != watermark.None {
				view.owedThrough = w.LastEnd(w.PaneOf(newest))
			}
			if view.keyed != nil && !s.addSteps(view.id, view.keyed.Seal()) {
				lost = true
				t.notice(now.Time, rejects.Oversized, table.name, oversized(view.plan.Name))
			}
			if !s.addTurns(view) {
				t.notice(now.Time, rejects.Oversized, table.name, oversized(view.plan.Name))
			}
			view.costs.flush(view.output, framer, t.watch, func(pane int64, b *column.Batch) []byte {
				encoded, whole := s.addRows(offload.Part{Query: view.id, Cut: view.Cut, Pane: pane}, view.output.fields, b)
				if !whole {
					lost = lost || view.plan.Window != nil
					t.notice(now.Time, rejects.Oversized, table.name, oversized(view.plan.Name))
				}
				return encoded
			})
			view.costs.endTrial(framer, t.watch)
		}
	}
	s.segment.Lost = s.segment.Lost || lost
	for _, table := range t.tables {
		for view := range table.viewsOn(lane) {
			s.addLacks(view.id, view.lacks)
			view.lacks = nil
			if view.shipped = table.progress(view); view.plan.Window != nil && view.HeldFor == 0 {
				s.addProgress(view.shipped)
			}
		}
	}
	if lane == offload.Bulk {
		s.addSamples(t.samples)
		s.segment.Rejected, t.samples = t.rejects.Total(), nil
	}
	if now.Trusted {
		s.segment.SealedAt = now.Time
	}
	s.finish()
	t.lost[lane] = false
	return s.sealed, s.err
}

// discard forgets a lane's output of journal records that an earlier run has sealed.
func (t *task) discard(lane offload.Lane) {
	for _, table := range t.tables {
		for view := range table.viewsOn(lane) {
			if view.lacks, view.turns = nil, (turns{}); view.keyed != nil {
				view.keyed.Seal()
			} else if view.output.Size() > 0 {
				view.cutAt(view.Cut)
			}
		}
		if lane == offload.Bulk {
			table.raw = rawBuffer{}
		}
	}
	if lane == offload.Bulk {
		t.samples = nil
	}
}
