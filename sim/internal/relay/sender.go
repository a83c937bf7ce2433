package relay

import (
	"context"
	"time"

	"github.com/blinklist/blinklist/internal/netsim"
	"github.com/blinklist/blinklist/internal/wake"
)

// windowSegments is how many segments in a row may draw no acknowledgement before a sender stalls.
const windowSegments = 10

// sender turns the fates of one direction's segments into stalls, as a real stream can lose nothing.
type sender struct {
	relay      *Relay
	connection *connection
	direction  netsim.Direction

	unacknowledged int
	// leaving has the times at which the last few segments leave the link's queue. With only one
	// in it, the link would be idle for as long as each timer is late.
	leaving [8]time.Time
	sent    int
}

// send returns when the next segment may go. It calls passed once the segment has got through, which
// it never does if ctx ends or the NAT forgets the connection.
func (s *sender) send(ctx context.Context, bytes int, passed func(arrives time.Time)) {
	s.sent++
	leaves := &s.leaving[s.sent%len(s.leaving)]
	wake.After(ctx, time.Until(*leaves))
	for inVain, through := 0, false; ctx.Err() == nil; inVain++ {
		changed := s.relay.changed.Wait()
		fate, conditions, known := s.transmit(bytes)
		if fate.Copies > 0 && !through {
			through, *leaves = true, fate.Leaves
			passed(fate.Arrives)
		}
		if !known || through && s.unacknowledged < windowSegments {
			return
		}
		select {
		case <-time.After(conditions.Timeout(inVain)):
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// transmit puts a segment on the link, and its acknowledgement if it passes.
func (s *sender) transmit(bytes int) (_ netsim.Fate, _ netsim.Conditions, known bool) {
	r, c := s.relay, s.connection
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if c.forgotten = c.forgotten || r.expired(c.used); c.forgotten {
		r.path.Drop(s.direction, netsim.TCP, bytes)
		return netsim.Fate{}, r.path.Conditions, false
	}
	now := time.Now()
	fate := r.path.Carry(now, s.direction, netsim.TCP, bytes)
	if fate.Copies > 0 {
		c.used = now
		if s.unacknowledged++; r.path.Carry(now, s.direction.Back(), netsim.TCP, 0).Copies > 0 {
			s.unacknowledged = 0
		}
	}
	return fate, r.path.Conditions, true
}
