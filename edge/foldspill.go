package edge

import (
	"bytes"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	spillBuckets = 64
	// A pane below both of these stays in one bucket, as splitting it would cost more than it saves.
	minSplitRows  = 256
	minSplitBytes = 16 << 10
)

// spill holds, compressed, the partials of a fold whose groups don't fit in memory. Equal keys
// are in one bucket, so the buckets can be merged one at a time.
type spill struct {
	framer  *statecodec.Framer
	buckets [spillBuckets][]offload.Part
	size    int64
	key     []byte
}

func (s *spill) add(id offload.QueryID, query *plan.Query, pane int64, b *column.Batch) {
	put := func(bucket uint64, b *column.Batch) {
		rows := bytes.Clone(s.framer.Append(nil, batchFormat, b.Encode())) // without spare capacity
		s.size += int64(len(rows))
		s.buckets[bucket] = append(s.buckets[bucket], offload.Part{Query: id, Cut: offload.Partials, Pane: pane, Rows: rows})
	}
	if b.Len < minSplitRows && b.Size() < minSplitBytes {
		put(uint64(pane/paneLength(query))%spillBuckets, b)
		return
	}
	var pieces [spillBuckets]*column.Batch
	for row := range b.Len {
		s.key = s.key[:0]
		for _, v := range b.Columns[:len(query.Input.Grouping.Keys)] {
			s.key = v.AppendKey(s.key, row)
		}
		bucket := xxhash.Sum64(s.key) % spillBuckets
		if pieces[bucket] == nil {
			pieces[bucket] = column.NewBatch(query.Shipped)
		}
		pieces[bucket].AppendFrom(b, row)
	}
	for bucket, piece := range pieces {
		if piece != nil {
			put(uint64(bucket), piece)
		}
	}
}

func paneLength(query *plan.Query) int64 {
	if query.Window == nil {
		return 1
	}
	return query.Window.Pane
}

// relieve frees the memory of the groups merged so far.
func (f *fold) relieve() {
	f.finisher.Flush(2*segmentBytes, func(id offload.QueryID, query *plan.Query, pane int64, b *column.Batch) {
		if !query.Aggregates || f.shedding != nil {
			f.emit(id, query, pane, b)
			return
		}
		if f.spill == nil {
			f.spill = &spill{framer: f.framer}
		}
		f.spill.add(id, query, pane, b)
	})
}

// flush moves all that the fold has taken in to its segments.
func (f *fold) flush() {
	if f.flushNetted(); f.spill == nil {
		f.finisher.Flush(segmentBytes/2, f.emit)
		return
	}
	f.relieve()
	for bucket, parts := range f.spill.buckets {
		for _, part := range parts {
			var err error
			if part.Rows, _, err = f.framer.Read(part.Rows, batchFormat); err == nil {
				_, err = f.finisher.Take(part)
			}
			if err != nil { // a row too large for any segment
				f.err = err
			}
			if f.finisher.Size() > f.stateBytes {
				f.finisher.Flush(segmentBytes/2, f.emit)
			}
		}
		f.finisher.Flush(segmentBytes/2, f.emit)
		f.spill.buckets[bucket] = nil
	}
	f.spill = nil
}
