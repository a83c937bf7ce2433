package catalog

import (
	"cmp"
	"maps"
)

// Ran says that some gateways run a version of a job, and have delivered all that they made under earlier ones.
type Ran struct {
	Gateways []uint64 `json:"gateways"`
	Job      uint64   `json:"job"`
	Number   int      `json:"number"`
}

// attach gives a gateway the jobs that it is to run. It has nothing of their earlier versions to deliver.
func (s *State) attach(id uint64) {
	for _, job := range s.Running.Jobs {
		if _, runs := job.For(s.Gateways[id]); runs && s.Gateways[id].Jobs[job.ID] == 0 {
			s.setRun(id, job.ID, cmp.Or(job.InForce.Number, job.Number))
		}
	}
}

func (s *State) noteRan(ran Ran, at int64) {
	for _, id := range ran.Gateways {
		if s.Gateways[id].Jobs[ran.Job] != 0 {
			s.setRun(id, ran.Job, ran.Number)
		}
	}
	s.noteDrained(at)
}

// setRun copies the map, as sessions keep their Gateway.
func (s *State) setRun(id, job uint64, number int) {
	gateway := s.Gateways[id]
	jobs := map[uint64]int{}
	maps.Copy(jobs, gateway.Jobs)
	jobs[job], gateway.Jobs = number, jobs
	s.Gateways[id] = gateway
}

func (s *State) noteDrained(at int64) {
	for _, job := range s.Running.Jobs {
		for _, former := range job.Former {
			if edition := s.Edition(job.Name, former.Number); edition.DrainedAt == 0 && !s.anyRuns(job.ID, former.Number) {
				edition.DrainedAt = at
			}
		}
	}
}

// anyRuns reports whether a gateway may yet deliver rows of a version.
func (s *State) anyRuns(job uint64, number int) bool {
	for _, gateway := range s.Gateways {
		if runs := gateway.Jobs[job]; !gateway.Removed && runs != 0 && runs <= number {
			return true
		}
	}
	return false
}
