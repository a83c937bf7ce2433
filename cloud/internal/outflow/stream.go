// Package outflow takes the results of INSERTs from the worker to their sinks.
//
// The worker commits a sink's rows with the state that they came from, and only then publishes them
// to the output stream, so a replay never takes one back. A Courier for each sink follows that
// stream at its destination's pace, and so holds up nothing else.
package outflow

import (
	"context"
	"fmt"

	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// maxParcelBytes leaves room in a JetStream message, which holds 1 MiB.
const maxParcelBytes = 960 << 10

var (
	parcelFormat   = statecodec.Format{Kind: 'W', Version: 1, MaxBytes: maxParcelBytes + 64}
	progressFormat = statecodec.Format{Kind: 'X', Version: 1, MaxBytes: 4 << 10, Plain: true}
)

// Stream has two subjects for each sink: its parcels, and its courier's progress.
type Stream struct {
	streamlog.Stream
	framer    *statecodec.Framer
	published wake.Signal
}

// NewStream wraps the output stream.
func NewStream(stream streamlog.Stream, framer *statecodec.Framer) *Stream {
	return &Stream{Stream: stream, framer: framer}
}

func parcelSubject(id offload.QueryID) string   { return fmt.Sprintf("r%016x", uint64(id)) }
func progressSubject(id offload.QueryID) string { return fmt.Sprintf("p%016x", uint64(id)) }

// Forget deletes what is left of a sink that no commit has any more.
func (s *Stream) Forget(ctx context.Context, id offload.QueryID) error {
	for _, subject := range []string{parcelSubject(id), progressSubject(id)} {
		last, err := s.Last(ctx, subject)
		if err == nil {
			err = s.Trim(ctx, subject, last.Sequence+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// parcel is some of a sink's rows.
type parcel struct {
	// first is the number of its first row, and at is when it was made.
	first, at int64
	// through counts the sink's rows, up to its last.
	through uint64
	changes []byte
}

func (p parcel) encode() []byte {
	var w statecodec.Writer
	w.Int(p.first)
	w.Int(p.at)
	w.Uint(p.through)
	w.Bytes(p.changes)
	return w.Data
}

func decodeParcel(data []byte) (parcel, error) {
	r := statecodec.NewReader(data)
	p := parcel{r.Int(), r.Int(), r.Uint(), r.Bytes()}
	return p, r.Err()
}

func (s *Stream) parcelIn(record streamlog.Record) (parcel, error) {
	data, _, err := s.framer.Read(record.Data, parcelFormat)
	if err != nil {
		return parcel{}, fmt.Errorf("record %d of the output stream: %w", record.Sequence, err)
	}
	return decodeParcel(data)
}
