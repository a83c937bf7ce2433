package worker

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/outflow"
	"github.com/blinklist/blinklist/cloud/internal/spill"
	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// State is the cloud's results as a function of the intake stream and the catalog.
type State struct {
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
	formats connectors.Set
	planned map[uint64]*chain.Job // by version
	lookups lookups

	// cache holds what is over the budget. So many bytes of input have come since that was last checked.
	cache              *spill.Cache
	budget, unmeasured int64

	// drained are the sinks that the next commit deletes, and forgotten the sources.
	drained        []offload.QueryID
	forgotten      []*Source
	changedSenders map[uint64]bool
	savedRejects   statecodec.Digest
	// rebase says that keys are stored which no view would delete.
	rebase bool
}

type position struct {
	Input   uint64 `json:"input"`
	Catalog uint64 `json:"catalog"`
	At      int64  `json:"at"`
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
				s.join(v, e.Attached.Gateway, e.At)
			}
		}
	case e.RemovedGateway != 0:
		for _, v := range s.Views {
			v.Remove(e.RemovedGateway, e.At)
		}
	case e.RemovedJob != "":
		s.dropViews(e.RemovedJob, nil, e.At)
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

func (s *State) join(v *view.View, id uint64, now int64) { v.Join(id, s.origin(id), now) }

func (s *State) origin(id uint64) ingest.Gateway {
	if src := s.Sources[id]; src != nil {
		return ingest.Gateway{Name: src.Name()}
	}
	gateway := s.catalog.Gateways[id]
	return ingest.Gateway{Name: gateway.Name, Labels: gateway.Labels}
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

// unplannable explains why a job that was once accepted can't be planned. Either cause stops the cloud.
func unplannable(job string, err error) error {
	if errors.Is(err, custom.ErrMissing) {
		return fmt.Errorf("%s needs Go code that this program lacks; its data is kept for one that has it: %w", job, err)
	}
	return fmt.Errorf("%s was %w: %w", job, statecodec.ErrNewer, err)
}

// planViews makes those of a job's views that don't exist yet.
func (s *State) planViews(job offload.Job) (created []*view.View, err error) {
	planned, err := plan.Compile(job.Name+".sql", job.Text)
	if err != nil {
		return nil, unplannable("the stored job "+job.Name, err)
	}
	for _, query := range planned.Queries {
		if id := job.Queries[query.Name]; s.Views[id] != nil {
			s.Views[id].Settings = planned.Settings
			s.Views[id].SetPriority(query.Priority)
		} else if query.Kind == plan.View && query.Graph == nil {
			s.Views[id] = view.New(id, planned, query)
			created = append(created, s.Views[id])
		}
	}
	s.planDerived(job, planned)
	s.notePlan(planned)
	return created, nil
}

// applySegment reports whether some gateway should now be asked for its watermark.
func (s *State) applySegment(in Input, segment *offload.Segment, parts *finished) (ask bool) {
	id, lane, first := in.Gateway, in.Envelope.Lane, in.Envelope.After.Number+1
	sender := s.Senders[id]
	last := sender.Lanes[lane].Number
	if sender.ID = id; first <= last {
		return false
	}
	if lane == offload.History { // a scan's own numbers show what is lost
		s.takeHistory(in, segment)
		s.noteSegment(sender, in)
		return false
	}
	if first > last+1 {
		s.reject(id, rejects.Damage, "", nil, fmt.Sprintf("segments %d to %d never came, and any rows in them are lost: they were damaged on the gateway, "+
			"or the cloud was restored from a backup made before them", last+1, first-1))
	}
	if first > last+1 || segment.Lost {
		for _, v := range s.Views {
			v.Lose(id, lane, s.At)
		}
	}
	for _, lack := range segment.Lacks {
		if v := s.Views[lack.Query]; v != nil {
			s.join(v, id, s.At)
			v.Lack(id, lack.Span)
		}
	}
	ask = s.merge(&sender, lane, parts)
	for _, progress := range segment.Progress {
		if v := s.Views[progress.Query]; v != nil {
			s.join(v, id, s.At)
			ask = v.Report(id, lane, progress, segment.SealedAt, s.At) || ask
		}
	}
	if lane == offload.Bulk && segment.SealedAt != 0 { // it goes back if the cloud's clock does
		sender.Delivered = min(segment.SealedAt, s.At)
	}
	s.keepSamples(id, segment.Rejects)
	sender.Rejected += segment.FoundInFolds
	if segment.Rejected > 0 { // it falls if the gateway has lost some of its count
		sender.Rejected, sender.Reported = sender.Rejected+segment.Rejected-min(sender.Reported, segment.Rejected), segment.Rejected
	}
	s.noteSegment(sender, in)
	return ask
}

func (s *State) noteSegment(sender Sender, in Input) {
	sender.At, sender.Lanes[in.Envelope.Lane] = s.At, LastSegment{in.Envelope.Position().Number, s.Input}
	s.Senders[sender.ID], s.changedSenders[sender.ID] = sender, true
}

func (s *State) keepSamples(id uint64, encoded []byte) {
	const most = 32
	var samples []rejects.Reject
	if len(encoded) > 0 && json.Unmarshal(encoded, &samples) != nil {
		s.reject(id, rejects.Segment, "", encoded, "the gateway's list of rejects is unreadable")
		return
	}
	for _, sample := range samples[:min(len(samples), most)] {
		s.keepSample(id, sample)
	}
}

func (s *State) keepSample(id uint64, sample rejects.Reject) {
	sample.Gateway = s.origin(id).Name
	if year := sample.Time.UTC().Year(); year < 1 || year > 9999 {
		sample.Time = time.UnixMicro(s.At)
	}
	s.Rejects.Keep(sample)
}

func (s *State) reject(id uint64, kind rejects.Kind, source string, payload []byte, reason string) {
	name := s.origin(id).Name
	s.Rejects.Add(rejects.Reject{Time: time.UnixMicro(s.At), Gateway: name, Kind: kind, Source: source, Reason: reason, Payload: rejects.Text(payload)})
	if kind != rejects.Late {
		s.log.Warn(reason, "gateway", name, "source", source)
	}
}
