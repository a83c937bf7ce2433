package edge

import (
	"context"
	"sync"
	"time"

	"github.com/blinklist/blinklist/offload"
)

// Confirmed segments are kept for a cloud that is restored from a backup. They stay in the outbox
// files that they were written to, so keeping them writes nothing. They have been offered, so they
// are never folded, and any position that the cloud has ever had lies between two of them.

const (
	// maxKeptFiles bounds a lane's folder, whatever the budget.
	maxKeptFiles = 2048
	// blockBytes is what a file may take beyond its size.
	blockBytes = 4 << 10
)

// kept returns the files that hold only confirmed segments, and about their room on the disk.
func (o *outbox) kept() (files int, room int64) {
	files, bytes, _ := o.Split(o.state().Confirmed + 1)
	return files, bytes + int64(files)*blockBytes
}

// neededBytes is the size of all other files.
func (o *outbox) neededBytes() int64 {
	_, _, rest := o.Split(o.state().Confirmed + 1)
	return rest
}

func (g *Gateway) keptBytes() (total int64) {
	for _, o := range g.outboxes {
		_, room := o.kept()
		total += room
	}
	return total
}

// trimKept deletes the oldest kept files until the rest are within a limit. It takes them from the
// lane that has most, so that a large scan of history can't push out all the results.
func (l *loop) trimKept(limit int64) {
	for {
		var largest *outbox
		var total, most int64
		for _, o := range l.outboxes {
			files, room := o.kept()
			for ; files > maxKeptFiles; files, room = o.kept() {
				l.dropOldest(o)
			}
			if total += room; room > most {
				largest, most = o, room
			}
		}
		if largest == nil || total <= limit {
			return
		}
		l.dropOldest(largest)
	}
}

func (l *loop) dropOldest(o *outbox) {
	if err := o.Trim(min(o.FileEnd(o.First()), o.state().Confirmed+1)); err != nil {
		l.log.Warn("a file of confirmed segments could not be deleted", "error", err)
	}
	o.changed.Raise()
}

// oldestSeal is the search for a lane's oldest confirmed segment that is dated. It began at first, and has come to next.
type oldestSeal struct {
	first, next uint64
	at          int64
}

// followKept keeps resendFrom up to date, as Status can't wait for the disk. History has no dates.
func (g *Gateway) followKept(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, lane := range taskLanes {
		running.Go(func() {
			var oldest oldestSeal
			_ = g.outboxes[lane].changed.Until(ctx, func() bool {
				oldest = g.findOldestSeal(ctx, g.outboxes[lane], oldest)
				g.update(func() { g.oldestSeals[lane] = oldest })
				return false
			})
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func (g *Gateway) findOldestSeal(ctx context.Context, o *outbox, found oldestSeal) oldestSeal {
	if first := o.First(); first != found.first {
		found = oldestSeal{first: first, next: first}
	}
	for reader := o.Glance(found.next); found.at == 0 && found.next <= o.state().Confirmed && ctx.Err() == nil; {
		record, more, err := reader.Next()
		if err != nil || !more {
			break
		}
		found.next = record.Number + record.Span + record.Missing
		if sealed, err := decodeSealed(record.Data); err == nil {
			if segment, err := offload.DecodeSegment(&g.framer, sealed.Frame); err == nil {
				found.at = segment.SealedAt
			}
		}
	}
	return found
}

// resendFrom returns a time after which all that was sealed is still held, if any is known. The mutex is held.
func (g *Gateway) resendFrom() time.Time {
	var from int64
	for _, lane := range taskLanes {
		switch oldest := g.oldestSeals[lane]; {
		case lane == offload.Priority && oldest.first <= 1: // it has given up nothing, and may have begun late
		case oldest.at == 0:
			return time.Time{}
		default:
			from = max(from, oldest.at)
		}
	}
	return time.UnixMicro(from).UTC()
}
