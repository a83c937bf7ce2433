package streamlog

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"strconv"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The embedded server syncs each record by itself, where a cluster's log takes many in one sync. So
// small writes take turns, and once enough wait they go in one atomic batch. That costs about as much
// as ten records alone, and stores its bytes twice.
const (
	turns                    = 2
	leastBatch, largestBatch = 24, 256
	batchedBytes             = 16 << 10
)

// batches gathers the writes to one stream of the embedded server.
type batches struct {
	mutex   sync.Mutex
	taken   int // turns
	waiting []*batched
}

type batched struct {
	*write
	// done gives nil once sequence is set.
	done     chan error
	sequence uint64
}

// errAlone says that a write was not stored, and must be tried by itself.
var errAlone = errors.New("the batch was refused")

func (b *batches) append(ctx context.Context, w *write) (uint64, error) {
	if len(w.message.Data) > batchedBytes {
		return w.attempt(ctx)
	}
	w.message.Data = bytes.Clone(w.message.Data) // it may outlive Append
	mine := &batched{write: w, done: make(chan error, 1)}
	b.mutex.Lock()
	if b.waiting = append(b.waiting, mine); b.taken < turns {
		b.taken++
		go b.takeTurns()
	}
	b.mutex.Unlock()
	select {
	case err := <-mine.done:
		if errors.Is(err, errAlone) {
			return w.attempt(ctx)
		}
		return mine.sequence, err
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
}

func (b *batches) takeTurns() {
	for batch := b.next(); len(batch) > 0; batch = b.next() {
		last, err := send(batch)
		for i, w := range batch {
			if err == nil {
				w.sequence = last - uint64(len(batch)-1-i)
			}
			w.done <- err
		}
	}
}

// next gives the turn back if nothing waits.
func (b *batches) next() (batch []*batched) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	n := min(len(b.waiting), largestBatch)
	if n < leastBatch {
		n = min(n, 1)
	}
	if batch, b.waiting = b.waiting[:n], b.waiting[n:]; n == 0 {
		b.taken, b.waiting = b.taken-1, nil
	}
	return batch
}

// send returns the last record's sequence. One conflict refuses the whole batch.
func send(batch []*batched) (uint64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if len(batch) == 1 {
		return batch[0].attempt(ctx)
	}
	log, id := batch[0].stream.log, rand.Text()
	message := func(i int) *nats.Msg {
		m := &nats.Msg{Subject: batch[i].message.Subject, Header: maps.Clone(batch[i].message.Header), Data: batch[i].message.Data}
		m.Header.Set(server.JSBatchId, id)
		m.Header.Set(server.JSBatchSeq, strconv.Itoa(i+1))
		return m
	}
	for i := range len(batch) - 1 {
		if err := log.conn.PublishMsg(message(i)); err != nil {
			return 0, err
		}
	}
	last := message(len(batch) - 1)
	last.Header.Set(server.JSBatchCommit, "1")
	ack, err := exchange[jetstream.PubAck](ctx, log, last)
	if _, isRefusal := errors.AsType[*jetstream.APIError](err); isRefusal {
		err = errAlone
	}
	return ack.Sequence, err
}
