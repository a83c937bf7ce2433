// Package worker is the cloud's task. It applies the intake stream, in order, to the views, and
// now and then commits their state together with its position in that stream.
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
	"github.com/blinklist/blinklist/cloud/internal/outflow"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// Every input is durable already, so a commit only bounds the time that a restart takes and the
// size of the intake stream.
const (
	commitInterval   = 5 * time.Minute
	commitInputs     = 20_000
	commitInputBytes = 16 << 20
)

// Worker owns the views.
type Worker struct {
	// Asking is raised when some gateway should be asked for its watermark, or be sent a lookup table.
	Asking wake.Signal

	intake  streamlog.Stream
	output  *outflow.Stream
	catalog *catalog.Catalog
	formats connectors.Set
	memory  Memory
	commits commits
	framer  *statecodec.Framer
	log     *slog.Logger
	applied wake.Signal
	// stored is the last input that is known to be in the intake stream.
	stored atomic.Uint64

	committedAt time.Time
	commitTook  time.Duration
	// inputs and bytes have come since then.
	inputs, bytes int64

	// Only Run's goroutine changes the state, so it reads it without the mutex.
	mutex sync.RWMutex
	state *State
	// failure is what has stopped the views, until they have caught up again.
	failure error
}

// New returns a worker with no state, until Run has loaded it.
func New(intake, states streamlog.Stream, output *outflow.Stream, fleet *catalog.Catalog, formats connectors.Set, memory Memory, framer *statecodec.Framer, log *slog.Logger) *Worker {
	w := &Worker{intake: intake, output: output, catalog: fleet, formats: formats, memory: memory, commits: commits{stream: states, framer: framer}, framer: framer, log: log}
	w.state = w.newState()
	return w
}

// Close deletes the state's file. Run must have returned.
func (w *Worker) Close() { w.state.cache.Close() }

// Read shows the state to look, which must not block or change it. While the views are stopped, it may lack anything.
func (w *Worker) Read(look func(*State)) {
	w.mutex.RLock()
	defer w.mutex.RUnlock()
	look(w.state)
}

// Run loads the last commit and works from there, until ctx ends or the log fails.
// It may be called again.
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
		return w.commit(last)
	}
	return err
}

// follow takes inputs, and between them commits for the sinks' sake.
func (w *Worker) follow(ctx context.Context) error {
	reading, stop := context.WithCancelCause(ctx)
	records, after := make(chan streamlog.Record), w.state.Input
	var reader sync.WaitGroup
	defer reader.Wait()
	reader.Go(func() {
		stop(w.intake.Follow(reading, after, func(record streamlog.Record) error {
			select {
			case records <- record:
			case <-reading.Done():
			}
			return reading.Err()
		}))
	})
	for reading.Err() == nil {
		var err error
		select {
		case record := <-records:
			err = w.take(ctx, record)
		case <-w.publishDue():
			err = w.commit(ctx)
		case <-reading.Done():
		}
		if err != nil {
			stop(err)
		}
	}
	return context.Cause(reading)
}

func (w *Worker) load(ctx context.Context) error {
	state, err := w.loadState(ctx)
	if err != nil {
		return err
	}
	w.mutex.Lock()
	if w.state.cache.Close(); w.failure == nil && state.Input < w.state.Input {
		w.failure = errSetBack
	}
	w.state, w.committedAt, w.inputs, w.bytes = state, time.Now(), 0, 0
	w.mutex.Unlock()
	w.applied.Raise()
	return nil
}

// events fails, where it would otherwise wait for ever, if the catalog has lost events.
func (w *Worker) events(ctx context.Context, after, through uint64) ([]catalog.Event, error) {
	if w.catalog.Sequence() < through {
		if err := w.catalog.CatchUp(ctx); err != nil {
			return nil, err
		}
		if w.catalog.Sequence() < through {
			return nil, fmt.Errorf("%w: the catalog lacks event %d", statecodec.ErrCorrupt, through)
		}
	}
	return w.catalog.Events(ctx, after, through)
}

func (w *Worker) take(ctx context.Context, record streamlog.Record) error {
	if record.Sequence != w.state.Input+1 {
		// If no other worker has trimmed the stream, the senders' numbers will show what is lost.
		if overtaken, err := w.commits.overtaken(ctx); overtaken || err != nil {
			return errors.Join(streamlog.ErrConflict, err)
		}
	}
	in, unreadable := DecodeInput(w.framer, record.Data)
	var segment *offload.Segment
	if unreadable == nil && len(in.Envelope.Frame) > 0 {
		segment, unreadable = offload.DecodeSegment(w.framer, in.Envelope.Frame)
	}
	if errors.Is(unreadable, statecodec.ErrNewer) {
		return unreadable
	}
	events, err := w.events(ctx, w.state.Catalog, in.Catalog)
	if err != nil {
		return err
	}
	if err := w.applyEvents(events); err != nil {
		return err
	}
	var parts *finished
	if unreadable == nil && in.Reading != nil {
		parts = w.state.finishReading(in, segment)
	} else if unreadable == nil && segment != nil && in.Envelope.Lane != offload.History {
		parts = w.state.finish(in.Gateway, segment.Parts, in.Envelope.Boots, in.At)
	}
	w.apply(record.Sequence, in, segment, parts, unreadable)
	w.mutex.Lock()
	w.state.fit(len(record.Data))
	w.mutex.Unlock()
	if err := w.state.Err(); err != nil {
		return err
	}
	w.resumeIfCaughtUp()
	w.inputs, w.bytes = w.inputs+1, w.bytes+int64(len(record.Data))
	// A changed pane is written whole, so the bytes between commits grow with it.
	if w.inputs >= commitInputs || w.bytes >= max(commitInputBytes, w.commits.lastBytes()) ||
		time.Since(w.committedAt) >= commitInterval || w.state.unpublished() >= publishBytes {
		return w.commit(ctx)
	}
	return nil
}

func (w *Worker) applyEvents(events []catalog.Event) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, event := range events {
		if err := w.state.applyEvent(event); err != nil {
			return err
		}
		w.state.flushDerived()
	}
	return nil
}

func (w *Worker) apply(sequence uint64, in Input, segment *offload.Segment, parts *finished, unreadable error) {
	defer w.applied.Raise()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	s := w.state
	if s.Input = sequence; unreadable != nil {
		s.reject(in.Gateway, rejects.Damage, "", nil, fmt.Sprintf("intake record %d is unreadable: %v", sequence, unreadable))
		return
	}
	switch s.At = in.At; {
	case in.Reading != nil:
		if s.applyReading(in, segment, parts) {
			w.Asking.Raise()
		}
	case segment != nil:
		if s.applySegment(in, segment, parts) {
			w.Asking.Raise()
		}
	case in.Looked != nil:
		if s.takeLooked(in.Looked); in.Looked.Keys == nil {
			w.Asking.Raise()
		}
	case in.Report != nil:
		s.takeReport(in.Report)
	case in.Refused != "":
		s.reject(in.Gateway, rejects.Segment, "", nil, in.Refused)
	default:
		for _, v := range s.Views {
			v.Tick(s.At)
		}
		for _, v := range s.Derived {
			v.Tick()
		}
		s.expireRequests()
		s.expireTables()
		w.Asking.Raise()
	}
	if s.flushDerived() {
		w.Asking.Raise()
	}
}

// commit fails only if another worker has committed. After any other trouble the work goes on,
// and the next commit holds everything.
func (w *Worker) commit(ctx context.Context) error {
	s := w.state
	base := s.rebase || w.commits.wantsBase()
	for _, v := range s.Views {
		base = base || v.NeedsWholeSave()
	}
	w.sealSinks()
	w.committedAt, w.inputs, w.bytes = time.Now(), 0, 0
	defer func() { w.commitTook = time.Since(w.committedAt) }()
	err := w.commits.save(ctx, base, func(put keyed.Put) error { return s.save(put, base) })
	if errors.Is(err, streamlog.ErrConflict) {
		return fmt.Errorf("another cloud node commits to this JetStream: %w", err)
	}
	if s.rebase = err != nil; err == nil {
		err = errors.Join(w.publish(ctx), w.trim(ctx))
	}
	if err != nil && ctx.Err() == nil {
		w.log.Error("the views' state could not be committed; nothing is lost, but the store grows", "error", err)
	}
	return nil
}

// trim keeps each gateway's last segment, which is where intake finds its position.
func (w *Worker) trim(ctx context.Context) error {
	for id := range w.state.changedSenders {
		for lane, last := range w.state.Senders[id].Lanes {
			if err := w.intake.Trim(ctx, Subject(id, offload.Lane(lane)), last.Input); err != nil {
				return err
			}
		}
		delete(w.state.changedSenders, id)
	}
	return errors.Join(w.trimSources(ctx), w.intake.Trim(ctx, TickSubject, w.state.Input), w.commits.trim(ctx))
}
