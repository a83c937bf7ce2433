package edge

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/blinklist/blinklist/offload"
)

const (
	// spareDiskBytes of the file system are left to others.
	spareDiskBytes = 4 << 20
	// journalFileBytes is the most, as a small budget has smaller files.
	journalFileBytes = 2 << 20
	// A trend is over between one and two trendSpans, and counts once it is over minTrendSpan.
	trendSpan    = 6 * time.Hour
	minTrendSpan = 10 * time.Second
)

// diskPlan divides the disk budget. The last eighth is for the checkpoint, the output of what has
// been acknowledged, and copies of damaged files.
type diskPlan int64

// full is the use at which the gateway stops acknowledging.
func (p diskPlan) full() int64 { return int64(p - p/8) }

// withHistory is the use up to which old journal files are kept. It leaves room to fold.
func (p diskPlan) withHistory() int64 { return p.full() - int64(p/16) }

// foldRoom is what a fold may write before it frees its input. It spares the checkpoint's share,
// but is never nothing, as folding is the way out of a full disk.
func (p diskPlan) foldRoom(used int64) int64 { return max(int64(p-p/16)-used, int64(p/16)) }

// forKept is what confirmed segments may take beside a backlog. They give way to it byte for byte.
func (p diskPlan) forKept(backlog int64) int64 { return int64(p/8) - backlog }

// forCopies is what the copies of damaged files may take together.
func (p diskPlan) forCopies() int64 { return int64(p / 32) }

// wholeDisk returns the budget, or what the file system allows of it.
func (g *Gateway) wholeDisk() int64 {
	budget := g.settings().DiskBytes
	if room := g.diskRoom.Load(); room > 0 {
		return min(budget, room)
	}
	return budget
}

// disk returns what releases leave of that, which is at least half.
func (g *Gateway) disk() diskPlan {
	whole := g.wholeDisk()
	return diskPlan(whole - min(g.upgrader.reserved.Load(), whole/2))
}

// noteFreeDisk takes in the file system's free bytes, or -1.
func (l *loop) noteFreeDisk(free int64) {
	const least = 4 << 20
	if free >= 0 {
		l.diskRoom.Store(max(l.diskUsed()+l.upgrader.stored.Load()+free-spareDiskBytes, least))
	}
}

func (l *loop) diskUsed() int64 {
	used := l.journal.Size()
	for _, o := range l.outboxes {
		used += o.Size()
	}
	return used
}

// unwrittenBytes is the most that the next commit and seal will add to the disk.
func (l *loop) unwrittenBytes() int64 {
	return int64(len(l.journal.pending.Data) + l.task.unsealedBytes(offload.Bulk) + l.task.unsealedBytes(offload.Priority))
}

// trimHistory deletes the oldest journal files that no restart needs, until the use is within a limit.
func (l *loop) trimHistory(limit int64) {
	// A few records outlive a checkpoint if there is room, so that redeliveries are still
	// recognised if that checkpoint is ruined.
	const spareRecords = 5
	needed := l.savedThrough - min(l.savedThrough, spareRecords)
	if l.diskUsed() >= l.disk().full() {
		needed = l.savedThrough
	}
	for l.diskUsed() > limit {
		before := l.journal.Size()
		if err := l.journal.Trim(min(l.journal.FileEnd(l.journal.First()), needed)); err != nil {
			l.log.Warn("an old journal file could not be deleted", "error", err)
		}
		if l.journal.Size() == before {
			return
		}
		l.archive.changed.Raise()
	}
}

// makeRoom deletes confirmed segments beyond their share, and then what it takes to bring the use
// within a limit. History fills any room, so the share could never be had if it all went first.
func (l *loop) makeRoom(limit int64) {
	l.trimKept(l.disk().forKept(l.outboxBytes()))
	l.trimHistory(limit)
	for l.diskUsed() > limit && l.keptBytes() > 0 {
		l.trimKept(l.keptBytes() - 1)
	}
}

// yieldSpace is for a file system that is full. It frees about a journal file at a time, as that may last only a moment.
func (l *loop) yieldSpace() {
	if kept := l.keptBytes(); kept > 0 {
		l.trimKept(kept - min(int64(l.disk()/64), journalFileBytes))
	} else {
		l.trimHistory(l.diskUsed() - 1)
	}
}

// keepDiskBudget stops taking messages while the backlog fills the budget. Confirmed segments and
// history go first, and the folder has been at work since long before.
func (l *loop) keepDiskBudget(ctx context.Context) error {
	plan := l.disk()
	room := plan.full() - l.unwrittenBytes()
	l.makeRoom(min(plan.withHistory(), room-1))
	if !l.diskFull && l.diskUsed() >= room {
		// A checkpoint turns the journal into history, which may be enough.
		if err := l.seal(ctx); err != nil {
			return err
		}
		if err := l.saveCheckpoint(ctx); err != nil {
			return err
		}
		l.makeRoom(plan.withHistory())
	}
	// Going on for only a few messages would cost a reconnection of the standby each time.
	full := l.diskUsed() >= plan.full() || l.diskFull && l.diskUsed() >= plan.full()-int64(plan/64)
	if full == l.diskFull {
		return nil
	}
	var problem error
	if l.diskFull = full; full {
		advice := "raise --disk"
		if l.wholeDisk() < l.limits.DiskBytes {
			advice = "free space on the file system"
		}
		problem = fmt.Errorf("the backlog fills the budget of %s, so no more messages are acknowledged, the broker drops what it can't queue, "+
			"other sources wait, and views with priority stop too; "+
			"restore the link to the cloud, %s, or choose --when-full shed", humanize.IBytes(uint64(plan)), advice)
		l.folder.nudge.Raise()
	}
	l.setProblem("disk budget", problem)
	l.setStalled(ctx, full)
	l.publish()
	return nil
}

// trend follows the backlog's growth, folding included.
type trend struct{ older, newer backlogSize }

type backlogSize struct {
	at    time.Time
	bytes int64
}

// timeLeft returns how long the backlog will take to fill the disk, or zero if it isn't growing.
func (l *loop) timeLeft() time.Duration {
	t, outbox := &l.trend, l.outboxes[offload.Bulk]
	now := backlogSize{time.Now(), l.outboxBytes()}
	switch state := outbox.state(); {
	case t.older.at.IsZero() || state.Last.Number <= state.Confirmed+1 || now.bytes < t.older.bytes:
		t.older, t.newer = now, now
	case now.at.Sub(t.newer.at) >= trendSpan:
		t.older, t.newer = t.newer, now
	}
	span, grown := now.at.Sub(t.older.at), now.bytes-t.older.bytes
	if span < minTrendSpan || grown <= 0 || l.diskFull {
		return 0
	}
	seconds := span.Seconds() * float64(l.disk().full()-now.bytes) / float64(grown)
	return time.Duration(max(1, min(seconds, never.Seconds()))) * time.Second
}
