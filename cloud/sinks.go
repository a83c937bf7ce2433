package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/outflow"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/outgoing"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/offload"
)

// rejectsPerInput fit in one, whatever their bytes.
const rejectsPerInput = 64

// serveSinks keeps one courier for each of the worker's queues.
func (t *viewTask) serveSinks(ctx context.Context) error {
	return t.serveAssignments(ctx, func(s *worker.State) map[uint64]assignment {
		all := map[uint64]assignment{}
		for id, q := range s.Sinks {
			if all[uint64(id)] = (assignment{version: q.Version}); q.Deadline != 0 {
				all[uint64(id)] = assignment{q.Version, true, q.Rows}
			}
		}
		return all
	}, func(s *worker.State, id uint64) func(context.Context) {
		q := s.Sinks[offload.QueryID(id)]
		courier := &outflow.Courier{Route: q.Route, Query: q.Query, Stream: t.output, Now: t.now, Reject: t.reportRejects}
		return func(ctx context.Context) {
			status := t.sinks.add(id, outflow.Progress{}, t.log.With("sink", courier.Job+"."+courier.Name), sinkNews)
			courier.Tell = func(progress outflow.Progress, err error) {
				status.update(func(facts *outflow.Progress) { *facts = progress })
				status.report(err)
			}
			status.persist(ctx, func() error { return t.deliver(ctx, courier, status) })
		}
	})
}

// deliver returns nil once the worker has been told that a query which is gone has no rows left.
func (t *viewTask) deliver(ctx context.Context, courier *outflow.Courier, status *status[outflow.Progress]) error {
	progress, _, err := t.output.Progress(ctx, courier.Route)
	if err != nil {
		return err
	}
	status.update(func(facts *outflow.Progress) { *facts = progress })
	if err := t.awaitPredecessors(ctx, courier); err != nil {
		return err
	}
	trying, cancel := ctx, context.CancelFunc(func() {})
	if courier.Deadline != 0 {
		// Whatever the retention, the last rows get the time that a working destination needs.
		trying, cancel = context.WithTimeout(ctx, max(outgoing.WriteTimeout, time.Duration(courier.Deadline-t.now())*time.Microsecond))
	}
	defer cancel()
	if err := t.equip(courier); err != nil { // it can't work until the job or the process changes
		status.report(err)
		<-trying.Done()
	} else {
		err = courier.Run(trying)
		_ = courier.Sink.Close() // it holds nothing back
		if err != nil && trying.Err() == nil {
			return err
		}
	}
	if progress, _, err = t.output.Progress(ctx, courier.Route); err != nil || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	}
	return t.report(ctx, intake.Report{Rejects: courier.Abandoned(progress), Drained: courier.ID})
}

// awaitPredecessors returns once no partition has rows left of a sink that a courier's has replaced.
func (t *viewTask) awaitPredecessors(ctx context.Context, courier *outflow.Courier) error {
	successor := worker.Successor{Route: courier.Route, Target: courier.Query.Target()}
	t.worker.Read(func(s *worker.State) { successor.Catalog = s.Catalog })
	for partition := 0; partition < t.catalog.Partitions() && courier.Query.Key != nil; partition++ {
		if _, err := t.ask(ctx, question{Task: viewsOf(partition), Succeeds: &successor}); err != nil {
			return err
		}
		// It may have passed one on to a new partition, which this node has yet to hear of.
		if err := t.catalog.CatchUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

// equip gives a courier its sink, which has yet to connect.
func (c *Cloud) equip(courier *outflow.Courier) error {
	sink, err := wiring.FindSink(c.config.Connectors, courier.Query)
	if err == nil {
		courier.Encoder, err = outgoing.NewEncoder(sink, c.host.LookupEnv, uint64(courier.ID))
	}
	if err == nil {
		courier.Sink, err = sink.New(connectors.Config{
			Identity: fmt.Sprintf("%s-%016x", courier.Job, uint64(courier.ID)), Dial: c.host.Dial, Log: c.log.With("sink", courier.Job+"."+courier.Name),
		}, c.host.LookupEnv)
	}
	return err
}

// trySinks says why one of a job's sinks can't be made in this process, if one can't.
func (c *Cloud) trySinks(job *wiring.Job) error {
	if err := job.FindCloudSinks(c.config.Connectors); err != nil {
		return err
	}
	for _, query := range job.Queries {
		if courier := (&outflow.Courier{Query: query}); query.Kind == plan.Deliver && query.Reply == nil {
			if err := c.equip(courier); err != nil {
				return err
			}
			_ = courier.Sink.Close() // it never connected
		}
	}
	return nil
}

func (c *Cloud) reportRejects(ctx context.Context, all []rejects.Reject) error {
	for some := range slices.Chunk(all, rejectsPerInput) {
		if err := c.report(ctx, intake.Report{Rejects: some}); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cloud) report(ctx context.Context, report intake.Report) error {
	_, err := c.intake.Add(ctx, intake.Input{Report: &report})
	return err
}
