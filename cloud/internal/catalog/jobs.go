package catalog

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/cloud/internal/rollout"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
)

// MaxFormer is how many earlier versions of a job can have queries that live on.
const MaxFormer = 4

// Applied gives the cloud another job to run. Its Number is a new one, or else ends a trial: it is that of
// the version on trial, which takes over, or of the one in force, which stays.
type Applied struct {
	offload.Job
	Where plan.Where `json:"where,omitempty"`
	// Stages put it on trial.
	Stages *rollout.Plan `json:"stages,omitempty"`
	// Former is what lives on of the version that it takes over from.
	Former *Former `json:"former,omitempty"`
	// Schemas are those of the tables that have changed, by name.
	Schemas map[string]TableVersion `json:"schemas,omitempty"`
	// Note says why, where no operator has applied a file.
	Note string `json:"note,omitempty"`
}

// Former is those queries of an earlier version that no later one has. They take what gateways made for them.
type Former struct {
	Number int `json:"number"`
	// Version is its key in State.Versions.
	Version uint64            `json:"version"`
	Queries []offload.QueryID `json:"queries"`
	// They are kept for Retention once all gateways have moved on, and at most for TTL.
	Retention time.Duration `json:"retention"`
	TTL       time.Duration `json:"ttl"`
}

// Numbered names a version of a job, or a stage of its rollout.
type Numbered struct {
	Job    string `json:"job"`
	Number int    `json:"number"`
}

// Deployment is a version and the gateways that it is for.
type Deployment struct {
	offload.Job
	Where plan.Where
	// version is Job.Version, which is costly.
	version uint64
}

// Job is what the cloud runs under one name: the version on trial if there is one, and else that in force. It is
// replaced, never changed.
type Job struct {
	Deployment
	AppliedAt int64
	// InForce is zero while a job's first version is on trial.
	InForce Deployment
	Stages  *rollout.Plan
	// Former is oldest first.
	Former []Former
	// Needs has the lookup tables of all those versions.
	Needs []uint64
}

// For returns the version that a gateway is to run, if any.
func (j Job) For(gateway Gateway) (Deployment, bool) {
	if j.Stages != nil && j.Where.Picks(gateway.Labels) && j.Stages.Reaches(gateway.Staged()) {
		return j.Deployment, true
	}
	return j.InForce, j.InForce.ID != 0 && j.InForce.Where.Picks(gateway.Labels)
}

// Running is all jobs, by name. It is replaced, never changed.
type Running struct {
	// Revision changes with what any of them plans.
	Revision uint64
	Jobs     []Job
}

// OfferFor returns the jobs that a gateway is to run, without their lookup tables.
func (s *State) OfferFor(gateway Gateway) offload.Jobs {
	offer, revision := offload.Jobs{Jobs: []offload.Job{}}, uint64(0)
	for _, job := range s.Running.Jobs {
		if deployed, runs := job.For(gateway); runs {
			offer.Jobs, revision = append(offer.Jobs, deployed.Job), revision*31+deployed.version
		}
	}
	offer.Revision = fmt.Sprintf("%016x", revision)
	return offer
}

func (s *State) applyJob(a Applied, at int64) {
	job := s.Jobs[a.Name]
	if job.ID != 0 && job.Number != a.Number {
		ended := s.Edition(a.Name, job.Number)
		if ended.Tried {
			ended.EndedAt, ended.Note = at, a.Note
		}
	}
	if a.Number > len(s.Editions[a.Name]) {
		s.Editions[a.Name] = append(s.Editions[a.Name], Edition{Number: a.Number, Job: a.ID, AppliedAt: at, Tried: true, Note: a.Note})
	}
	job.Deployment, job.Stages = Deployment{a.Job, a.Where, a.Version()}, a.Stages
	edition := s.Edition(a.Name, a.Number)
	if edition.Tried {
		edition.Version, edition.Schemas, edition.Tried = job.version, a.Schemas, a.Stages != nil
	}
	if a.Stages == nil {
		if was := s.Edition(a.Name, job.InForce.Number); was != nil && was != edition {
			was.EndedAt = at
		}
		job.InForce = job.Deployment
	}
	if a.Former != nil {
		job.Former = append(slices.Clone(job.Former[max(0, len(job.Former)+1-MaxFormer):]), *a.Former)
	}
	job.AppliedAt, s.Versions[job.version] = edition.AppliedAt, a.Job
	s.putJob(job)
	for id, gateway := range s.Gateways {
		if _, runs := job.For(gateway); !runs && gateway.Jobs[a.ID] != 0 {
			gateway.Jobs = maps.Clone(gateway.Jobs)
			delete(gateway.Jobs, a.ID)
			s.Gateways[id] = gateway
		}
	}
	s.noteDrained(at)
}

func (s *State) removeJob(name, note string, at int64) {
	job := s.Jobs[name]
	for _, number := range []int{job.Number, job.InForce.Number} {
		if edition := s.Edition(name, number); edition != nil {
			edition.EndedAt, edition.Note = at, note
		}
	}
	delete(s.Jobs, name)
	s.listJobs()
}

func (s *State) beginStage(stage Numbered) {
	job := s.Jobs[stage.Job]
	stages := *job.Stages
	stages.Begun, job.Stages = stage.Number, &stages
	s.putJob(job)
}

func (s *State) expire(version Numbered) {
	job := s.Jobs[version.Job]
	job.Former = slices.DeleteFunc(slices.Clone(job.Former), func(f Former) bool { return f.Number == version.Number })
	s.putJob(job)
}

func (s *State) putJob(job Job) {
	job.Needs = slices.Concat(job.Tables, job.InForce.Tables)
	for _, former := range job.Former {
		job.Needs = append(job.Needs, s.Versions[former.Version].Tables...)
	}
	job.Needs = slices.Compact(slices.Sorted(slices.Values(job.Needs)))
	s.Jobs[job.Name] = job
	s.listJobs()
}

func (s *State) listJobs() {
	var jobs []Job
	var planned []byte
	for _, name := range slices.Sorted(maps.Keys(s.Jobs)) {
		jobs, planned = append(jobs, s.Jobs[name]), fmt.Append(planned, s.Jobs[name].version, s.Jobs[name].Former)
	}
	s.Running = Running{xxhash.Sum64(planned), jobs}
}
