package cloud

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/schema"
	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
)

// update works out what an application does to one state of the catalog. It changes nothing.
type update struct {
	application
	newID   func() uint64
	fleet   *catalog.State
	present catalog.Job
	// job is the application's plan, and inForce that of the version which it takes over from.
	job, inForce *plan.Job

	// next is nil if nothing changes.
	next    *catalog.Applied
	outcome Applied
}

func (c *Cloud) newUpdate(a application, job *plan.Job, fleet *catalog.State) *update {
	present := fleet.Jobs[job.Name]
	return &update{application: a, newID: c.newID, fleet: fleet, present: present, job: job, inForce: &plan.Job{}, outcome: unchanged(job.Name, present)}
}

func unchanged(name string, present catalog.Job) Applied {
	return Applied{
		Job: name, Version: present.Number, Base: baseOf(present),
		Added: []string{}, Kept: []string{}, Replaced: []string{}, Removed: []string{}, Stages: []int{}, Notes: []string{}, Warnings: []string{},
	}
}

func baseOf(job catalog.Job) string { return fmt.Sprintf("%016x", job.Version()) }

func (u *update) note(format string, args ...any) {
	u.outcome.Notes = append(u.outcome.Notes, fmt.Sprintf(format, args...))
}

func (u *update) warn(format string, args ...any) {
	u.outcome.Warnings = append(u.outcome.Warnings, fmt.Sprintf(format, args...))
}

func (u *update) decide() (err error) {
	present, staged := u.present, len(u.Stages) > 0
	// A cloud that starts with the file on trial must not give it to all gateways.
	if present.Text == u.SQL && (present.Stages == nil || staged || u.Starting) {
		for _, query := range tops(u.job) {
			u.outcome.Kept = append(u.outcome.Kept, query.Name)
		}
		return nil
	}
	switch {
	case u.Base != "" && u.Base != u.outcome.Base:
		return refuse(http.StatusConflict, "the job %s has changed in the meantime; look at it again, and repeat the command", u.job.Name)
	case u.Soak != "" && !staged:
		return refuse(http.StatusBadRequest, "a soak is for a rollout in stages; add --stage, such as --stage 10%%")
	case present.InForce.Text == u.SQL:
		u.endTrial()
		return nil
	case present.InForce.ID != 0:
		if u.inForce, err = chain.Plan(present.InForce.Job); err != nil {
			return err
		}
	}
	u.next = &catalog.Applied{
		Job:   offload.Job{ID: cmp.Or(present.ID, u.newID()), Name: u.job.Name, Number: len(u.fleet.Editions[u.job.Name]) + 1, Text: u.SQL},
		Where: u.job.Where, Note: u.Note,
	}
	if present.Text == u.SQL {
		u.next.Number, u.AllowBreaking = present.Number, true
	} else if present.Stages != nil {
		u.warn("the rollout of version %d ends", present.Number)
	}
	u.outcome.Changed, u.outcome.Version = true, u.next.Number
	steps := []func() error{u.checkSchemas, u.checkLedger, u.identifyQueries, u.countGateways, u.keepFormer, u.checkBeside}
	if staged {
		steps = append(steps, u.beginTrial)
	}
	for _, step := range append(steps, u.checkModules) {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// tops returns a job's views and INSERTs, without their feeds.
func tops(job *plan.Job) []*plan.Query {
	return slices.DeleteFunc(slices.Clone(job.Queries), func(q *plan.Query) bool { return q.Owner != nil })
}

func named(job *plan.Job, name string) *plan.Query {
	if i := slices.IndexFunc(job.Queries, func(q *plan.Query) bool { return q.Name == name }); i >= 0 {
		return job.Queries[i]
	}
	return nil
}

// sameMeaning takes two plans of this release, so fingerprints need not be stable across releases.
func sameMeaning(a, b *plan.Query) bool {
	return a != nil && b != nil && a.Kind == b.Kind && a.Fingerprint == b.Fingerprint
}

func (u *update) checkSchemas() error {
	var breaking []string
	u.next.Schemas = map[string]catalog.TableVersion{}
	for _, table := range u.job.Tables {
		next, earlier := schema.Of(table), u.fleet.Schemas(u.job.Name, table.Name)
		var changes schema.Changes
		if len(earlier) > 0 {
			if next.Equal(earlier[len(earlier)-1]) {
				continue
			}
			changes = schema.Compare(earlier, next, schema.UseOf(u.inForce, table.Name))
		}
		u.next.Schemas[table.Name] = catalog.TableVersion{Schema: next, Breaking: changes.Breaking != nil}
		for _, change := range changes.Compatible {
			u.note("table %s: %s", table.Name, change)
		}
		for _, change := range changes.Breaking {
			u.warn("table %s: %s", table.Name, change)
			breaking = append(breaking, "a breaking change to the table "+table.Name+": "+change)
		}
	}
	if breaking != nil && !u.AllowBreaking {
		return refuse(http.StatusConflict, "%s\nhint: add a column or a table under a new name; or, if the data has really changed, apply it with --allow-breaking",
			strings.Join(breaking, "\n"))
	}
	return nil
}

// identifyQueries keeps the id, and so the state, of each query whose meaning is unchanged.
func (u *update) identifyQueries() (err error) {
	// The views on trial go on only if every gateway gets them now. One that lost them for a while would leave a gap.
	onTrial := &plan.Job{}
	if u.present.Stages != nil && len(u.Stages) == 0 {
		if onTrial, err = chain.Plan(u.present.Job); err != nil {
			return err
		}
	}
	slots := newSlots(u.job, u.fleet)
	u.next.Queries, u.next.Tables = map[string]offload.QueryID{}, syncedIDs(u.job)
	for _, query := range u.job.Queries {
		id, outcome := offload.QueryID(0), &u.outcome.Replaced
		if was := named(u.inForce, query.Name); was == nil {
			outcome = &u.outcome.Added
		} else if sameMeaning(was, query) {
			id, outcome = u.present.InForce.Queries[query.Name], &u.outcome.Kept
		}
		for _, name := range []string{plan.Versioned(query, u.present.Number), query.Name} {
			if id == 0 && sameMeaning(named(onTrial, name), query) {
				id = u.present.Queries[name]
			}
		}
		if id == 0 {
			id = u.formerTable(query)
		}
		if id == 0 {
			id = offload.QueryID(catalog.InSlot(u.newID(), slots.of(cmp.Or(query.Owner, query))))
		}
		if u.next.Queries[query.Name] = id; query.Owner == nil {
			*outcome = append(*outcome, query.Name)
		}
	}
	for _, query := range tops(u.inForce) {
		if named(u.job, query.Name) == nil {
			u.outcome.Removed = append(u.outcome.Removed, query.Name)
		}
	}
	return nil
}

// keepFormer lets the queries that are replaced or removed take what gateways have yet to deliver for them.
func (u *update) keepFormer() error {
	was := u.present.InForce
	former := catalog.Former{Number: was.Number, Version: was.Version(), Retention: u.inForce.Settings.Retention, TTL: u.inForce.Settings.ViewTTL}
	for _, query := range tops(u.inForce) {
		successor := named(u.job, query.Name)
		if query.Reply != nil && !slices.ContainsFunc(u.job.Queries, func(q *plan.Query) bool { return q.Reply != nil && q.Sink.Name == query.Sink.Name }) {
			u.warn("the replies of INSERT INTO %s that gateways have yet to get are dropped; `_replies` shows those that wait", query.Name)
		}
		switch {
		case sameMeaning(query, successor) || query.Kind == plan.Insert:
			continue
		case query.Kind == plan.Transact:
			u.note("the ledger goes on, and the events that gateways took under earlier versions are run by those versions' functions")
		case query.Kind == plan.View:
			u.note("the results so far of %s stay in `%s`, until %s after the last gateway has moved on",
				query.Name, plan.Versioned(query, was.Number), model.Duration(former.Retention))
		case successor != nil && successor.Backfill || len(query.GatewayParts()) == 0:
			continue
		case query.Afterlife() == plan.TakesNone:
			u.warn("what offline gateways hold for the earlier INSERT INTO %s is not written, as it could overwrite newer rows", query.Name)
			continue
		}
		former.Queries = append(former.Queries, was.Queries[query.Name])
		for i := 0; query.Graph != nil && i < len(query.Graph.Feeds); i++ {
			former.Queries = append(former.Queries, was.Queries[query.Graph.Feeds[i].Name])
		}
	}
	if former.Queries == nil {
		return nil
	}
	if u.next.Former = &former; len(u.present.Former) >= catalog.MaxFormer {
		u.warn("the former results of version %d are deleted, as those of only %d versions are kept", u.present.Former[0].Number, catalog.MaxFormer)
	}
	return nil
}

// checkBeside makes sure that the job can run beside the others.
func (u *update) checkBeside() error {
	all := []offload.Job{u.next.Job}
	if u.next.Stages != nil {
		all = append(all, u.present.InForce.Job)
	}
	for _, other := range u.fleet.Running.Jobs {
		if other.Name == u.job.Name {
			continue
		}
		all = append(all, other.Job)
		for _, query := range u.job.Queries {
			if query.Kind == plan.View && query.Owner == nil && u.hasView(other, query) {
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

func (u *update) hasView(job catalog.Job, query *plan.Query) bool {
	names := []string{query.Name, plan.Versioned(query, job.Number)}
	if job.Queries[names[0]] == 0 {
		return false
	}
	planned, err := chain.Plan(job.Job)
	return err == nil && slices.ContainsFunc(planned.Queries, func(q *plan.Query) bool { return q.Kind == plan.View && slices.Contains(names, q.Name) })
}
