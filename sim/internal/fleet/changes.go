package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/internal/spelling"
	"github.com/blinklist/blinklist/sim/internal/judge"
	"github.com/blinklist/blinklist/sim/internal/report"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// A command is given up once a cloud that is in no trouble has refused it so often.
const refusals = 3

// playChanges is the operator, who gives each command once the one before it is through.
func (c *cloudMachine) playChanges(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, c.duration-c.now()+patience)
	defer cancel()
	for _, change := range c.plan.Changes {
		if !c.sleepUntil(ctx, change.At+1) { // after the faults of that instant, which may count its steps
			return
		}
		var outcome, base string
		var refusal error
		tries := 0
		err := c.operate(ctx, func(ctx context.Context, node *cloud.Cloud) (err error) {
			if outcome, err = c.command(ctx, node, change, &base); err != nil && ctx.Err() == nil && c.serves() && c.lookupFaults.until() < c.now()-time.Minute {
				if tries++; tries == refusals {
					refusal, err = err, nil
				}
			}
			return err
		})
		if err != nil {
			c.judge.Breach(report.Progress, "the cloud has not taken the change of line %d, %s after the last fault: %v", change.Line, patience, err)
			return
		}
		if refusal != nil {
			outcome, _, _ = strings.Cut("refused: "+refusal.Error(), "\n")
			c.note(fmt.Sprintf("The %s at %s, in line %d, was %s.", change.Do, spelling.FormatDuration(change.At), change.Line, outcome))
		}
		c.record(report.Fault{Kind: string(change.Do), On: scenario.Cloud, From: c.now().Seconds(), To: c.now().Seconds(), Detail: outcome})
	}
}

// command tries a change once, and says what it does. Base is that of the first look, so that a rollback
// whose answer was lost doesn't go back further.
func (c *cloudMachine) command(ctx context.Context, node *cloud.Cloud, change scenario.Change, base *string) (string, error) {
	name := c.texts[0].job.Name
	if change.Do == scenario.Promote {
		return "", node.PromoteJob(ctx, name)
	}
	give := func(dryRun bool) (cloud.Applied, error) {
		if change.Do == scenario.Rollback {
			return node.RollBackJob(ctx, name, cloud.Rollback{To: change.To, DryRun: dryRun})
		}
		return node.ChangeJob(ctx, cloud.JobChange{
			File: c.plan.JobFile, SQL: change.Job, Stages: change.Stages, Soak: change.Soak, AllowBreaking: change.AllowBreaking, DryRun: dryRun,
			Modules: modulesOf(change.Script),
		})
	}
	shown, err := give(true)
	if *base = cmp.Or(*base, shown.Base); err != nil || change.Do == scenario.Rollback && *base != shown.Base {
		return "", err
	}
	if shown.Changed && shown.Version > max(1, c.lastMade) {
		endsTrial := slices.ContainsFunc(shown.Warnings, func(warning string) bool { return strings.HasPrefix(warning, "the rollout of") })
		c.makers.Store(shown.Version, maker{change, endsTrial})
	}
	applied, err := give(false)
	if err == nil {
		c.lastMade = max(c.lastMade, applied.Version)
	}
	if err == nil && !applied.Changed {
		return "nothing changes", nil
	}
	outcome := []string{fmt.Sprint("version ", applied.Version)}
	for i, names := range [][]string{applied.Added, applied.Replaced, applied.Removed} {
		if len(names) > 0 {
			outcome = append(outcome, []string{"adds ", "replaces ", "removes "}[i]+strings.Join(names, ", "))
		}
	}
	for _, warning := range applied.Warnings {
		c.note(fmt.Sprintf("The %s at %s warned: %s.", change.Do, spelling.FormatDuration(change.At), warning))
	}
	return strings.Join(outcome, "; "), err
}

// readVersions reports whether any has begun or ended since the last call. The views follow that a moment later.
func (c *cloudMachine) readVersions() (moved bool, err error) {
	type row struct {
		Version int
		State   string
		Applied time.Time `json:"applied_at"`
		Ended   time.Time `json:"ended_at"`
		Former  []string
	}
	shown, err := rows[row](c, "SELECT version, state, applied_at, ended_at, former FROM _versions ORDER BY version")
	moved = !slices.EqualFunc(shown, c.versions, func(a row, b judge.Version) bool { return a.State == b.State })
	var breaking []row
	if err == nil && moved {
		breaking, err = rows[row](c, "SELECT job_version AS version FROM _schemas WHERE breaking")
	}
	for i := 0; i < len(shown) && err == nil; i++ {
		if i == len(c.versions) {
			change := c.makerOf(i + 1)
			c.versions = append(c.versions, judge.Version{
				Text: c.textOf(change.Change), Number: i + 1, Staged: change.Stages != nil, EndsTrial: change.endsTrial, Breaking: change.AllowBreaking,
			})
		}
		v := &c.versions[i]
		v.State, v.AppliedAt, v.EndedAt, v.Former = shown[i].State, shown[i].Applied, shown[i].Ended, shown[i].Former
		v.Breaking = v.Breaking || slices.ContainsFunc(breaking, func(r row) bool { return r.Version == v.Number })
	}
	return moved, err
}

// maker is the change that has made a version, or zero for the first.
type maker struct {
	scenario.Change
	endsTrial bool
}

func (c *cloudMachine) makerOf(version int) maker {
	stored, _ := c.makers.Load(version)
	change, _ := stored.(maker)
	return change
}

// textOf returns the text that a change must give to the next version.
func (c *cloudMachine) textOf(change scenario.Change) *judge.Text {
	if change.To != 0 {
		return c.versions[change.To-1].Text
	}
	if change.Do == scenario.Rollback { // the last is the one that it takes over from
		inForce := slices.DeleteFunc(slices.Clone(c.versions), func(v judge.Version) bool { return v.State == "rolled back" })
		return inForce[len(inForce)-2].Text
	}
	return &c.texts[max(0, slices.IndexFunc(c.texts, func(t *text) bool { return t.Job == change.Job }))].judged
}

// unsettled names what has yet to happen before the job stays as it is, if anything. A rollout must end, or wait for its operator.
func (f *fleet) unsettled() (string, error) {
	type row struct {
		Gateways, Proven, Behind int
		Waits                    string `json:"waits_for"`
	}
	rollouts, err := rows[row](f.cloud, "SELECT gateways, proven, waits_for FROM _rollouts")
	if err != nil {
		return "", err
	}
	var inForce, onTrial judge.Version
	for _, version := range f.cloud.versions {
		switch version.State {
		case "in force":
			inForce = version
		case "on trial":
			onTrial = version
		}
	}
	trying := 0
	for _, g := range f.gateways {
		run := runOf(g.history.status)
		switch picked := inForce.Where.Picks(g.plan.Labels); {
		case run == judge.Run{Version: onTrial.Number, OnTrial: true}:
			trying++
		case picked && run != judge.Run{Version: inForce.Number} || !picked && run != judge.Run{}:
			return fmt.Sprintf("%s runs version %d of the job, and %d is in force", g.name, run.Version, inForce.Number), nil
		}
	}
	if len(rollouts) > 0 && (f.cloud.makerOf(onTrial.Number).Soak != "manual" || trying != rollouts[0].Gateways || rollouts[0].Proven != trying) {
		return fmt.Sprintf("the rollout of version %d waits for %s", onTrial.Number, rollouts[0].Waits), nil
	}
	jobs, err := rows[row](f.cloud, "SELECT behind FROM _jobs")
	if len(jobs) > 0 && jobs[0].Behind > 0 {
		return fmt.Sprintf("the cloud counts %d gateways that are behind", jobs[0].Behind), err
	}
	return "", err
}

// longestRollout bounds the time for which one can soak.
func (f *fleet) longestRollout() (longest time.Duration) {
	for _, change := range f.plan.Changes {
		if soak, err := spelling.Duration(cmp.Or(change.Soak, "10m")); err == nil {
			longest = max(longest, soak*time.Duration(len(change.Stages)))
		}
	}
	return longest
}
