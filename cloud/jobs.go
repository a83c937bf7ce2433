package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/cluster"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/lookup/fetch"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/offload"
)

// Applied says what applying a job did, by the names of its queries.
type Applied struct {
	Job string `json:"job"`
	// Changed is false if the job was already there, word for word.
	Changed bool `json:"changed"`
	// Kept queries mean what they did, and keep their results. Replaced ones start empty.
	Added    []string `json:"added"`
	Kept     []string `json:"kept"`
	Replaced []string `json:"replaced"`
	Removed  []string `json:"removed"`
}

// ApplyJob installs or updates the job that is named after file.
func (c *Cloud) ApplyJob(ctx context.Context, file, text string) (Applied, error) {
	return c.askToApply(ctx, application{File: file, Text: text})
}

// StartJob is ApplyJob for a job that is given at every start. It does nothing if the text is that
// of the last start, so that a restart never undoes an update or a removal in between.
// A job that can't be applied while the views are stopped is applied when they go on.
func (c *Cloud) StartJob(ctx context.Context, file, text string) (Applied, error) {
	return c.askToApply(ctx, application{File: file, Text: text, Starting: true})
}

// application asks the first task to apply a job, as that has the lookup tables.
type application struct {
	File, Text string
	Starting   bool
}

func (c *Cloud) askToApply(ctx context.Context, job application) (Applied, error) {
	a, err := c.ask(ctx, question{Task: cluster.First, Apply: &job})
	return a.Applied, err
}

func (t *viewTask) apply(ctx context.Context, job application) (Applied, error) {
	applied, err := t.applyJob(ctx, job.File, job.Text, job.Starting)
	if job.Starting && errors.Is(err, worker.ErrStopped) {
		t.log.Warn("the job takes effect only when the views go on, as it has a lookup table to store", "job", applied.Job, "error", err)
		t.startLater(applied.Job, job.File, job.Text)
		err = nil
	}
	return applied, err
}

// startLater gives way to an update or a removal in the meantime. If it fails, the next start tries again.
func (t *viewTask) startLater(name, file, text string) {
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
			_, err = t.applyJob(t.life, file, text, true)
		}
		if err != nil && t.life.Err() == nil {
			t.log.Error("the job could not be applied; `blinklist job apply` tries again", "job", name, "file", file, "error", err)
		}
	})
}

func (t *viewTask) applyJob(ctx context.Context, file, text string, starting bool) (Applied, error) {
	job, err := wiring.Compile(t.config.Connectors, file, text)
	if err == nil {
		err = job.FindCloudSources(t.config.Connectors)
	}
	if err == nil {
		err = job.CheckFleet()
	}
	if err == nil {
		err = t.trySources(job)
	}
	if err == nil {
		err = t.trySinks(job)
	}
	var lookups []fetch.Table
	if err == nil {
		lookups, err = fetch.Find(t.config.Connectors, job.Lookups...)
	}
	if err != nil {
		return Applied{}, requestError{http.StatusBadRequest, err}
	}
	var applied Applied
	decide := func(s *catalog.State) (*catalog.Event, error) {
		old, exists := s.Jobs[job.Name]
		applied = Applied{Job: job.Name, Changed: old.Text != text, Added: []string{}, Kept: []string{}, Replaced: []string{}, Removed: []string{}}
		var started *catalog.StartedWith
		if starting {
			started = &catalog.StartedWith{Job: job.Name, Hash: xxhash.Sum64String(text)}
			if s.StartedWith[job.Name] == started.Hash {
				if applied.Changed {
					t.log.Warn("the job was updated or removed since the last start, and stays so; `blinklist job apply` applies the file again", "job", job.Name, "file", file)
				}
				applied.Changed = false
				return nil, nil
			}
		}
		next := offload.Job{ID: old.ID, Name: job.Name, Text: text, Tables: syncedIDs(lookups)}
		if !exists {
			next.ID = t.newID()
		}
		var err error
		if next.Queries, err = t.identifyQueries(job.Job, s, &applied); err != nil || !applied.Changed && !starting {
			return nil, err
		}
		return &catalog.Event{Applied: &next, StartedWith: started}, checkBeside(job.Job, next, s)
	}
	if err = t.prepareLookups(ctx, job.Name, lookups, decide); err == nil {
		err = t.change(ctx, decide)
	}
	return applied, err
}

// identifyQueries keeps the id, and so the state, of each query whose meaning is unchanged.
func (c *Cloud) identifyQueries(job *plan.Job, fleet *catalog.State, applied *Applied) (map[string]offload.QueryID, error) {
	// Both versions are planned by this release, so fingerprints need not be stable across releases.
	old, before, slots := fleet.Jobs[job.Name], map[string]*plan.Query{}, newSlots(job, fleet)
	if old.Text != "" {
		planned, err := plan.Compile(old.Name+".sql", old.Text)
		if err != nil {
			return nil, err
		}
		for _, query := range planned.Queries {
			before[query.Name] = query
		}
	}
	ids := map[string]offload.QueryID{}
	for _, query := range job.Queries {
		id, outcome := offload.QueryID(0), &applied.Replaced
		if was := before[query.Name]; was == nil {
			outcome = &applied.Added
		} else if was.Kind == query.Kind && was.Fingerprint == query.Fingerprint {
			id, outcome = old.Queries[query.Name], &applied.Kept
		}
		if id == 0 {
			id = offload.QueryID(catalog.InSlot(c.newID(), slots.of(cmp.Or(query.Owner, query))))
		}
		if ids[query.Name] = id; query.Owner == nil {
			*outcome = append(*outcome, query.Name)
		}
		delete(before, query.Name)
	}
	maps.DeleteFunc(before, func(_ string, query *plan.Query) bool { return query.Owner != nil })
	applied.Removed = append(applied.Removed, slices.Sorted(maps.Keys(before))...)
	return ids, nil
}

// checkBeside makes sure that a job can run beside the others.
func checkBeside(job *plan.Job, next offload.Job, s *catalog.State) error {
	all := []offload.Job{next}
	for _, other := range s.Offer.Jobs {
		if other.Name == job.Name {
			continue
		}
		all = append(all, other)
		for _, query := range job.Queries {
			if _, taken := other.Queries[query.Name]; taken && query.Kind == plan.View && hasView(other, query.Name) {
				return requestError{http.StatusConflict, query.Error("the job "+other.Name+" already has a view "+query.Name,
					"rename this view; or, to update that job, name the file "+other.Name+".sql")}
			}
		}
	}
	const envelopeBytes = 64 << 10
	if encoded, _ := json.Marshal(all); len(encoded) > offload.MaxJobsBytes-envelopeBytes { // strings and numbers only
		return refuse(http.StatusRequestEntityTooLarge, "all jobs together would be over the limit of %d MiB; remove some", offload.MaxJobsBytes>>20)
	}
	return nil
}

func hasView(job offload.Job, name string) bool {
	planned, err := plan.Compile(job.Name+".sql", job.Text)
	return err == nil && slices.ContainsFunc(planned.Queries, func(q *plan.Query) bool { return q.Kind == plan.View && q.Name == name })
}

// RemoveJob stops a job everywhere, and deletes its views.
func (c *Cloud) RemoveJob(ctx context.Context, name string) error {
	return c.change(ctx, func(s *catalog.State) (*catalog.Event, error) {
		if _, known := s.Jobs[name]; !known {
			return nil, refuse(http.StatusNotFound, "there is no job %.80q; `blinklist job list` shows them all", name)
		}
		return &catalog.Event{RemovedJob: name}, nil
	})
}
