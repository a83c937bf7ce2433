// Package spill holds, on the local disk, the state that the cloud has no memory for. It is a cache:
// the log has all of it, so it is never synced, and each start begins with an empty one.
//
// It is not in bbolt, which trusts its file: damage there hides keys, or crashes the process.
package spill

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/blinklist/blinklist/internal/keyring"
)

// maxPendingBytes bounds the writes that wait in memory.
const maxPendingBytes = 1 << 20

// ErrFailed is in every failure of a cache. A new cache may work.
var ErrFailed = errors.New("the state that doesn't fit in memory can't be kept")

// Cache is an ordered map of values that are not empty. Several goroutines may use it.
// After a failure it gives nothing, and Err says why: whatever has used it since is wrong.
type Cache struct {
	mutex sync.Mutex
	pages pages
	// pending are the writes that the pages lack. An empty value deletes its key.
	pending      map[string][]byte
	pendingBytes int
	err          error
}

// New returns an empty cache, which makes its file when it first needs one.
func New(path string, keys *keyring.Ring) *Cache {
	return &Cache{pages: pages{file: file{path: path, keys: keys, reserve: reserveBytes}}, pending: map[string][]byte{}}
}

// Err returns the first failure.
func (c *Cache) Err() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.err
}

// check gives the file's room back at once after a failure: the log may share the disk, and the next
// cache is filled before this one is closed.
func (c *Cache) check(err error) {
	if err == nil || c.err != nil {
		return
	}
	advice := "free some space there, or raise --state-memory"
	if errors.Is(err, errDamaged) {
		advice = "nothing is lost, but check that disk"
	}
	c.err = fmt.Errorf("%w in %s: %w; %s", ErrFailed, c.pages.file.path, err, advice)
	c.pages.file.remove()
	c.pages.index.Clear()
	clear(c.pending)
}

// Put stores a value, and keeps none of its memory. An empty one deletes the key.
func (c *Cache) Put(key string, value []byte) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.err != nil {
		return
	}
	c.pending[key] = bytes.Clone(value)
	if c.pendingBytes += len(key) + len(value); c.pendingBytes >= maxPendingBytes {
		c.flush()
	}
}

// Flush writes what waits in memory, so that Err says whether there is room for it.
func (c *Cache) Flush() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.flush()
}

func (c *Cache) flush() {
	if len(c.pending) > 0 {
		c.check(c.pages.update(c.pending))
		c.pending, c.pendingBytes = map[string][]byte{}, 0 // a cleared map is as slow to visit as a full one
	}
}

// Get returns a key's value, or nil.
func (c *Cache) Get(key string) []byte {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	value, waits := c.pending[key]
	if !waits {
		entries, err := c.pages.from(key, c.pages.scratch[:])
		if c.check(err); len(entries) > 0 {
			if first, stored, _ := cutEntry(entries); string(first) == key {
				value = stored
			}
		}
	}
	return append([]byte(nil), value...)
}

// Range yields, in order, what follows a prefix in each key that has it, and its value, until yield
// returns false. Yield may use the cache.
func (c *Cache) Range(prefix string, yield func(rest string, value []byte) bool) {
	for from := prefix; ; {
		entries, next := c.page(from)
		for len(entries) > 0 {
			var key, value []byte
			key, value, entries = cutEntry(entries)
			if rest, has := strings.CutPrefix(string(key), prefix); !has || !yield(rest, bytes.Clone(value)) {
				return
			}
		}
		if from = next; next == "" || !strings.HasPrefix(next, prefix) {
			return
		}
	}
}

func (c *Cache) page(from string) (entries []byte, next string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.flush()
	entries, err := c.pages.from(from, nil)
	c.check(err)
	return entries, c.pages.next(from)
}

// Drop deletes every key with a prefix.
func (c *Cache) Drop(prefix string) {
	c.Range(prefix, func(rest string, _ []byte) bool {
		c.Put(prefix+rest, nil)
		return true
	})
}

// Close deletes the file.
func (c *Cache) Close() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.check(errors.New("it is closed"))
}
