package cloud

import (
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/plan"
)

// slots chooses those of a job's new queries, and so their partitions.
type slots struct {
	used   [catalog.MaxPartitions]int
	chosen map[*plan.Query]int
	// fetchesKeys says that the job has a lookup table which is fetched by key.
	fetchesKeys bool
}

func newSlots(job *plan.Job, fleet *catalog.State) *slots {
	s := &slots{chosen: map[*plan.Query]int{}, fetchesKeys: slices.ContainsFunc(job.Lookups, func(l *plan.Lookup) bool { return l.Whole == nil })}
	for _, present := range fleet.Jobs {
		for _, id := range present.Queries {
			s.used[catalog.SlotOf(uint64(id))]++
		}
	}
	return s
}

// of returns the slot of a query and its feeds. Graphs take the least used in turn, from 1 on. The rest have
// the first: plain views are spread anyway, and sources, lookups and ledgers are with the first task.
func (s *slots) of(query *plan.Query) int {
	slot, known := s.chosen[query]
	readByCloud := func(part *plan.Query) bool { return part.Source.IsReadByCloud() }
	if known || query.Graph == nil || query.Kind == plan.Insert || query.Kind == plan.Transact || s.fetchesKeys || slices.ContainsFunc(query.Parts(), readByCloud) {
		return slot
	}
	slot = 1 + slices.Index(s.used[1:], slices.Min(s.used[1:]))
	s.chosen[query] = slot
	s.used[slot]++
	return slot
}
