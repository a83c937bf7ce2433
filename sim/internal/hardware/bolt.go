package hardware

import (
	"os"

	"github.com/blinklist/blinklist/internal/checkpoint"
	"github.com/blinklist/blinklist/statecodec"
)

const checkpointPath = DataDir + "/checkpoint.db"

// OpenCheckpoints is the mount's checkpoint.Opener.
func (m *Mount) OpenCheckpoints(path string, framer *statecodec.Framer) (checkpoint.Store, statecodec.Snapshot, error) {
	switch {
	case !m.disk.isBolt(path):
		return checkpoint.OnFS(m)(path, framer)
	case m.life.Dead():
		return nil, nil, errDead
	}
	store, state, err := checkpoint.OpenBolt(m.disk.boltPath, framer)
	if err != nil {
		return nil, nil, err
	}
	return boltStore{store, m}, state, nil
}

// boltStore is real bbolt. Its writes can't be torn, so a save is one operation.
type boltStore struct {
	checkpoint.Store
	mount *Mount
}

func (s boltStore) Save(change statecodec.Snapshot) error {
	return s.mount.life.durably("save", "checkpoint", func() error {
		if err := s.mount.disk.failure(); err != nil {
			return err
		}
		return s.Store.Save(change)
	})
}

func (d *Disk) isBolt(path string) bool { return d.boltPath != "" && path == checkpointPath }

func (d *Disk) boltBytes() int64 {
	if d.boltPath == "" {
		return 0
	}
	info, err := os.Stat(d.boltPath)
	if err != nil {
		return 0
	}
	return info.Size()
}

// flipBolt leaves the file as it is if it can't be changed, which only makes the run milder.
func (d *Disk) flipBolt(bit int64) {
	file, err := os.OpenFile(d.boltPath, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	var b [1]byte
	if _, err := file.ReadAt(b[:], bit/8); err == nil {
		b[0] ^= 1 << (bit % 8)
		_, _ = file.WriteAt(b[:], bit/8)
	}
}
