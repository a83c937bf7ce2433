package worker

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/finish"
	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/internal/history"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
)

// planDerived makes those of a version's views with a graph, and of its INSERTs, that belong here and don't exist yet. Their feeds do.
func (s *State) planDerived(version finish.Version) {
	for id, query := range version.Queries() {
		if !s.Holds(uint64(id)) || query.Kind != plan.Deliver && (query.Kind != plan.View || query.Graph == nil) {
			continue
		}
		if s.Derived[id] == nil {
			var feeds []*view.View
			for _, feed := range query.Graph.Feeds {
				feeds = append(feeds, s.Views[version.Job.Queries[feed.Name]])
			}
			s.Derived[id] = view.NewDerived(id, version.Plan, query, feeds, func(kind rejects.Kind, reason string) {
				s.Rejects.Add(rejects.Reject{Time: time.UnixMicro(s.At), Kind: kind, Source: version.Job.Name + "." + s.Plans.Queries[id].Shown, Reason: reason})
			})
		}
		d := s.Derived[id]
		if d.Name, d.Settings = s.Plans.Queries[id].Shown, version.Plan.Settings; query.Kind != plan.Deliver {
			continue
		}
		if start, has := s.Starts[id]; has && query.SumsUpWindows() && query.Afterlife() == plan.TakesEarlier {
			if query.Backfill { // an update may set or clear that, and keep the INSERT
				start = math.MinInt64
			}
			d.StartAt(start)
		}
		if d.Deliver = s.planSink(version, query); version.Former != nil && query.Afterlife() == plan.TakesEarlier {
			cut, known := s.Cuts[id]
			if !known {
				cut = -history.Forever
			}
			d.StopAt(cut)
		}
	}
}

// flushDerived ends every change to the state, and reports whether some gateway should be asked for its watermark.
func (s *State) flushDerived() (ask bool) {
	s.runLedgers()
	for _, id := range slices.Sorted(maps.Keys(s.Derived)) {
		ask = s.Derived[id].Flush(s.At) || ask
	}
	return ask
}
