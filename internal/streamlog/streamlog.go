// Package streamlog is the cloud's durable, ordered storage: JetStream, and its twin in memory.
package streamlog

import (
	"context"
	"errors"
	"math"
)

// ErrConflict says that a subject's last record was not the one that a writer expected.
var ErrConflict = errors.New("another writer came first")

// Anywhere, as the record to append after, turns the compare-and-set off.
const Anywhere = math.MaxUint64

// Record is one entry of a stream. Sequences start at 1 and rise by one.
type Record struct {
	Sequence uint64
	Data     []byte
}

// Log is a set of named streams.
type Log interface {
	// Stream opens a stream, and makes it if need be.
	Stream(ctx context.Context, name string) (Stream, error)
}

// Stream is a sequence of records, each under a subject of letters and digits.
type Stream interface {
	// Append returns once the record is durable. It fails with ErrConflict unless the subject's
	// last record is after, or there is none and after is 0. After another error the record may
	// or may not be there.
	Append(ctx context.Context, subject string, data []byte, after uint64) (sequence uint64, err error)
	// Last returns a subject's last record, or the zero Record.
	Last(ctx context.Context, subject string) (Record, error)
	// Next returns a subject's first record after a sequence, or the zero Record.
	Next(ctx context.Context, subject string, after uint64) (Record, error)
	// Get returns one record.
	Get(ctx context.Context, sequence uint64) (Record, error)
	// Follow passes on each record after a sequence, in order, and waits for more, until ctx ends
	// or each returns an error.
	Follow(ctx context.Context, after uint64, each func(Record) error) error
	// Trim deletes a subject's records below a sequence.
	Trim(ctx context.Context, subject string, below uint64) error
}
