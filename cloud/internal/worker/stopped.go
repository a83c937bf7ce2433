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

var errSetBack = errors.New("they are catching up after a failure of the store")

func stoppedBy(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrStopped, cause)
}

// Stored tells of an input in the intake stream. It must come before that input is confirmed.
func (w *Worker) Stored(input uint64) {
	for last := w.stored.Load(); last < input && !w.stored.CompareAndSwap(last, input); {
		last = w.stored.Load()
	}
}

// Stopped says why the views are stopped, if they are.
func (w *Worker) Stopped() error { return w.ReadRunning(func(*State) {}) }

// ReadRunning is Read, unless the views are stopped. After an error, whatever look has seen is wrong.
func (w *Worker) ReadRunning(look func(*State)) (err error) {
	w.Read(func(s *State) {
		if cmp.Or(w.failure, s.Err()) == nil {
			look(s)
		}
		err = stoppedBy(cmp.Or(w.failure, s.Err()))
	})
	return err
}

// Await waits until an input has taken effect, or the views are stopped. Either way, ReadRunning will show no state without it.
func (w *Worker) Await(ctx context.Context, input uint64) error {
	return w.applied.Until(ctx, func() (done bool) {
		w.Read(func(s *State) { done = s.Input >= input || w.failure != nil })
		return done
	})
}

// Until waits until the views run, and their state is as wanted. It shows it as Read does.
func (w *Worker) Until(ctx context.Context, wanted func(*State) bool) error {
	return w.applied.Until(ctx, func() (done bool) {
		return w.ReadRunning(func(s *State) { done = wanted(s) }) == nil && done
	})
}

func (w *Worker) stopIfCacheFailed(err error) {
	if errors.Is(err, spill.ErrFailed) {
		w.mutex.Lock()
		w.failure = err
		w.mutex.Unlock()
		w.wakeAll()
	}
}

// resumeIfCaughtUp decides under the mutex, so that it knows of every input for which Await has returned.
func (w *Worker) resumeIfCaughtUp() {
	if w.failure == nil {
		return
	}
	w.mutex.Lock()
	caughtUp := w.state.Input >= w.stored.Load()
	if caughtUp {
		w.failure = nil
	}
	w.mutex.Unlock()
	if caughtUp {
		w.wakeAll()
		w.log.Info("the views go on")
	}
}

func (w *Worker) wakeAll() {
	w.applied.Raise()
	w.Asking.Raise()
}
