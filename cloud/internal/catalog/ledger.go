package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
)

// LedgerVersions returns the keys in Versions of those that have a feed of the ledger, newest first, unless its job has been removed.
func (s *State) LedgerVersions(feed offload.QueryID) (versions []uint64) {
	for version, job := range s.Versions {
		for i := 1; s.Jobs[job.Name].ID == job.ID; i++ {
			id, has := job.Queries[fmt.Sprint(plan.TransactName, "/", i)]
			if !has {
				break
			}
			if id == feed {
				versions = append(versions, version)
			}
		}
	}
	slices.SortFunc(versions, func(a, b uint64) int {
		return cmp.Or(cmp.Compare(s.Versions[b].Number, s.Versions[a].Number), cmp.Compare(a, b))
	})
	return versions
}
