// Package parallel spreads work that does no I/O over the cores.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Each runs tasks numbered from 0, and waits for them. The caller's goroutine takes its share, so
// with one core or one task no other is started.
func Each(tasks int, task func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < tasks; i = int(next.Add(1)) - 1 {
			task(i)
		}
	}
	var helpers sync.WaitGroup
	for range min(tasks, runtime.GOMAXPROCS(0)) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
}

// Worthwhile is the least work that pays for waking another core and filling its caches.
const Worthwhile = 500 * time.Microsecond

// EachIfSlow is Each for tasks of one size and unknown cost. It times the first, and keeps the
// others on this core unless they are worthwhile for two.
func EachIfSlow(tasks int, task func(i int)) {
	began := time.Now()
	task(0)
	if time.Since(began)*time.Duration(tasks-1) >= 2*Worthwhile {
		Each(tasks-1, func(i int) { task(i + 1) })
		return
	}
	for i := 1; i < tasks; i++ {
		task(i)
	}
}
