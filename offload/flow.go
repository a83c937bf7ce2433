package offload

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"math"
	"sync"
	"time"

	"github.com/blinklist/blinklist/internal/wake"
)

const (
	// creditBytes is how much a receiver reads before it says so, and a sender writes at a time.
	creditBytes = 8 << 10
	// leastWindow lets a piece leave while the receiver owes just less than a credit.
	leastWindow = 2 * creditBytes
	// What is in flight when a link breaks is sent twice. So a lane risks only a share of what
	// the connection has delivered for it, though at least firstRisk.
	riskShare  = 32
	firstRisk  = 48 << 10
	mostWindow = 2 << 20
	// queueTime bounds the wait of an alarm behind what a lane has put in the queues on the way.
	queueTime = 1500 * time.Millisecond
)

// flow bounds the bytes that a link has in flight, and measures how fast they are delivered.
type flow struct {
	changed   wake.Signal
	roundTrip func() time.Duration

	mutex   sync.Mutex
	windows [Lanes]window
	err     error // why no more credits come
	// waiting counts the senders that wait for a credit.
	waiting int
	speed   speedometer
}

type window struct {
	sent, credited int64
	// recent is the credited bytes as of recentAt, each fading with time.
	recent   float64
	recentAt time.Time
	// The bytes after timed were sent no earlier than timedAt, unless that is zero.
	timed   int64
	timedAt time.Time
}

// faded remembers for longer than a round trip, or the window could never grow to fill the link.
func (w *window) faded(roundTrip time.Duration) float64 {
	return w.recent * math.Exp(-time.Since(w.recentAt).Seconds()/max(queueTime, roundTrip*3/2).Seconds())
}

func (w *window) size(roundTrip time.Duration) int64 {
	return min(leastWindow+int64(w.faded(roundTrip)), max(w.credited/riskShare, firstRisk), mostWindow)
}

// reserve waits until n more bytes fit in a lane's window, and returns how many are then in it.
func (f *flow) reserve(ctx context.Context, lane Lane, n int) (inFlight int64, err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	w := &f.windows[lane]
	for f.err == nil && w.sent+int64(n)-w.credited > w.size(f.roundTrip()) {
		changed := f.changed.Wait()
		f.waiting++
		f.mutex.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		f.mutex.Lock()
		if f.waiting--; err != nil {
			return 0, err
		}
	}
	if w.timedAt.IsZero() || w.sent-w.credited < creditBytes {
		w.timed, w.timedAt = w.sent, time.Now()
	}
	w.sent += int64(n)
	return w.sent - w.credited, f.err
}

// due returns the bytes in flight in those lanes that have a credit coming.
func (f *flow) due() (bytes int64) {
	for _, w := range f.windows {
		if w.sent-w.credited >= creditBytes {
			bytes += w.sent - w.credited
		}
	}
	return bytes
}

// Credited returns how many bytes of segments the cloud has said that it has read.
func (l *Link) Credited() (bytes int64) {
	l.flow.mutex.Lock()
	defer l.flow.mutex.Unlock()
	for _, w := range l.flow.windows {
		bytes += w.credited
	}
	return bytes
}

// takeCredits ends with the connection.
func (f *flow) takeCredits(lane Lane, channel io.Reader) {
	credits := bufio.NewReaderSize(channel, 64)
	for {
		n, err := binary.ReadUvarint(credits)
		f.mutex.Lock()
		if err == nil {
			f.credit(&f.windows[lane], n)
		} else {
			f.err = err
		}
		f.mutex.Unlock()
		if f.changed.Raise(); err != nil {
			return
		}
	}
}

func (f *flow) credit(w *window, claimed uint64) {
	n, now, roundTrip := int64(min(claimed, uint64(w.sent-w.credited))), time.Now(), f.roundTrip()
	since := w.recentAt
	w.credited, w.recent, w.recentAt = w.credited+n, w.faded(roundTrip)+float64(n), now
	if took := now.Sub(w.timedAt); !w.timedAt.IsZero() && w.credited > w.timed && took > 0 {
		f.speed.atLeast(float64(w.credited-w.timed) / took.Seconds())
		w.timedAt = time.Time{}
	}
	due := f.due()
	if f.speed.credit(n, since, due, roundTrip); due == 0 && f.waiting == 0 {
		f.speed.idle()
	}
}
