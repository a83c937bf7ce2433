package hardware

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/blinklist/blinklist/internal/disk"
)

// DataDir is a gateway's data folder.
const DataDir = "/data"

// Disk is a gateway's storage.
type Disk struct {
	// boltPath is the real file that holds the checkpoint, or "" if that is simulated too.
	boltPath string

	mutex  sync.Mutex
	random *rand.Rand
	files  *disk.Memory
	// full and failing count the faults that are on.
	full, failing int
	peak          int64
	// flipped has the files that were damaged, and not replaced since.
	flipped map[string]bool
}

// NewDisk returns an empty disk. With a boltPath, its checkpoint is real bbolt in that file.
func NewDisk(random *rand.Rand, boltPath string) *Disk {
	return &Disk{boltPath: boltPath, random: random, files: disk.NewMemory(), flipped: map[string]bool{}}
}

// partOf names the part of the data folder that a path is in.
func partOf(path string) string {
	name := strings.TrimPrefix(path, DataDir+"/")
	for _, part := range []string{"journal", "outbox", "offered", "checkpoint"} {
		if strings.HasPrefix(name, part) {
			return part
		}
	}
	return "documents"
}

// Fill makes writes fail, until the result is called.
func (d *Disk) Fill() (end func()) { return d.fault(&d.full) }

// FailSyncs makes syncs fail, until the result is called.
func (d *Disk) FailSyncs() (end func()) { return d.fault(&d.failing) }

func (d *Disk) fault(count *int) func() {
	add := func(n int) {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		*count += n
		d.files.Fail(d.failures())
	}
	add(1)
	return func() { add(-1) }
}

func (d *Disk) failures() (write, sync error) {
	if d.full > 0 {
		write = syscall.ENOSPC
	}
	if d.failing > 0 {
		sync = syscall.EIO
	}
	return write, sync
}

// failure returns what a write or a sync would fail with now.
func (d *Disk) failure() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	write, sync := d.failures()
	return errors.Join(write, sync)
}

// CutPower forgets or tears what was not synced. The process must be dead.
func (d *Disk) CutPower() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.files = d.files.Tear(d.tear, func(string) bool { return d.random.IntN(2) == 0 })
	d.files.Fail(d.failures())
}

// tear leaves nothing, everything, a start, or the full length with a stretch that was never written.
func (d *Disk) tear(unsynced []byte) []byte {
	at := d.random.IntN(len(unsynced) + 1)
	switch d.random.IntN(5) {
	case 0:
		return nil
	case 1:
		return unsynced[:at]
	case 2:
		clear(unsynced[at:])
	case 3:
		clear(unsynced[:at])
	}
	return unsynced
}

// Flip is a bit that was inverted.
type Flip struct {
	Path string
	Byte int64
}

func (f Flip) String() string {
	if f.Path == "" {
		return "there was no such file"
	}
	return fmt.Sprintf("byte %d of %s", f.Byte, strings.TrimPrefix(f.Path, DataDir+"/"))
}

// FlipBit damages a file in a part of the data folder, or in any if that is "". Half of the time it
// aims at the end of the newest, as most of a log is history that nothing depends on. It spares a
// document's only intact copy, without which a gateway must join again.
func (d *Disk) FlipBit(part string) Flip {
	const recentBytes = 4 << 10
	d.mutex.Lock()
	defer d.mutex.Unlock()
	sizes := d.files.Sizes()
	sizes[checkpointPath] += d.boltBytes()
	maps.DeleteFunc(sizes, func(path string, size int64) bool {
		isLastCopy := d.flipped[path+".copy"] || strings.HasSuffix(path, ".copy") && d.flipped[strings.TrimSuffix(path, ".copy")]
		return size == 0 || part != "" && partOf(path) != part || isLastCopy
	})
	paths := slices.Sorted(maps.Keys(sizes))
	if len(paths) == 0 {
		return Flip{}
	}
	path := paths[d.random.IntN(len(paths))]
	at := d.random.Int64N(sizes[path])
	if strings.HasSuffix(path, ".log") && d.random.IntN(2) == 0 {
		folder := path[:strings.LastIndexByte(path, '/')+1]
		for _, later := range paths {
			if strings.HasPrefix(later, folder) && strings.HasSuffix(later, ".log") {
				path = later
			}
		}
		at = sizes[path] - 1 - d.random.Int64N(min(sizes[path], recentBytes))
	}
	if bit := at*8 + d.random.Int64N(8); d.isBolt(path) {
		d.flipBolt(bit)
	} else {
		d.files.Flip(path, bit)
	}
	d.flipped[path] = true
	return Flip{path, at}
}

func (d *Disk) noteReplaced(path string) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	delete(d.flipped, path)
}

// Used returns the bytes that the files take now, and the most that they have taken at any sync.
func (d *Disk) Used() (now, peak int64) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	now = d.files.Used() + d.boltBytes()
	d.peak = max(d.peak, now)
	return now, d.peak
}

// Mount returns the disk as one life sees it.
func (d *Disk) Mount(life *Life) *Mount {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return &Mount{FS: d.files, disk: d, life: life}
}
