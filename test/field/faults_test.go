package field

import (
	"context"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/blinklist/blinklist/internal/checkpoint"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/gauge"
	"github.com/blinklist/blinklist/statecodec"
)

// faults are those of a gateway's hardware that its stand-ins lack.
type faults struct {
	identityFails atomic.Bool
	// skew is how far the gateway's own clock is from the true time.
	skew        atomic.Int64
	refuseDials atomic.Bool
	// deaf swallows what the broker sends, and keeps the connection open.
	deaf atomic.Bool
	// stall is how long the next fsync takes.
	stall atomic.Int64
	// unreadable is the path of a file that gives I/O errors.
	unreadable atomic.Value
	// unwritable makes the checkpoint report damage at each save, until its file is replaced.
	unwritable atomic.Bool
	// renaming, if set, sees each file that is about to be renamed, and may fail that.
	renaming func(path string) error
	// reading is what the gauges show, if not a machine at rest.
	reading atomic.Pointer[gauge.Reading]
	// stepCost is the CPU time of each measured step of the work, and cpu their sum.
	stepCost, cpu atomic.Int64
}

func (f *faults) readGauge() gauge.Reading {
	if reading := f.reading.Load(); reading != nil {
		return *reading
	}
	return gauge.Reading{Cores: 4, Spare: 4, DiskFree: -1}
}

func (f *faults) threadCPU() time.Duration { return time.Duration(f.cpu.Add(f.stepCost.Load())) }

type faultyDisk struct {
	disk.FS
	*faults
}

func (d faultyDisk) Read(path string, offset int64) ([]byte, error) {
	data, err := d.FS.Read(path, offset)
	if err == nil && d.unreadable.Load() == path {
		return nil, syscall.EIO
	}
	return data, err
}

func (d faultyDisk) Create(path string) (disk.File, error) {
	if d.identityFails.Load() && strings.Contains(path, "identity") {
		return nil, syscall.ENOSPC
	}
	file, err := d.FS.Create(path)
	return slowFile{file, d.faults}, err
}

func (d faultyDisk) Rename(from, to string) error {
	if d.renaming != nil {
		if err := d.renaming(from); err != nil {
			return err
		}
	}
	return d.FS.Rename(from, to)
}

type slowFile struct {
	disk.File
	*faults
}

func (f slowFile) Sync() error {
	time.Sleep(time.Duration(f.stall.Swap(0)))
	return f.File.Sync()
}

func (g *gateway) openCheckpoints(path string, framer *statecodec.Framer) (checkpoint.Store, statecodec.Snapshot, error) {
	store, state, err := checkpoint.OnFS(g.disk)(path, framer)
	if len(state) == 0 {
		g.unwritable.Store(false)
	}
	return faultyStore{store, &g.faults}, state, err
}

type faultyStore struct {
	checkpoint.Store
	*faults
}

func (s faultyStore) Save(change statecodec.Snapshot) error {
	if s.unwritable.Load() {
		return statecodec.ErrCorrupt
	}
	return s.Store.Save(change)
}

func (g *gateway) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if g.refuseDials.Load() {
		return nil, syscall.ECONNREFUSED
	}
	if address == serviceAddress {
		return g.service.dial(), nil
	}
	conn, err := g.broker.Dial(ctx, network, address)
	if err == nil && g.tap != nil {
		conn = g.tap(conn)
	}
	return deafConn{conn, &g.faults}, err
}

type deafConn struct {
	net.Conn
	*faults
}

func (c deafConn) Read(buffer []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(buffer); err != nil || !c.deaf.Load() {
			return n, err
		}
	}
}
