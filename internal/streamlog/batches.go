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
// once writes queue, the rest go in atomic batches. A batch costs several syncs, and stores its bytes twice.
const (
	aloneAtOnce                = 8
	batchRecords, batchedBytes = 256, 16 << 10
)

// batches gathers the writes to one stream of the embedded server.
type batches struct {
	mutex sync.Mutex
	// alone counts the writes that are in flight by themselves.
	alone   int
	waiting []*batched
	sending bool
}

type batched struct {
	*write
	// done gives its sequence, or zero and errAlone, or another error.
	done     chan error
	sequence uint64
}

// errAlone says that a write was not stored, and must be tried by itself.
var errAlone = errors.New("the batch was refused")

func (b *batches) append(ctx context.Context, w *write) (uint64, error) {
	b.mutex.Lock()
	if b.alone < aloneAtOnce && !b.sending || len(w.message.Data) > batchedBytes {
		b.alone++
		b.mutex.Unlock()
		defer func() {
			b.mutex.Lock()
			defer b.mutex.Unlock()
			b.alone--
		}()
		return w.attempt(ctx)
	}
	w.message.Data = bytes.Clone(w.message.Data) // it may outlive Append
	mine := &batched{write: w, done: make(chan error, 1)}
	if b.waiting = append(b.waiting, mine); !b.sending {
		b.sending = true
		go b.sendAll()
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

func (b *batches) sendAll() {
	for {
		b.mutex.Lock()
		batch := b.waiting[:min(len(b.waiting), batchRecords)]
		b.waiting, b.sending = b.waiting[len(batch):], len(batch) > 0
		if b.mutex.Unlock(); len(batch) == 0 {
			return
		}
		last, err := send(batch)
		for i, w := range batch {
			if err == nil {
				w.sequence = last - uint64(len(batch)-1-i)
			}
			w.done <- err
		}
	}
}

// send returns the last record's sequence. One conflict refuses the whole batch.
func send(batch []*batched) (uint64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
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
