package edge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/handover"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const forgetTimeout = 5 * time.Second

// planJob returns a job's plan and its tables, with no state yet. A job that the owner doesn't allow is planned too, if it can
// be, as the journal may have its messages from when it was allowed. Its tables are barred.
func (g *Gateway) planJob(job offload.Job, lookups []offload.Table, reject func(rejects.Reject)) (*chain.Job, []*table, error) {
	planned, err := chain.Compile(g.config.Connectors, job)
	if err == nil {
		err = planned.CheckFleet()
	}
	if err == nil {
		err = cmp.Or(g.fillLookups(planned.Job.Job, lookups), bindPlugins(planned.Job.Job, lookups))
	}
	if err != nil {
		return nil, nil, err
	}
	wired, barred := planned.Job, g.checkAllowed(planned.Job)
	var tables []*table
	byPlan := map[*plan.Table]*table{}
	for _, source := range wired.Sources {
		t := &table{
			id:  xxhash.Sum64String(fmt.Sprintf("%d/%s", job.ID, source.Table.Name)),
			job: job.ID, name: job.Name + "." + source.Table.Name, endpoint: source, settings: wired.Settings,
			timing: g.timingOf(source), barred: barred,
			header: offload.RawHeader{Job: planned.Version, Table: source.Table.Name, Variables: source.FormatVariables(g.guard.LookupEnv)},
		}
		t.reader, err = ingest.NewReader(source, g.guard.LookupEnv, g.origin(), func(_ int, r rejects.Reject) {
			if r.Source = t.name; !t.sampling {
				reject(r)
			}
		})
		if err != nil {
			return nil, nil, cmp.Or(barred, err)
		}
		t.keys = t.reader.DropRepeats(g.keysToRemember(t))
		tables, byPlan[source.Table] = append(tables, t), t
	}
	for _, query := range wired.Queries {
		if t, id := byPlan[query.Source], job.Queries[query.Name]; query.Kind == plan.View && t != nil {
			view := &viewQuery{id: id, name: job.Name + "." + query.Name, plan: query}
			if t.views = append(t.views, view); query.Local != nil {
				view.keyed = handover.NewGateway(query, wired.Settings, t.reader.Reject)
				t.keyed = append(t.keyed, view.keyed)
			}
		} else if query.Kind == plan.Insert && query.Owner == nil {
			if err := g.addAlertQuery(wired, id, query, byPlan); err != nil {
				return nil, nil, cmp.Or(barred, err)
			}
		}
	}
	return planned, tables, nil
}

// keysToRemember holds a table's primary keys to an eighth of the memory and 1/32 of the disk.
func (g *Gateway) keysToRemember(t *table) int {
	const bytesInMemory, bytesOnDisk = 32, 16
	s := g.settings()
	most := int(min(s.MemoryBytes/8/bytesInMemory, s.DiskBytes/32/bytesOnDisk, int64(t.settings.RememberedKeys)))
	if most < t.settings.RememberedKeys && t.endpoint.Table.PrimaryKey != nil {
		g.log.Warn("the budgets allow fewer primary keys than the job asks for; raise --memory or --disk", "table", t.name, "keys", most)
	}
	return most
}

// jobPlans is the chain.Plans of the jobs in force. It is replaced, never changed.
type jobPlans []*chain.Job

func (p jobPlans) View(id offload.QueryID) (*plan.Query, string) {
	for _, job := range p {
		if query := job.Views[id]; query != nil {
			return query, job.Name
		}
	}
	return nil, ""
}

func (p jobPlans) Job(version uint64) (*chain.Job, error) {
	for _, job := range p {
		if job.Version == version {
			return job, nil
		}
	}
	return nil, errors.New("they came under an earlier version of their job")
}

// identityOf gives each table and sink an identity that outlives restarts and job updates.
func (g *Gateway) identityOf(id uint64) string { return fmt.Sprintf("%s/%x", g.self().Name, id) }

func (g *Gateway) connectorConfig(endpoint wiring.Endpoint, id uint64) (config connectors.Config, err error) {
	config = g.means()
	config.Columns, config.Identity = endpoint.PayloadColumns(), g.identityOf(id)
	config.Options, err = endpoint.ConnectorOptions(g.guard.LookupEnv)
	return config, err
}

func (g *Gateway) newSource(t *table) (connectors.Source, error) {
	config, err := g.connectorConfig(t.endpoint, t.id)
	if err != nil {
		return nil, err
	}
	if config.State, config.Delay = t.Session, gatherDelay; len(t.inlets) > 0 {
		config.Delay = alertGatherDelay
	}
	return t.endpoint.Connector.Source.New(config)
}

func (g *Gateway) newSink(a *alertQuery) (connectors.Sink, error) {
	config := g.means()
	config.Identity = g.identityOf(uint64(a.id))
	return a.sink.New(config, g.guard.LookupEnv)
}

// tryJob says why a job can't run here, without running it.
func (g *Gateway) tryJob(ctx context.Context, job offload.Job, lookups []offload.Table, running runningPlugins) error {
	planned, tables, err := g.planJob(job, lookups, nil)
	if err == nil && len(tables) > 0 {
		err = tables[0].barred
	}
	if err == nil {
		err = g.checkResolved(ctx, planned.Job)
	}
	if err != nil {
		return err
	}
	for _, t := range tables {
		if _, err := g.newSource(t); err != nil {
			return err
		}
		for _, alert := range t.alerts {
			sink, err := g.newSink(alert)
			if err != nil {
				return err
			}
			_ = sink.Close() // it never connected
		}
	}
	if err := g.tryReplies(planned); err != nil {
		return err
	}
	return g.startPlugins(planned, running)
}

// buildTask plans the stored jobs, and restores their state from a snapshot of the journal below since.
func (l *loop) buildTask(state statecodec.Snapshot, since uint64) error {
	l.task, l.unplanned = &task{gateway: l.self().Name, rejects: &l.rejects, log: l.log}, false
	l.plugins, l.plannedMemory = runningPlugins{}, l.limits.MemoryBytes
	l.startRuns()
	var plans jobPlans
	var consumed consumption
	if err := state.Get(consumptionKey, &consumed); err != nil {
		return err
	}
	for _, job := range l.jobs.Jobs {
		planned, tables, err := l.planJob(job, l.jobs.Tables, l.task.reject)
		if err == nil {
			plans = append(plans, planned)
		}
		if len(tables) > 0 {
			err = tables[0].barred
		}
		if err == nil {
			err = l.startPlugins(planned, l.plugins)
		}
		if err != nil {
			l.setProblem("job "+job.Name, err)
			l.runs.refuse(job, err)
			l.unplanned = true
		}
		now := l.clock.now()
		for _, t := range tables {
			t.barred = err
			if err := t.load(state, t.inherited(consumed[job.ID], tables, now), since, now); err != nil {
				return err
			}
		}
		l.task.tables = append(l.task.tables, tables...)
	}
	l.update(func() { l.plans = plans })
	return nil
}

// switchJobs replaces the jobs and their lookup tables. It does so between two checkpoints, with the
// sources stopped, so a replay never crosses a switch and the journal needs no record of it.
func (l *loop) switchJobs(ctx context.Context, offer offload.Jobs) error {
	sameJob := func(a, b offload.Job) bool { return a.Version() == b.Version() }
	offer.Jobs = l.runningFirst(offer.Jobs)
	next, refused, started := offer, map[int]error{}, maps.Clone(l.plugins)
	next.Jobs = slices.Clone(offer.Jobs)
	maps.DeleteFunc(started, func(id uint64, _ []*plugins.Plugin) bool {
		i := indexOfJob(offer.Jobs, id)
		return i < 0 || offer.Jobs[i].Modules == nil
	})
	for i, job := range next.Jobs {
		switch held := indexOfJob(l.jobs.Jobs, job.ID); {
		case held < 0 && job.Modules != nil:
			// A module whose start ends the process must not be stored, or it would end every boot before the link is up.
			_ = l.tryJob(ctx, job, next.Tables, started) // buildTask reports it
		case held >= 0 && !sameJob(l.jobs.Jobs[held], job):
			// An update that can't run here must not stop the version that does.
			if err := l.tryJob(ctx, job, next.Tables, started); err != nil {
				next.Jobs[i], next.Revision, refused[i] = l.jobs.Jobs[held], "", err
			}
		}
	}
	defer runtime.KeepAlive(started) // so that no module is started twice
	if l.unmet = nil; len(refused) > 0 {
		l.unmet = &offer
	}
	next.Tables = tablesOf(next.Jobs, next.Tables, l.jobs.Tables)
	changed := !slices.EqualFunc(l.jobs.Jobs, next.Jobs, sameJob) || !slices.EqualFunc(l.jobs.Tables, next.Tables, sameTable)
	changed = changed || l.unplanned && l.limits.MemoryBytes > l.plannedMemory
	var state statecodec.Snapshot
	if changed {
		if err := l.pause(ctx); err != nil {
			return err
		}
		state = l.task.snapshot()
	}
	if err := l.persist(ctx, func() error { return l.saveDocument(jobsFile, next) }); err != nil {
		return err
	}
	l.jobs, l.holdsJobs = next, true
	l.clearProblems("update of ")
	if changed {
		l.clearProblems("job ", "table ", "sink ")
		old := l.sources
		if err := l.buildTask(state, l.journal.Next()); err != nil {
			return err
		}
		l.seedWatermarks()
		l.startSteering()
		l.forgetRemoved(ctx, old)
		if err := l.saveCheckpoint(ctx); err != nil {
			return err
		}
		l.startConnectors(ctx)
		l.setStalled(ctx, false) // a standby has the old jobs
		l.setStalled(ctx, l.diskFull)
		l.log.Info("running new jobs", "count", len(next.Jobs))
	}
	l.runs.forgetRefusals()
	for i, err := range refused {
		l.setProblem("update of job "+offer.Jobs[i].Name, fmt.Errorf("the earlier version keeps running: %w", err))
		l.runs.refuse(offer.Jobs[i], err)
	}
	l.publish()
	return nil
}

// jobsToRetry returns those that more memory may let run, or nil.
func (l *loop) jobsToRetry() *offload.Jobs {
	if l.unmet == nil && l.unplanned {
		return &l.jobs
	}
	return l.unmet
}

// forgetRemoved stops brokers from queueing messages for tables that no job reads any more. A table that
// has another connector now is one of them, and its source's state means nothing to the new one.
func (l *loop) forgetRemoved(ctx context.Context, old []*source) {
	ctx, cancel := context.WithTimeout(ctx, forgetTimeout)
	defer cancel()
	for _, s := range old {
		t := l.task.table(s.table.id)
		if t != nil && t.endpoint.Connector.Name == s.table.endpoint.Connector.Name {
			continue
		}
		if t != nil {
			t.Session, t.Positioned = nil, false
		}
		if s.connector != nil {
			if err := s.connector.Forget(ctx); err != nil {
				l.log.Warn("the broker may keep a session for a removed table", "table", s.table.name, "error", err)
			}
		}
	}
}
