package limits

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/blinklist/blinklist/internal/wake"
)

const (
	// smallBytes need no budget. A gateway sends that much unasked, so waiting would save nothing.
	smallBytes = 16 << 10
	// lease is how long a segment may keep memory that others wait for. What has come of it by
	// then is stored, so even the slowest link gets on.
	lease = 30 * time.Second
)

// budget is memory for segments on their way in, first come first served. Each takes its whole size
// at once: were it to grow with the bytes, all might hold a part and none could finish.
type budget struct {
	node          *Node
	bytes         *semaphore.Weighted
	used, waiting atomic.Int64
	wanted        wake.Signal
}

func newBudget(node *Node, bytes int64) *budget {
	return &budget{node: node, bytes: semaphore.NewWeighted(bytes)}
}

func (b *budget) reserve(ctx context.Context, size int64, hangUp func()) (release func(), err error) {
	if size <= smallBytes {
		return func() {}, nil
	}
	if !b.bytes.TryAcquire(size) {
		b.node.heldBack.memory.Add(1)
		b.waiting.Add(1)
		b.wanted.Raise()
		err = b.bytes.Acquire(ctx, size)
		if b.waiting.Add(-1); err != nil {
			return nil, err
		}
	}
	b.used.Add(size)
	held, end := context.WithCancel(ctx)
	overdue := time.AfterFunc(lease, func() {
		if b.wanted.Until(held, func() bool { return b.waiting.Load() > 0 }) == nil && held.Err() == nil {
			b.node.turnedAway.slow.Add(1)
			hangUp()
		}
	})
	return func() {
		overdue.Stop()
		end()
		b.used.Add(-size)
		b.bytes.Release(size)
	}, nil
}
