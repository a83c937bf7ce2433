package worker

import (
	"runtime"
	"sync"
	"testing"
)

// Await returns at once while the views are stopped, so they must not go on without its input.
func TestViewsStayStoppedForAnInputStoredAsTheyResume(t *testing.T) {
	w := newFixture(t).emptyWorker()
	w.failure = errSetBack
	var resuming sync.WaitGroup
	w.Read(func(*State) {
		resuming.Go(w.resumeIfCaughtUp)
		for w.mutex.TryRLock() { // until it waits for the mutex
			w.mutex.RUnlock()
			runtime.Gosched()
		}
		w.noteStored(1)
	})
	if resuming.Wait(); w.Stopped() == nil {
		t.Error("the views went on without a stored input")
	}
}
