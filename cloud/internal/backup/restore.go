package backup

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/blinklist/blinklist/cloud/internal/encrypted"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/statecodec"
)

// restoringSubject has a record from before a restore's first write until after its last.
const restoringSubject = "restoring"

var (
	errNotEmpty = errors.New("the store is not empty, and a restore never replaces a cloud's data; give a new --data folder, or " +
		"stop every node and delete the streams BLINKLIST_* from JetStream")
	errRival = errors.New("something else writes to the store; stop every cloud node and any other restore, and restore again")
)

// CheckRestored fails if a restore to the log has begun, and has not finished.
func (g *Guard) CheckRestored(ctx context.Context) error {
	mark, err := g.marks.Last(ctx, restoringSubject)
	if mark.Sequence > 0 {
		return errors.New("the store holds a restore that has not finished; wait for it or, if it has stopped, run `blinklist restore` again")
	}
	return err
}

// Restore fills a log that is empty, or that has only what an unfinished restore left. The file must have passed Check.
// Whichever of the framer's keys the file is under, the log is under the current one alone, as its catalog then shows.
func Restore(ctx context.Context, log streamlog.Restorable, framer *statecodec.Framer, from io.Reader) error {
	marks, mark, err := claim(ctx, log)
	if err != nil {
		return err
	}
	stillOurs := func() error {
		last, err := marks.Last(ctx, restoringSubject)
		if err == nil && last.Sequence != mark {
			return errRival
		}
		return err
	}
	if err := fill(ctx, log, framer, from, stillOurs); err != nil {
		return fmt.Errorf("%w. No cloud starts on this store until a restore has finished", err)
	}
	if mark, err = marks.Append(ctx, restoringSubject, nil, mark); errors.Is(err, streamlog.ErrConflict) {
		return errRival
	} else if err != nil {
		return err
	}
	return marks.Trim(ctx, restoringSubject, mark+1)
}

// claim marks the log as being restored.
func claim(ctx context.Context, log streamlog.Restorable) (marks streamlog.Stream, mark uint64, err error) {
	if marks, err = log.Stream(ctx, markName); err != nil {
		return nil, 0, err
	}
	earlier, err := marks.Last(ctx, restoringSubject)
	if err == nil && earlier.Sequence == 0 {
		err = checkEmpty(ctx, log)
	}
	if err == nil {
		mark, err = marks.Append(ctx, restoringSubject, nil, earlier.Sequence)
	}
	if errors.Is(err, streamlog.ErrConflict) {
		err = errRival
	}
	if err != nil || earlier.Sequence > 0 {
		return marks, mark, err
	}
	// A cloud that starts now looks for the mark after its first write, so one of the two sees the other.
	if err = checkEmpty(ctx, log); errors.Is(err, errNotEmpty) {
		err = errors.Join(err, marks.Trim(ctx, restoringSubject, mark+1))
	}
	return marks, mark, err
}

func checkEmpty(ctx context.Context, log streamlog.Restorable) error {
	return eachStream(ctx, log, func(name string) error {
		stream, err := log.Stream(ctx, name)
		if err != nil {
			return err
		}
		extent, err := stream.Extent(ctx)
		if extent.Last > 0 {
			return errNotEmpty
		}
		return err
	})
}

func eachStream(ctx context.Context, log streamlog.Restorable, do func(name string) error) error {
	names, err := log.Names(ctx)
	for _, name := range names {
		if err == nil && name != markName {
			err = do(name)
		}
	}
	return err
}

// fill may be overtaken by another restore, which takes it for dead. So it goes to a stream only if stillOurs, and
// each write is a compare-and-set.
func fill(ctx context.Context, log streamlog.Restorable, framer *statecodec.Framer, from io.Reader, stillOurs func() error) error {
	if err := eachStream(ctx, log, func(name string) error {
		if err := stillOurs(); err != nil {
			return err
		}
		return log.Remove(ctx, name)
	}); err != nil {
		return err
	}
	var to streamlog.Stream
	var last uint64
	var lastOf map[string]uint64
	_, err := read(from, framer, func(s stream) (err error) {
		if last, lastOf, err = s.After, map[string]uint64{}, stillOurs(); err == nil {
			to, err = log.StreamAfter(ctx, s.Name, s.After)
		}
		return err
	}, func(subject string, data []byte) (err error) {
		lastOf[subject], err = to.Append(ctx, subject, encrypted.Wrap(framer, data), lastOf[subject])
		if last++; errors.Is(err, streamlog.ErrConflict) || err == nil && lastOf[subject] != last {
			err = errRival
		}
		return err
	})
	return err
}
