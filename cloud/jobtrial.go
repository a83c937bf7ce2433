package cloud

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/rollout"
	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
)

// beginTrial turns the next version into one that runs beside that in force.
func (u *update) beginTrial() error {
	next, was := u.next, u.present.InForce
	if next.Former = nil; was.ID == 0 {
		return nil
	}
	ids := map[string]offload.QueryID{}
	for _, query := range u.job.Queries {
		whole, name := cmp.Or(query.Owner, query), query.Name
		// Local alerts are simply replaced, unless one takes the name of a query that goes on.
		if old := named(u.inForce, whole.Name); old != nil && old.Kind != plan.Insert && !sameMeaning(old, whole) {
			name = plan.Versioned(query, next.Number)
		}
		if !query.ChangesLast() {
			ids[name] = next.Queries[query.Name]
		}
	}
	lasting := slices.DeleteFunc(slices.Clone(u.inForce.Queries), func(q *plan.Query) bool { return q.Kind == plan.Insert })
	for _, query := range lasting {
		ids[query.Name] = was.Queries[query.Name]
	}
	next.Beside, next.Queries = was.Text, ids
	both, err := chain.Plan(next.Job)
	for i := 0; i < len(lasting) && err == nil; i++ {
		if !sameMeaning(lasting[i], named(both, lasting[i].Name)) {
			err = errors.New("they would give " + cmp.Or(lasting[i].Owner, lasting[i]).Name + " another meaning")
		}
	}
	if err != nil {
		return refuse(http.StatusConflict, "the change can't go out in stages, as the queries in force can't go on over its tables: %s\n"+
			"hint: declare a new column beside the old one, or apply it without --stage", spellProblem(err))
	}
	next.Tables = syncedIDs(both)
	for _, query := range tops(u.job) {
		if old := named(u.inForce, query.Name); query.Kind == plan.Deliver && !sameMeaning(old, query) {
			u.note("INSERT INTO %s changes only after the last stage", query.Name)
		} else if query.ChangesLast() && !sameMeaning(old, query) {
			u.note("%s changes only after the last stage, with the ledger", query.Name)
		} else if name := plan.Versioned(query, next.Number); query.Kind == plan.View && ids[name] != 0 {
			u.note("until the last stage has passed, %s stays as it is, and the new one is `%s`", query.Name, name)
		}
	}
	return nil
}

// endTrial goes back to the version in force.
func (u *update) endTrial() {
	was := u.present.InForce
	u.next = &catalog.Applied{Job: was.Job, Where: was.Where, Note: u.Note}
	u.outcome.Changed, u.outcome.Version = true, was.Number
	u.note("the rollout of version %d ends, and its views are deleted; those of version %d have run throughout", u.present.Number, was.Number)
}

func (u *update) countGateways() error {
	var gateways []rollout.Gateway
	leaving := 0
	for gateway := range u.fleet.Members() {
		if u.job.Where.Picks(gateway.Labels) {
			gateways = append(gateways, gateway.Staged())
		} else if gateway.Jobs[u.present.ID] != 0 {
			leaving++
		}
	}
	if u.outcome.Gateways = len(gateways); leaving > 0 {
		u.warn("the job stops on %d of the gateways that run it, as they lack its labels", leaving)
	}
	if len(gateways) == 0 && len(u.job.Where) > 0 {
		u.note("no gateway has the labels %s yet", strings.Join(u.job.Where.Spell(), ", "))
	}
	if len(u.Stages) == 0 {
		return nil
	}
	stages, err := rollout.New(u.Stages, u.Soak, gateways, u.present.ID+uint64(u.next.Number)) // a dry run has the same seed
	if err != nil {
		return requestError{http.StatusBadRequest, err}
	}
	u.next.Stages, u.outcome.Stages = &stages, make([]int, len(stages.Stages))
	for _, gateway := range gateways {
		if stage := stages.StageOf(gateway); stage <= len(stages.Stages) {
			u.outcome.Stages[stage-1]++
		}
	}
	return nil
}
