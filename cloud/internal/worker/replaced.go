package worker

import (
	"fmt"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/internal/rejects"
)

// vacate marks what a gateway that is replaced has not delivered, and the time until its successor works.
func (s *State) vacate(id uint64, now int64) {
	for _, v := range s.Views {
		v.Leave(id, now)
	}
	lost := "all that it had taken"
	if delivered := s.Senders[id].Delivered; delivered != 0 {
		lost = "what it took after " + rejects.SpellTime(delivered)
	}
	s.rejectOnce(id, rejects.Damage, "", nil, fmt.Sprintf("the gateway was replaced, and %s is lost; the windows from then until its successor starts are marked", lost))
}

// inheritVacancies has a job's new views name the gateways that ran it, and whose successors have yet to.
func (s *State) inheritVacancies(job catalog.Job, created []*view.View, now int64) {
	for _, id := range slices.Sorted(maps.Values(s.catalog.Named)) {
		next := s.catalog.Gateways[id]
		dead := next.Replaces
		for dead != 0 && len(s.catalog.Gateways[dead].Jobs) == 0 { // that one died before its own first job
			dead = s.catalog.Gateways[dead].Replaces
		}
		if _, runs := job.For(next); !runs || len(next.Jobs) > 0 || s.catalog.Gateways[dead].Jobs[job.ID] == 0 {
			continue
		}
		for _, v := range created {
			if !v.Query.Source.IsReadByCloud() {
				s.join(v, dead, now)
				v.Leave(dead, now)
			}
		}
	}
}

// fillVacancies follows the first jobs of some gateways, or their removal.
func (s *State) fillVacancies(gateways []uint64, now int64) {
	for _, id := range gateways {
		// One that it replaces may have died before its own first job.
		for replaced := s.catalog.Gateways[id].Replaces; replaced != 0; replaced = s.catalog.Gateways[replaced].Replaces {
			for query, v := range s.Views {
				if s.Plans.Queries[query].Former == 0 {
					v.EndVacancy(replaced, now)
				}
			}
		}
	}
}

// isReplacement reports whether an invitation takes a gateway out of the fleet.
func (s *State) isReplacement(i *catalog.Invitation) bool {
	return i != nil && i.Replaces != 0 && !s.catalog.Gateways[i.Replaces].Removed
}
