package live

import (
	"context"
	"time"
)

// heartbeatInterval is shorter than proxies let a response be silent.
const heartbeatInterval = 15 * time.Second

// Subscription is one subscriber's share of a feed.
type Subscription struct {
	hub  *Hub
	feed *feed
}

// Close ends the query, if nobody else wants it.
func (s *Subscription) Close() {
	h, f := s.hub, s.feed
	h.mutex.Lock()
	f.subscribers, h.subscribers = f.subscribers-1, h.subscribers-1
	last := f.subscribers == 0
	if last {
		h.forget(f)
	}
	h.mutex.Unlock()
	if last {
		f.stop()
		<-f.stopped
	}
}

// Send passes on the result and then its changes, and returns why that has ended. It asks forbidden before each write.
func (s *Subscription) Send(ctx context.Context, to *Events, forbidden func() error) error {
	silence := time.NewTimer(heartbeatInterval)
	defer silence.Stop()
	var sent *version
	for silent := false; ; {
		changed := s.feed.changed.Wait()
		s.hub.mutex.Lock()
		newest, err := s.feed.newest, s.feed.failure
		s.hub.mutex.Unlock()
		if err == nil {
			err = forbidden()
		}
		switch {
		case err != nil:
		case newest != sent:
			err, sent = to.update(sent, newest), newest
		case silent && sent != nil:
			err = to.heartbeat()
		}
		if err != nil {
			return err
		}
		silence.Reset(heartbeatInterval)
		select {
		case <-changed:
			silent = false
		case <-silence.C:
			silent = true
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
