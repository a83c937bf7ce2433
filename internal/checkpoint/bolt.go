package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.etcd.io/bbolt"

	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/keyring"
	"github.com/blinklist/blinklist/statecodec"
)

// bbolt checksums only its meta pages. So each value is a frame, and the bucket's sequence number
// holds the XOR of the hashes of its keys, which shows a key that was changed or lost.
//
// A name may hold data, such as a device's. So an encrypted value has its name inside, and its key is that name blinded.
var bucketName = []byte("state")

type bolt struct {
	db     *bbolt.DB
	framer *statecodec.Framer
	// former has the keys of the values that were stored under another encryption key than the current one.
	former map[string]string
	// panicked says that bbolt may still hold its locks.
	panicked bool
}

// OpenBolt is the Opener for real disks.
func OpenBolt(path string, framer *statecodec.Framer) (Store, statecodec.Snapshot, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := create(path); err != nil {
			return nil, nil, err
		}
	}
	store, state := &bolt{framer: framer, former: map[string]string{}}, statecodec.Snapshot{}
	err := store.guarded(func() (err error) {
		if store.db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second}); err != nil {
			return blameFile(err)
		}
		return store.db.View(func(tx *bbolt.Tx) error { return store.load(tx, state) })
	})
	if err != nil {
		if store.db != nil {
			_ = store.Close()
		}
		return nil, nil, err
	}
	return store, state, nil
}

// blameFile takes every error but the operating system's for damage.
func blameFile(err error) error {
	if _, system := errors.AsType[syscall.Errno](err); err == nil || system {
		return err
	}
	return fmt.Errorf("%w: %w", statecodec.ErrCorrupt, err)
}

// create builds the file under another name, as a power cut during its creation can corrupt it.
func create(path string) error {
	_ = os.Remove(path + ".new")
	db, err := bbolt.Open(path+".new", 0o600, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		_, err := tx.CreateBucket(bucketName)
		return err
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	if err := os.Rename(path+".new", path); err != nil {
		return err
	}
	return disk.OS{}.Sync(filepath.Dir(path))
}

// guarded turns the panics and memory faults with which bbolt meets a corrupt page into an error.
func (b *bolt) guarded(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			b.panicked, err = true, fmt.Errorf("%w: %v", statecodec.ErrCorrupt, cause)
		}
	}()
	return use()
}

func (b *bolt) load(tx *bbolt.Tx, into statecodec.Snapshot) error {
	bucket := tx.Bucket(bucketName)
	if bucket == nil {
		return fmt.Errorf("%w: the checkpoint holds no state", statecodec.ErrCorrupt)
	}
	keys := bucket.Sequence()
	err := bucket.ForEach(func(key, frame []byte) error {
		value, _, err := b.framer.Read(frame, valueFormat)
		if err != nil {
			return err
		}
		name := string(key)
		id, _, _ := statecodec.KeyOf(frame) // it has been read
		if id != keyring.None {
			r := statecodec.NewReader(value)
			name = r.Text()
			value, err = value[len(value)-r.Left():], r.Err()
		}
		if id != b.framer.Keys().Current() {
			b.former[name] = string(key)
		}
		into[name] = slices.Clone(value)
		keys ^= xxhash.Sum64(key)
		return err
	})
	if err == nil && keys != 0 {
		return fmt.Errorf("%w: the checkpoint's keys fail their checksum", statecodec.ErrCorrupt)
	}
	return err
}

func (b *bolt) Save(change statecodec.Snapshot) error {
	return b.guarded(func() error {
		return b.db.Update(func(tx *bbolt.Tx) error {
			bucket := tx.Bucket(bucketName)
			keys := bucket.Sequence()
			put := func(key, frame []byte) error {
				if present := bucket.Get(key) != nil; present != (frame != nil) {
					keys ^= xxhash.Sum64(key)
				}
				if err := bucket.Delete(key); err != nil || frame == nil {
					return err
				}
				return bucket.Put(key, frame)
			}
			for name, value := range change {
				if key, found := b.former[name]; found {
					if err := put([]byte(key), nil); err != nil {
						return err
					}
				}
				if err := put([]byte(b.framer.Keys().Blind(name)), b.frame(name, value)); err != nil {
					return err
				}
			}
			return bucket.SetSequence(keys)
		})
	})
}

// frame returns nil for a value that deletes.
func (b *bolt) frame(name string, value []byte) []byte {
	if len(value) == 0 {
		return nil
	}
	if b.framer.Keys().Current() != keyring.None {
		var w statecodec.Writer
		w.Text(name)
		value = append(w.Data, value...)
	}
	return b.framer.Append(nil, valueFormat, value)
}

func (b *bolt) Close() error {
	if b.panicked {
		go func() { _ = b.db.Close() }() // it may never return, and the file is about to be replaced
		return nil
	}
	return b.db.Close()
}
