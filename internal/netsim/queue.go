package netsim

import (
	"container/heap"
	"net"
	"os"
	"sync"
	"time"
)

// Queue holds what is under way until it arrives. It has one timer and no goroutine, and is safe for concurrent use.
type Queue[T any] struct {
	// A waiting Take is woken by the timer, or through due if it can return now. Under testing/synctest even an
	// expired timer fires only once all goroutines are idle, and one that waits for a mutex is not.
	timer *time.Timer
	due   chan struct{}
	limit int

	mutex    sync.Mutex
	entries  entries[T]
	puts     uint64
	waiting  int
	deadline time.Time
	closed   bool
}

// NewQueue returns a queue that holds up to limit items.
func NewQueue[T any](limit int) *Queue[T] {
	return &Queue[T]{timer: time.NewTimer(0), due: make(chan struct{}, 1), limit: limit}
}

// Put adds an item, unless the queue is full or closed. Items that arrive together keep their order.
func (q *Queue[T]) Put(arrives time.Time, item T) bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.closed || len(q.entries) >= q.limit {
		return false
	}
	q.puts++
	added := &entry[T]{arrives, q.puts, item}
	if heap.Push(&q.entries, added); q.entries[0] == added {
		q.arrangeWake()
	}
	return true
}

// Take waits for the next item to arrive. It fails as a socket's read does.
func (q *Queue[T]) Take() (item T, err error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	defer q.arrangeWake() // for any other taker
	for {
		switch now := time.Now(); {
		case q.closed:
			return item, net.ErrClosed
		case !q.deadline.IsZero() && !now.Before(q.deadline):
			return item, os.ErrDeadlineExceeded
		case len(q.entries) > 0 && !now.Before(q.entries[0].arrives):
			return heap.Pop(&q.entries).(*entry[T]).item, nil
		}
		q.waiting++
		q.arrangeWake()
		q.mutex.Unlock()
		select {
		case <-q.timer.C:
		case <-q.due:
		}
		q.mutex.Lock()
		q.waiting--
	}
}

// Close drops what the queue holds, and ends every Take.
func (q *Queue[T]) Close() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.closed, q.entries = true, nil
	q.arrangeWake()
}

func (q *Queue[T]) setDeadline(at time.Time) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.deadline = at
	q.arrangeWake()
}

// arrangeWake has a waiting Take woken at the next moment at which it can return.
func (q *Queue[T]) arrangeWake() {
	at := q.deadline
	if len(q.entries) > 0 && (at.IsZero() || q.entries[0].arrives.Before(at)) {
		at = q.entries[0].arrives
	}
	if q.waiting == 0 || at.IsZero() && !q.closed {
		return
	}
	if wait := time.Until(at); wait > 0 && !q.closed {
		q.timer.Reset(wait)
		return
	}
	select {
	case q.due <- struct{}{}:
	default:
	}
}

type entry[T any] struct {
	arrives time.Time
	order   uint64
	item    T
}

// entries is a heap with the first to arrive on top.
type entries[T any] []*entry[T]

func (e entries[T]) Len() int      { return len(e) }
func (e entries[T]) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e *entries[T]) Push(x any)   { *e = append(*e, x.(*entry[T])) }

func (e entries[T]) Less(i, j int) bool {
	order := e[i].arrives.Compare(e[j].arrives)
	return order < 0 || order == 0 && e[i].order < e[j].order
}

func (e *entries[T]) Pop() any {
	last := len(*e) - 1
	popped := (*e)[last]
	(*e)[last], *e = nil, (*e)[:last]
	return popped
}
