package finish

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/cluster"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// A bundle leaves this long after the last, so that many inputs share one durable write, or once it has so many bytes of them.
	bundleInterval, bundleInputBytes = 20 * time.Millisecond, 128 << 10
	// bundlesAhead of the slowest view task are all that an alarm can be behind.
	bundlesAhead = 3
	// The stream is looked at for trimming after so many bundles.
	trimBundles = 64
)

// Task is a partition's intake task. It finishes the inputs of its stream, and appends them to the
// main one in bundles. It has no state: its position is in its last bundle, and a compare-and-set
// on that fences any other owner.
type Task struct {
	Partition int
	Intake    *intake.Log
	Formats   connectors.Set
	Log       *slog.Logger
	Meter     *cluster.Meter
	// Bind gives a plan's plug-ins their modules.
	Bind func([]*plugins.Plugin) error
	// Jobs returns the catalog's, once it has their lookup tables.
	Jobs func(context.Context) (catalog.Running, []offload.Table, error)
	// AwaitViews returns once every view task has taken a record of the main stream.
	AwaitViews func(ctx context.Context, sequence uint64) error
	// Taken is the last record of the stream that has been passed on.
	Taken wake.Level

	plans *Plans
	// jobs are those that are planned, and tables what they were filled with.
	jobs   catalog.Running
	tables map[uint64]offload.Table
}

// Run works until ctx ends or the log fails. It may be called again.
func (t *Task) Run(ctx context.Context) error {
	stream, err := t.Intake.Stream(ctx, t.Partition)
	if err != nil {
		return err
	}
	tail, err := t.Intake.Tail(ctx, intake.Main, intake.BundleSubject(t.Partition))
	if err != nil {
		return err
	}
	t.startPlans()
	after := tail.Position.Number
	t.Taken.Raise(after)
	records, trim := make(chan streamlog.Record), make(chan uint64, 1)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return streamlog.Feed(ctx, stream, after, records) })
	group.Go(func() error { return t.trim(ctx, trim) })
	group.Go(func() error { return t.pass(ctx, tail, records, trim) })
	return group.Wait()
}

func (t *Task) pass(ctx context.Context, tail *intake.Tail, records <-chan streamlog.Record, trim chan<- uint64) error {
	var sent [bundlesAhead]uint64
	for count, sentAt := 0, (time.Time{}); ; count++ {
		if err := t.AwaitViews(ctx, sent[count%bundlesAhead]); err != nil {
			return err
		}
		gathered, err := gather(ctx, records, sentAt.Add(bundleInterval))
		if err != nil {
			return err
		}
		data, err := t.bundle(ctx, gathered)
		through := gathered[len(gathered)-1].Sequence
		if sentAt = time.Now(); err == nil {
			err = t.send(ctx, tail, data, through)
		}
		if err != nil {
			return err
		}
		t.Taken.Raise(through)
		if sent[count%bundlesAhead] = tail.Sequence; count%trimBundles == 0 && len(trim) == 0 {
			trim <- tail.Position.Number
		}
	}
}

// gather waits for one record, and then takes what else comes until a time.
func gather(ctx context.Context, records <-chan streamlog.Record, until time.Time) (gathered []streamlog.Record, err error) {
	var due <-chan time.Time
	for bytes := 0; bytes < bundleInputBytes; {
		select {
		case record := <-records:
			if gathered, bytes = append(gathered, record), bytes+len(record.Data); due == nil {
				due = time.After(max(time.Until(until), time.Millisecond)) // long enough for those that are there already
			}
		case <-due:
			return gathered, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return gathered, nil
}

// bundle passes on as it is whatever needs no finishing, or can't be read. The view tasks report the latter.
func (t *Task) bundle(ctx context.Context, records []streamlog.Record) ([]byte, error) {
	var w statecodec.Writer
	for _, record := range records {
		in, err := intake.Decode(t.Intake.Framer, record.Data)
		if in.Mark != nil {
			continue
		}
		if err := t.followCatalog(ctx, in.Catalog); err != nil {
			return nil, err
		}
		began, entry := time.Now(), Entry{Record: record.Data}
		var segment *offload.Segment
		if err == nil && in.Envelope.Lane != offload.History {
			segment, err = offload.DecodeSegment(t.Intake.Framer, in.Envelope.Frame)
		}
		if errors.Is(err, statecodec.ErrNewer) {
			return nil, err
		}
		worked := len(record.Data)
		if err == nil && segment != nil && !allFinished(segment.Parts) {
			entry.Finished, segment.Parts = t.plans.Finish(t.origin(in.Gateway), segment.Parts, in.Envelope.Boots, in.At), nil
			in.Envelope.Frame, _ = segment.Encode(t.Intake.Framer) // it is smaller than it was
			entry.Record, worked = in.Encode(t.Intake.Framer), worked+entry.Finished.Worked
		}
		entry.write(&w, t.Intake.Framer)
		t.Meter.Add(began, worked)
	}
	return w.Data, nil
}

func (t *Task) send(ctx context.Context, tail *intake.Tail, data []byte, through uint64) error {
	for first := true; len(data) > 0; first = false {
		piece := intake.Bundle{Partition: t.Partition, Through: through, First: first, Data: data[:min(len(data), intake.BundleBytes)]}
		if data = data[len(piece.Data):]; len(data) > 0 {
			piece.Through, piece.More = tail.Position.Number, true
		}
		if err := tail.Append(ctx, intake.Input{Bundle: &piece}); err != nil {
			return err
		}
	}
	return nil
}

func (t *Task) trim(ctx context.Context, through <-chan uint64) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case sequence := <-through:
			if err := t.Intake.Trim(ctx, t.Partition, func() (uint64, error) { return sequence, nil }, t.Intake.Catalog.IsGone); err != nil && ctx.Err() == nil {
				t.Log.Warn("the intake stream could not be trimmed, and grows", "error", err)
			}
		}
	}
}

func (t *Task) origin(id uint64) (origin ingest.Gateway) {
	t.Intake.Catalog.Read(func(fleet *catalog.State) { origin = fleet.Origin(id) })
	return origin
}

func (t *Task) startPlans() {
	t.jobs, t.tables = catalog.Running{}, nil
	t.plans = NewPlans(Sources{
		Formats: t.Formats, Bind: t.Bind,
		Version: func(version uint64) (job offload.Job) {
			t.Intake.Catalog.Read(func(fleet *catalog.State) { job = fleet.Versions[version] })
			return job
		},
		LedgerVersions: func(feed offload.QueryID) (versions []uint64) {
			t.Intake.Catalog.Read(func(fleet *catalog.State) { versions = fleet.LedgerVersions(feed) })
			return versions
		},
		Table:   func(id uint64) []byte { return t.tables[id].Data },
		Damaged: func(string, string) {}, // the view tasks report it
	})
}

// followCatalog brings the plans up to the node's catalog, once that has an event.
func (t *Task) followCatalog(ctx context.Context, event uint64) error {
	if _, err := t.Intake.Catalog.Events(ctx, event, event); err != nil {
		return err
	}
	jobs, tables, err := t.Jobs(ctx)
	isNew := func(table offload.Table) bool { return t.tables[table.ID].Version != table.Version }
	if err != nil || jobs.Revision == t.jobs.Revision && !slices.ContainsFunc(tables, isNew) {
		return err
	}
	t.tables = map[uint64]offload.Table{}
	for _, table := range tables {
		t.tables[table.ID] = table
	}
	for _, old := range t.jobs.Jobs {
		if !slices.ContainsFunc(jobs.Jobs, func(job catalog.Job) bool { return job.Name == old.Name }) {
			t.plans.Remove(old.Name)
		}
	}
	for _, job := range jobs.Jobs {
		if jobs.Revision == t.jobs.Revision {
			t.plans.Fill(job.Name)
		} else if _, err := t.plans.Apply(job); err != nil {
			return err
		}
	}
	t.jobs = jobs
	return nil
}
