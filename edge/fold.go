package edge

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/blinklist/blinklist/edge/internal/filelog"
	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/handover"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
)

// fold turns a run of segments into fewer that tell the cloud the same: raw messages and rows
// become partials, and partials merge.
type fold struct {
	sealer
	finisher chain.Finisher
	spill    *spill    // nil while the groups fit in memory
	shedding *shedding // nil unless it sheds
	// netted has the changes to the results of state that is kept in order.
	netted map[offload.QueryID]*handover.Netted
	// dated says that arrival times are taken as they are now, and not left for a later correction.
	dated      bool
	stateBytes int

	first, last sealedSegment
	sealedAt    int64
	rejected    uint64
	lost        bool
	progress    map[offload.QueryID]offload.Progress
	reached     map[offload.QueryID]int64 // by raw messages
	gone        map[offload.QueryID]offload.Spans
	consumed    []offload.RawHeader
	samples     []rejects.Reject
	// counts has the fold's own rejects, and found the first of them.
	counts map[rejects.Kind]uint64
	found  []rejects.Reject
	// foundInFolds counts those, and the ones that earlier folds found in the input.
	foundInFolds uint64
}

func (g *Gateway) newFold(dated bool) *fold {
	f := &fold{
		sealer: sealer{framer: &g.framer}, dated: dated, stateBytes: stateBytes(g.settings()) / 2,
		progress: map[offload.QueryID]offload.Progress{}, reached: map[offload.QueryID]int64{},
		gone: map[offload.QueryID]offload.Spans{}, counts: map[rejects.Kind]uint64{},
	}
	now := g.clock.now()
	f.finisher = chain.Finisher{Gateway: g.origin(), Boots: g.clock.datedBoots(), Reject: func(r rejects.Reject) {
		if r.Time.UnixMicro() == 0 {
			r.Time = time.UnixMicro(now.Time)
		}
		f.counts[r.Kind]++
		f.foundInFolds++
		if len(f.found) < maxSamples || isNotice(r) {
			f.found = append(f.found, r.Bounded())
		}
	}}
	if now.Trusted {
		f.finisher.Now = now.Time
	}
	g.update(func() { f.finisher.Plans = g.plans })
	return f
}

// isNotice tells what concerns the gateway from the rejects of single messages.
func isNotice(r rejects.Reject) bool {
	return r.Kind == rejects.Gap && r.Topic == "" || r.Kind == rejects.Damage || r.Kind == rejects.Shed || r.Kind == rejects.Clock
}

// read returns a file's segments, unless it must stay as it is. Damage stays for the uplink to
// report. So does a loss, as the reports around it tell the cloud which windows to mark, and a count
// of rejects that began anew, as the cloud counts only its rises.
func (f *fold) read(outbox *outbox, file filelog.Extent) (segments []sealedSegment, ok bool) {
	all, settled := 0, 0
	for reader, next, rejected := outbox.Reader(file.First), file.First, f.rejected; next < file.Next; {
		record, _, err := reader.Next()
		if err != nil || record.Span == 0 {
			return nil, false
		}
		sealed, err := decodeSealed(record.Data)
		if err != nil {
			return nil, false
		}
		segment, err := offload.DecodeSegment(f.framer, sealed.Frame)
		if err != nil || (segment.Lost || 0 < segment.Rejected && segment.Rejected < rejected) && f.shedding == nil || !f.accepts(sealed) {
			return nil, false
		}
		segments, next, rejected = append(segments, sealed), record.Number+record.Span, max(rejected, segment.Rejected)
		for _, part := range segment.Parts {
			if all += len(part.Rows); f.isSettled(part) {
				settled += len(part.Rows)
			}
		}
	}
	return segments, len(segments) > 0 && settled <= all-all/20
}

// isSettled reports whether a part is a full batch of rows that neither merge nor pack. Trying to
// fold a file of those would only take time, and memory for several copies of it.
func (f *fold) isSettled(part offload.Part) bool {
	if f.shedding != nil || part.Cut != offload.Partials || len(part.Rows) < batchBytes[part.Cut]/2 {
		return false
	}
	query, _ := f.finisher.Plans.View(part.Query)
	return query != nil && !query.Aggregates
}

// accepts keeps what shedding has spared apart from the rest, and sheds it only with no more sparing.
func (f *fold) accepts(sealed sealedSegment) bool {
	if f.shedding != nil {
		return !sealed.spared || f.shedding.spareBytes < 0
	}
	return f.first.Frame == nil || sealed.spared == f.first.spared
}

func (f *fold) add(segments []sealedSegment) {
	for _, sealed := range segments {
		segment, _ := offload.DecodeSegment(f.framer, sealed.Frame) // read has checked it
		if f.first.Frame == nil {
			f.first, f.segment.JournalFrom = sealed, segment.JournalFrom
		}
		f.last, f.segment.JournalTo = sealed, segment.JournalTo
		for _, part := range segment.Parts {
			if f.addPart(part, sealed.undated); f.finisher.Size() > f.stateBytes {
				f.relieve()
			}
		}
		for _, progress := range segment.Progress {
			f.progress[progress.Query] = progress
		}
		for _, lack := range segment.Lacks {
			f.gone[lack.Query] = f.gone[lack.Query].With(lack.Span)
		}
		var samples []rejects.Reject
		if json.Unmarshal(segment.Rejects, &samples) == nil {
			f.keepSamples(samples)
		}
		f.sealedAt, f.rejected, f.lost = max(f.sealedAt, segment.SealedAt), max(f.rejected, segment.Rejected), f.lost || segment.Lost
		f.foundInFolds += segment.FoundInFolds
	}
}

func (f *fold) addPart(part offload.Part, undated bool) {
	if part.Cut == offload.Keyed && f.shedding == nil && f.net(part) {
		return
	}
	if undated = undated && part.Cut == offload.Raw; !undated || f.dated {
		decoded, err := f.finisher.Take(part)
		if decoded != nil {
			f.noteDecoded(decoded)
		}
		if err == nil {
			return
		}
	}
	if f.shedding != nil {
		f.shedUnread(part)
		return
	}
	if part.Cut == offload.Raw {
		f.flush() // raw messages move the watermark, which must not overtake earlier rows
	}
	f.finisher.FlushEvents(segmentBytes/2, f.emit)
	f.sealer.addPart(part, undated)
}

// noteDecoded keeps what the cloud would have learnt from the times in raw messages.
func (f *fold) noteDecoded(d *chain.Decoded) {
	// Where unchecked times put shed rows says nothing of the windows that lack them.
	f.lost = f.lost || d.Misdated || f.shedding != nil && d.Unchecked
	if mark := d.Time.Watermark(d.Table.WatermarkDelay); mark != watermark.None {
		for _, id := range d.Queries {
			f.reached[id] = max(f.reached[id], mark)
		}
	}
	i := slices.IndexFunc(f.consumed, func(h offload.RawHeader) bool { return h.Job == d.Job.Version && h.Table == d.Table.Name })
	if newest := d.Time.Believed.Newest; i >= 0 {
		f.consumed[i].Folded = max(f.consumed[i].Folded, newest)
	} else if newest != watermark.None {
		f.consumed = append(f.consumed, offload.RawHeader{Job: d.Job.Version, Table: d.Table.Name, Variables: d.Variables, Folded: newest})
	}
}

func (f *fold) emit(id offload.QueryID, query *plan.Query, pane int64, b *column.Batch) {
	if f.shedding != nil {
		f.shedding.add(id, query, pane, b)
	} else if _, whole := f.addRows(offload.Part{Query: id, Cut: offload.Partials, Pane: pane}, query.Shipped, b); !whole {
		f.err = errors.New(oversized(query.Name)) // unfolded, its parts fit
	}
}

// keepSamples keeps the newest, and notices before the rest.
func (f *fold) keepSamples(samples []rejects.Reject) {
	for f.samples = append(f.samples, samples...); len(f.samples) > maxSamples; {
		oldest := max(0, slices.IndexFunc(f.samples, func(r rejects.Reject) bool { return !isNotice(r) }))
		f.samples = slices.Delete(f.samples, oldest, oldest+1)
	}
}

// isFull reports whether the fold should take no more. Its input is no measure of that: raw
// messages give partials for every view.
func (f *fold) isFull(mostSpillBytes int64) bool {
	size := 0
	for _, sealed := range f.sealed {
		size += len(sealed.Frame)
	}
	return size >= maxFoldOutputBytes || f.spill != nil && f.spill.size >= mostSpillBytes
}

// finish returns the outbox records that take the place of the input, and about their size.
func (f *fold) finish() (records [][]byte, size int64, ok bool) {
	if f.flush(); f.shedding != nil {
		f.finishShedding()
	}
	for _, header := range f.consumed {
		f.sealer.addPart(offload.Part{Cut: offload.Raw, Rows: offload.EncodeRaw(header)}, false)
	}
	f.segment.Lost = f.lost
	for _, id := range slices.Sorted(maps.Keys(f.gone)) {
		f.addLacks(id, f.gone[id])
	}
	for _, id := range slices.Sorted(maps.Keys(f.progress)) {
		progress := f.progress[id]
		if mark, raw := f.reached[id]; raw && !progress.Idle && progress.Watermark != watermark.None {
			progress.Watermark = max(progress.Watermark, mark)
		}
		f.addProgress(progress)
	}
	f.keepSamples(f.found)
	f.addSamples(f.samples)
	f.segment.SealedAt, f.segment.Rejected, f.segment.FoundInFolds = f.sealedAt, f.rejected, f.foundInFolds
	f.sealer.finish()

	after := f.first.After
	for i, sealed := range f.sealed {
		if sealed.Lane, sealed.After, sealed.sealPoint = f.last.Lane, after, f.last.sealPoint; i == len(f.sealed)-1 {
			sealed.Through = f.last.Position()
		}
		sealed.spared = f.shedding != nil || f.first.spared
		after, records = sealed.Position(), append(records, sealed.encode())
		size, f.sealed[i].Frame = size+int64(len(records[i])), nil
	}
	return records, size, f.err == nil
}
