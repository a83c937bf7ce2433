package commits

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/keyring"
)

const minCachedBytes = 64 << 10

// Cache keeps one partition's chunks on a node's own disk, so that the node can take the task up
// without fetching them. Each is named by its hash and checked when it is read, so nothing is synced,
// and no failure matters. A nil Cache holds nothing.
type Cache struct {
	Disk disk.FS
	Dir  string
	Keys *keyring.Ring
}

// fileName changes with the key, so that what another has encrypted is deleted like any chunk that is not needed.
func (c *Cache) fileName(of chunk) string { return c.Keys.Blind(fmt.Sprintf("%016x", of.Hash)) }

func (c *Cache) get(wanted chunk) []byte {
	if c == nil || wanted.Hash == 0 {
		return nil
	}
	frame, _ := c.Disk.Read(filepath.Join(c.Dir, c.fileName(wanted)), 0)
	if c.Keys.Current() != keyring.None {
		frame, _ = c.Keys.Open(nil, frame, nil)
	}
	if xxhash.Sum64(frame) == wanted.Hash {
		return frame
	}
	return nil
}

func (c *Cache) put(added chunk, frame []byte) {
	if c == nil || added.Hash == 0 || c.Disk.MkdirAll(c.Dir) != nil {
		return
	}
	path := filepath.Join(c.Dir, c.fileName(added))
	if c.Keys.Current() != keyring.None {
		frame = c.Keys.Seal(bytes.Clone(frame), 0, nil)
	}
	if file, err := c.Disk.Create(path); err == nil {
		if _, err = file.Write(frame); file.Close() != nil || err != nil {
			_ = c.Disk.Remove(path)
		}
	}
}

// keepOnly deletes the chunks that a commit doesn't name. It returns those that it lacks, and the count of those that it has.
func (c *Cache) keepOnly(commit record) (lacking map[string]chunk, held int) {
	if c == nil {
		return nil, 0
	}
	lacking = map[string]chunk{}
	for _, l := range commit.Layers {
		for _, named := range l.Chunks {
			if named.Hash != 0 {
				lacking[c.fileName(named)] = named
			}
		}
	}
	files, _ := c.Disk.List(c.Dir)
	for _, file := range files {
		if _, named := lacking[file.Name]; named {
			delete(lacking, file.Name)
			held++
		} else {
			_ = c.Disk.Remove(filepath.Join(c.Dir, file.Name))
		}
	}
	return lacking, held
}

// Empty reports whether the cache has no chunks.
func (c *Cache) Empty() bool {
	files, _ := c.Disk.List(c.Dir)
	return len(files) == 0
}

// Cached rids the cache of what the commit doesn't name, and returns the share of the commit that it
// has, from 0 to 1. With fill, it first fetches the rest.
func (c *Store) Cached(ctx context.Context, fill bool) float64 {
	lacking, held := c.Cache.keepOnly(c.record)
	if fill && len(lacking) > 0 {
		for _, wanted := range lacking {
			if _, err := c.fetch(ctx, wanted); err != nil { // a new base may have replaced it
				break
			}
		}
		lacking, held = c.Cache.keepOnly(c.record)
	}
	return float64(held) / float64(max(1, held+len(lacking)))
}
