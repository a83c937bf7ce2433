package edge

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/outgoing"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/offload"
)

// maxHeadStart is how much life a reply may have left, and still be dropped so that later ones can be written in time.
const maxHeadStart = 10 * time.Second

var errExpired = errors.New("a reply expired before it was taken")

// replyDesk is where the cloud's replies meet the sinks that write them. It holds one batch for each table, and only in memory:
// the cloud keeps a reply until the sink has taken it, so no power cut, full disk or dead card can lose one.
type replyDesk struct {
	// changed is raised when a table has another batch or receipt.
	changed wake.Signal

	mutex  sync.Mutex
	tables map[uint64]*replyTable
	// turns counts those of all tables, so that no number comes twice.
	turns uint64
	// opened, while there is a connection, has it send receipts. It is called once there are tables.
	opened func()
}

// replyTable outlives a switch of jobs, if the new version has it too. It changes under the desk's mutex.
type replyTable struct {
	name     string // job.table
	priority bool
	// turn is zero unless its writer waits for a batch.
	turn    uint64
	batch   *outgoing.Replies
	last    offload.Outcome
	written uint64
}

// ReplyStatus describes a table of replies.
type ReplyStatus struct {
	// Name is job.table.
	Name string `json:"name"`
	// Held are those that its sink has yet to take. The cloud has them too, and any more.
	Held int `json:"held"`
	// Written counts those that it has taken since the gateway started.
	Written uint64 `json:"written"`
}

func (d *replyDesk) update(change func()) {
	defer d.changed.Raise()
	d.mutex.Lock()
	defer d.mutex.Unlock()
	change()
}

// announce needs the mutex.
func (d *replyDesk) announce() {
	if d.opened != nil && len(d.tables) > 0 {
		d.opened()
		d.opened = nil
	}
}

// ask begins a table's next turn, unless it has a batch. It needs the mutex.
func (d *replyDesk) ask(t *replyTable) {
	if t.batch == nil {
		d.turns++
		t.turn = d.turns
	}
}

// replyWriter takes one table's replies to its sink.
type replyWriter struct {
	*Gateway
	id    uint64
	job   *chain.Job
	to    wiring.Sink
	table *replyTable
	// sink is nil between a failure that has cost rows and the next write.
	sink connectors.Sink
}

// replyWriters returns one for each of a job's tables of replies, however many INSERTs it has.
func (g *Gateway) replyWriters(job *chain.Job) (writers []*replyWriter) {
	for _, query := range job.Queries {
		if query.Reply == nil {
			continue
		}
		id := offload.ReplyTable(job.ID, query.Sink.Name)
		if !slices.ContainsFunc(writers, func(w *replyWriter) bool { return w.id == id }) {
			writers = append(writers, &replyWriter{Gateway: g, id: id, job: job, to: job.Sinks[query]})
		}
	}
	return writers
}

// tryReplies says why one of a job's tables of replies can't be written here, if one can't.
func (g *Gateway) tryReplies(job *chain.Job) error {
	for _, w := range g.replyWriters(job) {
		if err := w.open(); err != nil {
			return err
		}
		w.close()
	}
	return nil
}

// startReplies has the jobs' tables take replies until ctx ends.
func (g *Gateway) startReplies(ctx context.Context, running *sync.WaitGroup) {
	var plans jobPlans
	var writers []*replyWriter
	g.update(func() { plans = g.plans })
	for _, job := range plans {
		writers = append(writers, g.replyWriters(job)...)
	}
	g.replies.update(func() {
		before := g.replies.tables
		if g.replies.tables = nil; len(writers) > 0 {
			g.replies.tables = map[uint64]*replyTable{}
		}
		for _, w := range writers {
			if w.table = before[w.id]; w.table == nil {
				w.table = &replyTable{}
			}
			w.table.name, w.table.priority, g.replies.tables[w.id] = w.job.Name+"."+w.to.Table.Name, w.to.Query.Priority, w.table
		}
		g.replies.announce()
	})
	if len(writers) == 0 {
		return
	}
	running.Go(func() {
		outcomes := g.openOutcomes()
		defer outcomes.close()
		var writing sync.WaitGroup
		for _, w := range writers {
			writing.Go(func() { w.run(ctx, outcomes) })
		}
		writing.Wait()
	})
}

func (w *replyWriter) about() string { return "sink " + w.job.Name + "." + w.to.Table.Name }

// open connects to nothing yet.
func (w *replyWriter) open() (err error) {
	config := w.means()
	config.Identity = w.identityOf(w.id)
	if err = w.checkAllowed(w.job.Job); err == nil {
		w.sink, err = w.to.New(config, w.guard.LookupEnv)
	}
	return err
}

func (w *replyWriter) close() {
	if w.sink != nil {
		_ = w.sink.Close() // it holds nothing back
		w.sink = nil
	}
}

func (w *replyWriter) run(ctx context.Context, outcomes *outcomeLog) {
	if err := w.open(); err != nil { // it never asks for replies, so they wait in the cloud
		w.setProblem(w.about(), err)
		return
	}
	defer w.close()
	d, t := &w.replies, w.table
	d.update(func() { d.ask(t) })
	defer d.update(func() { t.turn = 0 })
	for batch := w.await(ctx); batch != nil; batch = w.await(ctx) {
		outcome, written, err := w.write(ctx, batch)
		if err != nil {
			return
		}
		outcomes.save(w.id, outcome)
		d.update(func() {
			t.batch, t.last, t.written = nil, outcome, t.written+uint64(written)
			d.ask(t)
		})
	}
}

// await returns the table's batch, or nil once ctx has ended.
func (w *replyWriter) await(ctx context.Context) (batch *outgoing.Replies) {
	d := &w.replies
	err := d.changed.Until(ctx, func() bool {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		batch = w.table.batch
		return batch != nil
	})
	if err != nil || ctx.Err() != nil {
		return nil
	}
	return batch
}

// write tries until the sink has taken or refused each row, or that has expired. After an error the writer must end.
func (w *replyWriter) write(ctx context.Context, batch *outgoing.Replies) (outcome offload.Outcome, written int, err error) {
	outcome = offload.Outcome{Query: batch.Query, Through: batch.Number(batch.Len() - 1)}
	rows, err := batch.Rows(w.to, w.guard.LookupEnv)
	if err != nil { // only another version of the job can mend that
		w.setProblem(w.about(), err)
		return outcome, 0, err
	}
	// The rows before first are done with, and none before live counts as written. Unless end is 0, those from first
	// to there have failed. Rows that expire by cutoff are not worth trying.
	refused, first, end, live, cutoff := map[int]string{}, 0, 0, 0, int64(0)
	for first < batch.Len() {
		now, expires := w.clock.now().Time, batch.Expires(first)
		if expires <= max(now, cutoff) {
			if end > 0 { // after a failure, a sink expects the same rows again
				w.close()
			}
			outcome.Expired, first, live, end = batch.Number(first), first+1, first+1, 0
			continue
		}
		if end == 0 {
			end = endOfWrite(batch, first, now)
		}
		refusals, err := w.attempt(ctx, rows[first:end], expires)
		for _, refusal := range refusals {
			refused[first+refusal.Row] = refusal.Reason
		}
		if err != nil && ctx.Err() != nil {
			return outcome, 0, err
		}
		switch w.setProblem(w.about(), err); {
		case err == nil:
			first, end = end, 0
		case errors.Is(err, errExpired): // so the next try gets twice as long
			cutoff = expires + min(2*(expires-now), maxHeadStart.Microseconds())
		case !wake.After(ctx, sinkRetryInterval):
			return outcome, 0, err
		}
	}
	if live == batch.Len() {
		w.setProblem(w.about(), nil) // nothing waits any more
	}
	for row := batch.Len() - 1; row >= live; row-- {
		if reason, is := refused[row]; is {
			outcome.Refused, outcome.First, outcome.Reason = outcome.Refused+1, batch.Number(row), rejects.Text(reason)
		}
	}
	return outcome, batch.Len() - live - outcome.Refused, nil
}

// endOfWrite leaves out the rows that have over twice as long left as the first, since a write ends when that expires.
// A sink that takes rows faster than they were made thus draws away from their expiry.
func endOfWrite(batch *outgoing.Replies, first int, now int64) int {
	end, expires := first+1, batch.Expires(first)
	for end < batch.Len() && batch.Expires(end)-expires <= expires-now {
		end++
	}
	return end
}

// attempt gives up when the first row expires.
func (w *replyWriter) attempt(ctx context.Context, rows []connectors.Row, expires int64) ([]connectors.Refusal, error) {
	if w.sink == nil {
		if err := w.open(); err != nil {
			return nil, err
		}
	}
	if expires != math.MaxInt64 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, time.Duration(expires-w.clock.now().Time)*time.Microsecond)
		defer cancel()
	}
	refusals, err := w.sink.Write(ctx, rows)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("%w: %w", errExpired, err)
	}
	return refusals, err
}
