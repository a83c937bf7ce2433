//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blinklist/blinklist/internal/column"
)

var (
	twinMemory     = newRow("Heap for each of a million linked twins in the cloud, bytes")
	twinOwnMemory  = newRow("Heap for each one's own state, which gateways hold if they can, bytes")
	latestMemory   = newRow("Heap for each of a million keys of a latest-row view, bytes")
	twinUpdate     = newRow("CPU for an update among a million twins in the cloud, with its commit, µs")
	twinUpdateFew  = newRow("The same among 10,000 twins, µs")
	twinUpdateDeep = newRow("The same among 10,000 twins whose results travel for 3 rounds, µs")
	latestUpdate   = newRow("The same among a million keys of a latest-row view, µs")
	twinOwnUpdate  = newRow("CPU for an update of a twin's own state, µs")
	twinCommit     = newRow("Bytes that an update among a million twins commits, before compression")
	twinQuery      = newRow("A query of one of a million twins by name, with its links, µs")
	twinScan       = newRow("A query of all their results, s")
)

// updatesPerStep come in one segment, and are committed together.
const updatesPerStep = 100

func measureTwins(b *bench) {
	b.note("Twins run once, as the engine's operators in this process, with no link or disk. Each sees its 8 nearest and is in a block of 25, " +
		"so an update computes 10 results. CPU includes the garbage collector's.")
	many, few, updates := 1000, 100, 100_000
	if b.quick {
		many, few, updates = 30, 10, 1000
	}
	for _, c := range []struct {
		view          string
		side, updates int
		rows          twinRows
	}{
		{"level", few, updates, twinRows{update: twinUpdateFew}},
		{"relayed", few, updates / 10, twinRows{update: twinUpdateDeep}},
		{"level", many, updates, twinRows{twinMemory, twinOwnMemory, twinUpdate, twinOwnUpdate, twinCommit, twinQuery, twinScan}},
		{"latest", many, updates / 10, twinRows{memory: latestMemory, update: latestUpdate}},
	} {
		if b.ctx.Err() != nil {
			return
		}
		if err := b.runTwins(c.view, c.side, c.updates, c.rows); err != nil {
			b.explain(blinklist, fmt.Errorf("%d twins: %w", c.side*c.side, err))
			b.remark(blinklist, []*row{c.rows.update}, "failed")
		}
	}
}

// twinRows are where the figures of one town go. Some are nil.
type twinRows struct{ memory, ownMemory, update, ownUpdate, commit, query, scan *row }

func (b *bench) runTwins(view string, side, updates int, rows twinRows) error {
	record := func(r *row, value float64) {
		if r != nil {
			b.add(r, blinklist, value)
		}
	}
	t, err := newTown(view, side)
	if err != nil {
		return err
	}
	n, empty := side*side, heapBytes()
	for i := 0; i < n; i += 100 * updatesPerStep {
		t.step(min(100*updatesPerStep, n-i), func(k int) int { return i + k })
	}
	t.closeTime()
	whole, random := heapBytes(), rand.New(rand.NewPCG(1, 0))
	t.ownCPU, t.cloudCPU, t.committed = 0, 0, 0
	for range updates / updatesPerStep {
		t.step(updatesPerStep, func(int) int { return random.IntN(n) })
	}
	record(rows.update, microsEach(t.cloudCPU, updates))
	record(rows.ownUpdate, microsEach(t.ownCPU, updates))
	record(rows.commit, float64(t.committed)/float64(updates))

	t.own = nil
	shared := heapBytes()
	record(rows.memory, float64(shared-empty)/float64(n))
	record(rows.ownMemory, float64(whole-shared)/float64(n))

	const queries = 200
	began := time.Now()
	for i := 0; i < queries && rows.query != nil && err == nil; i++ {
		err = t.query("SELECT * FROM level WHERE twin = '"+sensorName(random.IntN(n))+"'", 1, func(*column.Batch, int) error { return nil })
	}
	if record(rows.query, microsEach(time.Since(began), queries)); err != nil {
		return err
	}
	began = time.Now()
	err = t.check()
	record(rows.scan, time.Since(began).Seconds())
	return err
}

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func processCPU() time.Duration {
	var spent unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &spent) // Linux always has that clock
	return time.Duration(spent.Nano())
}
