package edge

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

const (
	// A scan stays this little ahead of what the cloud has confirmed.
	aheadSegments = 16
	aheadBytes    = 1 << 20
	// stepBytes is the most journal that one step reads, and so that a restart reads again.
	stepBytes = 16 << 20
	// A connected cloud that still asks for a scan which has been silent for reminderInterval may
	// be waiting for segments that were damaged. Only a later one can show it that.
	reminderInterval = 10 * time.Minute
	scanRetry        = 30 * time.Second
	// maxCursors keeps them within an outbox record. It is above what the cloud asks of one gateway at a time.
	maxCursors = 64
)

// cursor is how far one scan has come. All cursors are stored, as JSON, in the outbox records that
// hold a scan's output, so that each message is in that output once.
type cursor struct {
	place
	Segments uint64 `json:"segments"`
	// Bytes counts a fetch's messages.
	Bytes int `json:"bytes,omitempty"`
}

// scanTask is one Fetch that can be worked on.
type scanTask struct {
	offload.Fetch
	source *historySource
}

// scanner answers the cloud's Fetches, a step at a time, and is the History lane's only writer.
type scanner struct {
	*Gateway
	outbox *outbox

	cursors map[offload.QueryID]cursor
	wroteAt time.Time
	// walk is that of the last step, which has the rest of its file in memory.
	walk   *walk
	walkOf offload.QueryID
}

func (s *scanner) run(ctx context.Context) {
	s.cursors, s.wroteAt = map[offload.QueryID]cursor{}, time.Now()
	_ = json.Unmarshal([]byte(s.outbox.state().Cursor), &s.cursors) // the cloud sees a scan that starts again
	for ctx.Err() == nil {
		news, changed, confirmed := s.news.Wait(), s.archive.changed.Wait(), s.outbox.changed.Wait()
		tasks := s.tasks()
		unfinished := slices.IndexFunc(tasks, func(t scanTask) bool {
			c, started := s.cursors[t.ID]
			return started && !c.done() || !started && len(s.cursors) < maxCursors
		})
		var reminder <-chan time.Time
		switch silent := time.Since(s.wroteAt); {
		case unfinished >= 0 && s.hasRoom():
			s.try(ctx, tasks[unfinished], stepBytes)
			continue
		case len(tasks) == 0:
			s.setProblem("history", nil)
		case silent < reminderInterval:
			reminder = time.After(reminderInterval - silent)
		case s.linkFigures().connected:
			s.try(ctx, tasks[0], 0)
			continue
		}
		if unfinished < 0 {
			s.walk = nil
		}
		select {
		case <-news:
		case <-changed:
		case <-confirmed:
		case <-reminder:
		case <-ctx.Done():
		}
	}
}

// tasks returns the Fetches whose table or view runs here, and forgets the scans that are over.
// The others wait, as the job that they belong to may be about to start.
func (s *scanner) tasks() (tasks []scanTask) {
	var fetches []offload.Fetch
	if s.update(func() { fetches = s.fetches }); fetches == nil { // the cloud has yet to say
		return nil
	}
	sources, _ := s.archive.view()
	for _, fetch := range fetches {
		for _, source := range sources {
			if _, hasView := source.views[fetch.View]; hasView || source.job == fetch.Job && source.header.Table == fetch.Table {
				tasks = append(tasks, scanTask{fetch, source})
			}
		}
	}
	maps.DeleteFunc(s.cursors, func(id offload.QueryID, _ cursor) bool {
		return !slices.ContainsFunc(fetches, func(f offload.Fetch) bool { return f.ID == id })
	})
	return tasks
}

func (s *scanner) hasRoom() bool {
	state := s.outbox.state()
	return state.Last.Number < state.Confirmed+aheadSegments && s.outbox.backlogBytes() < min(aheadBytes, int64(s.disk())/16)
}

func (s *scanner) try(ctx context.Context, task scanTask, budget int) {
	err := s.step(ctx, task, budget)
	if ctx.Err() != nil {
		return
	}
	if s.setProblem("history", err); err != nil {
		s.walk = nil
		wake.After(ctx, scanRetry)
	}
}

// step reads up to a budget of the journal, and commits what that gives together with the cursors.
// After an error nothing has moved.
func (s *scanner) step(ctx context.Context, task scanTask, budget int) (err error) {
	c, started := s.cursors[task.ID]
	if !started {
		c = cursor{place: startOfJournal(s.loop.journal.Next())}
		if task.View != 0 {
			c.Until = task.source.views[task.View].since
		}
	}
	if s.walk == nil || s.walkOf != task.ID || s.walk.place != c.place {
		s.walk, s.walkOf = &walk{Gateway: s.Gateway, place: c.place}, task.ID
	}
	s.walk.source, s.walk.lacks = task.source, nil

	out, last := &sealer{framer: &s.framer}, offload.Scan{ID: task.ID}
	var parts []offload.Part
	if task.View != 0 {
		parts, err = s.backfill(ctx, task, budget)
	} else {
		last.HeldFrom = s.findOldest(ctx)
		parts, err = s.fetch(ctx, task, &c.Bytes, budget)
		last.Full = c.Bytes > offload.MaxFetchBytes
	}
	if err != nil {
		return err
	}
	c.place = s.walk.place
	last.Lacks, last.Done = s.walk.lacks, c.done()
	for _, part := range parts {
		out.addPart(part, false)
		out.segment.Scan = &offload.Scan{ID: task.ID, Number: c.Segments + uint64(len(out.sealed)), HeldFrom: last.HeldFrom}
	}
	last.Number, out.segment.Scan = c.Segments+uint64(len(out.sealed)), &last
	if out.finish(); out.err != nil {
		return out.err
	}
	c.Segments += uint64(len(out.sealed))
	return s.commit(ctx, out.sealed, task.ID, c)
}

// commit repeats the same write until it works, as a crash may yet bring back one that failed.
func (s *scanner) commit(ctx context.Context, segments []sealedSegment, id offload.QueryID, c cursor) error {
	s.cursors[id] = c
	cursors, _ := json.Marshal(s.cursors) // integers only
	for {
		err := s.outbox.add(segments, sealPoint{Cursor: string(cursors)})
		if err == nil {
			s.wroteAt = time.Now()
			return nil
		}
		if !wake.After(ctx, diskRetryInterval) {
			return context.Cause(ctx)
		}
		s.setProblem("history", fmt.Errorf("no history is sent until the data folder can be written again: %w", err))
	}
}
