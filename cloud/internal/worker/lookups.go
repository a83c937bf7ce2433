package worker

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/lookup"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	tablePrefix = "table/"
	// unusedTableLife lets a table come before the job that needs it.
	unusedTableLife = int64(10 * time.Minute / time.Microsecond)
)

// Table is the present version of a lookup table that is cached whole. It has no Data before the first.
type Table struct {
	offload.Table
	Rows        int   `json:"rows"`
	MemoryBytes int   `json:"memory_bytes"`
	ChangedAt   int64 `json:"changed_at"`
	// Next is what has come of the next version, last at HeardAt.
	Next    offload.TablePiece `json:"next"`
	HeardAt int64              `json:"heard_at"`
}

// lookups is the part of a State for lookup tables.
type lookups struct {
	tables  map[uint64]*Table
	unsaved map[uint64]bool
	// plans has, by job, those with lookups that some view still runs. The last is the job's present one.
	plans  map[string][]*plan.Job
	framer statecodec.Framer
}

// Table returns a table, which is the zero Table if nothing of it has come.
func (s *State) Table(id uint64) Table {
	if t := s.lookups.tables[id]; t != nil {
		return *t
	}
	return Table{}
}

// Waiting returns up to so many distinct keys that rows wait for in a lookup.
func (s *State) Waiting(id uint64, most int) []string {
	keys := map[string]bool{}
	for _, v := range s.Derived {
		for key := range v.Waiting(id) {
			if len(keys) == most {
				break
			}
			keys[key] = true
		}
	}
	return slices.Collect(maps.Keys(keys))
}

// CountWaiting returns how many keys rows wait for in a lookup. A key counts in each place where it waits.
func (s *State) CountWaiting(id uint64) (keys int64) {
	for _, v := range s.Derived {
		for range v.Waiting(id) {
			keys++
		}
	}
	return keys
}

// Offer returns the jobs that the views are of.
func (s *State) Offer() offload.Jobs { return s.catalog.Offer }

// Lookups returns those of one of the Offer's jobs. The rows of their tables are the worker's alone.
func (s *State) Lookups(job string) []*plan.Lookup {
	plans := s.lookups.plans[job]
	if len(plans) == 0 { // it can't be planned, which stops the cloud
		return nil
	}
	return plans[len(plans)-1].Lookups
}

func (s *State) takeLooked(l *Looked) {
	if l.Keys != nil {
		for _, id := range slices.Sorted(maps.Keys(s.Derived)) {
			s.Derived[id].Answer(l.ID, l.Keys, l.Answers, s.At)
		}
		return
	}
	t := s.Table(l.ID)
	if l.Piece.Offset == 0 {
		t.Next = offload.TablePiece{Version: l.Piece.Version}
	}
	if t.Next.Version != l.Piece.Version || len(t.Next.Data) != l.Piece.Offset {
		return // another writer came between, and this one finds that its version isn't there
	}
	t.ID, t.HeardAt, t.Next.Data, s.lookups.unsaved[l.ID] = l.ID, s.At, append(t.Next.Data, l.Piece.Data...), true
	if s.lookups.tables[l.ID] = &t; len(t.Next.Data) < l.Size {
		return
	}
	t.Table = offload.Table{ID: l.ID, Version: t.Next.Version, Size: l.Size, Data: t.Next.Data}
	t.Rows, t.MemoryBytes, t.ChangedAt, t.Next = l.Rows, l.MemoryBytes, s.At, offload.TablePiece{}
	for _, job := range s.catalog.Offer.Jobs {
		if slices.Contains(job.Tables, l.ID) {
			s.fillLookups(job.Name)
		}
	}
}

// notePlan follows the planning of a job's views.
func (s *State) notePlan(planned *plan.Job) {
	running := map[*plan.Query]bool{}
	for _, v := range s.Views {
		running[v.Query] = true
	}
	unused := func(job *plan.Job) bool {
		return job.Lookups == nil || !slices.ContainsFunc(job.Queries, func(q *plan.Query) bool { return running[q] })
	}
	s.lookups.plans[planned.Name] = append(slices.DeleteFunc(s.lookups.plans[planned.Name], unused), planned)
	s.fillLookups(planned.Name)
}

// fillLookups gives all the plans of a job the present rows of its tables.
func (s *State) fillLookups(job string) {
	plans := slices.Clone(s.lookups.plans[job])
	for _, planned := range s.planned {
		if planned.Name == job {
			plans = append(plans, planned.Job.Job)
		}
	}
	s.fill(job, plans...)
}

// fill goes by a table's name, as an earlier version of the job may have declared other columns.
// A table that the job no longer has stays empty: no view that reads it is left.
func (s *State) fill(job string, plans ...*plan.Job) {
	known := s.lookups.plans[job]
	if known == nil {
		return
	}
	for _, present := range known[len(known)-1].Lookups {
		data := s.Table(present.ID).Data
		if data == nil { // it is fetched by key, or the state is still being loaded
			continue
		}
		snapshot, err := lookup.Decode(&s.lookups.framer, data, present.Table.Columns)
		if err != nil {
			s.reject(0, rejects.Damage, job+"."+present.Table.Name, nil, fmt.Sprintf("the cloud finds no rows in it until it is read again: %v", err))
			continue
		}
		for _, planned := range plans {
			for _, l := range planned.Lookups {
				if l.Whole != nil && l.Table.Name == present.Table.Name {
					l.Whole.Set(snapshot)
				}
			}
		}
	}
}

func (s *State) expireTables() {
	maps.DeleteFunc(s.lookups.plans, func(job string, _ []*plan.Job) bool { return s.catalog.Jobs[job].Text == "" })
	for id, t := range s.lookups.tables {
		used := slices.ContainsFunc(s.catalog.Offer.Jobs, func(job offload.Job) bool { return slices.Contains(job.Tables, id) })
		if !used && t.HeardAt+unusedTableLife <= s.At {
			delete(s.lookups.tables, id)
			s.rebase = true
		}
	}
}

func (s *State) saveTables(into statecodec.Snapshot, everything bool) {
	for id, t := range s.lookups.tables {
		if everything || s.lookups.unsaved[id] {
			into.Put(fmt.Sprintf("%s%x", tablePrefix, id), t)
		}
	}
	clear(s.lookups.unsaved)
}

func (s *State) loadTables(from statecodec.Snapshot) error {
	for key := range from {
		if strings.HasPrefix(key, tablePrefix) {
			t := &Table{}
			if err := from.Get(key, t); err != nil {
				return err
			}
			s.lookups.tables[t.ID] = t
		}
	}
	for job := range s.lookups.plans {
		s.fillLookups(job)
	}
	return nil
}
