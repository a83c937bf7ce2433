// Package offload is what lies between a gateway and the cloud: the segments that carry a gateway's work, and the protocol that
// delivers each of them once. docs/formats.md and docs/link.md describe them. Times that are integers are microseconds since 1970.
// Only [Settings] and [UpgradeProgress], with their fields' values, are for users' programs, which meet them in the packages edge
// and cloud. All other names are exported for Blinklist's own packages, and may change.
package offload

import (
	"fmt"
	"math"

	"github.com/blinklist/blinklist/statecodec"
)

// MaxSegmentBytes bounds a segment before compression.
const MaxSegmentBytes = 512 << 10

var segmentFormat = statecodec.Format{Kind: 'S', Version: 1, MaxBytes: MaxSegmentBytes}

// QueryID names a query by its plan and its creation: the same SQL, made again, has another id.
type QueryID uint64

// Segment is an immutable piece of a gateway's output. What a gateway seals at one time may take
// several segments; only the last of them has Progress, so no watermark overtakes its rows.
type Segment struct {
	// The journal records that it was made from are JournalFrom <= n < JournalTo.
	JournalFrom, JournalTo uint64
	// SealedAt is the cloud's time by which all that the gateway had acknowledged is in this
	// segment or an earlier one. It is zero if the gateway didn't know the time.
	SealedAt int64
	// Lost says that acknowledged messages before this point were unreadable on the gateway.
	Lost     bool
	Parts    []Part
	Lacks    []Lack
	Progress []Progress
	// Rejected is the gateway's running count of rejects. It leaves out those that folds found, which
	// no replay finds again: FoundInFolds counts these, for this segment alone.
	Rejected, FoundInFolds uint64
	// Rejects is a JSON array of some new ones.
	Rejects []byte
	// Scan is set on the History lane.
	Scan *Scan
}

// Part is one query's share of a segment. At the raw cut its rows name their queries themselves.
type Part struct {
	Query QueryID `json:"query"`
	Cut   Cut     `json:"cut"`
	Pane  int64   `json:"pane"`
	Rows  []byte  `json:"rows"`
}

// Lack says that rows of a query in a stretch of event time will never come: they were shed, or misdated.
type Lack struct {
	Query QueryID
	Span
}

// Progress says how far a gateway has come in a windowed query. A time that doesn't exist yet is
// math.MinInt64.
type Progress struct {
	Query     QueryID
	Watermark int64
	// Newest is the time of the table's newest row.
	Newest int64
	// Before is the time of the newest row that the gateway had consumed when the query came.
	Before int64
	// Idle says that the table is quiet and has never had a row, so it holds nothing back.
	Idle bool
}

// Encode returns the segment as a frame.
func (s *Segment) Encode(framer *statecodec.Framer) ([]byte, error) {
	var w statecodec.Writer
	w.Uint(s.JournalFrom)
	w.Uint(s.JournalTo)
	w.Int(s.SealedAt)
	w.Bool(s.Lost)
	w.Count(len(s.Parts))
	for _, part := range s.Parts {
		w.Uint(uint64(part.Query))
		w.Uint(uint64(part.Cut))
		w.Int(part.Pane)
		w.Bytes(part.Rows)
	}
	w.Count(len(s.Lacks))
	for _, lack := range s.Lacks {
		w.Uint(uint64(lack.Query))
		w.Int(lack.First)
		w.Int(lack.Last)
	}
	w.Count(len(s.Progress))
	for _, p := range s.Progress {
		w.Uint(uint64(p.Query))
		w.Int(p.Watermark)
		w.Int(p.Newest - p.Watermark)
		w.Int(p.Before)
		w.Bool(p.Idle)
	}
	w.Uint(s.Rejected)
	w.Uint(s.FoundInFolds)
	w.Bytes(s.Rejects)
	s.Scan.write(&w)
	if len(w.Data) > MaxSegmentBytes {
		return nil, fmt.Errorf("a segment of %d bytes is over the limit of %d", len(w.Data), MaxSegmentBytes)
	}
	return framer.Append(nil, segmentFormat, w.Data), nil
}

// DecodeSegment checks and reads a frame.
func DecodeSegment(framer *statecodec.Framer, frame []byte) (*Segment, error) {
	payload, size, err := framer.Read(frame, segmentFormat)
	if err != nil {
		return nil, err
	}
	r := statecodec.NewReader(payload)
	s := &Segment{JournalFrom: r.Uint(), JournalTo: r.Uint(), SealedAt: r.Int(), Lost: r.Bool()}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		s.Parts = append(s.Parts, Part{Query: QueryID(r.Uint()), Cut: Cut(min(r.Uint(), math.MaxUint8)), Pane: r.Int(), Rows: r.Bytes()})
	}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		s.Lacks = append(s.Lacks, Lack{QueryID(r.Uint()), Span{r.Int(), r.Int()}})
	}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		p := Progress{Query: QueryID(r.Uint()), Watermark: r.Int(), Newest: r.Int(), Before: r.Int(), Idle: r.Bool()}
		p.Newest += p.Watermark
		s.Progress = append(s.Progress, p)
	}
	s.Rejected, s.FoundInFolds, s.Rejects, s.Scan = r.Uint(), r.Uint(), r.Bytes(), readScan(r)
	if r.Left() > 0 || size < len(frame) {
		r.Fail("bytes follow the segment's end")
	}
	return s, r.Err()
}
