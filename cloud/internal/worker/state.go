package worker

import (
	"log/slog"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/finish"
	"github.com/blinklist/blinklist/cloud/internal/outflow"
	"github.com/blinklist/blinklist/cloud/internal/replies"
	"github.com/blinklist/blinklist/cloud/internal/spill"
	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/ledger"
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
	// Sinks has a queue for each INSERT among the Derived that the cloud writes, and for those that are gone until it has drained.
	Sinks map[offload.QueryID]*outflow.Queue
	// Replies has the INSERTs whose rows go to gateways instead, and those that are gone while any of their rows wait.
	Replies map[offload.QueryID]*replies.Post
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
	// ledgers are by job.
	ledgers map[string]*jobLedger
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
	// released is the catalog's Ordered at the last commit since the state was loaded.
	released uint64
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
	// Reached has the highest watermark that each query has been sent. Starts has the event time at which a query
	// took over, and Cuts that at which it was taken over from. All partitions agree on these, whichever of them has the query.
	Reached map[offload.QueryID]int64 `json:"reached"`
	Starts  map[offload.QueryID]int64 `json:"starts,omitempty"`
	Cuts    map[offload.QueryID]int64 `json:"cuts"`
	// Transactions has, by job, the last that its ledger has had.
	Transactions map[string]ledger.Last `json:"transactions,omitempty"`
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
	// Consumed holds the time of each table's newest row. The gateway doesn't know it at the raw cut, or once it has left the job.
	Consumed map[string]int64 `json:"consumed,omitempty"`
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
