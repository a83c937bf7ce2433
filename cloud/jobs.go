package cloud

import (
	"context"
	"errors"
	"net/http"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/cluster"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/lookup/fetch"
	"github.com/blinklist/blinklist/internal/wiring"
)

// JobChange installs or updates the job that is named after File. docs/jobs.md tells more.
type JobChange struct {
	File string `json:"file"`
	SQL  string `json:"sql"`
	// Modules are the WebAssembly files that it names, but for any that the cloud holds and that it names with a hash.
	Modules []Module `json:"modules,omitempty"`
	// Stages each add gateways that try the change before the rest: "5", "10%", "ring=canary" or "name:north,south".
	// Soak is how long each must be healthy, such as "10m", or "manual".
	Stages []string `json:"stages,omitempty"`
	Soak   string   `json:"soak,omitempty"`
	// AllowBreaking lets through a change to a table that the schema registry would refuse.
	AllowBreaking bool `json:"allow_breaking,omitempty"`
	// DryRun only says what would happen. With the Base of its answer, the change is refused if that no longer holds.
	DryRun bool   `json:"dry_run,omitempty"`
	Base   string `json:"base,omitempty"`
}

// Applied says what a change does to a job, by the names of its queries.
type Applied struct {
	Job     string `json:"job"`
	Version int    `json:"version"`
	// Changed is false if the job was already there, word for word.
	Changed bool `json:"changed"`
	// Kept queries mean what they did, and keep their results. Replaced ones start anew.
	Added    []string `json:"added"`
	Kept     []string `json:"kept"`
	Replaced []string `json:"replaced"`
	Removed  []string `json:"removed"`
	// Gateways is how many run the job, and Stages how many of them each stage adds.
	Gateways int   `json:"gateways"`
	Stages   []int `json:"stages"`
	// Notes tell of other effects, and Warnings of those that lose something.
	Notes    []string `json:"notes"`
	Warnings []string `json:"warnings"`
	// Base stands for the job as it was before, for the Base of a JobChange or a Rollback.
	Base string `json:"base"`
}

// ChangeJob makes a change, or says what it would do.
func (c *Cloud) ChangeJob(ctx context.Context, change JobChange) (Applied, error) {
	return c.askToApply(ctx, application{JobChange: change})
}

// ApplyJob is ChangeJob, for all gateways at once.
func (c *Cloud) ApplyJob(ctx context.Context, file, text string, modules ...Module) (Applied, error) {
	return c.ChangeJob(ctx, JobChange{File: file, SQL: text, Modules: modules})
}

// StartJob is ApplyJob for a job that is given at every start. It does nothing if the text is that
// of the last start, so that a restart never undoes an update or a removal in between.
// A job that can't be applied while the views are stopped is applied when they go on.
func (c *Cloud) StartJob(ctx context.Context, file, text string, modules ...Module) (Applied, error) {
	return c.askToApply(ctx, application{JobChange: JobChange{File: file, SQL: text, Modules: modules}, Starting: true})
}

// application asks the first task to apply a job, as that has the lookup tables.
type application struct {
	JobChange
	Starting bool   `json:"starting,omitempty"`
	Note     string `json:"note,omitempty"`
}

func (c *Cloud) askToApply(ctx context.Context, job application) (_ Applied, err error) {
	if job.JobChange, err = c.takeModules(ctx, job.JobChange); err != nil {
		return Applied{}, err
	}
	a, err := c.ask(ctx, question{Task: cluster.First, Apply: &job})
	return a.Applied, err
}

func (t *viewTask) apply(ctx context.Context, job application) (Applied, error) {
	applied, err := t.applyJob(ctx, job)
	if job.Starting && errors.Is(err, worker.ErrStopped) {
		t.log.Warn("the job takes effect only when the views go on, as it has a lookup table to store", "job", applied.Job, "error", err)
		t.startLater(applied.Job, job)
		err = nil
	}
	return applied, err
}

// startLater gives way to an update or a removal in the meantime. If it fails, the next start tries again.
func (t *viewTask) startLater(name string, job application) {
	present := func() (text string) {
		t.catalog.Read(func(s *catalog.State) { text = s.Jobs[name].Text })
		return text
	}
	replaced := present()
	t.background.Go(func() {
		err := worker.ErrStopped
		for errors.Is(err, worker.ErrStopped) {
			if t.awaitRunning(t.life) != nil || present() != replaced {
				return
			}
			_, err = t.applyJob(t.life, job)
		}
		if err != nil && t.life.Err() == nil {
			t.log.Error("the job could not be applied; `blinklist job apply` tries again", "job", name, "file", job.File, "error", err)
		}
	})
}

func (t *viewTask) applyJob(ctx context.Context, a application) (Applied, error) {
	job, err := wiring.Compile(t.config.Connectors, a.File, a.SQL)
	if err == nil {
		err = t.tryJob(job)
	}
	if err != nil {
		return Applied{}, requestError{http.StatusBadRequest, err}
	}
	var u *update
	decide := func(s *catalog.State) (*catalog.Event, error) {
		u = t.newUpdate(a, job.Job, s)
		var started *catalog.StartedWith
		if a.Starting {
			started = &catalog.StartedWith{Job: job.Name, Hash: xxhash.Sum64String(a.SQL)}
			if s.StartedWith[job.Name] == started.Hash {
				if s.Jobs[job.Name].Text != a.SQL {
					t.log.Warn("the job was updated or removed since the last start, and stays so; `blinklist job apply` applies the file again", "job", job.Name, "file", a.File)
				}
				return nil, nil
			}
		}
		if err := u.decide(); err != nil || u.next == nil && started == nil {
			return nil, err
		}
		return &catalog.Event{Applied: u.next, StartedWith: started}, nil
	}
	if err := t.catalog.CatchUp(ctx); err != nil {
		return Applied{}, err
	}
	var event *catalog.Event
	if t.catalog.Read(func(s *catalog.State) { event, err = decide(s) }); err != nil || event == nil {
		return u.outcome, err
	}
	if u.next != nil {
		err = t.prepareJob(ctx, u, a.DryRun)
	}
	if err == nil && !a.DryRun {
		err = t.change(ctx, decide)
	}
	return u.outcome, err
}

// tryJob says why a job can't run on this cloud and its fleet, if it can't.
func (t *viewTask) tryJob(job *wiring.Job) error {
	err := job.FindCloudSources(t.config.Connectors)
	if err == nil {
		err = job.CheckFleet()
	}
	if err == nil {
		err = t.trySources(job)
	}
	if err == nil {
		err = t.trySinks(job)
	}
	return err
}

// prepareJob readies the lookup tables of what an update has the cloud run.
func (t *viewTask) prepareJob(ctx context.Context, u *update, dryRun bool) error {
	job, err := chain.Compile(t.config.Connectors, u.next.Job)
	var lookups []fetch.Table
	if err == nil {
		err = t.modules.Bind(job.Plugins)
	}
	if err == nil {
		lookups, err = fetch.Find(t.config.Connectors, job.Lookups...)
	}
	if err != nil {
		return requestError{http.StatusBadRequest, err}
	}
	if dryRun || u.next.Number <= u.present.Number { // a trial ends, and the cloud has the tables of both versions
		return nil
	}
	return t.prepareLookups(ctx, lookups, u.present.Tables)
}

// RemoveJob stops a job everywhere, and deletes its views.
func (c *Cloud) RemoveJob(ctx context.Context, name string) error {
	return c.change(ctx, func(s *catalog.State) (*catalog.Event, error) {
		if _, known := s.Jobs[name]; !known {
			return nil, noJob(name)
		}
		return &catalog.Event{RemovedJob: name}, nil
	})
}

func noJob(name string) error {
	return refuse(http.StatusNotFound, "there is no job %.80q; `blinklist job list` shows them all", name)
}
