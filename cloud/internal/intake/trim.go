package intake

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/statecodec"
)

// A trim reads once for each sender, and writes for each that is quiet. So it waits until the stream
// has this much, and that much more for each sender.
const (
	trimRecords, trimRecordsEach = 1000, 16
	trimBytes, trimBytesEach     = 8 << 20, 32 << 10
	trimsAtOnce                  = 4
)

// Trim deletes the records of a stream that are needless, if that is worth the work. Senders that
// would be left with none get a mark, unless gone says that they will never send again.
func (l *Log) Trim(ctx context.Context, partition int, needless func() (through uint64, err error), gone func(sender uint64) bool) error {
	stream, err := l.Stream(ctx, partition)
	if err != nil {
		return err
	}
	e, err := stream.Extent(ctx)
	large := e.Last+1-e.First >= trimRecords+trimRecordsEach*e.Subjects || e.Bytes >= trimBytes+trimBytesEach*e.Subjects
	if err != nil || !large {
		return err
	}
	through, err := needless()
	middle := (e.First + e.Last) / 2
	if err != nil || through < middle {
		return err
	}
	through = min(through, max(middle, e.Last-min(e.Last, 3*e.Subjects))) // so that busy senders need no mark
	if err := l.Catalog.CatchUp(ctx); err != nil {                        // so that no gateway seems gone for being new
		return err
	}
	subjects, err := stream.Subjects(ctx)
	if err != nil {
		return err
	}
	group, marking := errgroup.WithContext(ctx)
	group.SetLimit(trimsAtOnce)
	for _, subject := range subjects {
		if subject != tickSubject && marking.Err() == nil {
			group.Go(func() error { return l.carry(marking, partition, subject, through, gone) })
		}
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return err
	}
	return stream.Trim(ctx, streamlog.AnySubject, through+1)
}

// carry sees to it that a sender's position outlasts the records through a sequence.
func (l *Log) carry(ctx context.Context, partition int, subject string, through uint64, gone func(uint64) bool) error {
	t, err := l.Tail(ctx, partition, subject)
	switch {
	case errors.Is(err, statecodec.ErrCorrupt): // with no position, a lane starts again from what its gateway holds
		return nil
	case err == nil && t.Sequence == 0: // JetStream says so too when it can't read a record
		return fmt.Errorf("the last record of %s is missing", subject)
	case err != nil || t.Sequence > through || t.sender != 0 && gone(t.sender):
		return err
	}
	if home := l.Home(t.sender); t.Moved && home != partition {
		if arrived, err := l.Tail(ctx, home, subject); err != nil || arrived.Sequence > 0 {
			return err
		}
	}
	if _, err := l.append(ctx, partition, subject, Input{Gateway: t.sender, Mark: &t.Mark}, t.Sequence); !errors.Is(err, streamlog.ErrConflict) {
		return err
	}
	// The other write may be in flight, and yet fail.
	return l.carry(ctx, partition, subject, through, gone)
}
