package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/finish"
	"github.com/blinklist/blinklist/cloud/internal/outflow"
	"github.com/blinklist/blinklist/cloud/internal/replies"
	"github.com/blinklist/blinklist/cloud/internal/spill"
	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/ledger"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// positionKey is the first of every layer, as it says which views the others are of.
	positionKey  = "position"
	senderPrefix = "sender/"
)

// save puts what has changed since the last call, or everything.
func (s *State) save(put keyed.Put, everything bool) error {
	first, kept, senders := statecodec.Snapshot{}, statecodec.Snapshot{}, maps.Keys(s.changedSenders)
	s.forgetTimes()
	first.Put(positionKey, s.position)
	if put(positionKey, first[positionKey]); everything {
		s.savedRejects, senders = nil, maps.Keys(s.Senders)
	}
	s.Rejects.Save(kept)
	small, digest := kept.Since(s.savedRejects)
	s.savedRejects = digest
	for id := range senders {
		small.Put(fmt.Sprintf("%s%x", senderPrefix, id), s.Senders[id])
	}
	clear(s.changedSenders)
	s.saveRequests(small, everything)
	s.saveTables(small, everything)
	s.saveSinks(small)
	s.saveSources(small)
	s.saveBundles(small, everything)
	for key, value := range small {
		put(key, value)
	}
	for _, v := range s.Views {
		v.Save(put, everything)
	}
	for _, v := range s.Derived {
		v.Save(put, everything)
	}
	for _, post := range s.Replies {
		post.Save(put, everything)
	}
	return s.Err()
}

// loadState restores the last commit. The views' values are evicted as they come, if need be.
func (w *Worker) loadState(ctx context.Context) (*State, error) {
	s, small := w.newState(), statecodec.Snapshot{}
	err := w.commits.Load(ctx, func(key string, value []byte) error {
		if key != positionKey {
			return s.restore(key, value, small)
		}
		if err := (statecodec.Snapshot{key: value}).Get(key, &s.position); err != nil {
			return err
		}
		events, err := w.Catalog.Events(ctx, 0, s.Catalog)
		for _, event := range events {
			s.catalog.Apply(event)
		}
		for _, job := range s.catalog.Jobs {
			if err == nil {
				_, err = s.planJob(job, s.At)
			}
		}
		return err
	})
	if err == nil {
		err = s.restored(small)
	}
	if err != nil {
		s.cache.Close()
	}
	return s, err
}

func (w *Worker) newState() *State {
	s := &State{
		Views: map[offload.QueryID]*view.View{}, Derived: map[offload.QueryID]*view.Derived{}, Senders: map[uint64]Sender{},
		Sinks: map[offload.QueryID]*outflow.Queue{}, Replies: map[offload.QueryID]*replies.Post{}, Sources: map[uint64]*Source{},
		position: position{Partitions: 1, Reached: map[offload.QueryID]int64{}, Cuts: map[offload.QueryID]int64{}, Transactions: map[string]ledger.Last{}},
		catalog:  catalog.NewState(), log: w.Log, tables: map[uint64]*Table{}, bundles: map[int][]byte{},
		cache: spill.New(w.Memory.Path, w.Memory.Keys), budget: w.Memory.Bytes,
		changedSenders: map[uint64]bool{}, changedTables: map[uint64]bool{}, changedBundles: map[int]bool{},
	}
	s.Plans = finish.NewPlans(finish.Sources{
		Formats: w.Formats, Bind: w.Bind, Version: s.Version, LedgerVersions: s.catalog.LedgerVersions,
		Table:   func(id uint64) []byte { return s.Table(id).Data },
		Damaged: func(table, reason string) { s.rejectOnce(0, rejects.Damage, table, nil, reason) },
	})
	return s
}

// restore gives a value to its view or its post, or else to small.
func (s *State) restore(key string, value []byte, small statecodec.Snapshot) (err error) {
	if id, ofPost := replies.QueryOf(key); ofPost {
		err = s.post(id).Restore(key, value)
		s.fit(len(key) + len(value))
		return errors.Join(err, s.Err())
	}
	rest, ofView := strings.CutPrefix(key, "view/")
	if !ofView {
		small[key] = value
		return nil
	}
	digits, rest, _ := strings.Cut(rest, "/")
	number, _ := strconv.ParseUint(digits, 16, 64)
	if v := s.Views[offload.QueryID(number)]; v != nil {
		err = v.Restore(rest, value)
	} else if v := s.Derived[offload.QueryID(number)]; v != nil {
		err = v.Restore(rest, value)
	}
	if err != nil {
		return fmt.Errorf("the state of the view %x: %w", number, err)
	}
	s.fit(len(key) + len(value))
	return s.Err()
}

// restored ends the calls of restore.
func (s *State) restored(small statecodec.Snapshot) error {
	for _, v := range s.Views {
		v.Restored()
	}
	for _, post := range s.Replies {
		post.Restored()
	}
	if err := errors.Join(s.loadSinks(small), s.loadSources(small), s.loadTables(small)); err != nil {
		return err
	}
	s.loadBundles(small)
	for _, v := range s.Views {
		// Parked parts are copied to new partitions, and only one of those may count them.
		if s.Partitions == s.catalog.Partitions {
			s.retryParked(v)
		}
	}
	for key := range small {
		if strings.HasPrefix(key, senderPrefix) {
			var sender Sender
			if err := small.Get(key, &sender); err != nil {
				return err
			}
			s.Senders[sender.ID] = sender
		}
	}
	err := errors.Join(s.Rejects.Load(small), s.loadRequests(small))
	kept := statecodec.Snapshot{}
	s.Rejects.Save(kept)
	_, s.savedRejects = kept.Since(nil)
	s.flushDerived()
	return errors.Join(err, s.Err())
}
