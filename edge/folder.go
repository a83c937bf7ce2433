package edge

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/edge/internal/filelog"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

const (
	// foldFromBytes is a backlog that is worth folding for the link's sake, whatever the disk.
	foldFromBytes = 4 << 20
	// foldPriorityFromBytes is small, as that backlog stands ahead of every new alarm.
	foldPriorityFromBytes = 16 << 10
	// A fold ends with the file that takes it past one of these. The first bounds its spill too.
	maxFoldInputBytes  = 8 << 20
	maxFoldOutputBytes = 1 << 20
	foldRetryInterval  = 30 * time.Second
	// foldRest follows a fold that gained nothing, while the link is up. Only a link that is too
	// fast to need folding passes the folder at that pace.
	foldRest = time.Second
)

var (
	errShedding = errors.New("the backlog fills the disk budget, and its oldest rows are being given up; restore the link to the cloud, or raise --disk")
	errNoRoom   = errors.New("the disk budget has no room for a fold beside its input")
)

// folder shrinks the part of the backlog that the cloud has never been offered: by folding, which
// loses nothing, and at the budget by shedding, if the user chose that. It works beside the loop.
type folder struct {
	*Gateway
	// nudge is raised when there may be work.
	nudge wake.Signal
	freed atomic.Int64
	lanes [offload.Lanes]foldProgress
}

type foldProgress struct {
	// next is the first number that no fold has looked at in this sweep.
	next uint64
	// swept is the lane's size when it was last folded from its start, or the least since.
	swept    int64
	sweeping bool
	// dated says that the last sweep knew the time, or could not wait for it.
	dated bool
	// Below sparedTo only small views are left, and below shedTo only what shedding can't shrink.
	sparedTo, shedTo uint64
}

func (f *folder) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		_ = f.nudge.Until(ctx, func() bool {
			for ctx.Err() == nil && f.step(ctx) {
			}
			return false
		})
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// step does one piece of work, and reports whether there may be more.
func (f *folder) step(ctx context.Context) bool {
	if f.outboxBytes() < f.disk().full()/2 {
		f.setProblem("shedding", nil)
	}
	return f.foldSome(ctx, offload.Priority) || f.foldSome(ctx, offload.Bulk) ||
		f.mustShed() && (f.shedSome(ctx, offload.Bulk) || f.shedSome(ctx, offload.Priority))
}

func (f *folder) mustShed() bool {
	if f.settings().WhenFull != offload.WhenFullShed {
		return false
	}
	kept := f.outboxBytes()
	if journal := f.loop.journal.Extents(); len(journal) > 0 {
		kept += journal[len(journal)-1].Bytes // no checkpoint frees the newest file
	}
	return kept >= f.disk().withHistory()
}

// foldSome folds new files as they come. Whenever the lane has grown by enough, it starts again from
// the oldest, so that what earlier folds made is merged in turn.
func (f *folder) foldSome(ctx context.Context, lane offload.Lane) bool {
	outbox, progress, plan := f.outboxes[lane], &f.lanes[lane], f.disk()
	from := min(foldFromBytes, int64(plan/8))
	if lane == offload.Priority {
		from = foldPriorityFromBytes
	}
	if link := f.settings().LinkBytes; link > 0 {
		from = min(from, link/8)
	}
	size, pressed := outbox.neededBytes(), f.outboxBytes() >= plan.full()/4*3
	if progress.swept = min(progress.swept, size); size < from {
		return false
	}
	dated, grown := pressed || f.clock.now().Trusted, size-progress.swept
	if !progress.sweeping && (dated && !progress.dated || grown >= max(progress.swept/2, from) || pressed && grown >= int64(plan/16)) {
		progress.next, progress.sweeping, progress.dated = 0, true, dated
	}
	files := f.unoffered(ctx, outbox, progress.next)
	if waiting := totalBytes(files); waiting == 0 || !progress.sweeping && waiting < min(from/2, maxFoldOutputBytes) {
		if progress.sweeping {
			progress.swept, progress.sweeping = size, false
		}
		return false
	}
	freed := f.freed.Load()
	// A fold may hold all of its input in memory, compressed.
	for most := min(maxFoldInputBytes, f.settings().MemoryBytes/8); ; most /= 2 {
		next, err := f.rewrite(ctx, outbox, files, f.newFold(dated), most)
		if errors.Is(err, errNoRoom) {
			continue
		}
		if err == nil || f.mustShed() { // shedding must not wait behind a fold that keeps failing
			progress.next = next
		} else {
			wake.After(ctx, foldRetryInterval)
		}
		// The priority lane goes first, so its rests would keep the other from ever being folded.
		if lane == offload.Bulk && f.freed.Load() == freed && !pressed && f.settings().LinkBytes == 0 && f.linkFigures().connected {
			wake.After(ctx, foldRest)
		}
		return true
	}
}

// shedSome gives up the oldest rows of the large views. Once none of those are left, it spares nothing.
func (f *folder) shedSome(ctx context.Context, lane offload.Lane) bool {
	outbox, progress, input := f.outboxes[lane], &f.lanes[lane], int64(f.disk()/32)
	cursor, spareBytes := &progress.sparedTo, min(int(input/16), maxPartBytes)
	files := f.unoffered(ctx, outbox, *cursor)
	if len(files) == 0 {
		cursor, spareBytes = &progress.shedTo, -1
		if files = f.unoffered(ctx, outbox, *cursor); len(files) == 0 {
			return false
		}
	}
	work, freed := f.newFold(true), f.freed.Load()
	work.shedding = &shedding{spareBytes: spareBytes, views: map[offload.QueryID]*shedView{}}
	if next, err := f.rewrite(ctx, outbox, files, work, input); err != nil {
		wake.After(ctx, foldRetryInterval)
	} else if f.freed.Load() == freed || spareBytes >= 0 {
		*cursor = next
	}
	return true
}

// unoffered returns the whole files that may be replaced, from a number on.
func (f *folder) unoffered(ctx context.Context, outbox *outbox, from uint64) []filelog.Extent {
	release, err := outbox.takeTurn(ctx)
	if err != nil {
		return nil
	}
	defer release()
	files := outbox.Extents()
	return slices.DeleteFunc(files[:max(0, len(files)-1)], func(e filelog.Extent) bool { return e.First <= outbox.offered || e.Next <= from })
}

func totalBytes(files []filelog.Extent) (size int64) {
	for _, file := range files {
		size += file.Bytes
	}
	return size
}

// rewrite replaces the first few files if that pays, and returns the number after the last that it looked at.
// With errNoRoom, a fold of fewer files may work.
func (f *folder) rewrite(ctx context.Context, outbox *outbox, files []filelog.Extent, work *fold, mostInput int64) (uint64, error) {
	taken := 0
	for taken < len(files) && totalBytes(files[:taken]) < mostInput && !work.isFull(mostInput) && ctx.Err() == nil {
		segments, ok := work.read(outbox, files[taken])
		if !ok {
			break
		}
		work.add(segments)
		taken++
	}
	if taken == 0 {
		return files[0].Next, nil
	}
	first, next, before := files[0].First, files[taken-1].Next, totalBytes(files[:taken])
	records, after, ok := work.finish()
	if !ok || after > before-before/10 || uint64(len(records)) > next-first {
		return next, nil
	}
	if taken > 1 && work.shedding == nil && after > f.disk().foldRoom(f.loop.diskUsed()) {
		return next, errNoRoom
	}
	release, err := outbox.takeTurn(ctx)
	if err != nil {
		return next, nil
	}
	offered := first <= outbox.offered // the link came back meanwhile
	if !offered {
		err = outbox.Replace(first, next, records)
	}
	if release(); offered {
		return next, nil
	}
	if err != nil {
		f.log.Warn("the backlog could not be folded; nothing is lost", "error", err)
		return next, err
	}
	f.freed.Add(before - after)
	for _, r := range work.found {
		if f.rejects.Keep(r); r.Kind == rejects.Shed {
			f.log.Error(r.Reason)
			f.setProblem("shedding", errShedding)
		}
	}
	for kind, count := range work.counts {
		f.rejects.CountFolded(kind, count)
	}
	f.log.Debug("folded the backlog", "lane", outbox.lane, "segments", next-first, "bytes", before, "to", after)
	f.news.Raise()
	return next, nil
}
