package cloud

import (
	"context"
	"maps"

	"github.com/blinklist/blinklist/cloud/internal/worker"
)

// assignment changes whenever the goroutine of a sink or a source must be replaced.
type assignment struct {
	version uint64
	// ending says that the job no longer has it. A sink then has so many rows in all, which a replay may change.
	ending bool
	rows   uint64
}

// serveAssignments keeps one goroutine for each thing that list finds in the worker's state. It ends
// one before it starts its successor. prepare copies what the work needs, and must not block.
func (t *viewTask) serveAssignments(ctx context.Context, list func(*worker.State) map[uint64]assignment, prepare func(*worker.State, uint64) func(context.Context)) error {
	running, stops := map[uint64]assignment{}, map[uint64]func(){}
	defer func() {
		for _, stop := range stops {
			stop()
		}
	}()
	for {
		var wanted map[uint64]assignment
		works := map[uint64]func(context.Context){}
		err := t.worker.Until(ctx, func(s *worker.State) bool {
			if wanted = list(s); maps.Equal(wanted, running) {
				return false
			}
			for id := range wanted {
				works[id] = prepare(s, id)
			}
			return true
		})
		if err != nil {
			return err
		}
		for id, stop := range stops {
			if wanted[id] != running[id] {
				stop()
				delete(stops, id)
			}
		}
		for id := range wanted {
			if stops[id] == nil {
				stops[id] = start(ctx, works[id])
			}
		}
		running = wanted
	}
}

// start runs work in a goroutine, and returns what stops it and waits for that.
func start(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		work(ctx)
	}()
	return func() {
		cancel()
		<-ended
	}
}
