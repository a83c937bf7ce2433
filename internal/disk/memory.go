package disk

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Memory is a file system that knows which of its bytes and names are durable.
type Memory struct {
	mutex          sync.Mutex
	names, durable map[string]*memoryFile
	writeErr       error
	syncErr        error
}

type memoryFile struct {
	fs     *Memory
	data   []byte
	synced int
	// unwritten are the ranges that a failed sync gave up. They can be read until the power is cut.
	unwritten [][2]int
}

// NewMemory returns an empty file system.
func NewMemory() *Memory {
	return &Memory{names: map[string]*memoryFile{}, durable: map[string]*memoryFile{}}
}

// Fail makes every later write and sync return these errors; nil lets them work again.
// A failing write leaves half of its bytes behind. As on Linux, what a failing sync should have
// written is never written, whatever later syncs say.
func (m *Memory) Fail(write, sync error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.writeErr, m.syncErr = write, sync
}

// CutPower returns what a reboot would find: of each file's n unsynced bytes, the first keep(n).
// m itself accepts no more writes.
func (m *Memory) CutPower(keep func(unsynced int) int) *Memory {
	return m.Tear(func(unsynced []byte) []byte { return unsynced[:keep(len(unsynced))] }, func(string) bool { return false })
}

// Tear is CutPower for a disk that writes in any order. Each file ends in what tear makes of a copy
// of its unsynced bytes, and a folder keeps its unsynced changes of names if written says so.
func (m *Memory) Tear(tear func(unsynced []byte) []byte, written func(dir string) bool) *Memory {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.writeErr, m.syncErr = syscall.EIO, syscall.EIO
	for _, path := range slices.Sorted(maps.Keys(m.names)) {
		if file := m.names[path]; m.durable[path] != file && written(filepath.Dir(path)) {
			m.syncNames(filepath.Dir(path))
		}
	}
	after := NewMemory()
	for _, path := range slices.Sorted(maps.Keys(m.durable)) {
		file := m.durable[path]
		data := slices.Clone(file.data)
		for _, hole := range file.unwritten {
			clear(data[hole[0]:hole[1]])
		}
		data = append(data[:file.synced], tear(data[file.synced:])...)
		after.names[path] = &memoryFile{fs: after, data: data, synced: len(data)}
	}
	after.durable = maps.Clone(after.names)
	return after
}

// Sizes returns the size of each file, by its path.
func (m *Memory) Sizes() map[string]int64 {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	sizes := make(map[string]int64, len(m.names))
	for path, file := range m.names {
		sizes[path] = int64(len(file.data))
	}
	return sizes
}

// Used returns the bytes of all files.
func (m *Memory) Used() (bytes int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, file := range m.names {
		bytes += int64(len(file.data))
	}
	return bytes
}

// Flip inverts one bit of a file, if it has that many.
func (m *Memory) Flip(path string, bit int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if file := m.names[path]; file != nil && bit/8 < int64(len(file.data)) {
		file.data[bit/8] ^= 1 << (bit % 8)
	}
}

// MkdirAll implements FS. Folders exist only as parts of names.
func (m *Memory) MkdirAll(string) error { return nil }

// Lock implements FS.
func (m *Memory) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

// List implements FS.
func (m *Memory) List(dir string) ([]Entry, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	var entries []Entry
	for path, file := range m.names {
		if filepath.Dir(path) == dir {
			entries = append(entries, Entry{filepath.Base(path), int64(len(file.data))})
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

// Read implements FS.
func (m *Memory) Read(path string, offset int64) ([]byte, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	file := m.names[path]
	if file == nil {
		return nil, fs.ErrNotExist
	}
	return slices.Clone(file.data[min(offset, int64(len(file.data))):]), nil
}

// Create implements FS.
func (m *Memory) Create(path string) (File, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.names[path] = &memoryFile{fs: m}
	return m.names[path], nil
}

// Sync implements FS.
func (m *Memory) Sync(path string) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if file := m.names[path]; file != nil {
		return file.sync()
	}
	if m.syncErr == nil {
		m.syncNames(path)
	}
	return m.syncErr
}

func (m *Memory) syncNames(dir string) {
	maps.DeleteFunc(m.durable, func(name string, _ *memoryFile) bool { return filepath.Dir(name) == dir })
	for name, file := range m.names {
		if filepath.Dir(name) == dir {
			m.durable[name] = file
		}
	}
}

// Rename implements FS.
func (m *Memory) Rename(from, to string) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.names[from] == nil {
		return fs.ErrNotExist
	}
	m.names[to] = m.names[from]
	delete(m.names, from)
	return nil
}

// Remove implements FS.
func (m *Memory) Remove(path string) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.names[path] == nil {
		return fs.ErrNotExist
	}
	delete(m.names, path)
	return nil
}

func (f *memoryFile) Write(data []byte) (int, error) {
	f.fs.mutex.Lock()
	defer f.fs.mutex.Unlock()
	if f.fs.writeErr != nil {
		data = data[:len(data)/2]
	}
	f.data = append(f.data, data...)
	return len(data), f.fs.writeErr
}

func (f *memoryFile) Sync() error {
	f.fs.mutex.Lock()
	defer f.fs.mutex.Unlock()
	return f.sync()
}

func (f *memoryFile) sync() error {
	if f.fs.syncErr != nil && f.synced < len(f.data) {
		f.unwritten = append(f.unwritten, [2]int{f.synced, len(f.data)})
	}
	f.synced = len(f.data)
	return f.fs.syncErr
}

func (f *memoryFile) Truncate(size int64) error {
	f.fs.mutex.Lock()
	defer f.fs.mutex.Unlock()
	if size > int64(len(f.data)) {
		return errors.ErrUnsupported
	}
	f.data, f.synced = f.data[:size], min(f.synced, int(size))
	for i, hole := range f.unwritten {
		f.unwritten[i] = [2]int{min(hole[0], int(size)), min(hole[1], int(size))}
	}
	return nil
}

func (f *memoryFile) Close() error { return nil }
