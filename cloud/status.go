package cloud

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/blinklist/blinklist/internal/wake"
)

// statuses is how this node fares with its lookups, its sinks or its sources.
type statuses[T any] struct {
	mutex sync.Mutex
	all   []*status[T]
}

// status changes under the mutex of its list.
type status[T any] struct {
	list *statuses[T]
	log  *slog.Logger
	news news
	id   uint64

	facts   T
	problem string
}

// news is what is logged when a problem starts, and when it ends.
type news struct{ failing, mended string }

func (l *statuses[T]) add(id uint64, facts T, log *slog.Logger, news news) *status[T] {
	s := &status[T]{list: l, log: log, news: news, id: id, facts: facts}
	s.update(func(*T) { l.all = append(l.all, s) })
	return s
}

func (s *status[T]) remove() {
	s.update(func(*T) {
		s.list.all = slices.DeleteFunc(s.list.all, func(other *status[T]) bool { return other == s })
	})
}

func (l *statuses[T]) copies() (copies []status[T]) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, s := range l.all {
		copies = append(copies, *s)
	}
	return copies
}

// get returns a copy, which is empty if the work has yet to start.
func (l *statuses[T]) get(id uint64) status[T] {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if i := slices.IndexFunc(l.all, func(s *status[T]) bool { return s.id == id }); i >= 0 {
		return *l.all[i]
	}
	return status[T]{}
}

func (l *statuses[T]) countProblems() float64 {
	return float64(len(slices.DeleteFunc(l.copies(), func(s status[T]) bool { return s.problem == "" })))
}

func (s *status[T]) update(change func(*T)) {
	s.list.mutex.Lock()
	defer s.list.mutex.Unlock()
	change(&s.facts)
}

// report takes in the outcome of an attempt.
func (s *status[T]) report(err error) {
	var failed bool
	s.update(func(*T) { failed, s.problem = s.problem != "", spellProblem(err) })
	if err != nil && !failed {
		s.log.Error(s.news.failing, "error", err)
	} else if err == nil && failed {
		s.log.Info(s.news.mended)
	}
}

// persist tries work again after each failure, until it succeeds or ctx ends. It then removes the status.
func (s *status[T]) persist(ctx context.Context, work func() error) {
	defer s.remove()
	for err := work(); err != nil && ctx.Err() == nil; err = work() {
		if s.report(err); !wake.After(ctx, retryInterval) {
			break
		}
	}
	<-ctx.Done() // until the worker has heard of the end, the figures are still shown
}
