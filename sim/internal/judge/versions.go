package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// maxFormer is how many versions' former queries are kept, as docs/jobs.md states it.
const maxFormer = 4

// Text is one of those that the job has in the course of a run.
type Text struct {
	Job *reference.Job
	// Plans has one for each of the job's Views.
	Plans    []Plan
	Settings plan.Settings
	Where    plan.Where
	Ledger   LedgerPlan
}

// Version is a row of _versions. Its times are on the cloud's clock, in whole seconds.
type Version struct {
	*Text
	Number             int
	State              string
	AppliedAt, EndedAt time.Time
	Former             []string
	// Staged says that it began on trial, and EndsTrial that it came while another was.
	Staged, EndsTrial bool
	// Breaking says that it has, or may have, a breaking change to a table.
	Breaking bool
}

// Run is a version as a gateway runs it, and zero if it runs none.
type Run struct {
	Version int
	OnTrial bool
}

// lineup is the job's queries as of the last Follow.
type lineup struct {
	versions []Version
	// latest is the highest number so far.
	latest, inForce int
	// current are the queries in force, and trying those that only the version on trial has.
	current, trying []*view
}

// mildest returns settings that promise no more than those of any of the texts.
func mildest(texts []*Text) plan.Settings {
	s := texts[0].Settings
	leastLimit := func(a, b time.Duration) time.Duration { // zero is none
		if a == 0 || b == 0 {
			return max(a, b)
		}
		return min(a, b)
	}
	for _, text := range texts {
		t := text.Settings
		s.Retention, s.ViewTTL, s.KeyedLateness = min(s.Retention, t.Retention), min(s.ViewTTL, t.ViewTTL), min(s.KeyedLateness, t.KeyedLateness)
		s.MaxWait, s.StateTTL = leastLimit(s.MaxWait, t.MaxWait), leastLimit(s.StateTTL, t.StateTTL)
		s.IdleTimeout, s.SyncInterval = max(s.IdleTimeout, t.IdleTimeout), max(s.SyncInterval, t.SyncInterval)
	}
	return s
}

// Follow takes in all of the job's versions, in order. It must come before the Hear and the Check of the same instant.
func (j *Judge) Follow(versions []Version) {
	defer j.holdLogbooks()()
	j.versions = slices.Clone(versions)
	for _, version := range versions {
		if version.Number > j.latest {
			// The views on trial go on only if every gateway gets them at once.
			if j.latest = version.Number; version.Staged || !version.EndsTrial {
				j.endTrial()
			}
			if version.Staged {
				j.beginTrial(version)
			}
		}
		if version.Number > j.inForce && (version.State == "in force" || version.State == "replaced") {
			j.takeOver(version, versions[j.inForce-1].EndedAt)
		}
	}
	if versions[len(versions)-1].State == "rolled back" {
		j.endTrial()
	}
	for _, v := range j.views {
		if v.former != 0 && !v.gone && !slices.Contains(versions[v.former-1].Former, v.Name) {
			v.noteGone(versions)
		}
	}
}

// latestAt bounds the event time that a watermark had reached when the cloud's clock showed some time.
func (j *Judge) latestAt(shown time.Time) time.Duration {
	if j.cloudStepped.Load() {
		return j.now() + j.ahead()
	}
	return j.since(shown) + time.Second
}

func (j *Judge) beginTrial(version Version) {
	run := Run{version.Number, true}
	for _, v := range j.current {
		v.runs[run] = !v.Alert || slices.ContainsFunc(version.Plans, v.plan.means)
		// A trial begins the backfill of a view that it keeps, and its rollback stops that.
		v.backfills = v.backfills || slices.ContainsFunc(version.Plans, func(p Plan) bool { return p.Backfill && v.plan.means(p) })
	}
	for i, query := range version.Job.Views {
		if p := version.Plans[i]; !query.Sink && !slices.ContainsFunc(j.current, func(v *view) bool { return v.plan.means(p) }) {
			v := j.follow(version.Text, i, j.newLife(version, i, run, version.AppliedAt))
			if slices.ContainsFunc(j.current, func(old *view) bool { return old.plan.Query == p.Query && !old.Alert }) {
				v.Name = fmt.Sprint(v.Name, "@", version.Number)
			}
			j.trying = append(j.trying, v)
		}
	}
}

func (j *Judge) endTrial() {
	for _, v := range j.trying {
		v.Name, v.gone = fmt.Sprint(v.View.Name, "@", v.first), true
	}
	j.trying = nil
}

// takeOver holds each query that the product keeps to its new text, so one that should have been replaced is found out.
func (j *Judge) takeOver(version Version, at time.Time) {
	run, next := Run{Version: version.Number}, []*view{}
	for i := range version.Job.Views {
		living := slices.Concat(j.current, j.trying)
		var l *life
		if k := slices.IndexFunc(living, func(v *view) bool { return v.plan.means(version.Plans[i]) }); k >= 0 {
			isKept := func(v *view) bool { return v == living[k] }
			j.views, j.current, j.trying = slices.DeleteFunc(j.views, isKept), slices.DeleteFunc(j.current, isKept), slices.DeleteFunc(j.trying, isKept)
			l = living[k].life
			l.runs[run] = true
		} else {
			l = j.newLife(version, i, run, at)
		}
		next = append(next, j.follow(version.Text, i, l))
	}
	for _, v := range j.current {
		v.retire(j.inForce, j.latestAt(at))
	}
	for _, l := range j.logbooks {
		if !version.Where.Picks(l.origin.Labels) {
			if l.leftAt = min(l.leftAt, j.since(at)); j.cloudStepped.Load() {
				l.leftAt = -never
			}
		}
	}
	j.endTrial()
	j.current, j.inForce = next, version.Number
}

// follow starts to judge one of a text's queries, with all that has been published.
func (j *Judge) follow(text *Text, query int, life *life) *view {
	v := newView(j, text.Job.Views[query], text.Plans[query], life)
	for _, l := range j.logbooks {
		for _, d := range l.all {
			v.add(d)
		}
	}
	j.views = append(j.views, v)
	return v
}

// noteGone holds a former query to living for as long as docs/jobs.md says.
func (v *view) noteGone(versions []Version) {
	v.gone = true
	later := slices.DeleteFunc(slices.Clone(versions[v.former:]), func(version Version) bool { return version.State != "replaced" })
	age, settings := v.judge.now()+v.judge.ahead()-v.judge.since(versions[v.former-1].EndedAt), v.judge.Settings
	if v.cutShort = len(later) >= maxFormer || age >= settings.ViewTTL; v.cutShort || v.Alert || v.Sink && v.whyNot() != "" {
		return
	}
	for _, l := range v.judge.logbooks {
		if age < settings.Retention || v.runs[l.run] && l.leftAt == never {
			v.judge.Breach(report.CountedOnce, "%s is gone after %s, and %s runs version %d", v.Name, age.Round(time.Second), l.origin.Gateway, l.run.Version)
			return
		}
	}
}
