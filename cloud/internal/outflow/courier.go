package outflow

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/outgoing"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	firstRetry, longestRetry = 500 * time.Millisecond, 15 * time.Second
	// What has been delivered is deleted after so many writes, or bytes.
	trimWrites, trimBytes = 64, 8 << 20
)

// Progress is how far a courier has come. It is stored as JSON.
type Progress struct {
	// Done is the sequence of the last parcel that was delivered. Those after it, through Writing, are
	// the next write. That is stored before it is tried, so that each try has the same rows.
	Done    uint64 `json:"done"`
	Writing uint64 `json:"writing"`
	// Rows counts those through Done, of which some were Refused. At is when the last was delivered.
	Rows    uint64 `json:"rows"`
	Refused uint64 `json:"refused"`
	At      int64  `json:"at"`
}

// Courier delivers one queue's parcels, in order.
type Courier struct {
	Route
	Query   *plan.Query
	Stream  *Stream
	Sink    connectors.Sink
	Encoder *outgoing.Encoder
	Now     func() int64
	// Reject returns once some rejects are durable.
	Reject func(context.Context, []rejects.Reject) error
	// Tell is given each outcome of a write.
	Tell func(Progress, error)

	progress Progress
	// stored is what the stream has of it, in the record with this sequence.
	stored   Progress
	sequence uint64
}

// load is the parcels of one write.
type load struct {
	*outgoing.Changes
	last, through uint64
	// due is when its first rows have waited long enough for others.
	due time.Time
}

// Progress returns what a sink's courier has stored.
func (s *Stream) Progress(ctx context.Context, route Route) (p Progress, sequence uint64, err error) {
	last, err := s.Last(ctx, progressSubject(route.ID))
	if err != nil || last.Sequence == 0 {
		return p, 0, err
	}
	data, _, err := s.framer.Read(last.Data, progressFormat)
	if err == nil {
		err = statecodec.Snapshot{"progress": data}.Get("progress", &p)
	}
	return p, last.Sequence, err
}

// Run returns nil once a query that is gone has no rows left. Otherwise it works until ctx ends or
// the store fails, and may be called again.
func (c *Courier) Run(ctx context.Context) (err error) {
	if c.progress, c.sequence, err = c.Stream.Progress(ctx, c.Route); err != nil {
		return err
	}
	c.stored = c.progress
	for writes, bytes := trimWrites, 0; c.Deadline == 0 || c.progress.Rows < c.Rows; writes++ {
		next, err := c.gather(ctx)
		if c.progress.Writing = next.last; err == nil {
			err = c.store(ctx)
		}
		if err == nil && (writes >= trimWrites || bytes >= trimBytes) {
			writes, bytes, err = 0, 0, c.trim(ctx)
		}
		if err == nil {
			err = c.write(ctx, next)
		}
		if err != nil {
			return err
		}
		bytes += next.Size()
	}
	return c.store(ctx)
}

func (c *Courier) store(ctx context.Context) (err error) {
	if c.stored == c.progress {
		return nil
	}
	data, _ := json.Marshal(c.progress) // integers only
	c.sequence, err = c.Stream.Append(ctx, progressSubject(c.ID), c.Stream.framer.Append(nil, progressFormat, data), c.sequence)
	c.stored = c.progress
	return err
}

// trim keeps the last parcel, which tells the worker what it has published.
func (c *Courier) trim(ctx context.Context) error {
	if err := c.Stream.Trim(ctx, parcelSubject(c.ID), c.progress.Done); err != nil {
		return err
	}
	return c.Stream.Trim(ctx, progressSubject(c.ID), c.sequence)
}

// gather returns the write that was begun, or else waits for a new one.
func (c *Courier) gather(ctx context.Context) (*load, error) {
	wait, bytes := outgoing.Gathering(c.Sink)
	next, begun := &load{Changes: outgoing.NewChanges(c.Query), last: c.progress.Done}, c.progress.Writing > c.progress.Done
	for begun && next.last < c.progress.Writing || !begun && next.Size() < bytes {
		published := c.Stream.published.Wait()
		if found, err := c.takeParcel(ctx, next, wait); err != nil {
			return next, err
		} else if found {
			continue
		}
		left := time.Duration(math.MaxInt64)
		if next.Len > 0 {
			if left = time.Until(next.due); left <= 0 || c.Deadline != 0 || begun {
				break
			}
		}
		if err := c.store(ctx); err != nil {
			return next, err
		}
		timer := time.NewTimer(left)
		select {
		case <-published:
			timer.Stop()
		case <-timer.C:
			return next, nil
		case <-ctx.Done():
			return next, context.Cause(ctx)
		}
	}
	return next, nil
}

func (c *Courier) takeParcel(ctx context.Context, into *load, wait time.Duration) (found bool, err error) {
	record, err := c.Stream.Next(ctx, parcelSubject(c.ID), into.last)
	if err != nil || record.Sequence == 0 {
		return false, err
	}
	p, err := c.Stream.parcelIn(record)
	if err != nil {
		return false, err
	}
	if into.Len == 0 {
		into.due = time.Now().Add(wait - time.Duration(max(0, c.Now()-p.at))*time.Microsecond)
	}
	into.last, into.through = record.Sequence, p.through
	return true, into.AddStored(p.changes, p.first)
}

// write tries until the destination has taken or refused each row.
func (c *Courier) write(ctx context.Context, next *load) error {
	rows, known := c.Encoder.Rows(next.Changes), map[int]bool{}
	for pause := firstRetry; ; pause = min(2*pause, longestRetry) {
		attempt, cancel := context.WithTimeout(ctx, outgoing.WriteTimeout)
		refusals, err := c.Sink.Write(attempt, rows)
		cancel()
		var refused []rejects.Reject
		for _, r := range refusals {
			if !known[r.Row] {
				known[r.Row], refused = true, append(refused, c.reject(r.Reason, c.Encoder.Spell(next.Changes, rows[r.Row])))
			}
		}
		if err := c.Reject(ctx, refused); err != nil {
			return err
		}
		if err == nil {
			c.progress = Progress{next.last, next.last, next.through, c.progress.Refused + uint64(len(known)), c.Now()}
			c.Tell(c.progress, nil)
			return nil
		}
		if ctx.Err() == nil {
			c.Tell(c.progress, err)
		}
		if !wake.After(ctx, pause) {
			return context.Cause(ctx)
		}
		// A node that was paused or is cut off must not go on trying rows that a successor has overtaken.
		if _, sequence, err := c.Stream.Progress(ctx, c.Route); err != nil || sequence != c.sequence {
			return cmp.Or(err, streamlog.ErrConflict)
		}
	}
}

func (r Route) reject(reason string, row []byte) rejects.Reject {
	return rejects.Reject{Kind: rejects.Sink, Source: r.Job + "." + r.Name, Reason: rejects.Text(reason), Payload: rejects.Text(row)}
}

// Abandoned returns the reject for the rows that were not delivered by the Deadline, if there are any.
func (r Route) Abandoned(p Progress) []rejects.Reject {
	if p.Rows >= r.Rows {
		return nil
	}
	return []rejects.Reject{r.reject(fmt.Sprintf("%d rows were given up: their INSERT was removed or replaced, "+
		"and their destination didn't take them within the job's retention", r.Rows-p.Rows), nil)}
}
