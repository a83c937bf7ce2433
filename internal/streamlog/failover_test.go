package streamlog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/blinklist/blinklist/internal/natstest"
	"github.com/blinklist/blinklist/internal/wake"
)

func connect(t *testing.T, remote Remote) *JetStream {
	t.Helper()
	j, err := Connect(t.Context(), remote, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(j.Close)
	return j
}

func open(t *testing.T, log Log, name string) Stream {
	t.Helper()
	stream, err := log.Stream(t.Context(), name)
	must(t, err)
	return stream
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for", what)
		}
	}
}

// together runs subtests that mostly wait all at once, which t.Parallel would limit to one for each core.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// workload is loops that between them use every operation, and check each result.
type workload struct {
	rounds [4]atomic.Int64
	failed context.Context
	stop   func() error
}

func startWorkload(t *testing.T, j *JetStream) *workload {
	chain, other := open(t, j, "chain"), open(t, j, "other")
	var answered atomic.Int64
	stopServing, err := j.Serve("echo", func(ctx context.Context, request []byte) []byte {
		answered.Add(1)
		wake.After(ctx, 100*time.Millisecond)
		return request
	})
	must(t, err)
	t.Cleanup(stopServing)
	ctx, cancel := context.WithCancel(t.Context())
	group, failed := errgroup.WithContext(ctx)
	w := &workload{failed: failed, stop: func() error { cancel(); return group.Wait() }}
	run := func(work func() error) {
		group.Go(func() error {
			if err := work(); failed.Err() == nil {
				return err
			}
			return nil
		})
	}
	loop := func(rounds *atomic.Int64, round func(n uint64) error) {
		run(func() (err error) {
			for n := uint64(1); err == nil && wake.After(failed, 50*time.Millisecond); n++ {
				err = round(n)
				rounds.Add(1)
			}
			return err
		})
	}
	loop(&w.rounds[0], func(n uint64) error {
		sequence, err := chain.Append(failed, "a", fmt.Append(nil, n), n-1)
		return expect("Append", sequence, n, err)
	})
	run(func() error {
		return chain.Follow(failed, 0, func(r Record) error {
			n := w.rounds[1].Add(1)
			return expect("Follow", fmt.Sprintf("%d %s", r.Sequence, r.Data), fmt.Sprint(n, n), nil)
		})
	})
	loop(&w.rounds[2], func(n uint64) error { return useAll(failed, other, n) })
	loop(&w.rounds[3], func(n uint64) error {
		answer, err := j.Call(failed, "echo", fmt.Append(nil, n))
		return expect("Call", fmt.Sprintf("%s %d", answer, answered.Load()), fmt.Sprint(n, n), err)
	})
	return w
}

func useAll(ctx context.Context, s Stream, n uint64) error {
	sequence, appendErr := s.Append(ctx, "a", nil, Anywhere)
	last, lastErr := s.Last(ctx, "a")
	next, nextErr := s.Next(ctx, "a", n-1)
	got, getErr := s.Get(ctx, n)
	trimErr := s.Trim(ctx, AnySubject, n)
	extent, extentErr := s.Extent(ctx)
	subjects, subjectsErr := s.Subjects(ctx)
	return expect("the operations", fmt.Sprint(sequence, last.Sequence, next.Sequence, got.Sequence, extent.First, extent.Last, subjects),
		fmt.Sprint(n, n, n, n, n, n, []string{"a"}), errors.Join(appendErr, lastErr, nextErr, getErr, trimErr, extentErr, subjectsErr))
}

func expect[T comparable](what string, got, want T, err error) error {
	if err != nil || got != want {
		return fmt.Errorf("%s: got %v, want %v: %w", what, got, want, err)
	}
	return nil
}

// goesOn waits for some more rounds of each loop.
func (w *workload) goesOn(t *testing.T, when string) {
	t.Helper()
	started, before := time.Now(), [4]int64{}
	for i := range before {
		before[i] = w.rounds[i].Load()
	}
	for i := range before {
		await(t, "work "+when, func() bool { return w.rounds[i].Load() > before[i]+3 || w.failed.Err() != nil })
	}
	if w.failed.Err() != nil {
		t.Fatal(when, w.stop())
	}
	t.Logf("all went on %v %s", time.Since(started).Round(100*time.Millisecond), when)
}

type consumerList struct {
	Consumers []jetstream.ConsumerInfo
	Missing   []string
}

func consumers(t *testing.T, j *JetStream) consumerList {
	list, err := persist(t.Context(), j, slowly, func(ctx context.Context) (consumerList, error) {
		return ask[consumerList](ctx, j, "CONSUMER.LIST.BLINKLIST_CHAIN", nil)
	})
	must(t, err)
	return list
}

var roles = map[string]func(*testing.T, *JetStream, natstest.Cluster) string{
	"our server": func(_ *testing.T, j *JetStream, _ natstest.Cluster) string { return j.conn.ConnectedServerName() },
	"the stream's leader": func(t *testing.T, j *JetStream, _ natstest.Cluster) string {
		info, err := open(t, j, "chain").(*natsStream).describe(t.Context(), quickly, nil)
		must(t, err)
		return info.Cluster.Leader
	},
	"the consumer's host": func(t *testing.T, j *JetStream, _ natstest.Cluster) (host string) {
		await(t, "a consumer", func() bool {
			for _, consumer := range consumers(t, j).Consumers {
				host = consumer.Cluster.Leader
			}
			return host != ""
		})
		return host
	},
	"the meta leader": func(t *testing.T, _ *JetStream, cluster natstest.Cluster) string {
		var state server.JSInfo
		await(t, "a meta leader", func() bool {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+cluster[0].Monitor+"/jsz", nil)
			must(t, err)
			response, err := http.DefaultClient.Do(request)
			must(t, err)
			must(t, errors.Join(json.NewDecoder(response.Body).Decode(&state), response.Body.Close()))
			return state.Meta != nil && state.Meta.Leader != ""
		})
		return state.Meta.Leader
	},
}

func TestEverythingGoesOnWithoutAnyOneServer(t *testing.T) {
	if testing.Short() {
		t.Skip("elections take many seconds")
	}
	t.Parallel()
	binary, tests := natstest.Build(t), map[string]func(*testing.T){}
	for role, find := range roles {
		for fault, do := range map[string][2]func(*natstest.Server){
			"killed": {(*natstest.Server).Kill, (*natstest.Server).Restart},
			"paused": {(*natstest.Server).Pause, (*natstest.Server).Resume},
		} {
			tests[role+" is "+fault] = func(t *testing.T) {
				cluster := natstest.StartProcesses(t, binary, natstest.Config{})
				j := connect(t, Remote{URLs: cluster.URLs()})
				w := startWorkload(t, j)
				w.goesOn(t, "after the start")
				name := find(t, j, cluster)
				victim := cluster[slices.IndexFunc(cluster, func(s *natstest.Server) bool { return s.Name == name })]
				do[0](victim)
				w.goesOn(t, "after the fault")
				add(t, open(t, j, "late"), "a")
				do[1](victim)
				w.goesOn(t, "after the return")
				must(t, w.stop())
				await(t, "the consumers to go", func() bool { list := consumers(t, j); return len(list.Consumers)+len(list.Missing) == 0 })
			}
		}
	}
	together(t, tests)
}
