package edge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/history"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/output"
	"github.com/blinklist/blinklist/internal/plan"
)

const maxQueryRequestBytes = 1 << 20

type queryRequest struct{ SQL, From, To, Format string }

type queryAnswer struct {
	columns  []column.Field
	rows     *column.Batch
	warnings []string
	// decoded counts the messages that had to be decoded for it.
	decoded int
}

// serveQuery runs a SELECT over raw history. A web page can post to loopback, but not as JSON
// without asking first, and not without naming its origin.
func (g *Gateway) serveQuery(w http.ResponseWriter, r *http.Request) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" || r.Header.Get("Origin") != "" {
		http.Error(w, "a query must be posted as application/json, and not from a web page; use `blinklist-edge query`", http.StatusForbidden)
		return
	}
	var request queryRequest
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxQueryRequestBytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		http.Error(w, fmt.Sprintf("the body must be a JSON object of up to 1 MiB with sql, from, to and format: %v", err), http.StatusBadRequest)
		return
	}
	// The server notices a client that has gone only once the body has been read to its end.
	_, _ = decoder.Token()
	unlimited := http.NewResponseController(w)
	_, _ = unlimited.SetReadDeadline(time.Time{}), unlimited.SetWriteDeadline(time.Time{}) // a recorder has none

	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	go func() {
		select {
		case <-g.stopped:
			cancel(errors.New("the gateway is stopping"))
		case <-ctx.Done():
		}
	}()
	select {
	case g.archive.querying <- struct{}{}:
		defer func() { <-g.archive.querying }()
	case <-ctx.Done():
		http.Error(w, context.Cause(ctx).Error(), http.StatusServiceUnavailable)
		return
	}
	request.Format = cmp.Or(request.Format, "jsonl")
	answer, err := g.query(ctx, request)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Blinklist-Decoded", fmt.Sprint(answer.decoded))
	for _, warning := range answer.warnings {
		w.Header().Add("Blinklist-Warning", url.PathEscape(warning))
	}
	_ = unlimited.SetWriteDeadline(time.Now().Add(time.Minute))      // a client that doesn't read must not keep the turn
	_ = output.Print(w, request.Format, answer.columns, answer.rows) // it fails only if the client has gone
}

// planQuery finds a table as job.table, or by its own name where only one job has it.
func (g *Gateway) planQuery(sql string) (*plan.Select, *historySource, error) {
	sources, _ := g.archive.view()
	if len(sources) == 0 {
		return nil, nil, errors.New("this gateway runs no job, and so has no table to read; see `blinklist-edge status`")
	}
	var relations []plan.Relation
	named := map[string][]*historySource{}
	for _, source := range sources {
		for _, name := range []string{source.name, source.header.Table} {
			if named[name] = append(named[name], source); len(named[name]) == 1 {
				relations = append(relations, history.Relation(name, source.endpoint.Table))
			}
		}
	}
	selected, err := plan.CompileSelect(sql, relations, time.UnixMicro(g.clock.now().Time))
	if err != nil {
		return nil, nil, err
	}
	if selected.Graph != nil {
		return nil, nil, errors.New("joins, set operations, OVER and patterns are not supported in a query on a gateway; " +
			"fetch the rows with `blinklist history`, and query them in the cloud")
	}
	var names []string
	for _, source := range named[selected.From] {
		names = append(names, "`"+source.name+"`")
	}
	switch slices.Sort(names); len(names) {
	case 0:
		return selected, nil, nil
	case 1:
		return selected, named[selected.From][0], nil
	default:
		return nil, nil, fmt.Errorf("several jobs have a table %s; write %s", selected.From, strings.Join(names, " or "))
	}
}

func (g *Gateway) query(ctx context.Context, request queryRequest) (answer queryAnswer, err error) {
	if err := output.Check(request.Format); err != nil {
		return answer, err
	}
	within, err := history.ParseRange(request.From, request.To, g.clock.now().Time)
	if err != nil {
		return answer, err
	}
	selected, source, err := g.planQuery(request.SQL)
	if err != nil {
		return answer, err
	}
	var scanErr error
	scan := func(yield func(*column.Batch) bool) {
		if source != nil {
			scanErr = g.scanHistory(ctx, source, within, history.ReadsPayload(selected, source.endpoint.Table), &answer, yield)
		}
	}
	var failures operator.Failures
	answer.columns = selected.Columns
	answer.rows, err = operator.Run(selected, scan, int(min(g.settings().MemoryBytes/8, 256<<20)), failures.Add)
	answer.warnings = append(answer.warnings, failures.Warnings()...)
	return answer, cmp.Or(scanErr, err)
}

func (g *Gateway) scanHistory(ctx context.Context, source *historySource, within history.Range, withPayload bool, answer *queryAnswer, yield func(*column.Batch) bool) error {
	reader, err := history.NewReader(source.endpoint, g.guard.LookupEnv, g.origin(), within)
	if err != nil {
		return err
	}
	w := &walk{Gateway: g, place: startOfJournal(g.loop.journal.Next()), source: source, within: within}
	more, undated := true, 0
	// A query that has all the rows that it wants must still learn where an open gap ends.
	for (more || w.Gap) && !w.done() && err == nil {
		_, err = w.step(ctx, func(e *entry) {
			if !more {
				return
			}
			answer.decoded += len(e.messages)
			more = reader.Rows(e.messages, e.now.Time, withPayload, func(rows *column.Batch) bool {
				if !e.now.Trusted {
					undated += rows.Len
				}
				return yield(rows)
			})
		})
	}
	answer.warnings = within.Lacking(w.lacks, g.findOldest(ctx))
	if undated > 0 {
		answer.warnings = append(answer.warnings, fmt.Sprintf("%d rows have arrival times by the gateway's own clock, which could not be checked", undated))
	}
	return err
}
