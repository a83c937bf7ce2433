package local

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/emit"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/internal/wiring"
)

// idleStep is how often a quiet table's watermark moves on.
const idleStep = 250 * time.Millisecond

// liveTable is a table whose source never ends. This machine's clock is trusted.
type liveTable struct {
	table   *plan.Table
	source  connectors.Source
	carry   carrier
	reader  *ingest.Reader
	queries []emit.Inlet
	time    watermark.Tracker

	subscribed, everSubscribed bool
	quietSince                 time.Time
}

func (r *run) stream(ctx context.Context, sources []wiring.Endpoint) error {
	var tables []*liveTable
	for _, source := range sources {
		t, err := r.openLive(source)
		if err != nil {
			return err
		}
		for _, query := range r.queriesOf(source) {
			if err := checkEnds(cmp.Or(query.Owner, query), true); err != nil {
				return err
			}
			if query.FeedsLedger() {
				t.queries = append(t.queries, r.eventInlet(query, t.reader.Report))
				continue
			}
			if query.Owner != nil {
				inlet, err := r.inlet(ctx, query, t.reader.Report)
				if err != nil {
					return err
				}
				t.queries = append(t.queries, inlet)
				continue
			}
			to, err := r.open(ctx, query, query.Aggregates)
			if err != nil {
				return err
			}
			defer func() { _ = to.close() }() // every row has been written by then
			t.queries = append(t.queries, emit.NewThrough(r.newLink(query), query, maxStateBytes, r.output(to, t.reader.Reject)))
		}
		tables = append(tables, t)
		defer r.warnOfEmptyColumns(source.Table.Name, t.reader)
	}

	// All work is done on this goroutine, while the source that asked for it waits.
	work, done := make(chan func()), make(chan struct{})
	var running sync.WaitGroup
	defer running.Wait()
	onLoop := func(do func()) {
		select {
		case work <- do:
			<-done
		case <-ctx.Done():
		}
	}
	for _, t := range tables {
		running.Go(func() { t.source.Run(ctx, func(e connectors.Event) { onLoop(func() { r.handle(t, e) }) }) })
	}
	r.reloadLookups(ctx, &running, onLoop)
	idle := time.NewTicker(idleStep)
	defer idle.Stop()
	for ctx.Err() == nil {
		select {
		case do := <-work:
			do()
			done <- struct{}{}
		case <-idle.C:
			for _, t := range tables {
				t.passTime(r.job.Settings.IdleTimeout)
			}
			r.ledger.passTime()
			for _, sink := range r.gathering {
				sink.flushIfDue()
			}
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func checkEnds(query *plan.Query, live bool) error {
	if live && query.Tail != nil {
		return query.Error("ORDER BY and LIMIT in a final SELECT need the input to end, and a stream doesn't",
			"remove them; or keep the result with CREATE MATERIALIZED VIEW on a cloud, and use them in `blinklist query`")
	}
	return nil
}

func (r *run) openLive(source wiring.Endpoint) (*liveTable, error) {
	config, err := connectorConfig(source)
	if err != nil {
		return nil, err
	}
	t := &liveTable{table: source.Table, carry: r.carrierOf(source), time: watermark.New()}
	if t.source, err = source.Connector.Source.New(config); err != nil {
		return nil, err
	}
	t.reader, err = ingest.NewReader(source, os.LookupEnv, thisProcess, func(_ int, reject rejects.Reject) {
		r.reject(fmt.Sprintf("%s, topic %q, payload %q", source.Table.Name, reject.Topic, reject.Payload), reject)
	})
	if err == nil {
		t.reader.DropRepeats(r.job.Settings.RememberedKeys)
	}
	return t, err
}

func (r *run) handle(t *liveTable, e connectors.Event) {
	now := watermark.Now{Time: time.Now().UnixMicro(), Trusted: true}
	switch e.Kind {
	case connectors.Subscribed:
		t.subscribed, t.everSubscribed, t.quietSince = true, true, time.Now()
		_, _ = fmt.Fprintf(r.stderr, "%s is subscribed; press Ctrl-C to stop\n", t.table.Name)
	case connectors.Disconnected:
		if !t.everSubscribed {
			r.fail(fmt.Errorf("table %s: %w", t.table.Name, e.Err))
		} else if t.subscribed {
			_, _ = fmt.Fprintf(r.stderr, "warning: %s may miss messages until its source works again: %v\n", t.table.Name, e.Err)
		}
		t.subscribed = false
	case connectors.Received:
		if e.Gap != "" {
			r.reject(t.table.Name, rejects.Reject{Time: time.Now(), Kind: rejects.Gap, Reason: e.Gap})
		}
		t.reader.Annotate(e.Messages, e.Reply)
		arrival := t.carry(arrivedAt(now.Time, e.Messages))
		t.reader.Read(arrival.Messages, arrival.At, func(rows *column.Batch) {
			if t.table.EventTime >= 0 && t.time.Observe(rows.Columns[t.table.EventTime], now) {
				t.quietSince = time.Now()
			}
			for _, query := range t.queries {
				query.Push(rows)
			}
		})
		if t.advance(); e.Ack != nil {
			e.Ack()
		}
	}
}

func (t *liveTable) passTime(idleTimeout time.Duration) {
	if t.subscribed && idleTimeout > 0 && time.Since(t.quietSince) >= idleTimeout {
		t.time.Elapse(0, watermark.Now{Time: time.Now().UnixMicro(), Trusted: true})
		t.advance()
	}
}

func (t *liveTable) advance() {
	for _, query := range t.queries {
		query.Advance(emit.Progress{Mark: t.time.Watermark(t.table.WatermarkDelay), Now: time.Now().UnixMicro(), Idle: t.time.Idle})
	}
}
