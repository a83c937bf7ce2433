package edge

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/checkpoint"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// commitInterval spares the SD card while no broker waits for acknowledgements.
	commitInterval    = time.Second
	maxCommitBytes    = 512 << 10
	diskRetryInterval = time.Second
)

// loop drives the task: it feeds it from the sources, and decides when to commit the journal, seal
// segments and save a checkpoint. Those always happen in that order:
//
//	journal fsync -> acknowledge -> outbox fsync -> offer to the cloud -> checkpoint -> history
//
// The task runs ahead of the journal's fsync, but nothing except local alerts leaves before it.
type loop struct {
	*Gateway
	journal journal
	task    *task

	jobs      offload.Jobs
	runs      runs
	holdsJobs bool
	unplanned bool // some stored job can not run on this gateway
	// unmet is the last offer, if it had an update that was refused.
	unmet          *offload.Jobs
	plugins        runningPlugins
	plannedMemory  int64 // the budget at the last buildTask
	sources        []*source
	stopConnectors func()
	events         chan sourceEvent
	fresh          []connectors.Message
	cloudWaits     map[offload.QueryID]int64

	checkpoints checkpoint.Store // nil while a damaged one is being replaced
	saved       statecodec.Digest
	// savedThrough is the first journal record that a restart would replay. The bytes are from there on.
	savedThrough                   uint64
	unsavedBytes, unsavedDiskBytes int64

	// limits are the settings as of this round.
	limits      offload.Settings
	steering    steering
	trend       trend
	stopStandby func() // nil unless the loop has stalled

	commitAt  time.Time // zero while no acknowledgement is owed
	sealedAt  [offload.Lanes]time.Time
	closedAt  [offload.Lanes]time.Time // of the last seal that closed a window
	savedAt   time.Time
	diskFull  bool
	savedBoot int64
}

func (l *loop) run(ctx context.Context) (err error) {
	defer func() {
		l.setStalled(ctx, false)
		l.stopConnectors()
		l.journal.Close()
		if l.checkpoints != nil {
			err = errors.Join(err, l.checkpoints.Close())
		}
	}()
	defer l.folder.start(ctx)()
	defer l.followKept(ctx)()
	if l.unsavedBytes > 0 || len(l.task.samples) > 0 {
		if err := l.pause(ctx); err != nil {
			return err
		}
	}
	if l.startSteering() {
		if err := l.saveCheckpoint(ctx); err != nil {
			return err
		}
	}
	defer l.startHistory(ctx)()
	l.startConnectors(ctx)
	l.publish()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for news := l.news.Wait(); err == nil; {
		events := l.events
		if l.diskFull {
			events = nil
		}
		select {
		case <-ctx.Done():
			return l.pause(ctx)
		case e := <-events:
			err = l.handle(ctx, e)
		case <-news:
		case <-timer.C:
		}
		if news = l.news.Wait(); err == nil {
			err = l.doWhatIsDue(ctx)
			timer.Reset(time.Until(l.nextDue()))
			l.turned.Raise()
		}
	}
	return err
}

// record journals an entry and applies it. It is durable after the next commit.
func (l *loop) record(e *entry) (sawTime bool) { return l.recordAt(l.clock.now(), e) }

func (l *loop) recordAt(now watermark.Now, e *entry) (sawTime bool) {
	e.now, e.boot, e.sinceBoot = now, l.clock.boot, l.clock.sinceBoot()
	l.journal.add(e)
	runtime.LockOSThread() // for the stopwatch
	defer runtime.UnlockOSThread()
	return l.task.apply(e)
}

func (l *loop) doWhatIsDue(ctx context.Context) error {
	var offered *offload.Jobs
	l.update(func() { offered, l.offered, l.cloudWaits = l.offered, nil, l.waiting })
	for _, t := range l.task.tables {
		if (len(t.Time.Guesses) > 0 || t.Unchecked != nil) && l.clock.now().Trusted {
			l.record(&entry{kind: entryTimeKnown, subject: t.id})
		}
	}
	l.saveClock()
	before := l.limits
	if l.limits = l.settings(); l.limits.DiskBytes < before.DiskBytes {
		l.trimCopies()
	}
	if offered == nil && l.limits.MemoryBytes > before.MemoryBytes {
		offered = l.jobsToRetry()
	}
	l.followLanes()
	if offered != nil {
		if err := l.switchJobs(ctx, *offered); err != nil {
			return err
		}
	}
	now := time.Now()
	for _, s := range l.sources {
		if due, ok := l.probeDue(s); ok && !now.Before(due) {
			if err := l.sendProbe(ctx, s); err != nil {
				return err
			}
		}
	}
	if !l.commitAt.IsZero() && !now.Before(l.commitAt) {
		if err := l.commit(ctx); err != nil {
			return err
		}
	}
	if !now.Before(l.sealDue(offload.Priority)) {
		if err := l.sealLane(ctx, offload.Priority); err != nil {
			return err
		}
	}
	mustSave := l.unsavedBytes > maxReplayBytes || l.unsavedDiskBytes > int64(l.disk()/4)
	if mustSave || !now.Before(l.sealDue(offload.Bulk)) || l.overMemoryBudget() {
		if err := l.seal(ctx); err != nil {
			return err
		}
		if mustSave || now.Sub(l.savedAt) >= checkpointInterval {
			if err := l.saveCheckpoint(ctx); err != nil {
				return err
			}
		}
	}
	if err := l.steer(ctx); err != nil {
		return err
	}
	if err := l.steerKeyed(ctx); err != nil {
		return err
	}
	return l.keepDiskBudget(ctx)
}

func (l *loop) nextDue() time.Time {
	next := l.sealDue(offload.Bulk)
	for _, due := range []time.Time{l.sealDue(offload.Priority), l.commitAt, l.steerDue()} {
		if !due.IsZero() && due.Before(next) {
			next = due
		}
	}
	for _, s := range l.sources {
		if due, ok := l.probeDue(s); ok && due.Before(next) {
			next = due
		}
	}
	return next
}

// commit makes the journal durable, and only then acknowledges.
func (l *loop) commit(ctx context.Context) error {
	for _, t := range l.task.tables {
		for _, alert := range t.alerts {
			if sent, _ := alert.queue.peek(0); sent > alert.journaled {
				l.record(&entry{kind: entryAlertsSent, subject: uint64(alert.id), count: sent})
				alert.journaled = sent
			}
		}
	}
	plain := len(l.journal.pending.Data)
	err := l.persist(ctx, func() error {
		before := l.journal.Size()
		err := l.journal.commit()
		if written := l.journal.Size() - before; err == nil && plain > 0 {
			l.unsavedBytes, l.unsavedDiskBytes = l.unsavedBytes+int64(plain), l.unsavedDiskBytes+written
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, s := range l.sources {
		if s.ack != nil {
			s.ack()
			s.ack = nil
		}
	}
	l.commitAt = time.Time{}
	l.publish()
	return nil
}

// pause acknowledges what has come, stops the connectors, and leaves nothing to replay.
func (l *loop) pause(ctx context.Context) error {
	if err := l.seal(ctx); err != nil {
		return err
	}
	l.stopConnectors()
	return l.saveCheckpoint(ctx)
}

// persist repeats a write until it works. Meanwhile nothing is read or acknowledged.
// It gives up only once ctx has ended, and the loop must then stop without a checkpoint.
func (l *loop) persist(ctx context.Context, write func() error) error {
	err := write()
	if err == nil {
		return nil
	}
	for err != nil {
		if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
			l.upgrader.yield()
			l.yieldSpace()
		}
		l.turned.Raise()
		l.setStalled(ctx, true)
		l.setProblem("disk", fmt.Errorf("no messages are acknowledged until the data folder can be written again: %w", err))
		stopping := !wake.After(ctx, diskRetryInterval)
		if err = write(); err != nil && stopping {
			return fmt.Errorf("stopped while the data folder could not be written; nothing acknowledged is lost: %w", err)
		}
	}
	l.setProblem("disk", nil)
	l.setStalled(ctx, l.diskFull)
	return nil
}
