// Package modules keeps the jobs' WebAssembly modules, packed, in a stream of their own, each under a subject. The catalog
// says which there are. Every node reads one into memory before it takes in the event that lists it, so whatever
// plans a job finds its modules with no I/O.
package modules

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/internal/sandbox"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/statecodec"
)

// StreamName is that of the store.
const StreamName = "modules"

const (
	chunkBytes = 256 << 10
	// uploadLife is longer than any upload takes to reach the catalog.
	uploadLife    = time.Hour
	subjectFormat = "t%dx%d"
)

var chunkFormat = statecodec.Format{Kind: 'U', Version: 1, MaxBytes: chunkBytes, Plain: true}

// Store is safe for concurrent use.
type Store struct {
	Stream streamlog.Stream
	Framer *statecodec.Framer

	mutex sync.Mutex
	// packed has each that the catalog lists. It is nil for one that the stream lacks.
	packed map[string][]byte
}

// Put stores a module under a new subject, which names the time so that Sweep can tell what was abandoned.
func (s *Store) Put(ctx context.Context, hash string, packed []byte, now time.Time, id uint64) (stored catalog.Module, err error) {
	stored = catalog.Module{Hash: hash, Subject: fmt.Sprintf(subjectFormat, now.Unix(), id), Size: len(packed)}
	var last uint64
	for chunk := range slices.Chunk(packed, chunkBytes) {
		if last, err = s.Stream.Append(ctx, stored.Subject, s.Framer.Append(nil, chunkFormat, chunk), last); err != nil {
			break
		}
	}
	return stored, err
}

// Prepare follows an event before the node's catalog does. A module that is not all there should be deleted by a later one.
func (s *Store) Prepare(ctx context.Context, e catalog.Event) error {
	var packed []byte
	if m := e.StoredModule; m != nil {
		err := Records(ctx, s.Stream, *m, func(data []byte) error {
			chunk, _, err := s.Framer.Read(data, chunkFormat)
			packed = append(slices.Grow(packed, m.Size-min(m.Size, len(packed))), chunk...)
			return err
		})
		if errors.Is(err, ErrGone) {
			packed = nil
		} else if err != nil {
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

// ErrGone says that the stream lacks some of a module.
var ErrGone = errors.New("a module is gone")

// Records passes on those of a module, in order.
func Records(ctx context.Context, stream streamlog.Stream, m catalog.Module, each func(data []byte) error) error {
	var after uint64
	for left := m.Size; left > 0; left -= chunkBytes {
		record, err := stream.Next(ctx, m.Subject, after)
		if after = record.Sequence; err == nil && after == 0 {
			err = ErrGone
		}
		if err == nil {
			err = each(record.Data)
		}
		if err != nil {
			return err
		}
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
	subjects, err := s.Stream.Subjects(ctx)
	for i := 0; i < len(subjects) && err == nil; i++ {
		var began int64
		if _, bad := fmt.Sscanf(subjects[i], subjectFormat, &began, new(uint64)); bad != nil || now.Sub(time.Unix(began, 0)) < uploadLife ||
			slices.ContainsFunc(listed, func(m catalog.Module) bool { return m.Subject == subjects[i] }) {
			continue
		}
		var last streamlog.Record
		if last, err = s.Stream.Last(ctx, subjects[i]); err == nil {
			err = s.Stream.Trim(ctx, subjects[i], last.Sequence+1)
		}
	}
	return err
}
