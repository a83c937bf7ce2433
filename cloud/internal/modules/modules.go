// Package modules keeps the jobs' WebAssembly modules, packed, in a stream of their own, each under a subject. The catalog
// says which there are. Every node reads one into memory before it takes in the event that lists it, so whatever
// plans a job finds its modules with no I/O.
package modules

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/binaries"
	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/internal/sandbox"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/statecodec"
)

// StreamName is that of the store.
const StreamName = "modules"

// Store is safe for concurrent use.
type Store struct {
	Stream streamlog.Stream
	Framer *statecodec.Framer

	mutex sync.Mutex
	// packed has each that the catalog lists. It is nil for one that the stream lacks.
	packed map[string][]byte
}

func (s *Store) binaries() *binaries.Store {
	return &binaries.Store{Stream: s.Stream, Framer: s.Framer}
}

// Put stores a module, which the catalog has yet to list.
func (s *Store) Put(ctx context.Context, hash string, packed []byte, now time.Time, id uint64) (catalog.Module, error) {
	stored, err := s.binaries().Put(ctx, packed, now, id)
	return catalog.Module{Hash: hash, Subject: stored.Subject, Size: len(packed)}, err
}

// Prepare follows an event before the node's catalog does. A module that is not all there should be deleted by a later one.
func (s *Store) Prepare(ctx context.Context, e catalog.Event) error {
	var packed []byte
	if m := e.StoredModule; m != nil {
		var err error
		if packed, err = s.binaries().ReadAll(ctx, m.Subject, m.Size); err != nil && !errors.Is(err, binaries.ErrGone) {
			return fmt.Errorf("the module %s: %w", m.Hash, err)
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.packed == nil {
		s.packed = map[string][]byte{}
	}
	if e.StoredModule != nil {
		s.packed[e.StoredModule.Hash] = packed
	}
	for _, hash := range e.DeletedModules {
		delete(s.packed, hash)
	}
	return nil
}

// Packed returns nil for a module that the cloud doesn't hold.
func (s *Store) Packed(hash string) []byte {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.packed[hash]
}

// Bind gives plug-ins their modules. One whose module has been deleted rejects its rows, and says so.
func (s *Store) Bind(all []*plugins.Plugin) error {
	for _, p := range all {
		s.mutex.Lock()
		packed, listed := s.packed[p.Hash]
		s.mutex.Unlock()
		if !listed {
			continue
		}
		if packed == nil {
			return fmt.Errorf("%w: the store lacks the module %s", statecodec.ErrCorrupt, p.Hash)
		}
		m, err := plugins.Unpack(p.Hash, packed)
		if err != nil {
			return fmt.Errorf("the module %s: %w", p.Hash, err)
		}
		p.Bind(m, sandbox.MaxInstances)
	}
	return nil
}

// Sweep deletes what the catalog doesn't list, unless it may be about to.
func (s *Store) Sweep(ctx context.Context, listed []catalog.Module, now time.Time) error {
	var kept []catalog.Release
	for _, m := range listed {
		kept = append(kept, catalog.Release{Subject: m.Subject})
	}
	_, err := s.binaries().Sweep(ctx, kept, now)
	return err
}
