package view

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/dataflow"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
)

// askAhead is how long before a timer is due that gateways are asked for their watermarks. Even a
// quiet gateway sends one that often.
const askAhead = int64(5 * time.Minute / time.Microsecond)

// Derived is a materialized view or an INSERT with a plan.Graph. Each of its feeds is a View that follows the
// gateways' progress as any other, and hands its rows on instead of keeping them.
type Derived struct {
	ID        offload.QueryID
	Job, Name string
	Query     *plan.Query
	Settings  plan.Settings
	// Deliver takes an INSERT's results, which can't be scanned. It must be set before the first rows or Restore.
	Deliver   func(*column.Batch, connectors.Change)
	Delivered Rate

	feeds  []*View
	reject func(rejects.Kind, string)
	// runs has the graph of each scope, and changed names those that need a flush.
	runs           map[string]*run
	changed        map[string]bool
	now            int64
	ticked         bool  // since the last Flush
	after, through int64 // see StartAt and StopAt
}

// outcome is where a graph's results go.
type outcome interface {
	keyed.Saved
	apply(*column.Batch)
	// flush follows the graph's.
	flush()
}

// viewOutcome keeps them.
type viewOutcome struct {
	*dataflow.Result
	view *Derived
	run  *run
}

func (o viewOutcome) apply(b *column.Batch) { o.Apply(b, o.view.now) }
func (o viewOutcome) flush()                { o.Flush(o.run.graph.Time(), o.view.Settings.ViewTTL) }

type run struct {
	graph  *dataflow.Graph
	result outcome
	// twins, if not nil, has the rows in place of the result.
	twins *dataflow.TwinTable
	// newest is the latest time at which a row becomes complete, of those since the cloud's start.
	newest int64
}

// NewDerived returns an empty view, and takes over the rows of its feeds.
func NewDerived(id offload.QueryID, job *plan.Job, query *plan.Query, feeds []*View, reject func(rejects.Kind, string)) *Derived {
	d := &Derived{
		ID: id, Job: job.Name, Query: query, Settings: job.Settings, feeds: feeds, reject: reject,
		runs: map[string]*run{}, changed: map[string]bool{}, after: math.MinInt64, through: math.MaxInt64,
	}
	for i, feed := range feeds {
		// A table that no gateway reads yet is carried along with those that the cloud reads, so that the first one sets no time back.
		if feed.owner, feed.number = d, i; feed.Query.Scope == nil {
			feed.scope(wholeFleet)
		}
	}
	if feeds[0].Query.Scope == nil {
		d.changed[wholeFleet] = true // an aggregate of no rows may have a result
	}
	return d
}

func (d *Derived) run(scope string) *run {
	if d.runs[scope] == nil {
		r := &run{newest: watermark.None}
		if d.Query.Kind == plan.Deliver {
			r.result = d.newSinkOutcome(scope)
		} else {
			r.result = viewOutcome{dataflow.NewResult(d.Query.Graph), d, r}
		}
		r.graph = dataflow.New(d.Query.Graph, dataflow.Config{Waits: d.Query.Waits(), Split: true, Reject: d.reject, Output: func(b *column.Batch) {
			r.result.apply(b)
			for row := range b.Len {
				if _, end := plan.Span(d.Query.Graph.Anchors, b.Columns, row); end <= d.now+askAhead {
					r.newest = max(r.newest, end)
				}
			}
		}})
		if d.runs[scope] = r; d.Query.Kind == plan.View {
			r.twins = r.graph.KeepTwins(d.Query.Graph)
		}
	}
	return d.runs[scope]
}

func (d *Derived) push(feed *View, s *scope, pane int64, rows *column.Batch, now int64) error {
	if err := operator.CheckShipped(feed.Query, rows, 0); err != nil {
		return err
	}
	d.now, d.changed[s.name] = now, true
	d.run(s.name).graph.Push(feed.number, pane, rows)
	return nil
}

// Tick has the next Flush apply the passing of time.
func (d *Derived) Tick() {
	d.ticked = true
	for name := range d.runs {
		d.changed[name] = true
	}
}

// Flush brings the result up to date with the feeds. It must come between any change to them and a
// Scan or Save. It returns true if gateways should now be asked for their watermarks.
func (d *Derived) Flush(now int64) (ask bool) {
	d.now = now
	for _, feed := range d.feeds {
		ask = feed.flushHosted(now) || ask
	}
	for _, name := range slices.Sorted(maps.Keys(d.changed)) {
		d.carryAlong(name, now)
		r, scopes := d.run(name), d.timedScopes(name)
		t := keyed.Time{Mark: watermark.None, Closed: watermark.None, Now: now}
		for i, s := range scopes {
			if i == 0 {
				t.Mark, t.Closed = s.Frontier, s.ClosedThrough
			}
			t.Mark, t.Closed = min(t.Mark, s.Frontier), min(t.Closed, s.ClosedThrough)
		}
		t.Mark = d.lastMark(t.Mark, scopes)
		if r.graph.StateTTL = d.Settings.StateTTL; r.graph.Waits {
			t.Mark, t.Closed = unlessBackfilling(t.Mark, scopes), max(t.Closed, r.graph.Closed())
		}
		r.graph.Flush(t)
		r.result.flush()
		wanted := r.newest
		if due := r.graph.NextDue(); due <= now+askAhead {
			wanted = max(wanted, due)
		}
		for _, feed := range d.feeds {
			ask = feed.want(name, wanted) || ask
		}
	}
	if len(d.changed) > 0 { // a cleared map would cost every later flush as much as its largest did
		d.changed = map[string]bool{}
	}
	d.ticked = false
	return ask
}

// timedScopes returns a scope of each feed that has a watermark.
func (d *Derived) timedScopes(name string) (scopes []*scope) {
	for _, feed := range d.feeds {
		if s := feed.scopes[name]; s != nil && feed.Query.Window != nil {
			scopes = append(scopes, s)
		}
	}
	return scopes
}

// carryAlong moves the feeds that wait for no gateway as far as the others have come. So a table
// holds nothing back that has never had a row, or had them only from gateways that are gone.
func (d *Derived) carryAlong(name string, now int64) {
	var carried []*View
	frontier := int64(math.MaxInt64)
	for _, feed := range d.feeds {
		switch s := feed.scopes[name]; {
		case s == nil || feed.Query.Window == nil:
		case feed.summaryAt(s, now).slowest != never:
			frontier = min(frontier, s.Frontier)
		default:
			carried = append(carried, feed)
		}
	}
	for _, feed := range carried {
		if s := feed.scopes[name]; s.Frontier < frontier && frontier != math.MaxInt64 {
			s.Frontier = frontier
			feed.touchScope(s)
			feed.advance(s, now)
		}
	}
}

// Scan yields the view's rows as they stand, until yield returns false. It changes nothing.
func (d *Derived) Scan(how Scanning, yield func(*column.Batch) bool) {
	for _, name := range slices.Sorted(maps.Keys(d.runs)) {
		if twins := d.runs[name].twins; twins != nil { // which are in one scope
			twins.Scan(how.Query, yield)
			return
		}
		last := [2]int64{math.MaxInt64, math.MinInt64}
		var missing []string
		more := d.runs[name].result.(viewOutcome).Scan(func(b *column.Batch) bool {
			rows := &column.Batch{Columns: b.Columns[:len(d.Query.Columns)], Len: b.Len}
			if !d.Query.Dated() {
				return yield(rows)
			}
			return withCompleteness(rows, how, func(row int) []string {
				if start, end := plan.Span(d.Query.Graph.Anchors, b.Columns, row); last != [2]int64{start, end} {
					last, missing = [2]int64{start, end}, d.missing(name, start, end)
				}
				return missing
			}, yield)
		})
		if !more {
			return
		}
	}
}

// missing returns the sorted names of the gateways and lookups whose rows a stretch of time may lack.
func (d *Derived) missing(scope string, start, end int64) []string {
	missing := d.runs[scope].awaited(end)
	for _, s := range d.timedScopes(scope) {
		missing = append(missing, s.missing(start, end)...)
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

// complete reports whether missing would name nothing.
func (d *Derived) complete(name string, start, end int64) bool {
	return len(d.runs[name].awaited(end)) == 0 &&
		!slices.ContainsFunc(d.timedScopes(name), func(s *scope) bool { return !s.complete(start, end) })
}

// A derived view's keys:
//
//	view/ID/graph/SCOPE/...    see dataflow.Graph.Save
//	view/ID/result/SCOPE/KEY   a shelf of rows, or those of one of a sink's keys

// Save puts what has changed since the last Save, or everything. It may run beside Scan.
func (d *Derived) Save(put keyed.Put, everything bool) {
	for name, r := range d.runs {
		r.graph.Save(put, Prefix(d.ID)+"graph/"+name+"/", everything)
		r.result.Save(put, Prefix(d.ID)+"result/"+name+"/", everything)
	}
}

// Restore takes in one value that Save put, given its key without the view's Prefix.
func (d *Derived) Restore(key string, value []byte) error {
	kind, rest, _ := strings.Cut(key, "/")
	scope, rest, _ := strings.Cut(rest, "/")
	if kind == "graph" {
		d.changed[scope] = true // a flush finds the rows that wait for lookups
		return d.run(scope).graph.Restore(rest, value)
	}
	return d.run(scope).result.Restore(rest, value)
}
