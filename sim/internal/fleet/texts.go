package fleet

import (
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/sim/internal/judge"
	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// text is one of those that the job has in the course of a run. The first is the one that it starts with.
type text struct {
	scenario.Script
	job    *wiring.Job
	judged judge.Text
}

// compileTexts finds the mistakes of each, before any time passes.
func compileTexts(s *scenario.Scenario, set connectors.Set) (texts []*text, err error) {
	scripts := []scenario.Script{s.Script}
	for _, change := range s.Changes {
		if change.Do == scenario.Apply && !slices.ContainsFunc(scripts, func(known scenario.Script) bool { return known.Job == change.Job }) {
			scripts = append(scripts, change.Script)
		}
	}
	for _, script := range scripts {
		t := &text{Script: script}
		if t.job, err = wiring.Compile(set, t.JobFile, t.Job); err == nil {
			err = t.job.CheckFleet()
		}
		if err == nil {
			err = checkReach(t.job)
		}
		if err == nil {
			err = t.tryPlugins(texts)
		}
		if err != nil {
			return nil, t.JobError(err)
		}
		t.judged = judge.Text{Settings: t.job.Settings, Where: t.job.Where}
		if t.judged.Job, err = reference.Compile(t.JobFile, t.Job, t.formats(set.Formats), t.scalar); err != nil {
			return nil, err
		}
		texts = append(texts, t)
	}
	return texts, nil
}

// checkReach refuses the tables that nothing stands in for, so that a run reaches no real system.
func checkReach(job *wiring.Job) error {
	for _, q := range job.Queries {
		if t := q.Source; t != nil && t.Ledger == 0 && (t.Options["connector"] != "mqtt" || t.IsReadByCloud()) {
			return t.OptionError("connector", fmt.Sprintf("the simulator can't feed the %s table %s", t.Options["connector"], t.Name),
				"for a simulation, make it an mqtt table, and give one gateway its data")
		}
		if t := q.Sink; t != nil && q.IsWrittenByGateways() && t.Options["connector"] != "mqtt" {
			return t.OptionError("connector", fmt.Sprintf("simulated gateways can't write to the %s table %s", t.Options["connector"], t.Name),
				"for a simulation, make it an mqtt table")
		}
	}
	return nil
}

// notePlans tells the judge what the product says of each query. It takes the destination of each INSERT of the cloud.
func (t *text) notePlans(destinations map[*plan.Query]string) {
	uses := map[string]int{}
	for _, address := range destinations {
		uses[address]++
	}
	for _, query := range t.job.Queries {
		if query.Owner != nil {
			continue
		}
		if query.IsOfLedger() {
			t.noteLedger(query, destinations[query])
			continue
		}
		has := func(is func(part *plan.Query) bool) bool { return slices.ContainsFunc(query.Parts(), is) }
		t.judged.Plans = append(t.judged.Plans, judge.Plan{
			Query: query.Name, Meaning: fmt.Sprint(query.Kind, query.Fingerprint),
			Priority: query.Priority, Dated: query.Dated(), Retracts: query.Changes() != plan.Appends, Fetches: query.FetchedByKey() != nil,
			Paced: has(func(part *plan.Query) bool { return part.Window != nil }), Local: has(func(part *plan.Query) bool { return part.Local != nil }),
			CatchesUp: query.CatchesUp(), Backfill: query.Backfill, NoHistory: has(func(part *plan.Query) bool { return part.NoHistory }),
			Remembers: query.Graph != nil && remembers(query.Graph.Root), Destination: destinations[query], Shared: uses[destinations[query]] > 1,
		})
	}
}

func remembers(node *plan.Node) bool {
	rank, ranks := node.Operation.(*plan.Rank)
	_, orders := node.Operation.(*plan.Sequence)
	return orders || ranks && rank.Time != nil || slices.ContainsFunc(node.Inputs, remembers)
}
