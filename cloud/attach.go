package cloud

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/offload"
)

// sharedAtOnce gateways fit in one event.
const sharedAtOnce = 10_000

// sharing lets all the gateways that wait for the same change to the catalog share one event. Make one with newSharing.
type sharing[Change comparable] struct {
	turn    chan struct{}
	mutex   sync.Mutex
	waiting map[Change]map[uint64]bool
}

func newSharing[Change comparable]() *sharing[Change] {
	return &sharing[Change]{turn: make(chan struct{}, 1), waiting: map[Change]map[uint64]bool{}}
}

// await adds a gateway to those that wait, and writes for them all, unless another session has taken that one along.
// That session may have failed, so the caller must look at the catalog again.
func (s *sharing[Change]) await(ctx context.Context, change Change, id uint64, write func(ids []uint64) error) error {
	s.mutex.Lock()
	if s.waiting[change] == nil {
		s.waiting[change] = map[uint64]bool{}
	}
	s.waiting[change][id] = true
	s.mutex.Unlock()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(s.waiting[change], id)
		return context.Cause(ctx)
	}
	var ids []uint64
	if s.mutex.Lock(); s.waiting[change][id] {
		ids = slices.Sorted(maps.Keys(s.waiting[change]))
		delete(s.waiting, change)
	}
	if s.mutex.Unlock(); ids == nil {
		return nil
	}
	return write(ids)
}

// needing returns as many of the gateways that need a change as one event can have.
func needing(ids []uint64, needs func(id uint64) bool) []uint64 {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id uint64) bool { return !needs(id) })
	return ids[:min(len(ids), sharedAtOnce)]
}

// attach returns the jobs to offer a gateway, once their views wait for it.
func (c *Cloud) attach(ctx context.Context, id uint64) (offer offload.Jobs, err error) {
	for {
		var removed, lacks bool
		c.catalog.Read(func(fleet *catalog.State) {
			offer, removed, lacks = fleet.OfferFor(fleet.Gateways[id]), fleet.Gateways[id].Removed, lacksJobs(fleet, id)
		})
		if removed {
			return offer, errRemoved
		}
		if !lacks {
			return offer, nil
		}
		err := c.attaching.await(ctx, struct{}{}, id, func(ids []uint64) error {
			return c.change(ctx, func(fleet *catalog.State) (*catalog.Event, error) {
				if lacking := needing(ids, func(id uint64) bool { return lacksJobs(fleet, id) }); len(lacking) > 0 {
					return &catalog.Event{Attached: lacking}, nil
				}
				return nil, nil
			})
		})
		if err != nil {
			return offer, err
		}
	}
}

func lacksJobs(fleet *catalog.State, id uint64) bool {
	gateway := fleet.Gateways[id]
	return !gateway.Removed && slices.ContainsFunc(fleet.Running.Jobs, func(job catalog.Job) bool {
		if gateway.Jobs[job.ID] != 0 {
			return false
		}
		_, runs := job.For(gateway)
		return runs
	})
}

// noteRuns records the versions that a gateway has moved on to, once the cloud has all that it made under earlier ones.
func (c *Cloud) noteRuns(ctx context.Context, id uint64, runs []offload.Run) error {
	for _, run := range runs {
		for !run.Behind {
			var isNew bool
			if c.catalog.Read(func(fleet *catalog.State) { isNew = movesOn(fleet, id, run.Version) }); !isNew {
				break
			}
			err := c.moving.await(ctx, run.Version, id, func(ids []uint64) error {
				return c.change(ctx, func(fleet *catalog.State) (*catalog.Event, error) {
					if moved, job := needing(ids, func(id uint64) bool { return movesOn(fleet, id, run.Version) }), fleet.Versions[run.Version]; len(moved) > 0 {
						return &catalog.Event{Ran: &catalog.Ran{Gateways: moved, Job: job.ID, Number: inForceUnder(fleet, job)}}, nil
					}
					return nil, nil
				})
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func movesOn(fleet *catalog.State, id, version uint64) bool {
	job := fleet.Versions[version]
	ran := fleet.Gateways[id].Jobs[job.ID]
	return ran != 0 && inForceUnder(fleet, job) > ran
}

// inForceUnder returns a version's number or, if it is on trial, that of the one which runs beside it.
func inForceUnder(fleet *catalog.State, job offload.Job) int {
	if job.Beside == "" {
		return job.Number
	}
	return lastBefore(fleet, job)
}
