package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/emit"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/wiring"
)

// maxGraphBytes is more than maxStateBytes, as over files a graph holds all that it joins or orders.
const maxGraphBytes = min(4*maxStateBytes, int64(^uint(0)>>2))

// graphRun is a running query with a graph.
type graphRun struct {
	*emit.Graph
	to destination
	// live says that one of its tables never ends.
	live bool
}

// inlet returns where a feed's rows go, and starts its owner if this is the first.
func (r *run) inlet(ctx context.Context, feed *plan.Query, report operator.Report) (emit.FeedInlet, error) {
	query := feed.Owner
	g := r.graphs[query]
	if g == nil {
		g = &graphRun{live: slices.ContainsFunc(query.Graph.Feeds, r.isLive)}
		var err error
		if g.to, err = r.open(ctx, query, g.live && query.Changes() != plan.Appends); err != nil {
			return emit.FeedInlet{}, err
		}
		if !g.live && query.Kind != plan.Deliver {
			g.to = r.buffered(g.to, query.Columns)
		}
		out := r.output(g.to, func(kind rejects.Kind, _ int, reason string) {
			if kind == rejects.Alert && !g.live { // an answer over files is whole, or there is none
				r.fail(fmt.Errorf("the state of %s is over %d MiB; add a filter, or select fewer columns", query.Name, maxGraphBytes>>20))
			}
			r.reject(r.job.Name, rejects.Reject{Kind: kind, Reason: reason})
		})
		g.Graph = emit.NewGraph(query, r.job.Settings, func(feed *plan.Query) emit.Input { return r.newLink(feed) }, int(maxGraphBytes), out)
		r.graphs[query] = g
	}
	return g.Inlet(slices.Index(query.Graph.Feeds, feed), report), nil
}

func (r *run) isLive(feed *plan.Query) bool {
	return feed.Source.Ledger != 0 && r.ledger.live || slices.ContainsFunc(r.job.Sources, func(s wiring.Endpoint) bool { return s.Table == feed.Source && s.IsLive() })
}

// endGraphs follows the last file. A graph that reads only files gives its result, and the others wait for them no longer.
func (r *run) endGraphs(ctx context.Context) error {
	for _, query := range r.job.Queries {
		switch g := r.graphs[query]; {
		case g == nil:
		case g.live:
			for i, feed := range query.Graph.Feeds {
				if !r.isLive(feed) {
					g.Inlet(i, nil).Advance(emit.Progress{Now: time.Now().UnixMicro(), Idle: true})
				}
			}
		default:
			if g.End(); ctx.Err() != nil {
				return context.Cause(ctx)
			}
			delete(r.graphs, query)
			if err := g.to.close(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) closeGraphs() (err error) {
	for _, g := range r.graphs {
		err = errors.Join(err, g.to.close())
	}
	return err
}
