package edge

import (
	"slices"

	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

// JobStatus describes one job.
type JobStatus struct {
	Name    string `json:"name"`
	Version int    `json:"version"`
	// OnTrial says that the version before it runs too.
	OnTrial bool `json:"on_trial,omitempty"`
}

// runs is what the loop has to report of its jobs.
type runs struct {
	jobs []offload.Job
	// reports are theirs, but for what changes between two switches.
	reports []offload.Run
	// sealed has the last segment of each lane with results, from when they were first described.
	sealed []uint64
}

func (l *loop) startRuns() {
	l.runs = runs{jobs: l.jobs.Jobs}
	for _, job := range l.jobs.Jobs {
		l.runs.reports = append(l.runs.reports, offload.Run{Version: job.Version()})
	}
}

// refuse records that a version of a job can't run here.
func (r *runs) refuse(job offload.Job, err error) {
	if i := slices.IndexFunc(r.jobs, func(own offload.Job) bool { return own.ID == job.ID }); i >= 0 {
		r.reports[i].Refused, r.reports[i].Reason = job.Version(), rejects.Text(err.Error())
	}
}

// forgetRefusals keeps those of the versions that it holds.
func (r *runs) forgetRefusals() {
	for i, run := range r.reports {
		if run.Refused != run.Version {
			r.reports[i] = offload.Run{Version: run.Version}
		}
	}
}

// describeJobs takes the status of each of the task's tables.
func (l *loop) describeJobs(tables []TableStatus) (jobs []JobStatus, reports []offload.Run) {
	behind := false
	for i, lane := range []offload.Lane{offload.Bulk, offload.Priority} {
		state := l.outboxes[lane].state()
		if i == len(l.runs.sealed) {
			l.runs.sealed = append(l.runs.sealed, state.Last.Number)
		}
		behind = behind || state.Confirmed < l.runs.sealed[i]
	}
	reports = slices.Clone(l.runs.reports)
	for i, job := range l.runs.jobs {
		jobs, reports[i].Behind = append(jobs, JobStatus{job.Name, job.Number, job.Beside != ""}), behind
		for place, t := range l.task.tables {
			reports[i].Unready = reports[i].Unready || t.job == job.ID && !tables[place].Subscribed
		}
	}
	return jobs, reports
}
