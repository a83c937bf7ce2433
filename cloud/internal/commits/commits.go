// Package commits stores a view task's state in its own stream: immutable chunks, and then one record
// that names them, appended with a compare-and-set. Readers follow only those records, so a writer
// that has been overtaken changes nothing.
package commits

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	chunkSubject  = "chunks"
	commitSubject = "commits"
	chunkBytes    = 512 << 10
	// A new base is written once the changes outweigh the old one, or are this many.
	maxChanges    = 1000
	minRebaseSize = 4 << 20
)

var (
	chunkFormat  = statecodec.Format{Kind: 'K', Version: 1, MaxBytes: chunkBytes}
	commitFormat = statecodec.Format{Kind: 'R', Version: 1, MaxBytes: 16 << 20}
)

// StreamName returns that of a partition's state.
func StreamName(partition int) string {
	if partition == 0 {
		return "state"
	}
	return fmt.Sprint("state", partition)
}

// Store is one writer's or reader's place in a stream of commits.
type Store struct {
	// Cache may be nil.
	Cache *Cache

	stream   streamlog.Stream
	framer   *statecodec.Framer
	sequence uint64 // of the last commit record
	record   record
}

// record lists a whole snapshot and the changes to it since.
type record struct {
	// Input is the last record of the main intake stream that they hold.
	Input  uint64  `json:"input"`
	Layers []layer `json:"layers"`
}

// Open finds a partition's last commit.
func Open(ctx context.Context, log streamlog.Log, partition int, framer *statecodec.Framer) (*Store, error) {
	stream, err := log.Stream(ctx, StreamName(partition))
	if err != nil {
		return nil, err
	}
	c := &Store{stream: stream, framer: framer}
	return c, c.Refresh(ctx)
}

// Refresh goes to the last commit.
func (c *Store) Refresh(ctx context.Context) error {
	last, err := c.stream.Last(ctx, commitSubject)
	if c.sequence, c.record = 0, (record{}); err != nil || last.Sequence == 0 {
		return err
	}
	return c.goTo(last)
}

func (c *Store) goTo(last streamlog.Record) error {
	c.sequence, c.record = last.Sequence, record{}
	data, _, err := c.framer.Read(last.Data, commitFormat)
	if err == nil {
		err = json.Unmarshal(data, &c.record)
	}
	if err != nil {
		return fmt.Errorf("commit %d: %w", last.Sequence, err)
	}
	return nil
}

// Input returns how far the commit has come in the main intake stream.
func (c *Store) Input() uint64 { return c.record.Input }

// AwaitFirst returns once there is a commit. It need not be at the last one then.
func (c *Store) AwaitFirst(ctx context.Context) error {
	if c.sequence > 0 {
		return nil
	}
	errFound := errors.New("found")
	err := c.stream.Follow(ctx, 0, func(next streamlog.Record) error {
		if next.Subject != commitSubject {
			return nil
		}
		// A replica may show a record that the leader has yet to, and no other need follow it.
		return cmp.Or(c.goTo(next), errFound)
	})
	if errors.Is(err, errFound) {
		return nil
	}
	return err
}

// Fence repeats the last commit, after which no earlier writer can add one.
func (c *Store) Fence(ctx context.Context) error {
	for {
		if err := c.write(ctx, c.record); !errors.Is(err, streamlog.ErrConflict) {
			return err
		}
		if err := c.Refresh(ctx); err != nil {
			return err
		}
	}
}

func (c *Store) write(ctx context.Context, next record) error {
	data, _ := json.Marshal(next) // integers only
	sequence, err := c.stream.Append(ctx, commitSubject, c.framer.Append(nil, commitFormat, data), c.sequence)
	if err == nil {
		c.sequence, c.record = sequence, next
	}
	return err
}

// Load shows each the value of every key in the commit, those of the newest layer first.
func (c *Store) Load(ctx context.Context, each func(key string, value []byte) error) (err error) {
	seen := map[[16]byte]bool{} // by hash, as the keys of the changes may be many and long
	for i := len(c.record.Layers) - 1; i >= 0 && err == nil; i-- {
		err = c.readLayer(ctx, c.record.Layers[i], func(key string, value []byte) error {
			sum := sha256.Sum256([]byte(key))
			replaced := seen[[16]byte(sum[:])]
			if i > 0 {
				seen[[16]byte(sum[:])] = true
			}
			if replaced || len(value) == 0 {
				return nil
			}
			return each(key, value)
		})
	}
	return err
}

// LastBytes returns what the last commit wrote.
func (c *Store) LastBytes() int64 {
	if len(c.record.Layers) == 0 {
		return 0
	}
	return c.record.Layers[len(c.record.Layers)-1].Bytes
}

// WantsBase reports whether the next Save should hold everything.
func (c *Store) WantsBase() bool {
	if len(c.record.Layers) == 0 || len(c.record.Layers) > maxChanges {
		return true
	}
	changes := int64(0)
	for _, layer := range c.record.Layers[1:] {
		changes += layer.Bytes
	}
	return changes > max(c.record.Layers[0].Bytes, minRebaseSize)
}

// Save commits what write puts as the state after an input, unless write fails.
func (c *Store) Save(ctx context.Context, input uint64, base bool, write func(keyed.Put) error) error {
	w := &layerWriter{Store: c, ctx: ctx}
	if err := cmp.Or(write(w.put), w.finish()); err != nil {
		return err
	}
	next := record{Input: input, Layers: []layer{w.layer}}
	if !base {
		next.Layers = append(slices.Clip(c.record.Layers), w.layer)
	}
	return c.write(ctx, next)
}

// CopyTo makes the commit the first of another stream, unless that has one.
func (c *Store) CopyTo(ctx context.Context, to *Store) error {
	if to.sequence > 0 {
		return nil
	}
	err := to.Save(ctx, c.record.Input, true, func(put keyed.Put) error {
		return c.Load(ctx, func(key string, value []byte) error {
			put(key, value)
			return nil
		})
	})
	if errors.Is(err, streamlog.ErrConflict) {
		if err = to.Refresh(ctx); err == nil {
			return c.CopyTo(ctx, to)
		}
	}
	return err
}

// Trim deletes what the commit doesn't name. It follows the Save of a base.
func (c *Store) Trim(ctx context.Context) error {
	c.Cache.keepOnly(c.record)
	return c.stream.Trim(ctx, streamlog.AnySubject, c.record.Layers[0].Chunks[0].Sequence)
}

// Overtaken reports whether another writer has committed since.
func (c *Store) Overtaken(ctx context.Context) (bool, error) {
	last, err := c.stream.Last(ctx, commitSubject)
	return last.Sequence != c.sequence, err
}
