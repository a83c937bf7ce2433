package mqtt

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/blinklist/blinklist/connectors"
)

const (
	// maxUnacknowledged is the number of packet ids. Only a broker that reuses them can reach it.
	maxUnacknowledged = math.MaxUint16
	maxUnsentBytes    = 1 << 20
)

// inflight holds the ids of one connection's unacknowledged messages, in order of arrival.
type inflight struct {
	conn *connection
	room chan struct{}

	mutex    sync.Mutex
	ids      []uint16
	released uint64 // how many came before ids[0]
	window   window
}

func newInflight(conn *connection) *inflight {
	return &inflight{conn: conn, room: make(chan struct{}, 1), window: window{roundTrip: conn.roundTrip}}
}

// admit returns the event for some messages.
func (f *inflight) admit(messages []connectors.Message) connectors.Event {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	before := len(f.ids)
	for i := range messages {
		if id := messages[i].ID; id != 0 {
			f.ids = append(f.ids, id)
		}
	}
	end := f.released + uint64(len(f.ids))
	return connectors.Event{
		Kind:     connectors.Received,
		Messages: messages,
		Full:     f.window.arrive(len(f.ids)-before, time.Now()),
		Ack:      func() { f.release(end) },
	}
}

func (f *inflight) release(end uint64) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if end <= f.released {
		return
	}
	count := int(end - f.released)
	f.conn.sendAcks(f.ids[:count])
	f.ids, f.released = f.ids[:copy(f.ids, f.ids[count:])], end
	f.window.acknowledge(count, time.Now())
	signal(f.room)
}

// awaitRoom bounds the memory that acknowledgements take, before and after they are given.
func (f *inflight) awaitRoom(ctx context.Context) error {
	for f.count() >= maxUnacknowledged {
		select {
		case <-f.room:
		case <-f.conn.stopped:
			return errors.New("the connection broke while all packet ids awaited a commit; check the disk")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if f.conn.unsentBytes() > maxUnsentBytes {
		return errors.New("it goes on sending but takes no acknowledgements; see its log")
	}
	return nil
}

func (f *inflight) count() int {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return len(f.ids)
}

func (f *inflight) patience() time.Duration {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.window.patience()
}

func (f *inflight) stall() bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.window.stall()
}

func (f *inflight) isLimited() bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.window.limit > 0
}
