package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/offload"
)

const (
	// gatherDelay lets a busy source share one durable write among many messages.
	gatherDelay   = 50 * time.Millisecond
	forgetTimeout = 30 * time.Second
)

// serveSources keeps one reader for each table that the cloud reads.
func (t *viewTask) serveSources(ctx context.Context) error {
	return t.serveAssignments(ctx, func(s *worker.State) map[uint64]assignment {
		all := map[uint64]assignment{}
		for id, source := range s.Sources {
			all[id] = assignment{version: source.Version, ending: source.Removed}
		}
		return all
	}, func(s *worker.State, id uint64) func(context.Context) {
		source, job := *s.Sources[id], s.Version(s.Sources[id].Version)
		return func(ctx context.Context) {
			status := t.sources.add(id, sourceFacts{}, t.log.With("table", source.Job+"."+source.Table), sourceNews)
			status.persist(ctx, func() error {
				return (&reader{viewTask: t, source: &source, status: status}).serve(ctx, job)
			})
		}
	})
}

// serve reads on from the last reading that is stored, or else forgets a table that is gone.
func (r *reader) serve(ctx context.Context, job offload.Job) error {
	if err := r.resume(ctx); err != nil && (!r.source.Removed || !errors.Is(err, errPositionLost)) {
		return err
	}
	connector, err := r.equip(job)
	if r.source.Removed {
		return r.forget(ctx, connector, err)
	}
	if err != nil { // it can't work until the job or the process changes
		r.status.report(err)
		return nil
	}
	return r.run(ctx, connector)
}

// equip returns the source's connector, which has yet to connect.
func (r *reader) equip(stored offload.Job) (connectors.Source, error) {
	job, err := chain.CompileForCloud(r.config.Connectors, stored)
	if err != nil {
		return nil, err
	}
	endpoint := job.Sources[slices.IndexFunc(job.Sources, func(e wiring.Endpoint) bool { return e.Table.Name == r.source.Table })]
	r.header = offload.RawHeader{Job: job.Version, Table: r.source.Table, Variables: endpoint.FormatVariables(r.host.LookupEnv)}
	for id, query := range job.Views {
		if query.Source == endpoint.Table {
			r.header.Queries = append(r.header.Queries, id)
		}
	}
	slices.Sort(r.header.Queries)
	return r.newSource(endpoint, connectors.Config{Identity: fmt.Sprintf("%s-%016x", job.Name, r.source.ID), State: r.tail.State, Log: r.status.log})
}

// newSource fills in the rest of config.
func (c *Cloud) newSource(endpoint wiring.Endpoint, config connectors.Config) (source connectors.Source, err error) {
	if _, err := ingest.NewReader(endpoint, c.host.LookupEnv, ingest.Gateway{}, nil); err != nil {
		return nil, err
	}
	if config.Options, err = endpoint.ConnectorOptions(c.host.LookupEnv); err != nil {
		return nil, err
	}
	config.Delay, config.Dial = gatherDelay, c.host.Dial
	return endpoint.Connector.Source.New(config)
}

// forget tries once, as the outside system may be gone for good. unfit is why there is no connector.
func (r *reader) forget(ctx context.Context, connector connectors.Source, unfit error) error {
	err := unfit
	if err == nil {
		trying, cancel := context.WithTimeout(ctx, forgetTimeout)
		defer cancel()
		err = connector.Forget(trying)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		r.status.log.Warn("the broker may keep a position for a removed table", "error", err)
	}
	return r.report(ctx, intake.Report{Forgotten: r.source.ID})
}

// trySources says why one of the tables that the cloud reads can't be read in this process, if one can't.
func (c *Cloud) trySources(job *wiring.Job) error {
	for _, endpoint := range job.Sources {
		if endpoint.Table.IsReadByCloud() {
			if _, err := c.newSource(endpoint, connectors.Config{Identity: job.Name, Log: c.log}); err != nil {
				return err
			}
		}
	}
	return nil
}
