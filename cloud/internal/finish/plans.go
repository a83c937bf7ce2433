package finish

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/lookup"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const maxVersions = 64

// Query is one that the cloud runs. It keeps the plan that it was made with, whose Name may be out of date.
type Query struct {
	*plan.Query
	Job string
	// Shown is what users call it, or its owner.
	Shown string
	// Former is the number of the last version that had it, once that is no longer in force.
	Former int
}

// Version is a job's present one, or a Former.
type Version struct {
	Job    offload.Job
	Plan   *plan.Job
	Former *catalog.Former
}

// Queries yields those that the cloud runs of it.
func (v Version) Queries() iter.Seq2[offload.QueryID, *plan.Query] {
	return func(yield func(offload.QueryID, *plan.Query) bool) {
		for _, query := range v.Plan.Queries {
			if id := v.Job.Queries[query.Name]; (v.Former == nil || slices.Contains(v.Former.Queries, id)) && !yield(id, query) {
				return
			}
		}
	}
}

// Plans is a task's own plans of the jobs, with the rows of their lookup tables. Make one with NewPlans.
type Plans struct {
	Queries map[offload.QueryID]Query

	from     Sources
	versions map[uint64]*chain.Job
	// jobs has, by name, those with lookups or plug-ins that some query still runs. The last is the job's present one.
	jobs   map[string][]*plan.Job
	framer statecodec.Framer
}

// Sources are where Plans finds what it is not told.
type Sources struct {
	Formats connectors.Set
	// Bind gives a plan's plug-ins their modules.
	Bind func([]*plugins.Plugin) error
	// Version returns any version of a job, or the zero Job.
	Version func(uint64) offload.Job
	// LedgerVersions is that of catalog.State.
	LedgerVersions func(feed offload.QueryID) []uint64
	// Table returns the data of a lookup table that is cached whole, or nil.
	Table func(id uint64) []byte
	// Damaged is told of a table, as job.table, that can't be read.
	Damaged func(table, reason string)
}

// NewPlans returns those of no jobs.
func NewPlans(from Sources) *Plans {
	return &Plans{Queries: map[offload.QueryID]Query{}, from: from, versions: map[uint64]*chain.Job{}, jobs: map[string][]*plan.Job{}}
}

// Unplannable explains why a job that was once accepted can't be planned. Each cause stops the node.
func Unplannable(job string, err error) error {
	if errors.Is(err, custom.ErrMissing) {
		return fmt.Errorf("%s needs Go code that this program lacks; its data is kept for one that has it: %w", job, err)
	}
	if errors.Is(err, statecodec.ErrCorrupt) {
		return fmt.Errorf("%s: %w", job, err)
	}
	return fmt.Errorf("%s was %w: %w", job, statecodec.ErrNewer, err)
}

// Apply makes a job the present one of its name. It returns its former versions, and then the present one.
func (p *Plans) Apply(job catalog.Job) (versions []Version, err error) {
	for _, former := range job.Former {
		versions = append(versions, Version{Job: p.from.Version(former.Version), Former: &former})
	}
	versions = append(versions, Version{Job: job.Job})
	queries, plans := map[offload.QueryID]Query{}, p.jobs[job.Name]
	for i := range versions {
		v := &versions[i]
		if v.Plan, err = chain.Plan(v.Job); err == nil {
			err = p.bind(v.Plan)
		}
		if err != nil {
			return nil, Unplannable("the stored job "+job.Name, err)
		}
		for id, query := range v.Queries() {
			q := Query{Query: cmp.Or(p.Queries[id].Query, query), Job: job.Name, Shown: cmp.Or(query.Owner, query).Name}
			if v.Former != nil {
				q.Shown, q.Former = plan.Versioned(cmp.Or(query.Owner, query), v.Former.Number), v.Former.Number
			}
			queries[id] = q
		}
		plans = append(plans, v.Plan)
	}
	p.Remove(job.Name)
	maps.Copy(p.Queries, queries)
	running := map[*plan.Query]bool{}
	for _, q := range queries {
		running[q.Query] = true
	}
	unused := func(job *plan.Job) bool {
		return job.Lookups == nil && job.Plugins == nil || !slices.ContainsFunc(job.Queries, func(q *plan.Query) bool { return running[q] })
	}
	present := plans[len(plans)-1]
	p.jobs[job.Name] = append(slices.DeleteFunc(plans[:len(plans)-1], unused), present)
	followLatest(p.jobs[job.Name], versions)
	p.Fill(job.Name)
	return versions, nil
}

// Remove forgets a job's queries.
func (p *Plans) Remove(job string) {
	maps.DeleteFunc(p.Queries, func(_ offload.QueryID, q Query) bool { return q.Job == job })
	delete(p.jobs, job)
	// Each holds its modules' instances, and is planned again if more of its rows come.
	maps.DeleteFunc(p.versions, func(_ uint64, v *chain.Job) bool { return v.Name == job && v.Plugins != nil })
}

// View implements chain.Plans.
func (p *Plans) View(id offload.QueryID) (*plan.Query, string) {
	if q, known := p.Queries[id]; known && q.Kind == plan.View && q.Graph == nil {
		return q.Query, q.Job
	}
	feed, job, _ := p.EarlierFeed(id)
	return feed, job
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
		err = p.bindAsGateway(job.Job.Job)
	}
	if err == nil {
		p.versions[version] = job
		p.fill(job.Name, job.Job.Job)
	}
	return job, err
}

// Present returns a job's present plan, or an empty one. The rows of its lookup tables are the task's alone.
func (p *Plans) Present(job string) *plan.Job {
	plans := p.jobs[job]
	if len(plans) == 0 {
		return &plan.Job{}
	}
	return plans[len(plans)-1]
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
// A table that the job no longer has keeps its last rows, for as long as a former query may read it.
func (p *Plans) fill(job string, plans ...*plan.Job) {
	present, snapshots := p.Present(job).Lookups, map[uint64]*lookup.Snapshot{}
	for _, planned := range plans {
		for _, l := range planned.Lookups {
			from := l
			if i := slices.IndexFunc(present, func(other *plan.Lookup) bool { return other.Whole != nil && other.Table.Name == l.Table.Name }); i >= 0 {
				from = present[i]
			}
			if _, tried := snapshots[from.ID]; !tried {
				snapshots[from.ID] = p.decode(job, from)
			}
			if l.Whole != nil && snapshots[from.ID] != nil {
				l.Whole.Set(snapshots[from.ID])
			}
		}
	}
}

func (p *Plans) decode(job string, l *plan.Lookup) *lookup.Snapshot {
	data := p.from.Table(l.ID)
	if data == nil { // it is fetched by key, or has yet to be loaded
		return nil
	}
	snapshot, err := lookup.Decode(&p.framer, data, l.Table.Columns)
	if err != nil {
		p.from.Damaged(job+"."+l.Table.Name, fmt.Sprintf("the cloud finds no rows in it until it is read again: %v", err))
		return nil
	}
	return snapshot
}
