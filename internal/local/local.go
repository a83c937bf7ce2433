// Package local runs a whole job in one process, with no gateway, cloud or stored state.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/emit"
	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/lookup/fetch"
	"github.com/blinklist/blinklist/internal/output"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/wiring"
)

const (
	maxStateBytes = 1 << 30
	// maxShownRejects are printed one by one; the rest are counted.
	maxShownRejects = 20
)

var thisProcess = ingest.Gateway{Name: "local"}

type run struct {
	job         *wiring.Job
	lookups     []fetch.Table
	format, cut string
	out, stderr io.Writer
	// printed are the queries that go to out: the final SELECT or, without one, the views.
	printed []*plan.Query
	rejects rejects.List
	// graphs are the running queries with a graph, which several tables may feed.
	graphs map[*plan.Query]*graphRun
	ledger *ledgerRun
	// gathering are the sinks that hold rows back.
	gathering []*sinkWriter
	// fail ends the run with a cause.
	fail context.CancelCauseFunc
}

// Run reads the job's files to their ends, and then its other sources until ctx ends.
// Views that are not pinned go through the cut; with "auto" nothing is encoded.
func Run(ctx context.Context, job *wiring.Job, lookups []fetch.Table, format, cut string, out, stderr io.Writer) error {
	if err := output.Check(format); err != nil {
		return err
	}
	r := &run{job: job, lookups: lookups, format: format, cut: cut, out: out, stderr: stderr, graphs: map[*plan.Query]*graphRun{}}
	for _, kind := range []plan.Kind{plan.Print, plan.View} {
		if len(r.printed) == 0 {
			r.printed = slices.DeleteFunc(slices.Clone(job.Queries), func(q *plan.Query) bool { return q.Kind != kind || q.Owner != nil })
		}
	}
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r.fail = fail
	defer r.summarise()
	clients, err := r.openLookups(running)
	for _, client := range clients {
		defer client.Close()
	}
	if err != nil {
		return err
	}

	if err := r.openLedger(running); err != nil {
		return err
	}
	var live []wiring.Endpoint
	for _, source := range job.Sources {
		switch {
		case len(r.queriesOf(source)) == 0:
		case source.IsLive():
			live = append(live, source)
		default:
			if err := r.readFiles(running, source); ctx.Err() != nil {
				return errors.New("interrupted before the end of the input")
			} else if err != nil {
				return err
			}
		}
	}
	if err := r.endFiles(running); err != nil {
		return err
	}
	if len(live) == 0 {
		return context.Cause(running)
	}
	if err = r.stream(running, live); ctx.Err() != nil {
		err = nil
	}
	return cmp.Or(err, r.ledger.end(), r.closeGraphs())
}

// queriesOf returns the simple queries and feeds of a table, but for those that nothing would show.
func (r *run) queriesOf(source wiring.Endpoint) []*plan.Query {
	return slices.DeleteFunc(slices.Clone(r.job.Queries), func(q *plan.Query) bool {
		return q.Source != source.Table || !r.hasEffect(cmp.Or(q.Owner, q))
	})
}

func (r *run) hasEffect(q *plan.Query) bool {
	return q.Sink != nil || q.Kind == plan.Transact || slices.Contains(r.printed, q)
}

// endFiles follows the last file.
func (r *run) endFiles(ctx context.Context) error {
	if !r.ledger.live {
		if err := r.ledger.end(); err != nil {
			return err
		}
	}
	return r.endGraphs(ctx)
}

func connectorConfig(endpoint wiring.Endpoint) (connectors.Config, error) {
	options, err := endpoint.ConnectorOptions(os.LookupEnv)
	return connectors.Config{Options: options, Columns: endpoint.PayloadColumns(), Dial: host.Real().Dial, Log: slog.Default()}, err
}

// destination takes one query's rows.
type destination struct {
	write func(*column.Batch, connectors.Change) error
	close func() error
}

// open returns where a query's rows go. corrections says whether it may get any.
func (r *run) open(ctx context.Context, query *plan.Query, corrections bool) (destination, error) {
	if query.Sink != nil {
		return r.openSink(ctx, r.job.Sinks[query])
	}
	return r.openPrinter(query, corrections)
}

func (r *run) output(to destination, reject func(rejects.Kind, int, string)) emit.Output {
	return emit.Output{Reject: reject, Rows: func(b *column.Batch, change connectors.Change) {
		if b.Len == 0 {
			return
		}
		if err := to.write(b, change); err != nil {
			r.fail(err)
		}
	}}
}

func (r *run) reject(where string, reject rejects.Reject) {
	if r.rejects.Add(reject); r.rejects.Total() <= maxShownRejects {
		_, _ = fmt.Fprintf(r.stderr, "warning: %s: %s\n", where, reject.Reason)
	}
}

func (r *run) warnOfEmptyColumns(table string, reader *ingest.Reader) {
	if names := reader.EmptyColumns(); len(names) > 0 {
		_, _ = fmt.Fprintf(r.stderr, "warning: no row of %s had a value for %s; names must match the payload's keys, letter case included\n",
			table, strings.Join(names, ", "))
	}
}

func (r *run) summarise() {
	counts := r.rejects.Counts()
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s %d", kind, counts[kind]))
	}
	if len(parts) > 0 {
		_, _ = fmt.Fprintf(r.stderr, "warning: rejects by kind: %s\n", strings.Join(parts, ", "))
	}
}
