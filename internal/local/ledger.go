package local

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/emit"
	"github.com/blinklist/blinklist/internal/ledger"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

// ledgerRun is a job's ledger, and the queries that read it.
type ledgerRun struct {
	*ledger.Ledger
	// live says that one of its sources never ends.
	live    bool
	readers map[*plan.Table][]func(*column.Batch)
	inlets  []emit.Inlet
	// ends follow the last file, or with live sources the end of the run.
	ends []func() error
}

// openLedger starts the ledger, which has nothing to do in a job without one.
func (r *run) openLedger(ctx context.Context) error {
	l := &ledgerRun{readers: map[*plan.Table][]func(*column.Batch){}}
	l.live = slices.ContainsFunc(r.job.Queries, func(q *plan.Query) bool { return q.FeedsLedger() && r.isLive(q) })
	r.ledger, l.Ledger = l, ledger.New(ledger.Config{
		Tables: map[string]*ledger.Table{}, Watched: map[string]bool{}, Serial: r.job.Settings.SerialLedger,
		Report: func(_ int, reason string) { r.reject(r.job.Name, rejects.Reject{Kind: rejects.Value, Reason: reason}) },
		Output: func(of *plan.Table, rows *column.Batch) {
			for _, read := range l.readers[of] {
				read(rows)
			}
		},
	}, ledger.Last{})
	for _, query := range r.job.Queries {
		if query.HoldsLedgerRows() {
			l.Tables[query.Name] = ledger.NewTable(query.Source)
		}
		if whole := cmp.Or(query.Owner, query); query.Graph == nil && query.Source.Ledger != 0 && r.hasEffect(whole) {
			if err := cmp.Or(checkEnds(whole, l.live), r.readLedger(ctx, query)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) readLedger(ctx context.Context, query *plan.Query) error {
	l := r.ledger
	if query.Owner != nil {
		inlet, err := r.inlet(ctx, query, l.Report)
		l.read(query.Source, inlet.Push)
		if l.live {
			l.inlets = append(l.inlets, inlet)
		}
		return err
	}
	to, err := r.open(ctx, query, l.live && (query.Aggregates || query.HoldsLedgerRows()))
	if err != nil {
		return err
	}
	if !l.live {
		to = r.buffered(to, query.Columns)
	}
	out, end := r.output(to, func(kind rejects.Kind, _ int, reason string) {
		r.reject(query.Name, rejects.Reject{Kind: kind, Reason: reason})
	}), func() {}
	switch {
	case query.HoldsLedgerRows():
		l.read(query.Source, func(b *column.Batch) { writeChanges(out, query.Columns, b) })
	case l.live:
		stream := emit.New(query, maxStateBytes, out)
		l.read(query.Source, stream.Push)
		l.inlets = append(l.inlets, stream)
	default:
		finite := emit.NewFinite(operator.NewPartial(query), query, out)
		l.read(query.Source, finite.Push)
		end = finite.End
	}
	l.ends = append(l.ends, func() error {
		end()
		return to.close()
	})
	return nil
}

// read has push called with a stream's results, or the changes to a table. Over files, a table is read once, as it ends.
func (l *ledgerRun) read(source *plan.Table, push func(*column.Batch)) {
	if source.Ledger == plan.LedgerRows && !l.live {
		l.ends = append(l.ends, func() error {
			for rows := range l.Tables[source.Name].Scan {
				push(rows)
			}
			return nil
		})
		return
	}
	if l.readers[source] = append(l.readers[source], push); source.Ledger == plan.LedgerRows {
		l.Watched[source.Name] = true
	}
}

func writeChanges(out emit.Output, fields []column.Field, b *column.Batch) {
	for _, change := range []connectors.Change{connectors.Retracted, connectors.Added} {
		rows := column.NewBatch(fields)
		for row := range b.Len {
			if b.Retracted(row) == (change == connectors.Retracted) {
				rows.AppendFrom(&column.Batch{Columns: b.Columns}, row)
			}
		}
		out.Rows(rows, change)
	}
}

func (l *ledgerRun) end() error {
	ends := l.ends
	l.ends = nil
	for _, end := range ends {
		if err := end(); err != nil {
			return err
		}
	}
	return nil
}

// eventInlet is where a source's rows enter the ledger.
type eventInlet struct {
	*ledgerRun
	feed   *plan.Query
	input  emit.Input
	report operator.Report
}

func (r *run) eventInlet(feed *plan.Query, report operator.Report) emit.Inlet {
	return eventInlet{r.ledger, feed, r.newLink(feed), report}
}

func (in eventInlet) Push(rows *column.Batch) {
	gateway, now := thisProcess.Name, time.Now().UnixMicro()
	if in.feed.Source.IsReadByCloud() {
		gateway = ""
	}
	in.input.Push(rows, in.report)
	in.input.Flush(offload.MaxSegmentBytes/2, func(_ int64, b *column.Batch) { in.Take(in.feed, b, gateway, now) })
	in.Flush()
}

func (in eventInlet) Advance(emit.Progress) { in.passTime() }

func (in eventInlet) NextEnd() (int64, bool) { return math.MaxInt64, false }

// passTime moves the watermark of the results.
func (l *ledgerRun) passTime() {
	now := time.Now().UnixMicro()
	for _, inlet := range l.inlets {
		inlet.Advance(emit.Progress{Mark: l.Watermark(now), Now: now})
	}
}
