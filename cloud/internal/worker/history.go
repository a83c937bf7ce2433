package worker

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/finish"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// A request's keys:
//
//	request/NUMBER         JSON
//	answer/NUMBER/INDEX    a segment
const requestPrefix = "request/"

func (r *Request) frameKey(i int) string { return fmt.Sprintf("answer/%d/%d", r.Number, i) }

// Request returns the request with a number, or nil.
func (s *State) Request(number uint64) *Request {
	if i := slices.IndexFunc(s.Requests, func(r *Request) bool { return r.Number == number }); i >= 0 {
		return s.Requests[i]
	}
	return nil
}

// findTable returns a source of one version of a job, and the job's name.
func (s *State) findTable(version uint64, name string) (source wiring.Endpoint, job string, err error) {
	planned, err := s.Plans.Job(version)
	if err != nil {
		return source, "", err
	}
	for _, source := range planned.Sources {
		if source.Table.Name == name && !source.Table.IsReadByCloud() {
			return source, planned.Name, nil
		}
	}
	return source, "", fmt.Errorf("the job %s reads no table %s", planned.Name, name)
}

func (s *State) addRequest(r *Request) (err error) {
	if r.source, r.job, err = s.findTable(r.Version, r.Fetch.Table); err != nil {
		return finish.Unplannable(fmt.Sprint("the job of history request ", r.Number), err)
	}
	r.origin, s.Requests = s.origin(r.Gateway), append(s.Requests, r)
	return nil
}

func (s *State) dropRequests(drop func(*Request) bool) {
	before := len(s.Requests)
	s.Requests = slices.DeleteFunc(s.Requests, drop)
	s.rebase = s.rebase || len(s.Requests) < before
}

// applyToRequests follows an event that the state's catalog has taken in.
func (s *State) applyToRequests(e catalog.Event) error {
	if e.Requested != nil && len(s.Requests) < MaxRequests && s.Partition == 0 {
		return s.addRequest(&Request{Request: *e.Requested, AskedAt: e.At})
	}
	s.dropRequests(func(r *Request) bool { return r.Number == e.RemovedRequest })
	for _, r := range s.Requests {
		switch {
		case s.catalog.Gateways[r.Gateway].Removed && r.EndedAt == 0:
			r.fail("the gateway was removed", e.At)
		case r.job == e.RemovedJob:
			r.fail("the job was removed", e.At)
		case e.Applied != nil && e.Applied.Name == r.job:
			if _, _, err := s.findTable(e.Applied.Version(), r.Fetch.Table); err != nil {
				r.fail("the job no longer reads the table", e.At)
			}
		}
	}
	return nil
}

func (s *State) expireRequests() {
	s.dropRequests(func(r *Request) bool { return r.EndedAt != 0 && r.ExpiresAt() <= s.At })
	for _, r := range s.Requests {
		if r.ExpiresAt() <= s.At {
			r.fail("the gateway did not answer in time", s.At)
		}
	}
}

// followBackfills starts and stops them as an update of a job sets and clears its views' option.
// A table that is new has no history to ask for.
func (s *State) followBackfills(replaced, applied offload.Job) {
	before, errBefore := s.Plans.Job(replaced.Version())
	job, err := s.Plans.Job(applied.Version())
	if err != nil || errBefore != nil { // this cloud lacks a connector, and the windows stay marked
		return
	}
	for id, query := range job.Views {
		hadTable := slices.ContainsFunc(before.Sources, func(e wiring.Endpoint) bool { return e.Table.Name == query.Source.Name && !e.Table.IsReadByCloud() })
		switch v, was := s.Views[id], before.Views[id]; {
		case v == nil:
		case !query.Backfill:
			v.AbandonBackfills()
		case hadTable && (was == nil || !was.Backfill):
			v.AwaitBackfills()
		}
	}
}

// takeHistory applies a segment of the History lane. One that nothing waits for is the tail of a
// scan that was called off, and is dropped.
func (s *State) takeHistory(in intake.Input, segment *offload.Segment) {
	scan := segment.Scan
	if scan == nil {
		return
	}
	if v := cmp.Or(s.Views[scan.ID], s.Views[view.CatchUpID(scan.ID)]); v != nil {
		v.TakeBackfill(in.Gateway, scan, segment.Parts, s.At, func(parts []offload.Part) { s.mergeParts(in.Gateway, offload.History, parts) })
	}
	for _, r := range s.Requests {
		if r.Fetch.ID == scan.ID && r.Gateway == in.Gateway && r.EndedAt == 0 && r.take(segment, in.Envelope.Frame, s.At) {
			s.rebase = true
		}
	}
}

func (s *State) saveRequests(into statecodec.Snapshot, everything bool) {
	for _, r := range s.Requests {
		into.Put(fmt.Sprint(requestPrefix, r.Number), r)
		if everything {
			r.saved = 0
		}
		for ; r.saved < len(r.frames); r.saved++ {
			into[r.frameKey(r.saved)] = r.frames[r.saved]
		}
	}
}

func (s *State) loadRequests(from statecodec.Snapshot) error {
	for key := range from {
		if !strings.HasPrefix(key, requestPrefix) {
			continue
		}
		r := &Request{}
		if err := from.Get(key, r); err != nil {
			return err
		}
		for ; from[r.frameKey(r.saved)] != nil; r.saved++ {
			r.frames = append(r.frames, slices.Clone(from[r.frameKey(r.saved)]))
		}
		if err := s.addRequest(r); err != nil {
			return err
		}
	}
	slices.SortFunc(s.Requests, func(a, b *Request) int { return cmp.Compare(a.Number, b.Number) })
	return nil
}
