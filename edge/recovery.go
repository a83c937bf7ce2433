package edge

import (
	"errors"
	"fmt"
	"time"

	"github.com/blinklist/blinklist/edge/internal/filelog"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// recoverLoop rebuilds the state of the last commit: the checkpoint, and the journal after it.
func recoverLoop(g *Gateway) (*loop, error) {
	l := &loop{Gateway: g, events: make(chan sourceEvent), stopConnectors: func() {}, savedAt: time.Now(), limits: g.settings()}
	l.sealedAt[offload.Bulk], l.sealedAt[offload.Priority] = l.savedAt, l.savedAt
	l.closedAt = l.sealedAt
	g.trimCopies()
	var damage []string
	var stored *offload.Jobs
	if err := g.loadDocument(jobsFile, &stored); errors.Is(err, statecodec.ErrCorrupt) {
		damage = append(damage, fmt.Sprintf("the stored jobs are unreadable, and none runs until the cloud sends them again: %v", err))
	} else if err != nil {
		return nil, err
	} else if stored != nil {
		l.jobs, l.holdsJobs = *stored, true
		g.inbox.keep(stored.Tables)
	}

	state, note, err := l.openCheckpoints()
	if err != nil {
		return nil, err
	}
	if note != "" {
		damage = append(damage, note)
	}
	if err := l.restore(state, append(damage, g.mended...)); err != nil {
		if l.checkpoints != nil {
			_ = l.checkpoints.Close()
		}
		return nil, err
	}
	l.publish()
	return l, nil
}

func (l *loop) restore(state statecodec.Snapshot, damage []string) error {
	var at position
	if err := state.Get(positionKey, &at); err != nil {
		return err
	}
	if err := errors.Join(l.rejects.Load(state), l.buildTask(state, at.Journal), l.loadHistory(state)); err != nil {
		return err
	}
	for _, note := range damage {
		l.noteDamage(note)
	}
	for lane := range offload.Lane(offload.Lanes) {
		if err := l.openLane(lane, at.Outboxes[lane]); err != nil {
			return err
		}
	}
	var err error
	l.journal.boot = l.clock.boot
	if l.journal.Log, err = l.openLog(journalDir, journalFormat, journalFileBytes, "its messages were not acknowledged, and come again"); err != nil {
		return err
	}
	l.journal.SkipTo(max(at.Journal, l.outboxes[offload.Bulk].Sealed, l.outboxes[offload.Priority].Sealed))
	var sealed [offload.Lanes]uint64
	for _, lane := range taskLanes {
		sealed[lane] = l.outboxes[lane].Sealed
	}
	if l.savedThrough = at.Journal; at.Journal == 0 {
		// The replay may reach back to other jobs, in which a view had no priority.
		sealed[offload.Priority] = max(sealed[offload.Priority], sealed[offload.Bulk])
		for _, t := range l.task.tables {
			for _, view := range t.views {
				view.Lane = view.otherLane() // it may have rows there still
			}
		}
		if l.savedThrough, err = l.findTableStates(sealed[offload.Bulk]); err != nil {
			return err
		}
	}
	return l.replay(l.savedThrough, sealed)
}

// findTableStates returns where to replay from without a checkpoint: a file before the last copy
// of the tables' states, so that redeliveries are recognised too. All before that is mere history.
func (l *loop) findTableStates(sealed uint64) (uint64, error) {
	files := l.journal.Extents()
	for i := len(files) - 1; i > 0; i-- {
		found := false
		for reader := l.journal.Reader(files[i].First); files[i].First <= sealed && !found; {
			record, more, err := reader.Next()
			if err != nil {
				return 0, err
			}
			if !more || record.Number >= files[i].Next {
				break
			}
			_ = readEntries(record.Data, func(e *entry) { found = found || e.kind == entryTableState }) // the replay reports errors
		}
		if found {
			return files[i-1].First, nil
		}
	}
	return 1, nil
}

func (l *loop) openLane(lane offload.Lane, saved outboxState) error {
	// Small files, as a file that has been offered in part can't be folded.
	fileBytes := int64(256 << 10)
	if lane == offload.Priority {
		fileBytes = foldPriorityFromBytes / 2
	}
	segments, err := l.openLog(laneDir(outboxDir, lane), outboxFormat, fileBytes, "nothing is lost, as its segments are made again from the journal")
	if err != nil {
		return err
	}
	marks, tail, err := filelog.Open(filelog.Config{
		FS: l.host.Disk, Dir: l.path(laneDir(offeredDir, lane)), Format: offeredFormat, Framer: l.stored, FileBytes: 16 << 10,
	})
	if err == nil {
		l.outboxes[lane], err = openOutbox(lane, segments, marks, tail.Bytes > 0, saved)
	}
	return err
}

func (l *loop) noteDamage(reason string) {
	l.task.notice(l.clock.now().Time, rejects.Damage, "", reason)
}

func (l *loop) openLog(dir string, format statecodec.Format, fileBytes int64, afterPowerCut string) (*filelog.Log, error) {
	log, tail, err := filelog.Open(filelog.Config{
		FS: l.host.Disk, Dir: l.path(dir), Format: format, Framer: l.stored, FileBytes: min(l.settings().DiskBytes/64, fileBytes), Stop: l.stopped,
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w; nothing runs until the disk works again", l.path(dir), err)
	}
	if tail.Bytes > 0 {
		l.noteDamage(fmt.Sprintf("the %s's last %d bytes, from record %d on, are no whole commit; %s. If a power cut interrupted the write, %s",
			dir, tail.Bytes, log.Next(), l.keepAside(tail.Path), afterPowerCut))
	}
	return log, nil
}

// replay applies the journal from a record on. The output of records that the outbox already
// covers is thrown away, so each record's rows are sealed exactly once.
func (l *loop) replay(from uint64, sealedBelow [offload.Lanes]uint64) error {
	sealed, reader := sealedBelow[offload.Bulk], l.journal.Reader(from)
	notices := l.task.samples
	l.task.samples = nil
	var lost, harmless []string
	for {
		record, more, err := reader.Next()
		if err != nil {
			return err
		}
		if !more {
			l.noteGaps(l.journal.Next(), false)
			break
		}
		l.noteGaps(record.Number, record.Missing > 0)
		if end := record.Number + record.Missing; record.Missing > 0 && end > sealed {
			lost = append(lost, fmt.Sprintf("journal records %d to %d are unreadable, and any messages in them are lost; %s",
				max(record.Number, sealed), end-1, l.keepAside(record.Path)))
		} else if record.Missing > 0 && record.Path != "" {
			harmless = append(harmless, fmt.Sprintf("journal records %d to %d are unreadable. The views have their rows, but the history, "+
				"local alerts and the count of rejects may lack them; %s", record.Number, end-1, l.keepAside(record.Path)))
		}
		if record.Missing > 0 {
			continue
		}
		l.unsavedBytes += int64(len(record.Data))
		orphans := 0
		err = readEntries(record.Data, func(e *entry) {
			if t := l.task.table(e.subject); t != nil {
				t.repeats.replay(e.messages)
				t.reader.Recall(e.messages)
			} else {
				orphans += len(e.messages)
			}
			l.task.apply(e)
		})
		if err != nil {
			return fmt.Errorf("journal record %d: %w", record.Number, err)
		}
		for _, lane := range taskLanes {
			if record.Number < sealedBelow[lane] {
				l.task.discard(lane)
			}
		}
		if record.Number >= sealed && orphans > 0 {
			lost = append(lost, fmt.Sprintf("%d messages in journal record %d are lost, as their job can't run", orphans, record.Number))
		}
	}
	l.task.samples = append(notices, l.task.samples...)
	for _, t := range l.task.tables {
		for _, view := range t.views {
			l.task.lost[view.lane()] = len(lost) > 0
		}
	}
	l.task.lost[offload.Bulk] = len(lost) > 0
	for _, note := range append(lost, harmless...) {
		l.noteDamage(note)
	}
	return nil
}
