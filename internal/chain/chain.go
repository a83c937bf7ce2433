// Package chain runs what is left of a gateway's part of its queries: it takes parts at any cut
// to partials. The cloud does so on the gateway's behalf, and the gateway to fold its backlog.
// It does no I/O and reads no clock.
package chain

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/offload"
)

var errNoQuery = errors.New("their view has since been removed or replaced")

// Job is one version of a job, planned. It never changes.
type Job struct {
	*wiring.Job
	ID, Version uint64
	// Views holds what senders feed of the materialized views: each itself, or its feeds.
	Views map[offload.QueryID]*plan.Query
}

// Plan plans a job as it was sent to gateways.
func Plan(job offload.Job) (*plan.Job, error) {
	if job.Beside == "" {
		return plan.Compile(job.Name+".sql", job.Text)
	}
	return plan.CompileTrial(job.Name+".sql", job.Text, job.Beside, job.Number, func(name string) bool { return job.Queries[name] != 0 })
}

// Compile is Plan, with the job's connectors.
func Compile(set connectors.Set, job offload.Job) (*Job, error) {
	bare, err := Plan(job)
	if err != nil {
		return nil, err
	}
	wired, err := wiring.Wire(set, job.Name+".sql", bare)
	if err != nil {
		return nil, err
	}
	planned := &Job{Job: wired, ID: job.ID, Version: job.Version(), Views: map[offload.QueryID]*plan.Query{}}
	for _, query := range wired.Queries {
		if wired.Plugins != nil {
			query.RowsPane = int64(planned.Version)
		}
		if query.Kind == plan.View && query.Graph == nil {
			planned.Views[job.Queries[query.Name]] = query
		}
	}
	return planned, nil
}

// CompileForCloud is Compile, with the sources that gateways have no connectors for.
func CompileForCloud(set connectors.Set, job offload.Job) (*Job, error) {
	planned, err := Compile(set, job)
	if err != nil {
		return nil, err
	}
	return planned, planned.FindCloudSources(set)
}

// Plans finds what parts refer to.
type Plans interface {
	// View returns a view's plan and its job's name, or nil.
	View(id offload.QueryID) (query *plan.Query, job string)
	// Job returns one version of a job.
	Job(version uint64) (*Job, error)
}

// Finisher merges one gateway's parts.
type Finisher struct {
	Plans   Plans
	Gateway ingest.Gateway
	// Now is the true time, or zero if that is unknown.
	Now int64
	// Boots correct arrival times.
	Boots  []offload.Boot
	Reject func(rejects.Reject)

	// A view has one partial for each version of its job that was met.
	partials []running
	events   events
}

type running struct {
	id   offload.QueryID
	plan *plan.Query
	*operator.Partial
}

func (f *Finisher) partial(id offload.QueryID, query *plan.Query) *operator.Partial {
	for _, r := range f.partials {
		if r.plan == query {
			f.events.takeTurn(r)
			return r.Partial
		}
	}
	f.partials = append(f.partials, running{id, query, operator.NewPartial(query)})
	return f.partial(id, query)
}

// Take takes in a part. With an error, nothing has changed. The Decoded is nil unless the part is raw.
func (f *Finisher) Take(part offload.Part) (*Decoded, error) {
	if part.Cut == offload.Raw {
		return f.takeRaw(part)
	}
	query, job := f.Plans.View(part.Query)
	if query == nil {
		return nil, errNoQuery
	}
	switch part.Cut {
	case offload.Partials:
		b, err := column.Decode(part.Rows, query.Shipped)
		if err != nil {
			return nil, err
		}
		return nil, f.partial(part.Query, query).Merge(part.Pane, b)
	case offload.Rows:
		if part.Pane != 0 { // see RowsPane
			version, err := f.Plans.Job(uint64(part.Pane))
			if err != nil {
				return nil, err
			}
			query = cmp.Or(version.Views[part.Query], query)
		}
		b, err := column.Decode(part.Rows, query.RowColumns)
		if err == nil {
			f.partial(part.Query, query).PushRows(b, func(_ int, reason string) { f.reject(rejects.Value, job+"."+query.Source.Name, reason) })
		}
		return nil, err
	default:
		return nil, fmt.Errorf("this release doesn't know %s; upgrade it", part.Cut)
	}
}

// Size returns the bytes that a flush would free.
func (f *Finisher) Size() (size int) {
	for _, r := range f.partials {
		size += r.Size()
	}
	return size + f.events.bytes
}

// Flush hands over all that is held, as operator.Partial does.
func (f *Finisher) Flush(maxBytes int, emit func(id offload.QueryID, query *plan.Query, pane int64, b *column.Batch)) {
	f.FlushEvents(maxBytes, emit)
	for _, r := range f.partials {
		r.Flush(maxBytes, func(pane int64, b *column.Batch) { emit(r.id, r.plan, pane, b) })
	}
}
