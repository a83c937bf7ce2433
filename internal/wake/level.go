package wake

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// Level is a number that only rises. A rise wakes only those who wait for no more than it, so
// thousands may wait. Its zero value is ready.
type Level struct {
	mutex   sync.Mutex
	value   uint64
	waiters []waiter // by wanted
	joined  Signal
}

type waiter struct {
	wanted  uint64
	reached chan struct{}
}

// Raise lifts the level to a value, unless it is higher.
func (l *Level) Raise(value uint64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.value = max(l.value, value)
	for ; len(l.waiters) > 0 && l.waiters[0].wanted <= l.value; l.waiters = l.waiters[1:] {
		close(l.waiters[0].reached)
	}
}

// Value returns the level.
func (l *Level) Value() uint64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.value
}

// Await blocks until the level is at least wanted, or ctx ends.
func (l *Level) Await(ctx context.Context, wanted uint64) error {
	l.mutex.Lock()
	if l.value >= wanted {
		l.mutex.Unlock()
		return nil
	}
	i, found := slices.BinarySearchFunc(l.waiters, wanted, func(w waiter, wanted uint64) int { return cmp.Compare(w.wanted, wanted) })
	if !found {
		l.waiters = slices.Insert(l.waiters, i, waiter{wanted, make(chan struct{})})
	}
	reached := l.waiters[i].reached
	l.mutex.Unlock()
	l.joined.Raise()
	select {
	case <-reached:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Wanted blocks until a value has been waited for that is not yet reached, and returns the least.
func (l *Level) Wanted(ctx context.Context) (least uint64, err error) {
	err = l.joined.Until(ctx, func() bool {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		if len(l.waiters) > 0 {
			least = l.waiters[0].wanted
		}
		return len(l.waiters) > 0
	})
	return least, err
}
