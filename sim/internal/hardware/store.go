package hardware

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/internal/streamlog"
)

// appendTime is that of a synced write to an SSD.
const appendTime = time.Millisecond

var (
	errStoreFull   = errors.New("the store is full")
	errStoreUnsure = errors.New("the store did not confirm the write")
)

// Store is the cloud's storage.
type Store struct {
	// dir holds the real JetStream, or is "" for the stand-in.
	dir    string
	memory streamlog.Memory
	// full and unsure count the faults that are on.
	full, unsure atomic.Int32
}

// NewStore returns an empty store. With a dir, it is real JetStream in that folder.
func NewStore(dir string) *Store { return &Store{dir: dir} }

// Fill makes appends fail, until the result is called.
func (s *Store) Fill() (end func()) { return raise(&s.full) }

// FailSyncs makes appends take effect and yet report a failure, until the result is called.
func (s *Store) FailSyncs() (end func()) { return raise(&s.unsure) }

func raise(count *atomic.Int32) func() {
	count.Add(1)
	return func() { count.Add(-1) }
}

// Open returns the store as one life sees it.
func (s *Store) Open(life *Life, log *slog.Logger) (_ streamlog.Log, closeStore func(), err error) {
	if s.dir == "" {
		return mortalLog{&s.memory, s, life}, func() {}, nil
	}
	embedded, err := streamlog.Embed(s.dir, log)
	if err != nil {
		return nil, nil, err
	}
	return mortalLog{embedded, s, life}, embedded.Close, nil
}

type mortalLog struct {
	streamlog.Log
	store *Store
	life  *Life
}

func (l mortalLog) Stream(ctx context.Context, name string) (streamlog.Stream, error) {
	stream, err := l.Log.Stream(ctx, name)
	return mortalStream{stream, name, l.store, l.life}, err
}

type mortalStream struct {
	streamlog.Stream
	name  string
	store *Store
	life  *Life
}

func (s mortalStream) Append(ctx context.Context, subject string, data []byte, after uint64) (sequence uint64, err error) {
	time.Sleep(appendTime)
	err = s.life.durably("append", s.name, func() (err error) {
		if s.store.full.Load() > 0 {
			return errStoreFull
		}
		if sequence, err = s.Stream.Append(ctx, subject, data, after); err == nil && s.store.unsure.Load() > 0 {
			return errStoreUnsure
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return sequence, nil
}

func (s mortalStream) Trim(ctx context.Context, subject string, below uint64) error {
	return s.life.durably("trim", s.name, func() error { return s.Stream.Trim(ctx, subject, below) })
}
