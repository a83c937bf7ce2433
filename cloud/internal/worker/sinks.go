package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/finish"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/outflow"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	sinkPrefix = "sink/"
	// A sink's rows leave only after a commit. One comes for them this long after the last or, so that
	// commits take at most a fifth of the time, after four times its duration; or else at so many bytes.
	publishInterval = time.Second
	publishBytes    = 8 << 20
)

// planSink returns what takes an INSERT's results. A former one's queue drains like any other of a query that is
// gone, so that its successor can wait for that. What gateways still bring for it goes to another, made at need.
func (s *State) planSink(version finish.Version, query *plan.Query) func(*column.Batch, connectors.Change) {
	if query.Reply != nil {
		return s.planReplies(version, query)
	}
	route := outflow.Route{ID: version.Job.Queries[query.Name], Job: version.Job.Name, Name: query.Name, Version: version.Job.Version()}
	if version.Former != nil {
		route.ID = lateQueue(route.ID)
	}
	queue := sync.OnceValue(func() *outflow.Queue {
		if s.Sinks[route.ID] == nil {
			s.Sinks[route.ID] = &outflow.Queue{Route: route}
		}
		q := s.Sinks[route.ID]
		q.Version, q.Query = route.Version, query
		q.Oversized = func(row []byte, reason string) { s.reject(0, rejects.Oversized, route.Job+"."+route.Name, row, reason) }
		return q
	})
	if version.Former == nil {
		queue()
	}
	return func(b *column.Batch, change connectors.Change) { queue().Add(b, change, s.At) }
}

// lateQueue is in the same slot as the query.
func lateQueue(id offload.QueryID) offload.QueryID { return id ^ 1<<63 }

// retireSink keeps the queue of a query that is gone, until its courier has reported.
func (s *State) retireSink(id offload.QueryID, now int64, retention time.Duration) {
	if q := s.Sinks[id]; q != nil && q.Deadline == 0 {
		q.Seal(s.At)
		q.Deadline = now + retention.Microseconds()
	}
}

// Successor describes an upsert sink, of any partition, that may have replaced others.
type Successor struct {
	outflow.Route
	Target string `json:"target"`
	// Catalog is an event by which those were replaced.
	Catalog uint64 `json:"catalog"`
}

// HasPredecessor reports whether this partition may have an earlier sink whose backlog could still overwrite a successor's rows.
func (s *State) HasPredecessor(of Successor) bool {
	for _, old := range s.Sinks {
		isEarlier := old.Deadline != 0 && old.ID != of.ID && (of.Deadline == 0 || old.Next < of.Next)
		// With another table, the change may be the cure for what the old one is stuck on.
		if isEarlier && old.Job == of.Job && old.Name == of.Name && old.Query.Target() == of.Target {
			return true
		}
	}
	return s.Catalog < of.Catalog
}

func (s *State) takeReport(r *intake.Report) {
	for _, reject := range r.Rejects {
		if reject.Time = time.UnixMicro(s.At); s.Partition == 0 {
			s.Rejects.Add(reject)
		}
	}
	s.takeReceipts(r.Receipts)
	if s.forgetSource(r.Forgotten); s.Sinks[r.Drained] != nil {
		delete(s.Sinks, r.Drained)
		s.drained = append(s.drained, r.Drained)
	}
}

func (s *State) unpublished() (bytes int) {
	for _, q := range s.Sinks {
		bytes += q.Unpublished()
	}
	for _, post := range s.Replies {
		bytes += post.Unreleased()
	}
	return bytes
}

func sinkKey(id offload.QueryID) string { return fmt.Sprintf("%s%x", sinkPrefix, uint64(id)) }

func (s *State) saveSinks(into statecodec.Snapshot) {
	for id, q := range s.Sinks {
		into[sinkKey(id)] = q.Save()
	}
	for _, id := range s.drained {
		into[sinkKey(id)] = nil
	}
}

func (s *State) loadSinks(from statecodec.Snapshot) error {
	for key, value := range from {
		if !strings.HasPrefix(key, sinkPrefix) {
			continue
		}
		loaded := &outflow.Queue{}
		if err := loaded.Load(value); err != nil {
			return err
		}
		if q := s.Sinks[loaded.ID]; q != nil {
			loaded.Query, loaded.Oversized = q.Query, q.Oversized
			*q = *loaded
			continue
		}
		planned, err := chain.Plan(s.catalog.Versions[loaded.Version])
		if err != nil {
			return finish.Unplannable("the stored job "+loaded.Job, err)
		}
		i := slices.IndexFunc(planned.Queries, func(q *plan.Query) bool { return q.Name == loaded.Name })
		if i < 0 {
			return fmt.Errorf("%w: the catalog lacks the query of the sink %s", statecodec.ErrCorrupt, loaded.Name)
		}
		loaded.Query, s.Sinks[loaded.ID] = planned.Queries[i], loaded
	}
	return nil
}

func (w *Worker) sealSinks() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, q := range w.state.Sinks {
		q.Seal(w.state.At)
	}
	w.state.tidyReplies()
}

// publish follows a commit. What it can't do waits for the next.
func (w *Worker) publish(ctx context.Context) (err error) {
	s := w.state
	w.releaseReplies()
	for _, q := range s.Sinks {
		err = errors.Join(err, w.Output.Publish(ctx, q))
	}
	s.drained = slices.DeleteFunc(s.drained, func(id offload.QueryID) bool { return w.Output.Forget(ctx, id) == nil })
	return err
}

// publishDue returns when to commit for the sake of the sinks, or nil if they have nothing waiting.
func (w *Worker) publishDue() <-chan time.Time {
	if w.state.unpublished() == 0 && len(w.state.drained) == 0 {
		return nil
	}
	return time.After(max(publishInterval, 4*w.commitTook) - time.Since(w.committedAt))
}
