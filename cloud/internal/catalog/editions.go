package catalog

import (
	"github.com/blinklist/blinklist/cloud/internal/schema"
)

// Edition is the record of a version that a job has had.
type Edition struct {
	Number int
	// Job is the job's ID then, and Version its key in State.Versions.
	Job, Version uint64
	// EndedAt is when it was replaced, removed or rolled back. DrainedAt is when the last gateway had left it.
	AppliedAt, EndedAt, DrainedAt int64
	// Tried says that it has never been in force.
	Tried   bool
	Note    string
	Schemas map[string]TableVersion
}

// TableVersion is a table's schema from some version of its job on.
type TableVersion struct {
	schema.Schema
	// Breaking says that it was let through although earlier data may not fit it.
	Breaking bool `json:"breaking,omitempty"`
}

// Edition returns a version's record, or nil.
func (s *State) Edition(job string, number int) *Edition {
	if all := s.Editions[job]; number >= 1 && number <= len(all) {
		return &all[number-1]
	}
	return nil
}

// Schemas returns those that a table of a present job has had in force, since its last breaking change.
func (s *State) Schemas(job, table string) (all []schema.Schema) {
	for _, edition := range s.Editions[job] {
		if version, changed := edition.Schemas[table]; changed && !edition.Tried && edition.Job == s.Jobs[job].ID {
			if version.Breaking {
				all = nil
			}
			all = append(all, version.Schema)
		}
	}
	return all
}

// ExpiresAt returns when a former version's queries are to be deleted, as things stand.
func (s *State) ExpiresAt(job string, former Former) int64 {
	edition := s.Edition(job, former.Number)
	last := edition.EndedAt + former.TTL.Microseconds()
	if edition.DrainedAt == 0 {
		return last
	}
	return min(last, edition.DrainedAt+former.Retention.Microseconds())
}
