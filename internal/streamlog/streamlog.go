// Package streamlog is all that the cloud's nodes share: durable, ordered storage and calls to one
// another. It has JetStream, and a stand-in in memory.
package streamlog

import (
	"context"
	"errors"
	"math"
)

// ErrConflict says that a subject's last record was not the one that a writer expected.
var ErrConflict = errors.New("another writer came first")

// ErrNoAnswer says that nothing serves an address, or that what did has fallen silent.
var ErrNoAnswer = errors.New("the other node does not answer")

const (
	// Anywhere, as the record to append after, turns the compare-and-set off. The record may then be stored twice.
	Anywhere = math.MaxUint64
	// AnySubject makes Next return whichever record follows. It makes Trim cut off the whole start of a stream,
	// which costs far less than one subject's share of it.
	AnySubject = ""
)

// Extent is what a stream holds. First is Last + 1 if that is nothing.
type Extent struct {
	First, Last     uint64
	Bytes, Subjects uint64
}

// Record is one entry of a stream. Sequences start at 1 and rise by one.
type Record struct {
	Sequence uint64
	Subject  string
	Data     []byte
}

// Log is a set of named streams, and a way between those who use them.
type Log interface {
	// Stream opens a stream, and makes it if need be. A name has letters and digits.
	Stream(ctx context.Context, name string) (Stream, error)
	// Shared reports whether other processes may use the log at the same time.
	Shared() bool
	// Serve answers the calls to an address of letters and digits, each on a goroutine of its own. An
	// answer's context ends when its caller has gone. stop ends them all, and waits for them.
	Serve(address string, answer Answerer) (stop func(), err error)
	// Call returns the answer, however large it is and however long it takes. A request has at most MaxRequestBytes.
	// With ErrNoAnswer, which takes a few seconds at most, it may or may not have been acted on.
	Call(ctx context.Context, address string, request []byte) ([]byte, error)
}

// Answerer answers one call.
type Answerer func(ctx context.Context, request []byte) []byte

// MaxRequestBytes fits in one message.
const MaxRequestBytes = 1000 << 10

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
	// Extent describes the stream as it is now.
	Extent(ctx context.Context) (Extent, error)
	// Subjects lists those that have records.
	Subjects(ctx context.Context) ([]string, error)
}
