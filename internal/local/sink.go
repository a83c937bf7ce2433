package local

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"os"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/outgoing"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/wiring"
)

// openSink connects only when it has rows. A run stores nothing, so it never tries a write again.
func (r *run) openSink(ctx context.Context, to wiring.Sink) (destination, error) {
	sink, err := to.New(connectors.Config{Dial: host.Real().Dial, Log: slog.Default()}, os.LookupEnv)
	if err != nil {
		return destination{}, err
	}
	w := &sinkWriter{run: r, ctx: ctx, name: to.Table.Name, sink: sink, timesItself: to.Connector.Sink.OnGateway}
	if to.Query.Kind == plan.Insert {
		encoder, err := outgoing.NewAlertEncoder(to, os.LookupEnv, thisProcess.Name+"/"+r.job.Name+"."+to.Query.Name)
		return destination{close: sink.Close, write: func(b *column.Batch, change connectors.Change) error {
			rows := outgoing.Bare(uint64(w.number(b.Len)), encoder.Payloads(b, change))
			return w.write(rows, func(row connectors.Row) []byte { return row.Payload })
		}}, err
	}
	w.held = outgoing.NewChanges(to.Query)
	w.wait, w.bytes = outgoing.Gathering(sink)
	w.encoder, err = outgoing.NewEncoder(to, os.LookupEnv, host.Real().Random())
	r.gathering = append(r.gathering, w)
	return destination{write: w.hold, close: w.close}, err
}

type sinkWriter struct {
	*run
	ctx  context.Context
	name string
	sink connectors.Sink
	next int64
	// timesItself holds for a sink that can run OnGateway, as that must give up by itself. It is spared the WriteTimeout,
	// which a slow service may need more than and a run can't recover from.
	timesItself bool

	encoder *outgoing.Encoder
	// held has waited since then, and is written after so long or at so many bytes.
	held  *outgoing.Changes
	since time.Time
	wait  time.Duration
	bytes int
}

// number returns that of the first of some rows.
func (w *sinkWriter) number(rows int) int64 {
	first := max(w.next, time.Now().UnixMicro())
	w.next = first + int64(rows)
	return first
}

func (w *sinkWriter) hold(b *column.Batch, change connectors.Change) error {
	if w.held.Len == 0 {
		w.since = time.Now()
	}
	if w.held.Add(b, 0, b.Len, change, w.number(b.Len)); w.held.Size() >= w.bytes {
		return w.flush()
	}
	return nil
}

func (w *sinkWriter) flushIfDue() {
	if time.Since(w.since) >= w.wait {
		if err := w.flush(); err != nil {
			w.fail(err)
		}
	}
}

func (w *sinkWriter) flush() error {
	if w.held.Len == 0 {
		return nil
	}
	defer w.held.Reset()
	return w.write(w.encoder.Rows(w.held), func(row connectors.Row) []byte { return w.encoder.Spell(w.held, row) })
}

// write goes on after an interrupt, so that what was read is not lost.
func (w *sinkWriter) write(rows []connectors.Row, spell func(connectors.Row) []byte) error {
	limit := outgoing.WriteTimeout
	if w.timesItself {
		limit = math.MaxInt64
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), limit)
	defer cancel()
	defer context.AfterFunc(w.ctx, func() { time.AfterFunc(interruptGrace, cancel) })()
	refused, err := w.sink.Write(ctx, rows)
	for _, refusal := range refused {
		w.reject(fmt.Sprintf("%s refused %s", w.name, rejects.Text(spell(rows[refusal.Row]))), rejects.Reject{Kind: rejects.Sink, Reason: refusal.Reason})
	}
	if err != nil {
		return fmt.Errorf("writing to %s: %w", w.name, err)
	}
	return nil
}

const interruptGrace = 10 * time.Second

func (w *sinkWriter) close() error {
	defer func() { _ = w.sink.Close() }() // it holds nothing back
	return w.flush()
}
