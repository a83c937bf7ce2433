package worker

import (
	"log/slog"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/finish"
	"github.com/blinklist/blinklist/cloud/internal/outflow"
	"github.com/blinklist/blinklist/cloud/internal/spill"
	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// State is one partition's results as a function of the main intake stream and the catalog. Only the
// first partition has Sources and Requests, and the Rejects that are of no view.
type State struct {
	// Plans has the queries of all partitions.
	Plans *finish.Plans
	// Views take what gateways send. Some are the feeds of a Derived view.
	Views   map[offload.QueryID]*view.View
	Derived map[offload.QueryID]*view.Derived
	// Sinks has a queue for each INSERT among the Derived, and for those that are gone until it has drained.
	Sinks map[offload.QueryID]*outflow.Queue
	// Sources has each table that the cloud reads, and those that are gone until they have been forgotten.
	Sources map[uint64]*Source
	// Senders holds the gateways that have delivered a segment.
	Senders map[uint64]Sender
	Rejects rejects.List
	// Requests for raw history are in the order of their numbers.
	Requests []*Request

	position
	// catalog stands at position.Catalog, which may be behind the node's.
	catalog *catalog.State
	log     *slog.Logger
	tables  map[uint64]*Table
	// bundles has, by partition, the pieces of one whose last has yet to come.
	bundles map[int][]byte
	// worked counts the bytes of the parts that it has finished or merged, since that was last metered.
	worked int

	// cache holds what is over the budget. So many bytes of input have come since that was last checked.
	cache      *spill.Cache
	budget     func() int64
	unmeasured int64

	// drained are the sinks that the next commit deletes, and forgotten the sources.
	drained                       []offload.QueryID
	forgotten                     []*Source
	changedSenders, changedTables map[uint64]bool
	changedBundles                map[int]bool
	savedRejects                  statecodec.Digest
	// rebase says that keys are stored which no view would delete.
	rebase bool
}

type position struct {
	Input   uint64 `json:"input"`
	Catalog uint64 `json:"catalog"`
	At      int64  `json:"at"`
	// Partition is the one of so many Partitions that the state is of. The catalog has more only while they grow.
	Partition  int `json:"partition"`
	Partitions int `json:"partitions"`
}

// LastSegment is where a lane stands, in its own numbers and in the intake stream.
type LastSegment struct {
	Number uint64 `json:"number"`
	Input  uint64 `json:"input"`
}

// Sender is what a gateway has delivered.
type Sender struct {
	ID    uint64                     `json:"id"`
	Lanes [offload.Lanes]LastSegment `json:"lanes"`
	At    int64                      `json:"at"`
	// Delivered is the time by which all that it had acknowledged has come on the bulk lane.
	Delivered int64 `json:"delivered,omitempty"`
	// Rejected counts its rejects: those that it has Reported, and those found in what it folded or offloaded.
	Rejected uint64 `json:"rejected"`
	Reported uint64 `json:"reported"`
	// Sampled is how many of the latter were kept in the hour SampleHour.
	SampleHour int64 `json:"sample_hour,omitempty"`
	Sampled    int   `json:"sampled,omitempty"`
	// Consumed holds, for each table that came raw, the time of its newest row.
	Consumed map[string]int64 `json:"consumed,omitempty"`
}

// applyEvent moves the state's catalog on by one event, and the views with it.
func (s *State) applyEvent(e catalog.Event) error {
	var replaced offload.Job
	if e.Applied != nil {
		replaced = s.catalog.Jobs[e.Applied.Name].Job
	}
	s.catalog.Apply(e)
	s.Catalog = s.catalog.Sequence
	if err := s.applyToRequests(e); err != nil {
		return err
	}
	switch {
	case e.Attached != nil:
		for _, v := range s.Views {
			if slices.Contains(e.Attached.Jobs, s.catalog.Jobs[v.Job].ID) && !v.Query.Source.IsReadByCloud() {
				for _, id := range e.Attached.Gateways {
					s.join(v, id, e.At)
				}
			}
		}
	case e.RemovedGateway != 0:
		for _, v := range s.Views {
			v.Remove(e.RemovedGateway, e.At)
		}
	case e.RemovedJob != "":
		s.dropViews(e.RemovedJob, nil, e.At)
		s.Plans.Remove(e.RemovedJob)
		s.planSources(e.RemovedJob, nil, e.At)
	case e.Applied != nil:
		s.dropViews(e.Applied.Name, e.Applied.Queries, e.At)
		created, err := s.planViews(*e.Applied)
		// A new view waits for every gateway that ran its job, even one that is offline now.
		for _, v := range created {
			for id, gateway := range s.catalog.Gateways {
				if !gateway.Removed && slices.Contains(gateway.Jobs, e.Applied.ID) && !v.Query.Source.IsReadByCloud() {
					s.join(v, id, e.At)
					if newest, ok := s.Senders[id].Consumed[consumedKey(e.Applied.ID, v.Query.Source.Name)]; ok {
						v.Predate(id, newest)
					}
				}
			}
		}
		if s.planSources(e.Applied.Name, created, e.At); err == nil && replaced.ID == e.Applied.ID {
			s.followBackfills(replaced, *e.Applied)
		}
		return err
	}
	return nil
}

func (s *State) join(v *view.View, id uint64, now int64) {
	if v.Follows(id) {
		v.Join(id, s.origin(id), now)
	}
}

// joined returns a view that has a sender as a member, or nil if that is no business of this partition.
func (s *State) joined(query offload.QueryID, sender uint64) *view.View {
	v := s.Views[query]
	if v == nil || !v.Follows(sender) {
		return nil
	}
	s.join(v, sender, s.At)
	return v
}

func (s *State) origin(id uint64) ingest.Gateway {
	if src := s.Sources[id]; src != nil {
		return ingest.Gateway{Name: src.Name()}
	}
	return s.catalog.Origin(id)
}

func (s *State) dropViews(job string, keep map[string]offload.QueryID, now int64) {
	for id, v := range s.Views {
		if v.Job == job && keep[v.Query.Name] != id {
			delete(s.Views, id)
			s.cache.Drop(view.Prefix(id))
			s.rebase = true
		}
	}
	for id, v := range s.Derived {
		if v.Job == job && keep[v.Query.Name] != id {
			delete(s.Derived, id)
			s.retireSink(id, now, v.Settings.Retention)
			s.cache.Drop(view.Prefix(id))
		}
	}
}

// planViews makes those of a job's views that belong to this partition and don't exist yet.
func (s *State) planViews(job offload.Job) (created []*view.View, err error) {
	planned, err := s.Plans.Apply(job)
	if err != nil {
		return nil, err
	}
	for _, query := range planned.Queries {
		switch id := job.Queries[query.Name]; {
		case s.Views[id] != nil:
			s.Views[id].Settings = planned.Settings
			s.Views[id].SetPriority(query.Priority)
		case query.Kind == plan.View && query.Graph == nil && (view.Spreads(query) || s.Holds(uint64(id))):
			s.Views[id] = view.New(id, planned, query)
			s.spread(s.Views[id])
			created = append(created, s.Views[id])
		}
	}
	s.planDerived(job, planned)
	return created, nil
}
