package worker

import (
	"maps"
	"slices"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

// planDerived makes those of a job's views with a graph, and of its INSERTs, that belong here and don't exist yet. Their feeds do.
func (s *State) planDerived(job offload.Job, planned *plan.Job) {
	for _, query := range planned.Queries {
		id := job.Queries[query.Name]
		if !s.Holds(uint64(id)) {
			continue
		}
		if s.Derived[id] != nil {
			s.Derived[id].Settings = planned.Settings
		} else if query.Kind == plan.Deliver || query.Kind == plan.View && query.Graph != nil {
			var feeds []*view.View
			for _, feed := range query.Graph.Feeds {
				feeds = append(feeds, s.Views[job.Queries[feed.Name]])
			}
			s.Derived[id] = view.NewDerived(id, planned, query, feeds, func(kind rejects.Kind, reason string) {
				s.Rejects.Add(rejects.Reject{Time: time.UnixMicro(s.At), Kind: kind, Source: job.Name + "." + query.Name, Reason: reason})
			})
		}
		if query.Kind == plan.Deliver {
			s.Derived[id].Deliver = s.planSink(job, query)
		}
	}
}

// flushDerived ends every change to the state, and reports whether some gateway should be asked for its watermark.
func (s *State) flushDerived() (ask bool) {
	for _, id := range slices.Sorted(maps.Keys(s.Derived)) {
		ask = s.Derived[id].Flush(s.At) || ask
	}
	return ask
}
