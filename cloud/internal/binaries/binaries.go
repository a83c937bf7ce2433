// Package binaries keeps packed binaries, the agent's releases or jobs' modules, in a stream, each under a subject.
// The catalog says which there are.
package binaries

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	chunkBytes = 256 << 10
	// cachedChunks are shared by all of a node's gateways.
	cachedChunks = 128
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
	cache map[chunkKey][]byte
}

type chunkKey struct {
	subject  string
	sequence uint64
}

// Put stores a binary under a new subject, which names the time so that Sweep can tell what was abandoned.
func (s *Store) Put(ctx context.Context, packed []byte, now time.Time, id uint64) (stored catalog.Release, err error) {
	stored.Subject = fmt.Sprintf(subjectFormat, now.Unix(), id)
	var last uint64
	for chunk := range slices.Chunk(packed, chunkBytes) {
		if last, err = s.Stream.Append(ctx, stored.Subject, s.Framer.Append(nil, chunkFormat, chunk), last); err != nil {
			return stored, errors.Join(err, s.Delete(ctx, stored.Subject))
		}
		stored.Chunks = append(stored.Chunks, last)
	}
	return stored, nil
}

// Read returns a binary's bytes from an offset within it to the end of that chunk. They must not be changed.
func (s *Store) Read(ctx context.Context, r catalog.Release, offset int64) ([]byte, error) {
	key := chunkKey{r.Subject, r.Chunks[offset/chunkBytes]}
	s.mutex.Lock()
	chunk := s.cache[key]
	s.mutex.Unlock()
	if chunk == nil {
		record, err := s.Stream.Get(ctx, key.sequence)
		if err == nil {
			chunk, _, err = s.Framer.Read(record.Data, chunkFormat)
		}
		if err == nil && (record.Subject != r.Subject || int64(len(chunk)) <= offset%chunkBytes) {
			err = errors.New("a record is not the release's")
		}
		if err != nil {
			return nil, err
		}
		s.remember(key, chunk)
	}
	return chunk[offset%chunkBytes:], nil
}

// remember evicts at random, since a fleet reads all chunks alike.
func (s *Store) remember(key chunkKey, chunk []byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.cache == nil {
		s.cache = map[chunkKey][]byte{}
	}
	for other := range s.cache {
		if len(s.cache) < cachedChunks {
			break
		}
		delete(s.cache, other)
	}
	s.cache[key] = chunk
}

// Delete frees a binary's room.
func (s *Store) Delete(ctx context.Context, subject string) error {
	last, err := s.Stream.Last(ctx, subject)
	if err != nil || last.Sequence == 0 {
		return err
	}
	return s.Stream.Trim(ctx, subject, last.Sequence+1)
}

// Sweep deletes what a node that died in an upload or a removal has left. It returns the subjects of the listed
// releases that it doesn't have, as after a restore.
func (s *Store) Sweep(ctx context.Context, listed []catalog.Release, now time.Time) (missing []string, err error) {
	subjects, err := s.Stream.Subjects(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range listed {
		if i := slices.Index(subjects, r.Subject); i >= 0 {
			subjects = slices.Delete(subjects, i, i+1)
		} else {
			missing = append(missing, r.Subject)
		}
	}
	for _, subject := range subjects {
		var began int64
		if _, bad := fmt.Sscanf(subject, subjectFormat, &began, new(uint64)); bad == nil && now.Sub(time.Unix(began, 0)) > uploadLife {
			err = errors.Join(err, s.Delete(ctx, subject))
		}
	}
	return missing, err
}
