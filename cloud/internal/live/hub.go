// Package live keeps the results of queries up to date for their subscribers, and tells each what has changed.
//
// A subscriber has no queue. It is sent the difference between the version that it has and the newest, so a slow
// one skips versions and holds nobody back.
package live

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/wake"
)

// A subscription's interval is the least time between two runs of its query.
const LeastInterval, LongestInterval = 100 * time.Millisecond, time.Hour

const (
	maxSubscribers, maxFeeds = 1000, 200
	// A query holds the views back while it runs. So only so many are run again at once, and each then keeps
	// its turn for a multiple of the time that it took, up to a limit. That leaves the views half of the time.
	turns, restFactor, longestRest = 2, 3, 10 * time.Second
	// pollInterval is the least for a result that no input tells the changes of.
	pollInterval = time.Second
)

// Query must be comparable. Equal ones are run once for all who have the same interval.
type Query interface {
	Run(context.Context) (Result, error)
	// Await returns once the views have moved on from an input, or sooner.
	Await(ctx context.Context, input uint64)
	// Passes reports whether an error of Run may go away by itself.
	Passes(error) bool
}

// Result is a query's answer.
type Result struct {
	Columns []column.Field
	Rows    *column.Batch
	Warning string
	// Input is the last that it takes in. It is zero if the answer can change without another.
	Input uint64
}

// Hub has a node's subscriptions. Make one with NewHub.
type Hub struct {
	turns chan struct{}

	mutex       sync.Mutex
	feeds       map[feedKey]*feed
	subscribers int
}

type feedKey struct {
	query    Query
	interval time.Duration
}

// feed runs one query for as long as it has subscribers. Its last fields are under the hub's mutex.
type feed struct {
	feedKey
	stop    context.CancelFunc
	stopped chan struct{}
	changed wake.Signal

	subscribers int
	newest      *version
	failure     error
}

// NewHub returns a hub with no subscriptions.
func NewHub() *Hub { return &Hub{turns: make(chan struct{}, turns), feeds: map[feedKey]*feed{}} }

// Subscribers returns how many there are.
func (h *Hub) Subscribers() int {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.subscribers
}

// Subscribe fails only if there are too many. The caller must call Close.
func (h *Hub) Subscribe(query Query, interval time.Duration) (*Subscription, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	key := feedKey{query, interval}
	f := h.feeds[key]
	if h.subscribers >= maxSubscribers || f == nil && len(h.feeds) >= maxFeeds {
		return nil, fmt.Errorf("a node holds %d subscriptions, to %d different queries; close some, or use another node", maxSubscribers, maxFeeds)
	}
	if f == nil {
		ctx, stop := context.WithCancel(context.Background())
		f = &feed{feedKey: key, stop: stop, stopped: make(chan struct{})}
		h.feeds[key] = f
		go h.run(ctx, f)
	}
	f.subscribers, h.subscribers = f.subscribers+1, h.subscribers+1
	return &Subscription{h, f}, nil
}

// forget needs the mutex. Whoever comes next starts anew.
func (h *Hub) forget(f *feed) {
	if h.feeds[f.feedKey] == f {
		delete(h.feeds, f.feedKey)
	}
}

func (h *Hub) run(ctx context.Context, f *feed) {
	defer close(f.stopped)
	result, err := f.query.Run(ctx)
	for last := (*version)(nil); ; result, err = h.runInTurn(ctx, f.query) {
		if err == nil {
			last, err = last.next(result)
		} else if last != nil && f.query.Passes(err) {
			last, err = last.stale(err), nil
		}
		h.publish(f, last, err)
		pause := f.interval
		if result.Input == 0 {
			pause = max(pause, pollInterval)
		}
		if err != nil || !wake.After(ctx, pause) {
			return
		}
		if result.Input != 0 {
			f.query.Await(ctx, result.Input)
		}
		if ctx.Err() != nil {
			return
		}
	}
}

func (h *Hub) runInTurn(ctx context.Context, query Query) (Result, error) {
	select {
	case h.turns <- struct{}{}:
	case <-ctx.Done():
		return Result{}, context.Cause(ctx)
	}
	began := time.Now()
	defer func() { time.AfterFunc(min(restFactor*time.Since(began), longestRest), func() { <-h.turns }) }()
	return query.Run(ctx)
}

func (h *Hub) publish(f *feed, newest *version, failure error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if newest != f.newest || failure != nil {
		f.changed.Raise()
	}
	if f.newest, f.failure = newest, failure; failure != nil {
		h.forget(f)
	}
}
