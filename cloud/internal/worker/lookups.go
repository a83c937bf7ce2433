package worker

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/intake"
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

// Table returns a table, which is the zero Table if nothing of it has come.
func (s *State) Table(id uint64) Table {
	if t := s.tables[id]; t != nil {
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

// Jobs returns those that the views are of.
func (s *State) Jobs() catalog.Running { return s.catalog.Running }

func (s *State) takeLooked(l *intake.Looked) {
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
	t.ID, t.HeardAt, t.Next.Data, s.changedTables[l.ID] = l.ID, s.At, append(t.Next.Data, l.Piece.Data...), true
	if s.tables[l.ID] = &t; len(t.Next.Data) < l.Size {
		return
	}
	t.Table = offload.Table{ID: l.ID, Version: t.Next.Version, Size: l.Size, Data: t.Next.Data}
	t.Rows, t.MemoryBytes, t.ChangedAt, t.Next = l.Rows, l.MemoryBytes, s.At, offload.TablePiece{}
	for _, job := range s.catalog.Running.Jobs {
		if slices.Contains(job.Needs, l.ID) {
			s.Plans.Fill(job.Name)
		}
	}
}

func (s *State) expireTables() {
	for id, t := range s.tables {
		used := slices.ContainsFunc(s.catalog.Running.Jobs, func(job catalog.Job) bool { return slices.Contains(job.Needs, id) })
		if !used && t.HeardAt+unusedTableLife <= s.At {
			delete(s.tables, id)
			s.rebase = true
		}
	}
}

func (s *State) saveTables(into statecodec.Snapshot, everything bool) {
	for id, t := range s.tables {
		if everything || s.changedTables[id] {
			into.Put(fmt.Sprintf("%s%x", tablePrefix, id), t)
		}
	}
	clear(s.changedTables)
}

func (s *State) loadTables(from statecodec.Snapshot) error {
	for key := range from {
		if strings.HasPrefix(key, tablePrefix) {
			t := &Table{}
			if err := from.Get(key, t); err != nil {
				return err
			}
			s.tables[t.ID] = t
		}
	}
	for job := range s.catalog.Jobs {
		s.Plans.Fill(job)
	}
	return nil
}
