package catalog

import (
	"fmt"

	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
)

// LedgerVersion returns the lowest key in Versions of one that has a feed of the ledger, unless its job has been removed.
func (s *State) LedgerVersion(feed offload.QueryID) (lowest uint64, found bool) {
	for version, job := range s.Versions {
		for i := 1; s.Jobs[job.Name].ID == job.ID; i++ {
			id, has := job.Queries[fmt.Sprint(plan.TransactName, "/", i)]
			if !has {
				break
			}
			if id == feed && (!found || version < lowest) {
				lowest, found = version, true
			}
		}
	}
	return lowest, found
}
