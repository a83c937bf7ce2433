package cloud

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/rollout"
	"github.com/blinklist/blinklist/offload"
)

// PromoteJob begins the next stage of a job's rollout, or after the last gives the version to all gateways.
func (c *Cloud) PromoteJob(ctx context.Context, name string) error {
	job, err := c.presentJob(ctx, name)
	if err != nil {
		return err
	}
	if job.Stages == nil {
		return refuse(http.StatusConflict, "the job %s has no rollout in progress; version %d is in force", name, job.Number)
	}
	return c.promote(ctx, job)
}

func (c *Cloud) presentJob(ctx context.Context, name string) (job catalog.Job, err error) {
	if err := c.catalog.CatchUp(ctx); err != nil {
		return job, err
	}
	if c.catalog.Read(func(s *catalog.State) { job = s.Jobs[name] }); job.ID == 0 {
		return job, noJob(name)
	}
	return job, nil
}

func (c *Cloud) promote(ctx context.Context, job catalog.Job) error {
	if job.Stages.AtLast() {
		_, err := c.ChangeJob(ctx, JobChange{File: job.Name + ".sql", SQL: job.Text, Base: baseOf(job)})
		return err
	}
	return c.change(ctx, func(s *catalog.State) (*catalog.Event, error) {
		if now := s.Jobs[job.Name]; now.Stages != job.Stages {
			return nil, nil
		}
		return &catalog.Event{Staged: &catalog.Numbered{Job: job.Name, Number: job.Stages.Begun + 1}}, nil
	})
}

// Rollback takes a job back to an earlier version. DryRun and Base are those of a JobChange.
type Rollback struct {
	// To is a version's number. Zero ends a rollout in progress, or else means the version that was in force before.
	To     int    `json:"to,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
	Base   string `json:"base,omitempty"`
}

// RollBackJob ends a rollout with nothing lost, or else applies an earlier version's text as a new version.
func (c *Cloud) RollBackJob(ctx context.Context, name string, back Rollback) (Applied, error) {
	job, err := c.presentJob(ctx, name)
	if err != nil {
		return Applied{}, err
	}
	if job.Stages != nil && job.InForce.ID == 0 && back.To == 0 {
		applied := unchanged(name, job)
		applied.Changed, applied.Warnings = true, []string{"the job is removed, as no earlier version is in force"}
		if back.DryRun {
			return applied, nil
		}
		return applied, c.abandon(ctx, job, "an operator rolled it back")
	}
	if job.Stages != nil && back.To == job.Number { // applying its text would give it to all gateways
		return Applied{}, refuse(http.StatusConflict, "version %d of the job %s is on trial; leave out --to to end that, or promote it", job.Number, name)
	}
	var text string
	c.catalog.Read(func(s *catalog.State) {
		if back.To = cmp.Or(back.To, lastBefore(s, job.Job)); s.Edition(name, back.To) != nil {
			text = s.Versions[s.Edition(name, back.To).Version].Text
		}
	})
	if text == "" {
		return Applied{}, refuse(http.StatusNotFound, "the job %s has no such version to go back to; `blinklist job history %[1]s` shows them all", name)
	}
	// Its tables have been in force before, so the registry has no say.
	change := JobChange{File: name + ".sql", SQL: text, AllowBreaking: true, DryRun: back.DryRun, Base: back.Base}
	return c.askToApply(ctx, application{JobChange: change, Note: fmt.Sprint("a rollback to version ", back.To)})
}

// lastBefore returns the last version that has been in force before another, or zero.
func lastBefore(s *catalog.State, job offload.Job) int {
	for number := job.Number - 1; number > 0; number-- {
		if edition := s.Edition(job.Name, number); !edition.Tried && edition.Job == job.ID {
			return number
		}
	}
	return 0
}

// abandon ends a trial. It needs nothing but the catalog, so no broken table or sink can keep it from that.
func (c *Cloud) abandon(ctx context.Context, job catalog.Job, reason string) error {
	return c.change(ctx, func(s *catalog.State) (*catalog.Event, error) {
		switch now, was := s.Jobs[job.Name], job.InForce; {
		case now.Stages == nil || now.Number != job.Number:
			return nil, nil
		case was.ID == 0:
			return &catalog.Event{RemovedJob: job.Name, Note: reason}, nil
		default:
			return &catalog.Event{Applied: &catalog.Applied{Job: was.Job, Where: was.Where, Note: reason}}, nil
		}
	})
}

func (t *viewTask) stagedJobs(s *catalog.State) (all []staged) {
	for _, job := range s.Running.Jobs {
		if job.Stages == nil {
			continue
		}
		version := s.Edition(job.Name, job.Number).Version
		all = append(all, staged{
			kind: "job", name: job.Name, version: strconv.Itoa(job.Number), plan: *job.Stages,
			concerns: func(gateway catalog.Gateway) bool { return job.Where.Picks(gateway.Labels) },
			health:   func(_ catalog.Gateway, seen sighting) (rollout.Health, string) { return jobHealth(version, seen) },
			advance:  func(ctx context.Context) error { return t.promote(ctx, job) },
			fail:     func(ctx context.Context, reason string) error { return t.abandon(ctx, job, reason) },
		})
	}
	return all
}

func jobHealth(version uint64, seen sighting) (rollout.Health, string) {
	health := rollout.Pending
	for _, run := range seen.Runs {
		if run.Refused == version {
			return rollout.Failed, run.Reason
		} else if run.Version == version && !run.Unready {
			health = rollout.Healthy
		}
	}
	if seen.Node == "" {
		return rollout.Offline, ""
	}
	return health, ""
}

// expireFormer deletes the queries of earlier versions when their time is up.
func (t *viewTask) expireFormer(ctx context.Context) error {
	for {
		changed, due := t.catalog.Changed.Wait(), int64(math.MaxInt64)
		var first catalog.Numbered
		find := func(s *catalog.State) {
			due = math.MaxInt64
			for _, job := range s.Running.Jobs {
				for _, former := range job.Former {
					if at := s.ExpiresAt(job.Name, former); at < due {
						first, due = catalog.Numbered{Job: job.Name, Number: former.Number}, at
					}
				}
			}
		}
		if t.catalog.Read(find); due <= t.now() {
			err := t.change(ctx, func(s *catalog.State) (*catalog.Event, error) {
				if find(s); due > t.now() {
					return nil, nil
				}
				return &catalog.Event{Expired: &first}, nil
			})
			if err != nil {
				return err
			}
			continue
		}
		var timer <-chan time.Time
		if due != math.MaxInt64 {
			timer = time.After(time.Duration(min(due-t.now(), time.Hour.Microseconds())) * time.Microsecond) // the clock may be set meanwhile
		}
		select {
		case <-changed:
		case <-timer:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
