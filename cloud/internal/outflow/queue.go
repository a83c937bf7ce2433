package outflow

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/outgoing"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// parcelBytes of values end a parcel.
const parcelBytes = 256 << 10

// Route says whose rows a queue has. It is stored as JSON.
type Route struct {
	ID   offload.QueryID `json:"id"`
	Job  string          `json:"job"`
	Name string          `json:"name"`
	// Version is the last one of the job that has the query.
	Version uint64 `json:"version"`
	// Rows counts all that it has had, and Next is above their numbers.
	Rows uint64 `json:"rows"`
	Next int64  `json:"next"`
	// Deadline is set once the query is gone. Its rows are then delivered until that time.
	Deadline int64 `json:"deadline,omitempty"`
}

// Queue is the worker's side of a sink: the rows that the output stream doesn't have yet.
type Queue struct {
	Route
	Query *plan.Query
	// Oversized is told of a row that fits in no parcel.
	Oversized func(row []byte, reason string)

	open *outgoing.Changes
	// sealed are parcels. The stream may have the first few already.
	sealed      [][]byte
	sealedBytes int
}

// Add takes in results that come at some time.
func (q *Queue) Add(b *column.Batch, change connectors.Change, now int64) {
	if q.open == nil {
		q.open = outgoing.NewChanges(q.Query)
	}
	step := max(1, b.Len/(1+4*b.Size()/parcelBytes))
	for start := 0; start < b.Len; start += step {
		if q.open.Add(b, start, min(start+step, b.Len), change, 0); q.open.Size() >= parcelBytes {
			q.Seal(now)
		}
	}
}

// Seal numbers the rows that have been added.
func (q *Queue) Seal(now int64) {
	if q.Unsealed() > 0 {
		q.seal(q.open.Latest(), now)
		q.open.Reset()
	}
}

func (q *Queue) seal(rows []int, now int64) {
	switch encoded := q.open.Store(rows); {
	case len(encoded) <= maxParcelBytes:
		p := parcel{first: max(q.Next, now), at: now, through: q.Rows + uint64(len(rows)), changes: encoded}
		q.Rows, q.Next = p.through, p.first+int64(len(rows))
		q.sealed, q.sealedBytes = append(q.sealed, p.encode()), q.sealedBytes+len(encoded)
	case len(rows) > 1:
		q.seal(rows[:len(rows)/2], now)
		q.seal(rows[len(rows)/2:], now)
	default:
		q.Oversized(column.AppendJSONObject(nil, q.Query.Columns, q.open.Columns, rows[0]),
			fmt.Sprintf("a row of %d bytes is over the limit of %d; select less", len(encoded), maxParcelBytes))
	}
}

// Unsealed returns how many rows have no number yet.
func (q *Queue) Unsealed() int {
	if q.open == nil {
		return 0
	}
	return q.open.Len
}

// Unpublished returns about the bytes of the rows that wait for a commit, or zero if none do.
func (q *Queue) Unpublished() int {
	if q.Unsealed() == 0 {
		return q.sealedBytes
	}
	return q.sealedBytes + q.open.Size()
}

// Save follows Seal.
func (q *Queue) Save() []byte {
	var w statecodec.Writer
	route, _ := json.Marshal(q.Route) // strings and integers only
	w.Bytes(route)
	w.Count(len(q.sealed))
	for _, sealed := range q.sealed {
		w.Bytes(sealed)
	}
	return w.Data
}

// Load takes in what Save returned.
func (q *Queue) Load(data []byte) error {
	r := statecodec.NewReader(data)
	if err := (statecodec.Snapshot{"route": r.Bytes()}).Get("route", &q.Route); err != nil {
		return err
	}
	for range r.Count() {
		q.sealed = append(q.sealed, r.Bytes())
		q.sealedBytes += len(q.sealed[len(q.sealed)-1])
	}
	return r.Err()
}

// Publish follows the commit of what Save returned. It leaves out the parcels that an earlier try has published.
func (s *Stream) Publish(ctx context.Context, q *Queue) error {
	if len(q.sealed) == 0 {
		return nil
	}
	defer s.published.Raise()
	last, through, err := s.lastParcel(ctx, q.ID)
	for i := 0; i < len(q.sealed) && err == nil; i++ {
		var p parcel
		if p, err = decodeParcel(q.sealed[i]); err == nil && p.through > through {
			last.Sequence, err = s.Append(ctx, parcelSubject(q.ID), s.framer.Append(nil, parcelFormat, q.sealed[i]), last.Sequence)
		}
	}
	if err == nil {
		q.sealed, q.sealedBytes = nil, 0
	}
	return err
}

func (s *Stream) lastParcel(ctx context.Context, id offload.QueryID) (last streamlog.Record, through uint64, err error) {
	if last, err = s.Last(ctx, parcelSubject(id)); err != nil || last.Sequence == 0 {
		return last, 0, err
	}
	p, err := s.parcelIn(last)
	return last, p.through, err
}
