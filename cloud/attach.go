package cloud

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/offload"
)

// attachedAtOnce fit in one event.
const attachedAtOnce = 10_000

// attaching lets all the gateways that wait for a new job share one change.
type attaching struct {
	turn    chan struct{}
	mutex   sync.Mutex
	waiting map[uint64]bool
}

// attach returns the jobs to offer a gateway, once their views wait for it.
func (c *Cloud) attach(ctx context.Context, id uint64) (offer offload.Jobs, err error) {
	for {
		var removed, lacks bool
		c.catalog.Read(func(fleet *catalog.State) {
			offer, removed, lacks = fleet.Offer, fleet.Gateways[id].Removed, lacksJobs(fleet, id)
		})
		if removed {
			return offer, errRemoved
		}
		if !lacks {
			return offer, nil
		}
		if err := c.attachWaiting(ctx, id); err != nil {
			return offer, err
		}
	}
}

func lacksJobs(fleet *catalog.State, id uint64) bool {
	gateway := fleet.Gateways[id]
	return !gateway.Removed && slices.ContainsFunc(fleet.Offer.Jobs, func(job offload.Job) bool { return !slices.Contains(gateway.Jobs, job.ID) })
}

// attachWaiting adds a gateway to those that wait. It attaches them all, unless another session has taken that one along.
func (c *Cloud) attachWaiting(ctx context.Context, id uint64) error {
	a := &c.attaching
	a.mutex.Lock()
	a.waiting[id] = true
	a.mutex.Unlock()
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		a.mutex.Lock()
		defer a.mutex.Unlock()
		delete(a.waiting, id)
		return context.Cause(ctx)
	}
	var ids []uint64
	if a.mutex.Lock(); a.waiting[id] {
		ids = slices.Sorted(maps.Keys(a.waiting))
		clear(a.waiting)
	}
	if a.mutex.Unlock(); ids == nil {
		return nil
	}
	return c.change(ctx, func(fleet *catalog.State) (*catalog.Event, error) {
		lacking := slices.DeleteFunc(slices.Clone(ids), func(id uint64) bool { return !lacksJobs(fleet, id) })
		if len(lacking) == 0 {
			return nil, nil
		}
		attached := catalog.Attached{Gateways: lacking[:min(len(lacking), attachedAtOnce)]}
		for _, job := range fleet.Offer.Jobs {
			attached.Jobs = append(attached.Jobs, job.ID)
		}
		return &catalog.Event{Attached: &attached}, nil
	})
}
