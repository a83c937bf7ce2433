package worker

import (
	"context"
	"log/slog"
	"runtime"
	"sync"
	"testing"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/cluster"
	"github.com/blinklist/blinklist/cloud/internal/commits"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// A job that one task can't plan ends the node, and so the others just as they fail on it too.
func TestWorkerThatIsEndedAsAnEventFailsCommitsNoneOfIt(t *testing.T) {
	ctx, store, framer := t.Context(), &streamlog.Memory{}, &statecodec.Framer{}
	events, err := store.Stream(ctx, "catalog")
	must(t, err)
	inputs, err := store.Stream(ctx, intake.StreamName(intake.Main))
	must(t, err)
	fleet := catalog.New(events, framer)
	go func() { _ = fleet.Follow(ctx) }()
	log := &intake.Log{Store: store, Catalog: fleet, Framer: framer, Now: func() int64 { return fixtureTime }}
	w := New(Config{
		Store: store, Intake: inputs, Catalog: fleet, Memory: Memory{Bytes: func() int64 { return 1 << 30 }},
		Meter: &cluster.Meter{}, Framer: framer, Log: slog.New(slog.DiscardHandler),
	})
	life, end := context.WithCancel(ctx)
	defer end()
	var running sync.WaitGroup
	running.Go(func() { _ = w.Run(life) })
	tick, err := log.Add(ctx, intake.Input{})
	must(t, err)
	_, err = w.Await(ctx, tick)
	must(t, err)

	must(t, fleet.Change(ctx, fixtureTime, func(*catalog.State) (*catalog.Event, error) {
		return &catalog.Event{Applied: &catalog.Applied{Job: offload.Job{ID: 1, Name: "job", Number: 1, Text: "SQL OF A LATER RELEASE"}}}, nil
	}))
	w.Read(func(*State) {
		_, err = log.Add(ctx, intake.Input{})
		for must(t, err); w.mutex.TryRLock(); runtime.Gosched() { // until it is about to apply the event
			w.mutex.RUnlock()
		}
		end()
	})
	running.Wait()

	w.commits, err = commits.Open(ctx, store, 0, framer)
	must(t, err)
	if state, err := w.loadState(ctx); err != nil || state.Catalog != 0 {
		t.Errorf("the last commit is at event %d, which never took effect in full: %v", state.Catalog, err)
	}
}
