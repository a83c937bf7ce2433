package backup

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/internal/wake"
)

const (
	// markName is the stream with a subject for each backup that is being made, and one for an unfinished restore.
	markName = "backups"
	// A hold is renewed so often. It lapses once a node has seen no renewal for so long, by its own clock.
	renewInterval, lapse = 10 * time.Second, 2 * time.Minute
	// settle lets the trims end that were under way when a hold was placed.
	settle = time.Second
)

// Guard is a log whose trims wait while any node makes a backup. That only lets the backup finish:
// it notices by itself if a record is taken from it.
type Guard struct {
	streamlog.Log
	marks streamlog.Stream
	// deferred is raised when a trim begins to wait.
	deferred wake.Signal

	mutex sync.Mutex
	// waiting has the sequence below which each trim is to delete.
	waiting map[trim]uint64
	holds   map[string]renewal
}

type trim struct{ stream, subject string }

// renewal is a hold's last record, and when this node first saw it.
type renewal struct {
	sequence uint64
	seen     time.Time
}

// NewGuard wraps a log.
func NewGuard(ctx context.Context, log streamlog.Log) (*Guard, error) {
	marks, err := log.Stream(ctx, markName)
	return &Guard{Log: log, marks: marks, waiting: map[trim]uint64{}, holds: map[string]renewal{}}, err
}

// Stream implements streamlog.Log.
func (g *Guard) Stream(ctx context.Context, name string) (streamlog.Stream, error) {
	stream, err := g.Log.Stream(ctx, name)
	return guarded{stream, name, g}, err
}

type guarded struct {
	streamlog.Stream
	name  string
	guard *Guard
}

// Trim looks for holds only now that its bound is decided. So one that finds none takes nothing that a later backup needs.
func (s guarded) Trim(ctx context.Context, subject string, below uint64) error {
	g := s.guard
	if held, err := g.held(ctx); err != nil {
		return err
	} else if !held {
		return s.Stream.Trim(ctx, subject, below)
	}
	defer g.deferred.Raise()
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.waiting[trim{s.name, subject}] = max(below, g.waiting[trim{s.name, subject}])
	return nil
}

// held reports whether any backup is being made, and deletes the holds that have lapsed.
func (g *Guard) held(ctx context.Context) (held bool, err error) {
	if extent, err := g.marks.Extent(ctx); err != nil || extent.First > extent.Last {
		return false, err
	}
	subjects, err := g.marks.Subjects(ctx)
	for i := 0; i < len(subjects) && err == nil; i++ {
		var last streamlog.Record
		if last, err = g.marks.Last(ctx, subjects[i]); last.Sequence == 0 {
			continue
		}
		if g.lapsed(last) {
			err = g.marks.Trim(ctx, last.Subject, last.Sequence+1)
		} else {
			held = true
		}
	}
	return held, err
}

func (g *Guard) lapsed(last streamlog.Record) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.holds[last.Subject].sequence != last.Sequence {
		maps.DeleteFunc(g.holds, func(_ string, r renewal) bool { return time.Since(r.seen) > 2*lapse })
		g.holds[last.Subject] = renewal{last.Sequence, time.Now()}
	}
	return time.Since(g.holds[last.Subject].seen) >= lapse
}

// Run makes up for the trims that have waited, until ctx ends or the log fails.
func (g *Guard) Run(ctx context.Context) error {
	for {
		var waiting map[trim]uint64
		err := g.deferred.Until(ctx, func() bool {
			g.mutex.Lock()
			defer g.mutex.Unlock()
			waiting = maps.Clone(g.waiting)
			return len(waiting) > 0
		})
		if err == nil {
			err = g.resume(ctx, waiting)
		}
		if err != nil {
			return err
		}
		wake.After(ctx, renewInterval)
	}
}

func (g *Guard) resume(ctx context.Context, waiting map[trim]uint64) error {
	for t, below := range waiting {
		if held, err := g.held(ctx); held || err != nil {
			return err
		}
		stream, err := g.Log.Stream(ctx, t.stream)
		if err == nil {
			err = stream.Trim(ctx, t.subject, below)
		}
		if err != nil {
			return err
		}
		g.mutex.Lock()
		if g.waiting[t] == below {
			delete(g.waiting, t)
		}
		g.mutex.Unlock()
	}
	return nil
}

// hold makes all nodes' trims wait until release is called, or this node dies.
func (g *Guard) hold(ctx context.Context, id uint64) (release func()) {
	subject := fmt.Sprintf("h%016x", id)
	ctx, cancel := context.WithCancel(ctx)
	// A store that is too full to take the hold can still be backed up.
	renew := func() { _, _ = g.marks.Append(ctx, subject, nil, streamlog.Anywhere) }
	renew()
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for wake.After(ctx, renewInterval) {
			renew()
		}
	})
	wake.After(ctx, settle)
	return func() {
		cancel()
		renewing.Wait()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if last, err := g.marks.Last(ctx, subject); err == nil {
			_ = g.marks.Trim(ctx, subject, last.Sequence+1) // or else it lapses
		}
	}
}
