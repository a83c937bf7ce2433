// Package ledger runs transactions over keyed tables. Events are numbered as they come, and the outcome is that of running
// them one at a time in that order. As each declares its rows beforehand, those that don't conflict run side by side, with no
// locks and no retries. It does no I/O and reads no clock.
package ledger

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/watermark"
)

// batchEvents are enough to keep several cores busy, and few enough that their rows stay in the caches.
const batchEvents = 4096

// Config is what a ledger works on. It must not change.
type Config struct {
	// Tables are by name.
	Tables map[string]*Table
	// Watched has the names of the tables whose changes are wanted.
	Watched map[string]bool
	// Output takes a stream's results, or the changes to a table. It may keep nothing of a batch.
	Output func(of *plan.Table, rows *column.Batch)
	// Report is told of a value that could not be computed for an event.
	Report operator.Report
	// Serial runs one event at a time, in their order.
	Serial bool
}

// mostAhead is how far outcomes may be dated ahead of the clock. Past that, a clock that was wrong would hold them there for good.
const mostAhead = watermark.FarFuture / 2

// Last is a ledger's last transaction, or zero. It is stored as JSON.
type Last struct {
	Number int64 `json:"number"`
	// DecidedAt rises with each transaction, so that whatever goes by event time follows the ledger's order.
	DecidedAt int64 `json:"decided_at"`
}

// Watermark returns a time that no later transaction is decided before.
func (l Last) Watermark(now int64) int64 {
	if l.DecidedAt > now+mostAhead {
		return now
	}
	return max(now, l.DecidedAt)
}

// Ledger takes events, and runs them in batches.
type Ledger struct {
	Config
	Last

	feeds map[*plan.Query][]*stream
	// The batch in hand: its events in their order, the streams that have any, and where and when they came.
	events  []event
	active  []*stream
	gateway string
	now     int64
	schedule
}

// stream is a plan.LedgerStream at work.
type stream struct {
	*plan.LedgerStream
	transform *operator.Transform // of Events
	// tables are the function's. If the ledger lacks one, unfit is why its events abort.
	tables []*Table
	unfit  error
	// args has its events of the batch in hand, calls has them as Go values, and places says where each is in the batch.
	args   *column.Batch
	calls  custom.Events
	places []int32
	// txs has one for each worker.
	txs     [keyGroups]*custom.Tx
	results *column.Batch
}

// event is one transaction of a batch.
type event struct {
	stream *stream
	// row is in the stream's args.
	row, level int32
	rows       []custom.LedgerRow
	// cells has the one of each of the rows.
	cells   []*workingCell
	result  []byte
	aborted error
}

// New returns a ledger that goes on from a transaction.
func New(config Config, last Last) *Ledger {
	return &Ledger{Config: config, Last: last, feeds: map[*plan.Query][]*stream{}}
}

// Take adds the events in a batch of a feed's Shipped columns, and keeps none of its memory. The feed may be of any
// version of the job. The gateway's name is empty for a source in the cloud. Flush must follow.
func (l *Ledger) Take(feed *plan.Query, rows *column.Batch, gateway string, now int64) {
	if gateway != l.gateway || now != l.now {
		l.Flush()
		l.gateway, l.now = gateway, now
	}
	first := len(l.events)
	for _, s := range l.streamsOf(feed) {
		before := s.args.Len
		if s.transform == nil {
			s.args.AppendAll(rows)
		} else {
			s.transform.AppendTo(s.args, widened(feed, rows), l.Report)
		}
		for row := before; row < s.args.Len; row++ {
			l.events = append(l.events, event{stream: s, row: int32(row)})
		}
		if before == 0 && s.args.Len > 0 {
			l.active = append(l.active, s)
		}
	}
	if l.feeds[feed][0].transform != nil {
		slices.SortStableFunc(l.events[first:], func(a, b event) int { return cmp.Compare(a.stream.args.Origins[a.row], b.stream.args.Origins[b.row]) })
	}
	if len(l.events) >= batchEvents {
		l.Flush()
	}
}

// widened returns shipped rows as those of their source, each with its number as its origin.
func widened(feed *plan.Query, rows *column.Batch) *column.Batch {
	wide := &column.Batch{Columns: make([]*column.Vector, len(feed.Source.Columns)), Len: rows.Len, Origins: make([]int32, rows.Len)}
	for i, source := range feed.RowSources {
		wide.Columns[source] = rows.Columns[i]
	}
	for i := range wide.Origins {
		wide.Origins[i] = int32(i)
	}
	return wide
}

func (l *Ledger) streamsOf(feed *plan.Query) []*stream {
	if l.feeds[feed] == nil {
		for _, p := range feed.LedgerStreams() {
			l.feeds[feed] = append(l.feeds[feed], l.newStream(p))
		}
	}
	return l.feeds[feed]
}

func (l *Ledger) newStream(p *plan.LedgerStream) *stream {
	f := p.Function
	s := &stream{LedgerStream: p, args: column.NewBatch(f.Parameters), calls: f.Transaction.NewEvents(), results: column.NewBatch(p.Results.Columns)}
	if p.Events != nil {
		s.transform = operator.NewTransform(p.Events)
	}
	for _, wanted := range f.Transaction.Tables {
		t := l.Tables[wanted.Name]
		if s.tables = append(s.tables, t); t == nil || !wanted.Fits(t.plan.Columns, t.plan.LedgerKeys) {
			s.unfit = fmt.Errorf("the event was taken for %s, whose table %s has since been removed", f.Name, wanted.Name)
		}
	}
	return s
}

// Flush runs the events that have been taken, and gives their results and changes to Output.
func (l *Ledger) Flush() {
	if len(l.events) == 0 {
		return
	}
	for _, s := range l.active {
		s.calls.Reset(s.args.Len)
		s.places = slices.Grow(s.places[:0], s.args.Len)[:s.args.Len]
	}
	l.declare()
	l.resolve()
	l.execute()
	l.giveChanges()
	l.settle()
	before := Last{l.Number, l.Watermark(l.now - 1)}
	for _, s := range l.active {
		l.giveResults(s, before)
		s.args.Reset()
		for _, tx := range s.txs {
			if tx != nil {
				tx.Reset()
			}
		}
	}
	l.Last = Last{before.Number + int64(len(l.events)), before.DecidedAt + int64(len(l.events))}
	clear(l.events)
	l.events, l.active = l.events[:0], l.active[:0]
}
