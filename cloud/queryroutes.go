package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/blinklist/blinklist/cloud/internal/live"
	"github.com/blinklist/blinklist/internal/output"
)

// queryLimits bound what a node's callers can hold of its memory.
type queryLimits struct {
	// Queries wait for a turn. Those about the cluster have their own, so that it can be looked at when it is busy.
	ofViews, ofNodes *semaphore.Weighted
	// printing counts the bytes of the results that clients have yet to take.
	printing *semaphore.Weighted
}

const maxPrintingBytes = 4 * maxResultBytes

func newQueryLimits() queryLimits {
	return queryLimits{semaphore.NewWeighted(16), semaphore.NewWeighted(2), semaphore.NewWeighted(maxPrintingBytes)}
}

var contentTypes = map[string]string{
	"json": "application/json", "jsonl": "application/jsonl", "csv": "text/csv; charset=utf-8", "table": "text/plain; charset=utf-8",
}

func checkFormat(format string) error {
	if contentTypes[format] == "" {
		return refuse(http.StatusBadRequest, "unknown format %.40q: expected table, csv, jsonl or json", format)
	}
	return nil
}

func (c *Cloud) serveQuery(w http.ResponseWriter, r *http.Request) error {
	var request struct{ SQL, Format string }
	if err := readRequest(w, r, &request); err != nil {
		return err
	}
	format := cmp.Or(request.Format, "jsonl")
	if err := checkFormat(format); err != nil {
		return err
	}
	answer, err := c.query(r.Context(), selection{request.SQL, callOf(r).role})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the query has run into the limit of %s; add a filter, or try again when the cloud is less busy (%w)", requestTimeout, err)
	} else if err != nil {
		return err
	}
	size := min(int64(answer.Rows.Size()), maxResultBytes)
	if !c.queries.printing.TryAcquire(size) {
		return errors.New("other clients have yet to take their results, which fill this node's memory for them; try again")
	}
	defer c.queries.printing.Release(size)
	if w.Header().Set("Content-Type", contentTypes[format]); answer.Warning != "" {
		w.Header().Set("Blinklist-Warning", url.PathEscape(answer.Warning))
	}
	if format == "json" {
		_ = output.PrintDocument(w, answer.Columns, answer.Rows, answer.Warning) // it fails only if the client has gone
	} else {
		_ = output.Print(w, format, answer.Columns, answer.Rows) // likewise
	}
	return nil
}

func (c *Cloud) serveSubscription(w http.ResponseWriter, r *http.Request) error {
	var request struct{ SQL, Format, Interval string }
	if err := readRequest(w, r, &request); err != nil {
		return err
	}
	format, who := cmp.Or(request.Format, "json"), callOf(r).bearer
	if err := checkFormat(format); err != nil {
		return err
	}
	interval, err := time.ParseDuration(cmp.Or(request.Interval, "1s"))
	if err != nil || interval < live.LeastInterval || interval > live.LongestInterval {
		return refuse(http.StatusBadRequest, "the interval can't be %.40q; give one from %v to %v", request.Interval, live.LeastInterval, live.LongestInterval)
	}
	ctx, cancel := whileAlive(r.Context(), c.life)
	defer cancel()
	subscription, err := c.live.Subscribe(liveQuery{c, selection{request.SQL, who.role}}, interval)
	if err != nil {
		return requestError{http.StatusTooManyRequests, err}
	}
	defer subscription.Close()
	events := live.NewEvents(w, format)
	err = subscription.Send(ctx, events, func() error { return cmp.Or(c.unfit(), c.lapsed(who)) })
	if err = cmp.Or(context.Cause(c.life), err); errors.Is(err, live.ErrTooLarge) {
		err = requestError{http.StatusBadRequest, err}
	}
	if !events.Begun() {
		return err
	}
	events.End(statusOf(err), err)
	return nil
}

// liveQuery is a live.Query. Equal ones share their work.
type liveQuery struct {
	cloud *Cloud
	selection
}

func (q liveQuery) Run(ctx context.Context) (live.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := q.cloud.query(ctx, q.selection)
	if err == nil { // so that nothing from after a revocation is sent to its token
		err = q.cloud.learnOfRevocations(ctx)
	}
	if err != nil {
		return live.Result{}, err
	}
	return live.Result{Columns: answer.Columns, Rows: answer.Rows, Warning: answer.Warning, Input: answer.Input}, nil
}

// Await asks the first task, as every view task takes the same inputs. It gives up in time to notice stopped views.
func (q liveQuery) Await(ctx context.Context, input uint64) {
	ctx, cancel := context.WithTimeout(ctx, tickInterval)
	defer cancel()
	_, _ = q.cloud.ask(ctx, question{Task: viewsOf(0), Beyond: &input}) // the next Run reports any trouble
}

func (liveQuery) Passes(err error) bool { return statusOf(err) == http.StatusServiceUnavailable }
