package worker

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/finish"
	"github.com/blinklist/blinklist/cloud/internal/replies"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

// replyFleet is the state as replies.Fleet.
type replyFleet struct{ *State }

func (f replyFleet) Obstacle(job, name string) string {
	id, known := f.catalog.Named[name]
	switch _, runs := f.catalog.Jobs[job].For(f.catalog.Gateways[id]); {
	case !known && f.catalog.HasHad(name):
		return "the gateway has been removed"
	case !known:
		return "no gateway has that name; `blinklist gateway list` shows those that there are"
	case !runs:
		return "the gateway doesn't run the job " + job
	}
	return ""
}

func (f replyFleet) Reject(r rejects.Reject) {
	r.Time = time.UnixMicro(f.At)
	f.Rejects.Add(r)
}

func (s *State) post(id offload.QueryID) *replies.Post {
	if s.Replies[id] == nil {
		s.Replies[id] = replies.New(id, replyFleet{s})
		s.Replies[id].Since = s.catalog.Ordered
	}
	return s.Replies[id]
}

// planReplies returns what takes the results of an INSERT that go to gateways.
func (s *State) planReplies(version finish.Version, query *plan.Query) func(*column.Batch, connectors.Change) {
	post := s.post(version.Job.Queries[query.Name])
	post.Describe(version.Job, query)
	return func(b *column.Batch, change connectors.Change) { post.Add(query, b, change, s.At) }
}

// limitReplies holds those of all of a job's versions to what the present one says.
func (s *State) limitReplies(present finish.Version) {
	for _, post := range s.Replies {
		if post.JobID == present.Job.ID {
			post.Follow(present.Plan)
		}
	}
}

// posts returns them in an order that a replay has too.
func (s *State) posts() (all []*replies.Post) {
	for _, id := range slices.Sorted(maps.Keys(s.Replies)) {
		all = append(all, s.Replies[id])
	}
	return all
}

// reviewReplies follows an event, or a tick if that is nil. It drops what can no longer be delivered.
func (s *State) reviewReplies(e *catalog.Event) {
	if e != nil && e.RemovedGateway == 0 && e.Applied == nil && e.RemovedJob == "" {
		return
	}
	for _, post := range s.posts() {
		post.Closed = post.Closed || s.catalog.Jobs[post.Job].ID != post.JobID
		post.Review(s.At)
		ended := post.Waiting() == 0 && s.Plans.Queries[post.ID].Query == nil
		if ended || e == nil {
			post.SumUp()
		}
		if ended {
			delete(s.Replies, post.ID)
			s.rebase = true
		}
	}
}

func (s *State) takeReceipts(receipts []replies.Receipt) {
	for _, receipt := range receipts {
		if post := s.Replies[receipt.Query]; post != nil {
			post.Settle(receipt, s.At)
		}
	}
}

// tidyReplies comes before a commit. A little input may have made many replies, so they count as input too.
func (s *State) tidyReplies() {
	for _, post := range s.posts() {
		post.Tidy()
		s.fit(post.Unreleased())
	}
}

// releaseReplies follows a commit.
func (w *Worker) releaseReplies() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, post := range w.state.Replies {
		if post.Unreleased() > 0 {
			w.ask()
		}
		post.Release()
	}
	w.state.released = w.state.catalog.Ordered
}

func (s *State) shedReplies() {
	for id := range s.Replies {
		if !s.Holds(uint64(id)) {
			delete(s.Replies, id)
			s.cache.Drop(replies.Prefix(id))
		}
	}
}

// InForce reports whether a query is that of its job's present version.
func (s *State) InForce(id offload.QueryID) bool {
	query := s.Plans.Queries[id]
	return query.Query != nil && query.Former == 0
}

// notices returns those of each gateway, and an event of the catalog before which no reply waits for a commit.
func (s *State) notices() (all map[uint64][]replies.Notice, released uint64) {
	all, released = map[uint64][]replies.Notice{}, s.catalog.Ordered
	for _, post := range s.posts() {
		if post.Unreleased() > 0 {
			released = s.released
		}
		replaced := !s.InForce(post.ID)
		post.EachNotice(func(gateway string, n replies.Notice) {
			id := s.catalog.Named[gateway]
			n.Replaced = replaced
			all[id] = append(all[id], n)
		})
	}
	return all, released
}

// Replies fails if the query has moved to another partition, or has ended, since its notice was given.
func (w *Worker) Replies(request replies.Request) (batch replies.Batch, err error) {
	stopped := w.ReadRunning(func(s *State) {
		if post := s.Replies[request.Query]; post != nil {
			batch, err = post.Fetch(request)
		} else {
			err = fmt.Errorf("partition %d has no replies of the query %x", s.Partition, uint64(request.Query))
		}
	})
	return batch, errors.Join(stopped, err)
}
