package edge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	checkpointInterval = time.Minute
	// maxReplayBytes bounds the time that a restart takes.
	maxReplayBytes = 64 << 20

	positionKey = "position"
)

// position says where a checkpoint stands.
type position struct {
	// Journal is the first record that the checkpoint doesn't include.
	Journal  uint64                     `json:"journal"`
	Outboxes [offload.Lanes]outboxState `json:"outboxes"`
}

// openCheckpoints takes a damaged store for empty, and says so in note. The file stays until the
// next checkpoint, so that a crash before the note is sealed doesn't hide the damage.
func (l *loop) openCheckpoints() (state statecodec.Snapshot, note string, err error) {
	path := l.path(checkpointFile)
	l.checkpoints, state, err = l.host.Checkpoints(path, l.stored)
	if errors.Is(err, statecodec.ErrCorrupt) || errors.Is(err, syscall.EIO) {
		note = fmt.Sprintf("the checkpoint was unreadable (%v), and %s. No reading is lost; "+
			"older rejects and the open windows of local alerts start from what the journal holds", err, l.keepAside(path))
		l.checkpoints, state, err = nil, statecodec.Snapshot{}, nil
	}
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", path, err)
	}
	_, l.saved = state.Since(nil)
	return state, note, nil
}

func (l *loop) replaceCheckpoints() (err error) {
	path := l.path(checkpointFile)
	if err := l.removeFile(path); err != nil {
		return err
	}
	l.saved = nil
	l.checkpoints, _, err = l.host.Checkpoints(path, l.stored)
	return err
}

// saveCheckpoint must follow a seal, with no message in between.
func (l *loop) saveCheckpoint(ctx context.Context) error {
	for _, t := range l.task.tables {
		state, _ := json.Marshal(t.tableState) // strings and integers only
		l.record(&entry{kind: entryTableState, subject: t.id, state: state})
	}
	if err := l.commit(ctx); err != nil {
		return err
	}
	state, next := l.task.snapshot(), l.journal.Next()
	at := position{Journal: next}
	for lane, o := range l.outboxes {
		at.Outboxes[lane] = o.state()
	}
	state.Put(positionKey, at)
	l.saveHistory(state, next)
	if err := l.persist(ctx, func() error { return l.store(state) }); err != nil {
		return err
	}
	l.savedAt, l.savedThrough, l.unsavedBytes, l.unsavedDiskBytes = time.Now(), next, 0, 0
	// The answer lets a busy source, too, forget deliveries that can't come again.
	for _, s := range l.sources {
		if err := l.sendProbe(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// store gives up a checkpoint file that turns out to be damaged; the next call writes a new one.
func (l *loop) store(state statecodec.Snapshot) error {
	if l.checkpoints == nil {
		if err := l.replaceCheckpoints(); err != nil {
			return err
		}
	}
	change, digest := state.Since(l.saved)
	err := l.checkpoints.Save(change)
	if err == nil {
		l.saved = digest
	} else if errors.Is(err, statecodec.ErrCorrupt) {
		_ = l.checkpoints.Close()
		l.checkpoints = nil
		l.noteDamage(fmt.Sprintf("the checkpoint is damaged (%v) and is written anew, with no loss; %s", err, l.keepAside(l.path(checkpointFile))))
	}
	return err
}
