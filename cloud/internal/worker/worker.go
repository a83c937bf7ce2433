// Package worker is a partition's view task. It applies the main intake stream, in order, to its views,
// and now and then commits their state together with its position in that stream.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/cluster"
	"github.com/blinklist/blinklist/cloud/internal/commits"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/outflow"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/statecodec"
)

// Every input is durable already, so a commit only bounds the size of the intake stream, and the
// replay that a restart or another node has to do.
const (
	commitInterval   = 5 * time.Minute
	commitInputs     = 20_000
	commitInputBytes = 16 << 20
	// commitWork is the longest that a replay should take, unless commits would then take over a fifth of the time.
	commitWork = 2 * time.Second
)

// Config describes a worker.
type Config struct {
	Partition int
	Store     streamlog.Log
	Intake    streamlog.Stream
	Output    *outflow.Stream
	Catalog   *catalog.Catalog
	Formats   connectors.Set
	Memory    Memory
	// Cache may be nil.
	Cache  *commits.Cache
	Meter  *cluster.Meter
	Framer *statecodec.Framer
	Log    *slog.Logger
	// Bind gives a plan's plug-ins their modules.
	Bind func([]*plugins.Plugin) error
	// Edition is random, and numbers its bulletins.
	Edition uint64
}

// Worker owns a partition's views.
type Worker struct {
	Config
	// Committed is the last input that a commit has.
	Committed wake.Level

	commits *commits.Store
	// applied is raised after each input, and asking when there may be another bulletin.
	applied, asking wake.Signal
	edition         atomic.Uint64
	// stored is the last input that is known to be in the intake stream.
	stored atomic.Uint64

	committedAt time.Time
	// commitTook is the shorter of the last two, as one that waited out an election says nothing of their cost.
	commitTook, lastTook time.Duration
	// inputs and bytes have come since then, and took so long.
	inputs, bytes int64
	busy          time.Duration

	// Only Run's goroutine changes the state, so it reads it without the mutex.
	mutex sync.RWMutex
	state *State
	// failure is what has stopped the views, until they have caught up again.
	failure error
	health  atomic.Pointer[error]
	// startsAt is the last input from before the worker's first state. It has started once it has that.
	startsAt uint64
	started  bool
}

// New returns a worker with no state, until Run has loaded it.
func New(config Config) *Worker {
	w := &Worker{Config: config}
	w.state = w.newState()
	w.edition.Store(config.Edition)
	return w
}

// Close deletes the state's file. Run must have returned.
func (w *Worker) Close() { w.state.cache.Close() }

// Read shows the state to look, which must not block or change it. Unless the views run, it may lack anything.
func (w *Worker) Read(look func(*State)) {
	w.mutex.RLock()
	defer w.mutex.RUnlock()
	look(w.state)
}

// Run loads the last commit and works from there, until ctx ends or the log fails. The first call
// fences any earlier owner. It may be called again.
func (w *Worker) Run(ctx context.Context) (err error) {
	defer func() { w.stopIfCacheFailed(err) }()
	if err := w.load(ctx); err != nil {
		return err
	}
	w.resumeIfCaughtUp()
	err = w.follow(ctx)
	if ctx.Err() != nil && w.inputs > 0 {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		return w.checkpoint(last)
	}
	return err
}

func (w *Worker) openCommits(ctx context.Context) error {
	if w.commits != nil {
		return w.commits.Refresh(ctx)
	}
	opened, err := commits.Open(ctx, w.Store, w.Partition, w.Framer)
	if err == nil && w.Partition > 0 {
		err = opened.AwaitFirst(ctx)
	}
	if err == nil {
		err = opened.Fence(ctx)
	}
	if err == nil {
		opened.Cache, w.commits = w.Cache, opened
	}
	return err
}

func (w *Worker) load(ctx context.Context) error {
	if err := w.openCommits(ctx); err != nil {
		return err
	}
	state, err := w.loadState(ctx)
	if err != nil {
		return err
	}
	extent, err := w.Intake.Extent(ctx)
	if err != nil {
		state.cache.Close()
		return err
	}
	w.noteStored(extent.Last)
	w.mutex.Lock()
	if w.state.cache.Close(); w.failure == nil && (state.Input < w.state.Input || state.Partitions < w.state.Partitions) {
		w.setFailure(errSetBack)
	}
	w.state, w.startsAt, w.committedAt, w.inputs, w.bytes, w.busy = state, extent.Last, time.Now(), 0, 0, 0
	w.mutex.Unlock()
	w.applied.Raise()
	if state.Partitions < state.catalog.Partitions {
		return w.divide(ctx)
	}
	return nil
}

// follow takes inputs, and between them commits for the sinks' sake.
func (w *Worker) follow(ctx context.Context) error {
	reading, stop := context.WithCancelCause(ctx)
	records, after := make(chan streamlog.Record), w.state.Input
	var reader sync.WaitGroup
	defer reader.Wait()
	reader.Go(func() { stop(streamlog.Feed(reading, w.Intake, after, records)) })
	for reading.Err() == nil {
		var err error
		select {
		case record := <-records:
			err = w.take(ctx, record)
		case <-w.publishDue():
			err = w.checkpoint(ctx)
		case <-reading.Done():
		}
		if err != nil {
			w.inputs = 0 // the state may have half of an event or a bundle, which Run must not commit
			stop(err)
		}
	}
	return context.Cause(reading)
}

func (w *Worker) take(ctx context.Context, record streamlog.Record) error {
	s := w.state
	if record.Sequence != s.Input+1 {
		// If no other owner has let the stream be trimmed, the senders' numbers will show what is lost.
		if overtaken, err := w.commits.Overtaken(ctx); overtaken || err != nil {
			return errors.Join(errDeposed, err)
		}
	}
	in, unreadable := intake.Decode(w.Framer, record.Data)
	if err := w.followCatalog(ctx, in.Catalog); err != nil {
		return err
	}
	began := time.Now()
	arrivals, err := s.prepare(w.Framer, in, unreadable)
	if err != nil {
		return err
	}
	if unreadable != nil {
		in.At = s.At
	}
	w.apply(record, in.At, arrivals)
	w.Meter.Add(began, len(record.Data)+s.worked)
	if s.worked = 0; s.Err() != nil {
		return s.Err()
	}
	w.resumeIfCaughtUp()
	w.inputs, w.bytes, w.busy = w.inputs+int64(max(1, len(arrivals))), w.bytes+int64(len(record.Data)), w.busy+time.Since(began)
	// A changed pane is written whole, so the bytes between commits grow with it.
	if w.inputs >= commitInputs || w.bytes >= max(commitInputBytes, w.commits.LastBytes()) || w.busy >= max(commitWork, 4*w.commitTook) ||
		time.Since(w.committedAt) >= commitInterval || s.unpublished() >= publishBytes {
		return w.checkpoint(ctx)
	}
	return nil
}

func (w *Worker) followCatalog(ctx context.Context, through uint64) error {
	s := w.state
	events, err := w.Catalog.Events(ctx, s.Catalog, through)
	for i := 0; i < len(events) && err == nil; i++ {
		w.mutex.Lock()
		if err = s.applyEvent(events[i]); err == nil {
			s.reviewReplies(&events[i])
			s.flushDerived()
		}
		w.mutex.Unlock()
		if err == nil && s.Partitions < s.catalog.Partitions {
			if err = w.commit(ctx); err == nil {
				err = w.divide(ctx)
			}
		}
	}
	if len(events) > 0 {
		w.ask()
	}
	return err
}

func (w *Worker) apply(record streamlog.Record, now int64, arrivals []arrival) {
	defer w.applied.Raise()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	s, ask := w.state, false
	s.Input, s.At = record.Sequence, now
	for _, a := range arrivals {
		ask = s.apply(a) || ask
	}
	if s.flushDerived() || ask {
		w.ask()
	}
	s.fit(len(record.Data))
}

var errDeposed = fmt.Errorf("the task's last commit is not the one that this node knows: %w", streamlog.ErrConflict)

// checkpoint fails only if another owner has committed. After any other trouble the work goes on.
func (w *Worker) checkpoint(ctx context.Context) error {
	err := w.commit(ctx)
	if err != nil && !errors.Is(err, errDeposed) {
		if ctx.Err() == nil {
			w.Log.Error("the views' state could not be committed; nothing is lost, but the store grows", "error", err)
		}
		return nil
	}
	return err
}

func (w *Worker) commit(ctx context.Context) error {
	s := w.state
	base := s.rebase || w.commits.WantsBase()
	for _, v := range s.Views {
		base = base || v.NeedsWholeSave()
	}
	w.sealSinks()
	began := time.Now()
	w.committedAt, w.inputs, w.bytes, w.busy = began, 0, 0, 0
	defer func() { w.commitTook, w.lastTook = min(w.lastTook, time.Since(began)), time.Since(began) }()
	err := w.commits.Save(ctx, s.Input, base, func(put keyed.Put) error { return s.save(put, base) })
	if errors.Is(err, streamlog.ErrConflict) {
		return errDeposed
	}
	if s.rebase = err != nil; err != nil {
		return err
	}
	w.Committed.Raise(s.Input)
	if err = w.publish(ctx); base {
		err = errors.Join(err, w.commits.Trim(ctx))
	}
	return err
}
