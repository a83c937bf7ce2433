package finish

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/lookup"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const maxVersions = 64

// Query is one of the present jobs' queries. It keeps the plan that it was made with.
type Query struct {
	*plan.Query
	Job string
}

// Plans is a task's own plans of the jobs, with the rows of their lookup tables. Make one with NewPlans.
type Plans struct {
	Queries map[offload.QueryID]Query

	from     Sources
	versions map[uint64]*chain.Job
	// jobs has, by name, those with lookups that some query still runs. The last is the job's present one.
	jobs   map[string][]*plan.Job
	framer statecodec.Framer
}

// Sources are where Plans finds what it is not told.
type Sources struct {
	Formats connectors.Set
	// Version returns any version of a job, or the zero Job.
	Version func(uint64) offload.Job
	// Table returns the data of a lookup table that is cached whole, or nil.
	Table func(id uint64) []byte
	// Damaged is told of a table, as job.table, that can't be read.
	Damaged func(table, reason string)
}

// NewPlans returns those of no jobs.
func NewPlans(from Sources) *Plans {
	return &Plans{Queries: map[offload.QueryID]Query{}, from: from, versions: map[uint64]*chain.Job{}, jobs: map[string][]*plan.Job{}}
}

// Unplannable explains why a job that was once accepted can't be planned. Either cause stops the node.
func Unplannable(job string, err error) error {
	if errors.Is(err, custom.ErrMissing) {
		return fmt.Errorf("%s needs Go code that this program lacks; its data is kept for one that has it: %w", job, err)
	}
	return fmt.Errorf("%s was %w: %w", job, statecodec.ErrNewer, err)
}

// Apply makes a job the present one of its name.
func (p *Plans) Apply(job offload.Job) (*plan.Job, error) {
	planned, err := plan.Compile(job.Name+".sql", job.Text)
	if err != nil {
		return nil, Unplannable("the stored job "+job.Name, err)
	}
	maps.DeleteFunc(p.Queries, func(id offload.QueryID, q Query) bool { return q.Job == job.Name && job.Queries[q.Name] != id })
	running := map[*plan.Query]bool{}
	for _, query := range planned.Queries {
		id := job.Queries[query.Name]
		if _, kept := p.Queries[id]; !kept {
			p.Queries[id] = Query{query, job.Name}
		}
		running[p.Queries[id].Query] = true
	}
	unused := func(job *plan.Job) bool {
		return job.Lookups == nil || !slices.ContainsFunc(job.Queries, func(q *plan.Query) bool { return running[q] })
	}
	p.jobs[job.Name] = append(slices.DeleteFunc(p.jobs[job.Name], unused), planned)
	p.Fill(job.Name)
	return planned, nil
}

// Remove forgets a job's queries.
func (p *Plans) Remove(job string) {
	maps.DeleteFunc(p.Queries, func(_ offload.QueryID, q Query) bool { return q.Job == job })
	delete(p.jobs, job)
}

// View implements chain.Plans.
func (p *Plans) View(id offload.QueryID) (*plan.Query, string) {
	if q, known := p.Queries[id]; known && q.Kind == plan.View && q.Graph == nil {
		return q.Query, q.Job
	}
	return nil, ""
}

// Job implements chain.Plans.
func (p *Plans) Job(version uint64) (job *chain.Job, err error) {
	if job = p.versions[version]; job != nil {
		return job, nil
	}
	stored := p.from.Version(version)
	if stored.ID == 0 {
		return nil, errors.New("they came under a version of their job that this cloud has never had; it must have been restored from a backup")
	}
	if len(p.versions) >= maxVersions {
		clear(p.versions)
	}
	if job, err = chain.CompileForCloud(p.from.Formats, stored); err == nil {
		p.versions[version] = job
		p.fill(job.Name, job.Job.Job)
	}
	return job, err
}

// Lookups returns those of a present job. The rows of their tables are the task's alone.
func (p *Plans) Lookups(job string) []*plan.Lookup {
	plans := p.jobs[job]
	if len(plans) == 0 {
		return nil
	}
	return plans[len(plans)-1].Lookups
}

// Fill gives all the plans of a job the present rows of its tables.
func (p *Plans) Fill(job string) {
	plans := slices.Clone(p.jobs[job])
	for _, planned := range p.versions {
		if planned.Name == job {
			plans = append(plans, planned.Job.Job)
		}
	}
	p.fill(job, plans...)
}

// fill goes by a table's name, as an earlier version of the job may have declared other columns.
// A table that the job no longer has stays empty: no view that reads it is left.
func (p *Plans) fill(job string, plans ...*plan.Job) {
	for _, present := range p.Lookups(job) {
		data := p.from.Table(present.ID)
		if data == nil { // it is fetched by key, or has yet to be loaded
			continue
		}
		snapshot, err := lookup.Decode(&p.framer, data, present.Table.Columns)
		if err != nil {
			p.from.Damaged(job+"."+present.Table.Name, fmt.Sprintf("the cloud finds no rows in it until it is read again: %v", err))
			continue
		}
		for _, planned := range plans {
			for _, l := range planned.Lookups {
				if l.Whole != nil && l.Table.Name == present.Table.Name {
					l.Whole.Set(snapshot)
				}
			}
		}
	}
}
