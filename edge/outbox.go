package edge

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/blinklist/blinklist/edge/internal/filelog"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

var (
	outboxFormat  = statecodec.Format{Kind: 'O', Version: 1, MaxBytes: offload.MaxSegmentBytes + 64<<10, Plain: true}
	offeredFormat = statecodec.Format{Kind: 'F', Version: 1, MaxBytes: 64 << 10, Plain: true}
)

// outbox holds one lane's sealed segments until the cloud has confirmed them, and then while there is
// room. A record's numbers are its segment's. One goroutine appends, the uplink reads and confirms,
// the folder replaces what has never been offered, and the loop deletes.
type outbox struct {
	*filelog.Log
	lane    offload.Lane
	changed wake.Signal
	// added counts the bytes that were sealed since the start.
	added atomic.Int64

	// turn is held to offer segments or to fold them, and guards marks and offered.
	turn  chan struct{}
	marks *filelog.Log
	// offered is the last number that the cloud may have seen.
	offered uint64

	mutex sync.Mutex
	outboxState
}

// outboxState is in the checkpoint, in each mark and, but for Confirmed, in each record.
type outboxState struct {
	Last offload.Position `json:"last"`
	sealPoint
	Confirmed uint64 `json:"confirmed"`
}

// sealPoint says how far a lane's input has been turned into segments.
type sealPoint struct {
	// Sealed is the first journal record whose output is in no segment.
	Sealed uint64 `json:"sealed"`
	// Cursor is the same for a lane that doesn't follow the journal's end. It is JSON.
	Cursor string `json:"cursor,omitempty"`
	// LastIDs has, by table, the last packet id below Sealed. It tells redeliveries if the journal is damaged.
	LastIDs map[uint64]uint16 `json:"last_ids,omitempty"`
	// Positions does the same for sources that go on from their state.
	Positions map[uint64][]byte `json:"positions,omitempty"`
}

// mark is written before segments are first offered. It keeps them from being folded, and keeps
// damage to the newest from looking like a torn write, whose number would be used again.
type mark struct {
	outboxState
	Offered uint64 `json:"offered"`
}

// sealedSegment is a record of the outbox.
type sealedSegment struct {
	offload.Envelope
	sealPoint
	// undated says that it holds arrival times from the gateway's own clock.
	undated bool
	// spared says that it is what shedding has left of some segments.
	spared bool
}

func (s sealedSegment) encode() []byte {
	var w statecodec.Writer
	s.Write(&w)
	w.Uint(s.Sealed)
	w.Text(s.Cursor)
	w.Bool(s.undated)
	w.Bool(s.spared)
	w.Count(len(s.LastIDs))
	for _, table := range slices.Sorted(maps.Keys(s.LastIDs)) {
		w.Fixed(table)
		w.Uint(uint64(s.LastIDs[table]))
	}
	for _, table := range slices.Sorted(maps.Keys(s.Positions)) {
		w.Fixed(table)
		w.Bytes(s.Positions[table])
	}
	return w.Data
}

func decodeSealed(data []byte) (sealedSegment, error) {
	r := statecodec.NewReader(data)
	s := sealedSegment{offload.ReadEnvelope(r), sealPoint{r.Uint(), r.Text(), map[uint64]uint16{}, map[uint64][]byte{}}, r.Bool(), r.Bool()}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		table := r.Fixed()
		s.LastIDs[table] = uint16(r.Uint())
	}
	for r.Left() > 0 && r.Err() == nil {
		table := r.Fixed()
		s.Positions[table] = slices.Clone(r.Bytes())
	}
	return s, r.Err()
}

func openOutbox(lane offload.Lane, segments, marks *filelog.Log, lastMarkTorn bool, saved outboxState) (*outbox, error) {
	o := &outbox{Log: segments, lane: lane, turn: make(chan struct{}, 1), marks: marks, outboxState: saved}
	o.Sealed = max(o.Sealed, 1)
	record, _, err := marks.Reader(marks.Next() - 1).Next()
	if err != nil {
		return nil, err
	}
	var last mark
	marked := json.Unmarshal(record.Data, &last) == nil
	if marked && last.Last.Number > o.Last.Number {
		o.outboxState = last.outboxState
	}
	o.Confirmed = max(o.Confirmed, last.Confirmed) // a backlog may drain with no checkpoint
	if err := o.findEnd(); err != nil {
		return nil, err
	}
	switch o.offered = last.Offered; {
	case !marked:
		o.offered = o.Last.Number
		_ = o.writeMark(o.offered) // without it, the next start takes all for offered again
	case lastMarkTorn: // or damaged since; a mark reaches at most one file further than the one before
		o.offered = max(o.offered, o.FileEnd(o.FileEnd(o.offered+1))-1)
		_ = o.writeMark(o.offered)
	}
	return o, nil
}

func (o *outbox) findEnd() error {
	for reader := o.Reader(o.Last.Number + 1); ; {
		record, more, err := reader.Next()
		if err != nil || !more {
			o.SkipTo(o.Last.Number + 1)
			return err
		}
		if record.Missing > 0 { // the cloud will be told to skip them, so their sums don't matter
			o.Last = offload.Position{Number: record.Number + record.Missing - 1}
			continue
		}
		segment, err := decodeSealed(record.Data)
		if err != nil {
			return err
		}
		o.Last, o.sealPoint = segment.Position(), segment.sealPoint
	}
}

func (o *outbox) takeTurn(ctx context.Context) (release func(), err error) {
	select {
	case o.turn <- struct{}{}:
		return func() { <-o.turn }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// markOffered must succeed before a segment is read for sending. It covers the rest of that file.
func (o *outbox) markOffered(ctx context.Context, number uint64) error {
	release, err := o.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer release()
	if number <= o.offered {
		return nil
	}
	if err := o.Settle(); err != nil {
		return err
	}
	through := min(o.FileEnd(number)-1, o.state().Last.Number)
	// Sending is what frees a full disk. With no mark at all, every segment counts as offered.
	if err := o.writeMark(through); err != nil && o.marks.Clear() != nil {
		return err
	}
	o.offered = through
	return nil
}

func (o *outbox) writeMark(offered uint64) error {
	data, _ := json.Marshal(mark{o.state(), offered}) // strings and integers only
	if err := o.marks.AppendTwice(data); err != nil {
		return err
	}
	_ = o.marks.Trim(o.marks.Next() - 1) // the next mark tries again
	return nil
}

func (o *outbox) state() outboxState {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.outboxState
}

// backlogBytes returns about how much the cloud has yet to confirm.
func (o *outbox) backlogBytes() int64 { return o.SizeFrom(o.state().Confirmed + 1) }

// add commits the segments made from the lane's input up to a point.
func (o *outbox) add(segments []sealedSegment, upTo sealPoint) error {
	last, records := o.state().Last, make([][]byte, len(segments))
	for i, s := range segments {
		s.Lane, s.After, s.sealPoint = o.lane, last, upTo
		last, records[i] = s.Position(), s.encode()
	}
	if err := o.Append(records...); err != nil {
		return err
	}
	for _, record := range records {
		o.added.Add(int64(len(record)))
	}
	o.mutex.Lock()
	o.Last, o.sealPoint = last, upTo
	o.mutex.Unlock()
	o.changed.Raise()
	return nil
}

// confirm records what the cloud holds.
func (o *outbox) confirm(number uint64) {
	o.mutex.Lock()
	o.Confirmed = min(number, o.Last.Number)
	o.mutex.Unlock()
	o.changed.Raise()
}

// resume is confirm for a connection's start. A cloud that was restored from a backup holds less
// than it did, and what is kept of the rest is backlog again.
func (o *outbox) resume(ctx context.Context, number uint64) error {
	before := o.state().Confirmed
	if o.confirm(number); number >= before {
		return nil
	}
	release, err := o.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer release()
	_ = o.writeMark(o.offered) // the old mark would have each restart take them for confirmed, until it connects
	return nil
}

// resumable reports whether the cloud's position is on this outbox's chain, as far as can be told:
// a cloud that is behind the oldest segment held is told of the gap instead.
func (o *outbox) resumable(ctx context.Context, cloud offload.Position) (ok bool, err error) {
	release, err := o.takeTurn(ctx)
	if err != nil {
		return false, err
	}
	defer func() {
		if ok && cloud.Number > o.offered { // this folder is a copy, and its original sent the same
			o.offered, err = cloud.Number, errors.Join(err, o.writeMark(cloud.Number))
		}
		release()
	}()
	if last := o.state().Last; cloud.Number >= last.Number {
		return cloud == last, nil
	}
	record, _, err := o.Reader(cloud.Number + 1).Next()
	if err != nil || record.Missing > 0 {
		return true, err
	}
	segment, err := decodeSealed(record.Data)
	return segment.After == cloud, err
}
