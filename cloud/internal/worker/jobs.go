package worker

import (
	"cmp"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/finish"
	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/internal/history"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
)

// applyEvent moves the state's catalog on by one event, and the views with it.
func (s *State) applyEvent(e catalog.Event) error {
	var replaced catalog.Job
	var ran []uint64
	if e.Applied != nil {
		replaced = s.catalog.Jobs[e.Applied.Name]
		ran = s.gatewaysOf(replaced.ID)
	}
	vacates := s.isReplacement(e.Invited)
	s.catalog.Apply(e)
	s.Catalog = s.catalog.Sequence
	if err := s.applyToRequests(e); err != nil {
		return err
	}
	switch {
	case vacates:
		s.vacate(e.Invited.Replaces, e.At)
	case e.Attached != nil:
		s.fillVacancies(e.Attached, e.At)
		for _, v := range s.Views {
			s.admit(v, e.Attached, e.At)
		}
	case e.Ran != nil:
		s.leaveFormer(*e.Ran, e.At)
	case e.RemovedGateway != 0:
		s.fillVacancies([]uint64{e.RemovedGateway}, e.At)
		for _, v := range s.Views {
			v.Remove(e.RemovedGateway, e.At)
		}
	case e.RemovedJob != "":
		s.Plans.Remove(e.RemovedJob)
		s.dropViews(e.At)
		delete(s.Transactions, e.RemovedJob)
		s.planLedgers()
		s.planSources(e.RemovedJob, nil, e.At)
	case e.Expired != nil:
		_, err := s.planJob(s.catalog.Jobs[e.Expired.Job], e.At)
		return err
	case e.Applied != nil:
		return s.applyJob(*e.Applied, replaced, ran, e.At)
	}
	return nil
}

func (s *State) gatewaysOf(job uint64) (ids []uint64) {
	for id, gateway := range s.catalog.Gateways {
		if !gateway.Removed && gateway.Jobs[job] != 0 {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// admit has a view wait for those of some gateways that run its job.
func (s *State) admit(v *view.View, gateways []uint64, now int64) {
	if s.Plans.Queries[v.ID].Former != 0 || v.Query.Source.IsReadByCloud() {
		return
	}
	job := s.catalog.Jobs[v.Job].ID
	for _, id := range gateways {
		if gateway := s.catalog.Gateways[id]; gateway.Jobs[job] != 0 && !gateway.Removed {
			isNew := !v.HasMember(id)
			s.join(v, id, now)
			v.Rejoin(id, now)
			if newest, ok := s.Senders[id].Consumed[consumedKey(job, v.Query.Source.Name)]; ok && isNew {
				v.Predate(id, newest)
			}
		}
	}
}

func (s *State) leaveFormer(ran catalog.Ran, now int64) {
	for id, v := range s.Views {
		if former := s.Plans.Queries[id].Former; former != 0 && former < ran.Number && s.catalog.Jobs[v.Job].ID == ran.Job {
			for _, gateway := range ran.Gateways {
				v.Release(gateway, now)
			}
		}
	}
}

// applyJob follows the catalog. ran has the gateways that had the job before.
func (s *State) applyJob(applied catalog.Applied, replaced catalog.Job, ran []uint64, now int64) error {
	reached, before := s.reachedByTable(applied.Name), maps.Clone(s.Plans.Queries)
	job := s.catalog.Jobs[applied.Name]
	versions, err := s.Plans.Apply(job)
	if err != nil {
		return err
	}
	for id, query := range s.Plans.Queries {
		was, existed := before[id]
		cut, known := cutOf(query.Query, reached)
		switch {
		case !existed && known:
			s.noteStart(id, cut, before)
		case existed && was.Former == 0 && query.Former != 0:
			if known {
				s.Cuts[id] = cut
			}
			s.retireSink(id, now, applied.Former.Retention)
		}
	}
	created := s.planViews(versions, now)
	// A new view waits for every gateway that runs its job, even one that is offline now.
	runs := s.gatewaysOf(job.ID)
	for _, v := range created {
		s.admit(v, runs, now)
		// History from before a breaking change may not be readable, and would pass for empty.
		broken := applied.Schemas[v.Query.Source.Name].Breaking
		if start, has := s.Starts[v.ID]; has && v.Query.CatchesUp() && !broken && !v.Query.Backfill && !v.Query.Source.IsReadByCloud() {
			v.AwaitCatchUps(start)
		}
	}
	s.startLedgerReaders(created, now)
	s.inheritVacancies(job, created, now)
	left := slices.DeleteFunc(ran, func(id uint64) bool { _, stays := slices.BinarySearch(runs, id); return stays })
	for _, v := range s.Views {
		for i := 0; i < len(left) && v.Job == job.Name; i++ {
			v.Remove(left[i], now)
		}
	}
	if s.planSources(job.Name, created, now); replaced.ID == job.ID {
		s.followBackfills(replaced.Job, job.Job)
	}
	return nil
}

// reachedByTable returns the highest watermark of each of a job's tables that a query follows the watermarks of.
func (s *State) reachedByTable(job string) map[string]int64 {
	reached := map[string]int64{}
	for id, query := range s.Plans.Queries {
		if query.Job != job || query.Former != 0 || query.Window == nil || query.Kind != plan.View {
			continue
		}
		mark, heard := s.Reached[id]
		if !heard {
			mark = -history.Forever
		}
		if other, known := reached[query.Source.Name]; !known || mark > other {
			reached[query.Source.Name] = mark
		}
	}
	return reached
}

// cutOf returns the event time at which a query begins or ends, by the slowest of its tables.
func cutOf(query *plan.Query, reached map[string]int64) (cut int64, known bool) {
	for _, part := range cmp.Or(query.Owner, query).GatewayParts() {
		if mark, has := reached[part.Source.Name]; has && (!known || mark < cut) {
			cut, known = mark, true
		}
	}
	return cut, known
}

// noteStart has a new query begin where the last whole window of its predecessor ends, as its own may be shorter.
func (s *State) noteStart(id offload.QueryID, cut int64, before map[offload.QueryID]finish.Query) {
	if s.Starts == nil {
		s.Starts = map[offload.QueryID]int64{}
	}
	if s.Starts[id] = cut; cut <= -history.Forever {
		return
	}
	s.noteReached(id, cut) // for the next version, if no gateway reports before that
	query := s.Plans.Queries[id]
	for _, was := range before {
		if was.Job == query.Job && was.Shown == query.Shown && was.Former == 0 && was.Window != nil && was.SumsUpWindows() {
			s.Starts[id] = min(s.Starts[id], was.Window.EndAtOrBefore(cut))
		}
	}
}

// noteReached follows each watermark, in every partition alike.
func (s *State) noteReached(id offload.QueryID, mark int64) {
	if was, heard := s.Reached[id]; (!heard || mark > was) && view.IsBelievable(mark, s.At) && s.Plans.Queries[id].Query != nil {
		s.Reached[id] = mark
	}
}

// planJob makes the views those of a job as the catalog has it.
func (s *State) planJob(job catalog.Job, now int64) (created []*view.View, err error) {
	versions, err := s.Plans.Apply(job)
	if err != nil {
		return nil, err
	}
	return s.planViews(versions, now), nil
}

// planViews drops the views that have no plan any more, and makes those that belong to this partition and don't exist yet.
func (s *State) planViews(versions []finish.Version, now int64) (created []*view.View) {
	s.dropViews(now)
	for _, version := range versions {
		for id, query := range version.Queries() {
			if s.Views[id] == nil && query.Kind == plan.View && query.Graph == nil && (view.Spreads(query) || s.Holds(uint64(id))) {
				s.Views[id] = view.New(id, version.Plan, query)
				s.spread(s.Views[id])
				created = append(created, s.Views[id])
			}
			if v := s.Views[id]; v != nil {
				v.Name, v.Settings = s.Plans.Queries[id].Shown, version.Plan.Settings
				v.SetPriority(query.Priority)
			}
		}
		s.planDerived(version)
	}
	s.limitReplies(versions[len(versions)-1])
	s.planLedgers()
	return created
}

func (s *State) dropViews(now int64) {
	gone := func(id offload.QueryID) bool { return s.Plans.Queries[id].Query == nil }
	for id := range s.Views {
		if gone(id) {
			delete(s.Views, id)
			s.cache.Drop(view.Prefix(id))
			s.rebase = true
		}
	}
	for id, v := range s.Derived {
		if gone(id) {
			delete(s.Derived, id)
			s.retireSink(id, now, v.Settings.Retention)
			s.retireSink(lateQueue(id), now, v.Settings.Retention)
			s.cache.Drop(view.Prefix(id))
		}
	}
}

// forgetTimes drops what the position has of queries that are gone.
func (s *State) forgetTimes() {
	for _, times := range []map[offload.QueryID]int64{s.Reached, s.Starts, s.Cuts} {
		maps.DeleteFunc(times, func(id offload.QueryID, _ int64) bool { return s.Plans.Queries[id].Query == nil })
	}
}
