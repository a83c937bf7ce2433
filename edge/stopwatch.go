package edge

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/internal/parallel"
)

// stopwatch reads the CPU time of a locked thread, which a starved process's waits don't inflate.
// A nil one measures nothing.
type stopwatch struct {
	read func() time.Duration
	last time.Duration
}

// lap adds the seconds since the last lap to a cost, unless that is nil.
func (w *stopwatch) lap(cost *average, messages int) {
	if w == nil {
		return
	}
	now := w.read()
	if cost != nil {
		cost.add((now - w.last).Seconds(), messages)
	}
	w.last = now
}

// another starts a stopwatch for the calling thread.
func (w *stopwatch) another() *stopwatch { return &stopwatch{w.read, w.read()} }

// spread is parallel.EachIfSlow, and counts the time of all threads in the present lap.
func (w *stopwatch) spread(tasks int, task func(i int)) {
	if w == nil {
		parallel.EachIfSlow(tasks, task)
		return
	}
	var spent atomic.Int64
	spent.Add(int64(w.read() - w.last))
	parallel.EachIfSlow(tasks, func(i int) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		began := w.read()
		task(i)
		spent.Add(int64(w.read() - began))
	})
	w.last = w.read() - time.Duration(spent.Load())
}
