package hardware

import (
	"os"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/internal/disk"
)

// syncTime is that of an SD card.
const syncTime = 10 * time.Millisecond

// Mount is a disk.FS whose changes are steps, and end with its life.
type Mount struct {
	disk.FS
	disk *Disk
	life *Life
	// renamed is the last file that was replaced, until that is durable.
	renamed atomic.Pointer[string]
}

// Read implements disk.FS.
func (m *Mount) Read(path string, offset int64) ([]byte, error) {
	if m.disk.isBolt(path) {
		return disk.OS{}.Read(m.disk.boltPath, offset)
	}
	return m.FS.Read(path, offset)
}

// Create implements disk.FS.
func (m *Mount) Create(path string) (disk.File, error) {
	f := &file{mount: m, part: partOf(path)}
	err := m.life.durably("create", f.part, func() (err error) {
		f.File, err = m.FS.Create(path)
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Sync implements disk.FS.
func (m *Mount) Sync(path string) error {
	err := m.sync(partOf(path), func() error { return m.FS.Sync(path) })
	if renamed := m.renamed.Load(); err == nil && path == DataDir && renamed != nil {
		m.disk.noteReplaced(*renamed)
		m.renamed.CompareAndSwap(renamed, nil)
	}
	return err
}

// sync takes time, in which all else goes on.
func (m *Mount) sync(part string, sync func() error) error {
	time.Sleep(syncTime)
	return m.life.durably("fsync", part, sync)
}

// Rename implements disk.FS.
func (m *Mount) Rename(from, to string) error {
	return m.life.durably("rename", partOf(to), func() error {
		m.renamed.Store(&to)
		return m.FS.Rename(from, to)
	})
}

// Remove implements disk.FS.
func (m *Mount) Remove(path string) error {
	return m.life.durably("delete", partOf(path), func() error {
		if m.disk.isBolt(path) {
			return os.Remove(m.disk.boltPath)
		}
		return m.FS.Remove(path)
	})
}

type file struct {
	disk.File
	mount *Mount
	part  string
}

func (f *file) Write(data []byte) (n int, err error) {
	err = f.mount.life.durably("write", f.part, func() (err error) {
		n, err = f.File.Write(data)
		return err
	})
	return n, err
}

func (f *file) Sync() error {
	f.mount.disk.Used() // for the peak
	return f.mount.sync(f.part, f.File.Sync)
}

func (f *file) Truncate(size int64) error {
	return f.mount.life.durably("truncate", f.part, func() error { return f.File.Truncate(size) })
}
