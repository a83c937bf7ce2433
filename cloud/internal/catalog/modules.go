package catalog

import (
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// rollbackVersions is how many of a job's latest versions keep their modules, to be gone back to.
	rollbackVersions = 10
	// moduleGrace outlasts any task that lags. requestSpan outlasts a request for history, and its answer.
	moduleGrace, requestSpan = 7 * 24 * time.Hour, 40 * 24 * time.Hour
)

// Module is a WebAssembly module that the cloud has stored.
type Module struct {
	Hash    string `json:"hash"`
	Subject string `json:"subject"`
	// Size is that of its packed form.
	Size int `json:"size"`
	// NeededAt is the last time at which something is known to need it.
	NeededAt int64 `json:"-"`
}

// neededModules has those of each job's latest versions, and of any whose rows may yet come or whose queries live on.
func (s *State) neededModules() map[string]bool {
	needed := map[string]bool{}
	for _, job := range s.Running.Jobs {
		oldest := min(len(s.Editions[job.Name])-rollbackVersions+1, job.InForce.Number)
		for _, gateway := range s.Gateways {
			if runs := gateway.Jobs[job.ID]; runs != 0 && !gateway.Removed {
				oldest = min(oldest, runs)
			}
		}
		for _, edition := range s.Editions[job.Name] {
			if edition.Number >= oldest || slices.ContainsFunc(job.Former, func(f Former) bool { return f.Number == edition.Number }) {
				for _, hash := range s.Versions[edition.Version].Modules {
					needed[hash] = true
				}
			}
		}
	}
	return needed
}

// noteModules comes before an event, as that may end their need.
func (s *State) noteModules(e Event) {
	if len(s.Modules) > 0 && (e.Applied != nil || e.RemovedJob != "" || e.Expired != nil || e.Ran != nil || e.RemovedGateway != 0 || e.Invited != nil && e.Invited.Replaces != 0) {
		for hash := range s.neededModules() {
			s.need(hash, e.At)
		}
	}
	if e.Requested != nil {
		for _, hash := range s.Versions[e.Requested.Version].Modules {
			s.need(hash, e.At+requestSpan.Microseconds())
		}
	}
	if m := e.StoredModule; m != nil {
		s.Modules[m.Hash] = Module{m.Hash, m.Subject, m.Size, e.At}
	}
	for _, hash := range e.DeletedModules {
		delete(s.Modules, hash)
	}
}

func (s *State) need(hash string, until int64) {
	if m, stored := s.Modules[hash]; stored {
		m.NeededAt = max(m.NeededAt, until)
		s.Modules[hash] = m
	}
}

// ListModules returns them in the order of their hashes.
func (s *State) ListModules() []Module {
	return slices.SortedFunc(maps.Values(s.Modules), func(a, b Module) int { return strings.Compare(a.Hash, b.Hash) })
}

// SpareModules returns those that nothing has needed for a while.
func (s *State) SpareModules(now int64) (hashes []string) {
	needed := s.neededModules()
	for hash, m := range s.Modules {
		if !needed[hash] && now-m.NeededAt >= moduleGrace.Microseconds() {
			hashes = append(hashes, hash)
		}
	}
	slices.Sort(hashes)
	return hashes
}
