package worker

import (
	"context"
	"maps"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/commits"
	"github.com/blinklist/blinklist/cloud/internal/outflow"
	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

// Holds reports whether a gateway or a query belongs to this partition. A feed belongs where its owner does.
func (s *State) Holds(id uint64) bool { return catalog.PartitionOf(id, s.Partitions) == s.Partition }

func (s *State) spread(v *view.View) {
	if view.Spreads(v.Query) && s.Partitions > 1 {
		v.Takes = s.Holds
	}
}

// Reported returns the views whose gateways' progress this partition speaks for.
func (s *State) Reported() map[offload.QueryID]*view.View {
	views := maps.Clone(s.Views)
	maps.DeleteFunc(views, func(id offload.QueryID, v *view.View) bool { return v.Repeated() && !s.Holds(uint64(id)) })
	return views
}

// divide follows the commit of a state whose catalog has more partitions than it has. That commit becomes
// the first of each new partition that takes some of this one's slots. Each then keeps what is its own.
func (w *Worker) divide(ctx context.Context) error {
	s := w.state
	for partition := s.Partition + s.Partitions; s.Partition == w.Partition && partition < s.catalog.Partitions; partition += s.Partitions {
		to, err := commits.Open(ctx, w.Store, partition, w.Framer)
		if err == nil {
			err = w.commits.CopyTo(ctx, to)
		}
		if err != nil {
			return err
		}
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	s.shed(w.Partition)
	return s.Err()
}

// shed makes the state that of one of the catalog's partitions.
func (s *State) shed(partition int) {
	isNew := partition != s.Partition
	s.Partition, s.Partitions, s.rebase = partition, s.catalog.Partitions, true
	for id, v := range s.Views {
		if s.spread(v); v.Takes != nil {
			v.Shed(isNew)
		} else if !s.Holds(uint64(id)) {
			delete(s.Views, id)
			s.cache.Drop(view.Prefix(id))
		}
	}
	for id := range s.Derived {
		if !s.Holds(uint64(id)) {
			delete(s.Derived, id)
			s.cache.Drop(view.Prefix(id))
		}
	}
	maps.DeleteFunc(s.Sinks, func(id offload.QueryID, _ *outflow.Queue) bool { return !s.Holds(uint64(id)) })
	s.shedReplies()
	if s.planLedgers(); isNew {
		clear(s.Sources)
		s.Requests, s.Rejects = nil, rejects.List{}
	}
}
