package prefix

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/blinklist/blinklist/internal/streamlog"
)

// patience is how long received bytes stay unsaved. A segment that takes less costs no write.
const patience = 2 * time.Second

// Keeper saves what one connection receives in one lane.
type Keeper struct {
	store   *Store
	subject string
	ctx     context.Context

	// turn is held to use the stream, and guards the fields up to the mutex.
	turn  chan struct{}
	after uint64
	// last is the subject's last record, as far as is known.
	last uint64
	// saved is the prefix that ends in last, and pieces how many records it takes.
	saved  []byte
	pieces int

	mutex   sync.Mutex
	unsaved []byte // the whole prefix, or nil if it has not grown
	timer   *time.Timer
}

func (k *Keeper) load(ctx context.Context) ([]byte, error) {
	record, err := k.store.stream.Last(ctx, k.subject)
	k.last = record.Sequence
	var pieces [][]byte
	for err == nil && record.Sequence > 0 && len(pieces) < maxPieces {
		var p piece
		if p, err = k.store.decode(record); err != nil || p.after != k.after {
			break
		}
		if pieces = append(pieces, p.bytes); p.before == 0 {
			slices.Reverse(pieces)
			k.saved, k.pieces = slices.Concat(pieces...), len(pieces)
			break
		}
		record, err = k.store.stream.Get(ctx, p.before)
	}
	return k.saved, err
}

// Start must come before Grow and Drop, whose writes end with ctx. stop saves what is left.
func (k *Keeper) Start(ctx context.Context) (stop func()) {
	k.ctx = ctx
	k.store.register(k, true)
	return func() {
		k.save()
		k.store.register(k, false)
	}
}

// Grow takes all that has come of the next segment. The bytes must never change.
func (k *Keeper) Grow(received []byte) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.unsaved = received; k.timer == nil {
		k.timer = time.AfterFunc(patience, k.save)
	}
}

// Hold puts off saving a segment that has come whole. If the log is slow, that would only make it slower.
func (k *Keeper) Hold() {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.timer != nil {
		k.timer.Stop()
	}
}

// Drop deletes the prefix. The next will be that of the segment after a number.
func (k *Keeper) Drop(after uint64) {
	k.turn <- struct{}{}
	defer func() { <-k.turn }()
	k.takeUnsaved()
	k.after, k.saved, k.pieces = after, nil, 0
	if k.last > 0 && k.store.stream.Trim(k.ctx, k.subject, k.last+1) == nil {
		k.last = 0
	}
}

func (k *Keeper) takeUnsaved() (received []byte) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.timer != nil {
		k.timer.Stop()
	}
	received, k.unsaved, k.timer = k.unsaved, nil, nil
	return received
}

func (k *Keeper) save() {
	k.turn <- struct{}{}
	defer func() { <-k.turn }()
	received := k.takeUnsaved()
	if received == nil {
		return
	}
	if err := k.write(received); err != nil {
		if k.saved, k.pieces = nil, 0; k.ctx.Err() == nil {
			k.store.log.Warn("the start of a segment could not be kept", "error", err)
		}
	}
}

// write adds the new bytes to the stored prefix where it can, and otherwise replaces it.
func (k *Keeper) write(received []byte) error {
	if k.pieces > 0 && k.pieces < maxPieces && bytes.HasPrefix(received, k.saved) {
		last, err := k.store.append(k.ctx, k.subject, piece{k.after, k.last, received[len(k.saved):]}, k.last)
		if err == nil {
			k.last, k.saved, k.pieces = last, received, k.pieces+1
		}
		if !errors.Is(err, streamlog.ErrConflict) {
			return err
		}
	}
	last, err := k.store.append(k.ctx, k.subject, piece{after: k.after, bytes: received}, streamlog.Anywhere)
	if err != nil {
		return err
	}
	k.last, k.saved, k.pieces = last, received, 1
	return k.store.stream.Trim(k.ctx, k.subject, last)
}
