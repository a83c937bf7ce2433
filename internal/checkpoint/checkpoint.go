// Package checkpoint stores a gateway's state as named values that change atomically.
package checkpoint

import (
	"errors"
	"io/fs"
	"maps"

	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/statecodec"
)

// Store holds one checkpoint.
type Store interface {
	// Save applies a change durably, whole or not at all.
	Save(change statecodec.Snapshot) error
	Close() error
}

// Opener opens the store at path, or makes an empty one, and returns what it holds.
// Damage is an error that wraps statecodec.ErrCorrupt.
type Opener func(path string, framer *statecodec.Framer) (Store, statecodec.Snapshot, error)

var valueFormat = statecodec.Format{Kind: 'C', Version: 1, MaxBytes: 1 << 30}

// OnFS returns the stand-in for OpenBolt for simulated disks, which bbolt can't use.
// It rewrites one whole file at each save.
func OnFS(files disk.FS) Opener {
	return func(path string, framer *statecodec.Framer) (Store, statecodec.Snapshot, error) {
		store := &wholeFile{files: files, path: path, framer: framer, state: statecodec.Snapshot{}}
		data, err := files.Read(path, 0)
		if errors.Is(err, fs.ErrNotExist) {
			return store, statecodec.Snapshot{}, nil
		}
		if err == nil {
			data, _, err = framer.Read(data, valueFormat)
		}
		if err != nil {
			return nil, nil, err
		}
		r := statecodec.NewReader(data)
		store.state = r.Snapshot()
		return store, maps.Clone(store.state), r.Err()
	}
}

type wholeFile struct {
	files  disk.FS
	path   string
	framer *statecodec.Framer
	state  statecodec.Snapshot
}

func (f *wholeFile) Save(change statecodec.Snapshot) error {
	next := maps.Clone(f.state)
	next.Apply(change)
	var w statecodec.Writer
	w.Snapshot(next)
	if err := disk.Replace(f.files, f.path, f.framer.Append(nil, valueFormat, w.Data)); err != nil {
		return err
	}
	f.state = next
	return nil
}

func (f *wholeFile) Close() error { return nil }
