package intake

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// Main stands in place of a partition for the main stream.
const Main = -1

// tickSubject holds the inputs that have no sender with a position.
const tickSubject = "ticks"

// StreamName returns that of a partition's stream, or of the Main one.
func StreamName(partition int) string {
	if partition == Main {
		return "intake"
	}
	return fmt.Sprint("intake", partition)
}

// LaneSubject returns where the segments of a gateway's lane are appended, or a source's readings.
func LaneSubject(sender uint64, lane offload.Lane) string {
	return fmt.Sprintf("g%016x%s", sender, lane)
}

// BundleSubject returns where a partition's bundles are appended.
func BundleSubject(partition int) string { return fmt.Sprint("partition", partition) }

// Log is a node's way to the intake streams.
type Log struct {
	Store   streamlog.Log
	Catalog *catalog.Catalog
	Framer  *statecodec.Framer
	Now     func() int64
	// AwaitBundled returns once a partition's intake task has passed on a record of its stream.
	AwaitBundled func(ctx context.Context, partition int, sequence uint64) error

	streams [1 + catalog.MaxPartitions]atomic.Pointer[streamlog.Stream]
	failure atomic.Pointer[error]
}

// Stream returns a partition's stream, or the Main one.
func (l *Log) Stream(ctx context.Context, partition int) (streamlog.Stream, error) {
	if known := l.streams[1+partition].Load(); known != nil {
		return *known, nil
	}
	stream, err := l.Store.Stream(ctx, StreamName(partition))
	if err == nil {
		l.streams[1+partition].Store(&stream)
	}
	return stream, err
}

// Failure returns the outcome of this node's last write.
func (l *Log) Failure() error {
	if err := l.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Add appends an input that no sender's position depends on to the main stream.
func (l *Log) Add(ctx context.Context, in Input) (sequence uint64, err error) {
	return l.append(ctx, Main, tickSubject, in, streamlog.Anywhere)
}

// append stamps an input with the time and the catalog's position, and stores it durably.
func (l *Log) append(ctx context.Context, partition int, subject string, in Input, after uint64) (sequence uint64, err error) {
	stream, err := l.Stream(ctx, partition)
	if err == nil {
		in.At, in.Catalog = l.Now(), l.Catalog.Sequence()
		sequence, err = stream.Append(ctx, subject, in.Encode(l.Framer), after)
	}
	if ctx.Err() == nil && !errors.Is(err, streamlog.ErrConflict) {
		l.failure.Store(&err)
	}
	return sequence, err
}
