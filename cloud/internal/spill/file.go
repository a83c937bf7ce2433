package spill

import (
	"errors"
	"fmt"
	"io"
	"math/bits"
	"os"
	"slices"
	"syscall"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/internal/keyring"
)

const (
	minExtentBytes = 512
	// reserveBytes of the disk are left for the log, so that gateways can go on delivering.
	reserveBytes = 64 << 20
	// growthBytes is how much the file grows between two looks at the disk.
	growthBytes = 1 << 20
)

var errDamaged = errors.New("it is damaged")

// extent is where some bytes are. It is only ever in memory, so nothing that the file says is taken
// on trust: a lost or misplaced write shows as surely as a flipped bit.
type extent struct {
	offset int64
	// size is before any encryption, and sum after it.
	size int
	sum  uint64
}

// file holds nothing but extents, and is made by the first write.
type file struct {
	path   string
	handle *os.File
	keys   *keyring.Ring
	// The file may grow from end to allowed, and still leave the reserve.
	end, allowed, reserve int64
	// free has the offsets of released extents, by their room.
	free map[int64][]int64
}

// room is a power of two, so that a released extent soon fits another.
func room(size int) int64 { return 1 << bits.Len(uint(max(size, minExtentBytes)-1)) }

func (f *file) encrypts() bool { return f.keys.Current() != keyring.None }

// stored returns the bytes that an extent has in the file.
func (f *file) stored(e extent) int {
	if f.encrypts() {
		return e.size + keyring.Overhead
	}
	return e.size
}

func (f *file) write(data []byte) (e extent, err error) {
	if f.handle == nil {
		_ = os.Remove(f.path) // an earlier cache may still read it; OpenFile reports what matters
		if f.handle, err = os.OpenFile(f.path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return e, err
		}
		f.free = map[int64][]int64{}
	}
	if e = (extent{offset: f.end, size: len(data)}); f.encrypts() {
		data = f.keys.Seal(append(make([]byte, 0, f.stored(e)), data...), 0, nil)
	}
	e.sum = xxhash.Sum64(data)
	if free := f.free[room(len(data))]; len(free) > 0 {
		e.offset, f.free[room(len(data))] = free[len(free)-1], free[:len(free)-1]
	} else if err := f.grow(room(len(data))); err != nil {
		return e, err
	}
	_, err = f.handle.WriteAt(data, e.offset)
	return e, err
}

func (f *file) grow(bytes int64) error {
	if f.end += bytes; f.end <= f.allowed {
		return nil
	}
	f.allowed = f.end + growthBytes
	var disk syscall.Statfs_t
	if syscall.Fstatfs(int(f.handle.Fd()), &disk) != nil || disk.Blocks == 0 { // the write will tell
		return nil
	}
	if disk.Bavail*uint64(disk.Bsize) < uint64(f.reserve+bytes+growthBytes) {
		return fmt.Errorf("the disk's last %d MiB are kept for the log", f.reserve>>20)
	}
	return nil
}

// read returns exactly what was written, in buffer if that has room.
func (f *file) read(e extent, buffer []byte) ([]byte, error) {
	if e.size == 0 {
		return nil, nil
	}
	var text []byte
	if f.encrypts() {
		text, buffer = buffer[:0], nil
	}
	data := slices.Grow(buffer[:0], f.stored(e))[:f.stored(e)]
	if _, err := f.handle.ReadAt(data, e.offset); errors.Is(err, io.EOF) || err == nil && xxhash.Sum64(data) != e.sum {
		return nil, errDamaged
	} else if err != nil {
		return nil, err
	} else if !f.encrypts() {
		return data, nil
	}
	text, err := f.keys.Open(text, data, nil)
	if err != nil {
		return nil, errDamaged
	}
	return text, nil
}

func (f *file) release(e extent) {
	size := room(f.stored(e))
	f.free[size] = append(f.free[size], e.offset)
}

func (f *file) remove() {
	if f.handle != nil {
		own, _ := f.handle.Stat()
		_ = f.handle.Close() // nothing in it is needed
		// A later cache may have taken the path.
		if present, _ := os.Stat(f.path); own == nil || os.SameFile(own, present) {
			_ = os.Remove(f.path)
		}
		f.handle, f.free = nil, nil
	}
}
