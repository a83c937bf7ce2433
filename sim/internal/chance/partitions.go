package chance

import (
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// partitionedShare of the scenarios start with several partitions, or grow them, or both.
const partitionedShare = 1.0 / 3

// partitions ends the list of faults.
func (w *writer) partitions() {
	if !w.odds(partitionedShare) {
		return
	}
	first := pick(w, 1, 1, 1, 2, 2, 4)
	var times []time.Duration
	for range pick(w, 0, 1, 1, 2) {
		times = append(times, w.moment())
	}
	if first == 1 && times == nil {
		times = append(times, w.moment())
	}
	slices.Sort(times)
	partitions := first
	for _, at := range times {
		partitions = min(partitions*pick(w, 2, 2, 4), 16)
		w.grow(at, partitions)
	}
	if first > 1 {
		w.line("partitions: %d", first)
	}
}

// grow mostly meets trouble, which comes first so that it counts the growth's steps.
func (w *writer) grow(at time.Duration, partitions int) {
	switch w.IntN(6) {
	case 0, 1:
		for range pick(w, 1, 1, 2) { // the second may come as the cloud takes the growth up again
			w.fault(scenario.Crash, scenario.Cloud, at, w.downtime(), fmt.Sprint("step: ", 1+w.IntN(12*partitions)))
		}
	case 2:
		w.fault(scenario.Crash, scenario.Cloud, at, w.downtime(), fmt.Sprint("step: ", 1+w.IntN(6*partitions)), "in: state")
	case 3: // an append takes a millisecond
		w.fault(pick(w, scenario.DiskFull, scenario.FsyncFails), scenario.Cloud, at+w.between(time.Millisecond, 12*time.Millisecond), w.downtime())
	}
	w.fault(scenario.Grow, scenario.Cloud, at, fmt.Sprint("to: ", partitions))
}
