package cloud

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/blinklist/blinklist/cloud/internal/commits"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/outflow"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/streamlog"
)

// viewTask is a partition's worker, with what must run beside it: its sinks' couriers and, in the
// first partition, the readers of sources and lookup tables.
type viewTask struct {
	*Cloud
	// life ends when the task leaves this node.
	life     context.Context
	worker   *worker.Worker
	lookups  statuses[lookupFacts]
	sinks    statuses[outflow.Progress]
	sources  statuses[sourceFacts]
	verdicts verdicts
	// storingTables is held while the pieces of a lookup table are appended.
	storingTables chan struct{}
}

func (c *Cloud) newViewTask(t *task, partition int, main streamlog.Stream) *viewTask {
	budget := cmp.Or(c.config.StateMemoryBytes, 1<<30)
	memory := worker.Memory{Path: c.spillPath(partition), Keys: c.stored.Keys(), Bytes: func() int64 { return budget / max(1, c.tasks.viewCount.Load()) }}
	return &viewTask{Cloud: c, life: t.life, storingTables: make(chan struct{}, 1), worker: worker.New(worker.Config{
		Partition: partition, Store: c.guard, Intake: main, Output: c.output, Catalog: c.catalog, Formats: c.config.Connectors,
		Memory: memory, Cache: c.cacheOf(partition), Meter: &t.meter, Framer: &c.framer, Log: c.log, Edition: c.newID(), Bind: c.modules.Bind,
	})}
}

func (c *Cloud) spillPath(partition int) string {
	if partition == 0 {
		return filepath.Join(c.config.Dir, "spill.db")
	}
	return filepath.Join(c.config.Dir, fmt.Sprintf("spill%d.db", partition))
}

// cacheOf returns nil where the log is on this node's disk anyway.
func (c *Cloud) cacheOf(partition int) *commits.Cache {
	if c.cluster.Alone {
		return nil
	}
	return &commits.Cache{Disk: c.host.Disk, Keys: c.stored.Keys(), Dir: filepath.Join(c.config.Dir, "cache", fmt.Sprint(partition))}
}

// duties returns them by what the log calls them.
func (t *viewTask) duties() map[string]func(context.Context) error {
	all := map[string]func(context.Context) error{"updating the views": t.worker.Run, "writing to sinks": t.serveSinks}
	if t.worker.Partition == 0 {
		all["reading lookup tables"], all["reading sources"], all["trimming the log"] = t.serveLookups, t.serveSources, t.trimIntake
		all["steering rollouts"], all["deleting former views"] = t.steerRollouts, t.expireFormer
		all["deleting spare modules"] = t.sweepModules
	}
	return all
}

// awaitRunning returns once the views are not stopped.
func (t *viewTask) awaitRunning(ctx context.Context) error {
	return t.worker.Until(ctx, func(*worker.State) bool { return true })
}

// trimIntake follows each commit, and deletes from the main stream what every partition has committed.
func (t *viewTask) trimIntake(ctx context.Context) error {
	for committed := uint64(0); ; {
		if err := t.worker.Committed.Await(ctx, committed+1); err != nil {
			return err
		}
		committed = t.worker.Committed.Value()
		sources := map[uint64]bool{}
		err := t.worker.Until(ctx, func(s *worker.State) bool {
			for id := range s.Sources {
				sources[id] = true
			}
			return true
		})
		if err != nil {
			return err
		}
		through := func() (least uint64, err error) {
			least = committed
			for partition := 1; partition < t.catalog.Partitions(); partition++ {
				last, err := commits.Open(ctx, t.config.Store, partition, &t.framer)
				if err != nil {
					return 0, err
				}
				least = min(least, last.Input())
			}
			return least, nil
		}
		gone := func(sender uint64) bool { return !sources[sender] && t.catalog.IsGone(sender) }
		if err := t.intake.Trim(ctx, intake.Main, through, gone); err != nil && ctx.Err() == nil {
			t.log.Warn("the intake stream could not be trimmed, and grows", "error", err)
		}
	}
}
