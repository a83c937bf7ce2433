package cloud

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/sql"
	"github.com/blinklist/blinklist/offload"
)

var (
	jobColumns = []column.Field{
		{Name: "name", Type: textType}, {Name: "version", Type: countType}, {Name: "on_trial", Type: countType}, {Name: "applied_at", Type: timeType},
		{Name: "queries", Type: textsType}, {Name: "labels", Type: textsType}, {Name: "gateways", Type: countType}, {Name: "behind", Type: countType},
		{Name: "state_bytes", Type: countType}, {Name: "text", Type: textType},
	}
	versionColumns = []column.Field{
		{Name: "job", Type: textType}, {Name: "version", Type: countType}, {Name: "state", Type: textType}, {Name: "applied_at", Type: timeType},
		{Name: "ended_at", Type: timeType}, {Name: "gateways", Type: countType}, {Name: "former", Type: textsType}, {Name: "expires_at", Type: timeType},
		{Name: "note", Type: textType}, {Name: "text", Type: textType},
	}
	schemaColumns = []column.Field{
		{Name: "job", Type: textType}, {Name: "name", Type: textType}, {Name: "version", Type: countType}, {Name: "job_version", Type: countType},
		{Name: "applied_at", Type: timeType}, {Name: "breaking", Type: column.Type{Kind: column.Boolean}}, {Name: "definition", Type: textsType},
	}
)

func (t *viewTask) jobTables(state *worker.State) []relation {
	jobs := tableOf(plan.Relation{Name: "_jobs", Columns: jobColumns, Hidden: 1}, func(r *reading) *column.Batch { return t.jobRows(state, t.figures(state, r.figures)) })
	if state.Partitions > 1 {
		jobs.fetch = t.fetchFigures
	}
	versions := tableOf(plan.Relation{Name: "_versions", Columns: versionColumns, Hidden: 1}, func(r *reading) *column.Batch { return t.versionRows(state, t.sightingsOf(r)) })
	if len(t.cluster.Others()) > 0 {
		versions.fetch = t.fetchForTrials
	}
	return []relation{
		jobs, versions,
		tableOf(plan.Relation{Name: "_schemas", Columns: schemaColumns}, func(*reading) *column.Batch { return t.schemaRows() }),
	}
}

// fetchForTrials asks the other nodes only while a version is on trial.
func (c *Cloud) fetchForTrials(ctx context.Context, r *reading) error {
	tries := false
	c.catalog.Read(func(fleet *catalog.State) {
		tries = slices.ContainsFunc(fleet.Running.Jobs, func(job catalog.Job) bool { return job.Stages != nil })
	})
	if !tries {
		return nil
	}
	return c.fetchSightings(ctx, r)
}

// shownQueries returns the names of a job's views and INSERTs: those of a former version or, with zero, the rest.
func shownQueries(state *worker.State, job string, former int) (names []string) {
	for _, query := range state.Plans.Queries {
		if query.Job == job && query.Former == former && query.Owner == nil {
			names = append(names, query.Shown)
		}
	}
	slices.Sort(names)
	return names
}

// countRuns returns how many gateways run each version of each job, by the job's ID.
func countRuns(fleet *catalog.State) map[uint64]map[int]int64 {
	counts := map[uint64]map[int]int64{}
	for _, id := range fleet.Named {
		for job, number := range fleet.Gateways[id].Jobs {
			if counts[job] == nil {
				counts[job] = map[int]int64{}
			}
			counts[job][number]++
		}
	}
	return counts
}

// countTrying returns how many gateways have reported a version on trial. The catalog has them under that in force, which they run too.
func countTrying(fleet *catalog.State, version uint64, sightings map[uint64]sighting) (count int64) {
	for _, id := range fleet.Named {
		if slices.ContainsFunc(sightings[id].Runs, func(run offload.Run) bool { return run.Version == version }) {
			count++
		}
	}
	return count
}

func (c *Cloud) jobRows(state *worker.State, figures map[offload.QueryID]figures) *column.Batch {
	b := column.NewBatch(jobColumns)
	sizes := map[string]int64{}
	for id, f := range figures {
		sizes[state.Plans.Queries[id].Job] += f.StateBytes
	}
	c.catalog.Read(func(fleet *catalog.State) {
		runs := countRuns(fleet)
		for _, job := range fleet.Running.Jobs {
			var gateways, behind int64
			for number, count := range runs[job.ID] {
				if gateways += count; number < job.InForce.Number {
					behind += count
				}
			}
			onTrial := 0
			if job.Stages != nil {
				onTrial = job.Number
			}
			b.Columns[0].AppendString(job.Name)
			appendCount(b.Columns[1], int64(job.InForce.Number))
			appendCount(b.Columns[2], int64(onTrial))
			appendTime(b.Columns[3], job.AppliedAt)
			appendTexts(b.Columns[4], shownQueries(state, job.Name, 0))
			appendTexts(b.Columns[5], job.Where.Spell())
			b.Columns[6].AppendInt(gateways)
			b.Columns[7].AppendInt(behind)
			b.Columns[8].AppendInt(sizes[job.Name])
			b.Columns[9].AppendString(sql.Redact(job.Text))
			b.Len++
		}
	})
	return b
}

func editionState(edition catalog.Edition, job catalog.Job) string {
	switch {
	case edition.Tried && edition.EndedAt == 0:
		return "on trial"
	case edition.Tried:
		return "rolled back"
	case edition.EndedAt == 0:
		return "in force"
	case edition.Job != job.ID:
		return "removed"
	default:
		return "replaced"
	}
}

func (c *Cloud) versionRows(state *worker.State, sightings map[uint64]sighting) *column.Batch {
	b := column.NewBatch(versionColumns)
	c.catalog.Read(func(fleet *catalog.State) {
		runs := countRuns(fleet)
		for _, name := range slices.Sorted(maps.Keys(fleet.Editions)) {
			job := fleet.Jobs[name]
			for _, edition := range fleet.Editions[name] {
				expires := int64(0)
				if i := slices.IndexFunc(job.Former, func(f catalog.Former) bool { return f.Number == edition.Number }); i >= 0 {
					expires = fleet.ExpiresAt(name, job.Former[i])
				}
				gateways := runs[job.ID][edition.Number]
				if gateways == 0 && edition.Tried && edition.EndedAt == 0 { // a job's first version is in the catalog
					gateways = countTrying(fleet, edition.Version, sightings)
				}
				b.Columns[0].AppendString(name)
				b.Columns[1].AppendInt(int64(edition.Number))
				b.Columns[2].AppendString(editionState(edition, job))
				appendTime(b.Columns[3], edition.AppliedAt)
				appendTime(b.Columns[4], edition.EndedAt)
				b.Columns[5].AppendInt(gateways)
				appendTexts(b.Columns[6], shownQueries(state, name, edition.Number))
				appendTime(b.Columns[7], expires)
				appendText(b.Columns[8], edition.Note)
				b.Columns[9].AppendString(sql.Redact(fleet.Versions[edition.Version].Text))
				b.Len++
			}
		}
	})
	return b
}

func (c *Cloud) schemaRows() *column.Batch {
	b := column.NewBatch(schemaColumns)
	c.catalog.Read(func(fleet *catalog.State) {
		for _, job := range slices.Sorted(maps.Keys(fleet.Editions)) {
			versions := map[string]int64{}
			for _, edition := range fleet.Editions[job] {
				for _, table := range slices.Sorted(maps.Keys(edition.Schemas)) {
					if edition.Tried {
						continue
					}
					versions[table]++
					b.Columns[0].AppendString(job)
					b.Columns[1].AppendString(table)
					b.Columns[2].AppendInt(versions[table])
					b.Columns[3].AppendInt(int64(edition.Number))
					appendTime(b.Columns[4], edition.AppliedAt)
					b.Columns[5].AppendBool(edition.Schemas[table].Breaking)
					appendTexts(b.Columns[6], edition.Schemas[table].Spell())
					b.Len++
				}
			}
		}
	})
	return b
}

// spellRuns returns a gateway's jobs as NAME@VERSION: as it has last reported them to a node that is up, or else as the catalog has them.
func spellRuns(fleet *catalog.State, gateway catalog.Gateway, seen sighting) (runs []string) {
	for _, job := range fleet.Running.Jobs {
		number := gateway.Jobs[job.ID]
		for _, run := range seen.Runs {
			if version := fleet.Versions[run.Version]; version.ID == job.ID {
				number = version.Number
			}
		}
		if number != 0 {
			runs = append(runs, fmt.Sprint(job.Name, "@", number))
		}
	}
	return runs
}
