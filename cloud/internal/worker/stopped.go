package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/blinklist/blinklist/cloud/internal/spill"
)

// ErrStopped is in the error that says why the views can't be read. They stop when their cache fails or
// they go back to the last commit, and go on once a new state holds every input that has been stored.
var ErrStopped = errors.New("the views are stopped, and will go on by themselves")

var (
	errSetBack  = errors.New("they are catching up after a failure of the store")
	errStarting = errors.New("they are being loaded")
)

// noteStored tells of an input in the intake stream.
func (w *Worker) noteStored(input uint64) {
	for last := w.stored.Load(); last < input && !w.stored.CompareAndSwap(last, input); {
		last = w.stored.Load()
	}
}

// Stopped says why the views don't run, if they don't.
func (w *Worker) Stopped() error { return w.ReadRunning(func(*State) {}) }

// Health reports whether the worker has yet to catch up for the first time, and what has stopped the
// views. It never waits for the state's lock.
func (w *Worker) Health() (starting bool, failure error) {
	if h := w.health.Load(); h != nil {
		return false, *h
	}
	return true, nil
}

// ReadRunning is Read, if the views run. After an error, whatever look has seen is wrong.
func (w *Worker) ReadRunning(look func(*State)) (err error) {
	w.Read(func(s *State) {
		if err = cmp.Or(w.failure, s.Err()); err == nil && !w.started {
			err = errStarting
		}
		if err == nil {
			look(s)
			err = s.Err()
		}
	})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrStopped, err)
	}
	return nil
}

// Await waits until the worker has started and an input has taken effect, or the views are stopped.
// Either way, ReadRunning will show no state without the input that it returns.
func (w *Worker) Await(ctx context.Context, input uint64) (reached uint64, err error) {
	w.noteStored(input)
	err = w.applied.Until(ctx, func() (done bool) {
		w.Read(func(s *State) {
			if reached, done = s.Input, w.started && s.Input >= input; w.failure != nil {
				reached, done = w.stored.Load(), true
			}
		})
		return done
	})
	return reached, err
}

// Until waits until the views run, and their state is as wanted. It shows it as Read does.
func (w *Worker) Until(ctx context.Context, wanted func(*State) bool) error {
	return w.applied.Until(ctx, func() (done bool) {
		return w.ReadRunning(func(s *State) { done = wanted(s) }) == nil && done
	})
}

// setFailure needs the mutex.
func (w *Worker) setFailure(err error) {
	w.failure = err
	w.health.Store(&err)
}

func (w *Worker) stopIfCacheFailed(err error) {
	if errors.Is(err, spill.ErrFailed) {
		w.mutex.Lock()
		w.setFailure(err)
		w.mutex.Unlock()
		w.applied.Raise()
	}
}

// resumeIfCaughtUp decides under the mutex, so that it knows of every input for which Await has returned.
func (w *Worker) resumeIfCaughtUp() {
	if w.failure == nil && w.started {
		return
	}
	w.mutex.Lock()
	failed, caughtUp := w.failure != nil, w.state.Input >= w.startsAt
	if failed {
		caughtUp = w.state.Input >= w.stored.Load()
	}
	if caughtUp {
		w.setFailure(nil)
		w.started = true
	}
	w.mutex.Unlock()
	if caughtUp {
		w.applied.Raise()
		w.ask()
	}
	if caughtUp && failed {
		w.Log.Info("the views go on")
	}
}
