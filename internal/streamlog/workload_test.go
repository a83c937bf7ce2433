package streamlog

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/blinklist/blinklist/internal/wake"
)

// workload is loops that between them use every operation, under one name, and check each result.
type workload struct {
	rounds [4]atomic.Int64
	failed context.Context
	stop   func() error
}

func startWorkload(t *testing.T, j *JetStream, name string) *workload {
	chain, other := open(t, j, name), open(t, j, name+"2")
	var answered atomic.Int64
	stopServing, err := j.Serve(name, func(ctx context.Context, request []byte) []byte {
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
			for n := uint64(1); err == nil && wake.After(failed, 100*time.Millisecond); n++ {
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
		answer, err := j.Call(failed, name, fmt.Append(nil, n))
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
func (w *workload) goesOn(t *testing.T) {
	t.Helper()
	var before [4]int64
	for i := range before {
		before[i] = w.rounds[i].Load()
	}
	for i := range before {
		await(t, "more rounds", func() bool { return w.rounds[i].Load() > before[i]+2 || w.failed.Err() != nil })
	}
	if w.failed.Err() != nil {
		t.Fatal(w.stop())
	}
}
