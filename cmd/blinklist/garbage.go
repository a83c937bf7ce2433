package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/blinklist/blinklist/internal/wake"
)

// boundGarbage keeps a node's memory near what it uses. Go's default doubles that, stacks included,
// though connections and views hold much and change little. A small node is left as it is.
func boundGarbage(ctx context.Context) {
	const garbageBytes, leastPercent = 128 << 20, 25
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	for last := 100; os.Getenv("GOGC") == "" && wake.After(ctx, time.Second); {
		metrics.Read(inUse)
		bytes := max(inUse[0].Value.Uint64()+inUse[1].Value.Uint64(), garbageBytes)
		if percent := max(int(100*garbageBytes/bytes), leastPercent); percent != last {
			debug.SetGCPercent(percent)
			last = percent
		}
	}
}
