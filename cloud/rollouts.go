package cloud

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/rollout"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/wake"
)

// A rollout's gateways are looked at this often, and a little less often for each one that the fleet has.
const judgeInterval, judgePauseEach = time.Second, 200 * time.Microsecond

var rolloutColumns = []column.Field{
	{Name: "kind", Type: textType}, {Name: "name", Type: textType}, {Name: "version", Type: textType},
	{Name: "stage", Type: countType}, {Name: "stages", Type: textsType}, {Name: "gateways", Type: countType},
	{Name: "proven", Type: countType}, {Name: "soaking", Type: countType}, {Name: "waits_for", Type: textType},
}

// staged is a change that has yet to reach all gateways.
type staged struct {
	// kind is "job" or "upgrade".
	kind, name, version string
	plan                rollout.Plan
	// concerns reports whether the change is for a gateway, in any stage.
	concerns func(catalog.Gateway) bool
	// health also returns the reason for a failure. It must not block.
	health func(catalog.Gateway, sighting) (rollout.Health, string)
	// advance begins the next stage, and fail ends the rollout. Neither does anything if the catalog has moved on.
	advance func(context.Context) error
	fail    func(ctx context.Context, reason string) error
}

type stageKey struct {
	kind, name, version string
	stage               int
}

func (s staged) key() stageKey { return stageKey{s.kind, s.name, s.version, s.plan.Begun} }

// verdicts are the latest, for _rollouts.
type verdicts struct {
	mutex  sync.Mutex
	latest map[stageKey]rollout.Verdict
}

func (t *viewTask) rollouts() (all []staged) {
	t.catalog.Read(func(s *catalog.State) { all = slices.Concat(t.stagedJobs(s), t.stagedUpgrades(s)) })
	return all
}

// steerRollouts moves each on as its gateways prove healthy, and ends one that fails on any of them.
func (t *viewTask) steerRollouts(ctx context.Context) error {
	watches := map[stageKey]*rollout.Watch{}
	for {
		var all []staged
		if err := t.catalog.News.Until(ctx, func() bool { all = t.rollouts(); return len(all) > 0 }); err != nil {
			return err
		}
		sightings, latest := t.sightings(ctx, 0), map[stageKey]rollout.Verdict{}
		for _, s := range all {
			if watches[s.key()] == nil {
				watches[s.key()] = &rollout.Watch{}
			}
			verdict := watches[s.key()].Judge(s.plan, t.membersOf(s, sightings), t.now())
			if err := t.act(ctx, s, verdict); err != nil && ctx.Err() == nil {
				verdict.Waits = "the cloud: " + spellProblem(err)
			}
			latest[s.key()] = verdict
		}
		maps.DeleteFunc(watches, func(key stageKey, _ *rollout.Watch) bool { _, present := latest[key]; return !present })
		t.verdicts.mutex.Lock()
		t.verdicts.latest = latest
		t.verdicts.mutex.Unlock()
		if !wake.After(ctx, judgeInterval+time.Duration(len(sightings))*judgePauseEach) {
			return context.Cause(ctx)
		}
	}
}

func (t *viewTask) membersOf(s staged, sightings map[uint64]sighting) (members []rollout.Member) {
	t.catalog.Read(func(fleet *catalog.State) {
		for gateway := range fleet.Members() {
			if s.concerns(gateway) && s.plan.Reaches(gateway.Staged()) {
				health, reason := s.health(gateway, sightings[gateway.ID])
				members = append(members, rollout.Member{Name: gateway.Name, Health: health, Reason: reason})
			}
		}
	})
	return members
}

func (t *viewTask) act(ctx context.Context, s staged, verdict rollout.Verdict) (err error) {
	var action, outcome string
	log := t.log.With(s.kind, s.name, "version", s.version, "stage", s.plan.Begun)
	switch {
	case verdict.Failure != "":
		log.Error("a rollout has failed", "on", verdict.Failure)
		action, outcome = "rollout ended", fmt.Sprintf("it failed in stage %d, on %s", s.plan.Begun, verdict.Failure)
		err = s.fail(ctx, outcome)
	case verdict.Passed:
		log.Info("a rollout's stage has passed", "gateways", verdict.Proven)
		action, outcome = "rollout promoted", fmt.Sprintf("stage %d has passed, on %d gateways", s.plan.Begun, verdict.Proven)
		err = s.advance(ctx)
	}
	if action != "" && err == nil {
		t.audit(ctx, action, "%s %s, version %s: %s", s.kind, s.name, s.version, outcome)
	}
	return err
}

func (t *viewTask) rolloutRows() *column.Batch {
	t.verdicts.mutex.Lock()
	latest := t.verdicts.latest
	t.verdicts.mutex.Unlock()
	b := column.NewBatch(rolloutColumns)
	for _, s := range t.rollouts() {
		var stages []string
		for _, stage := range s.plan.Stages {
			stages = append(stages, stage.Text)
		}
		verdict := latest[s.key()]
		for i, text := range []string{s.kind, s.name, s.version} {
			b.Columns[i].AppendString(text)
		}
		b.Columns[3].AppendInt(int64(s.plan.Begun))
		appendTexts(b.Columns[4], stages)
		for i, count := range []int{verdict.Members, verdict.Proven, verdict.Soaking} {
			b.Columns[5+i].AppendInt(int64(count))
		}
		appendText(b.Columns[8], verdict.Waits)
		b.Len++
	}
	return b
}
