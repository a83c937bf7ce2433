package netsim

import (
	"syscall"
	"time"
)

const (
	// windowSegments is how far a sender goes from the first segment that will draw no acknowledgement.
	windowSegments = 10
	// mostTimeouts in a row end a connection, after about a quarter of an hour, as on Linux.
	mostTimeouts = 15
)

// sender is the sending half of TCP. It has no congestion control, and keeps one packet in the link's queue.
// It learns the fate of a segment and of its acknowledgement as it sends, so only a loss makes it wait.
type sender struct {
	unsent []byte
	// flight has the segments that are not acknowledged. The first few are delivered: they are in the peer's inbox.
	flight    []segment
	delivered int
	// sendAt is when the last packet will have left, and retryAt when the first in flight is sent again.
	sendAt, retryAt time.Time
	timeouts        int
	timer           *time.Timer
}

type segment struct {
	data []byte
	// arrives is zero while every try was lost.
	arrives time.Time
	// knownHeaderBytes is as much of its header as a gateway reckons with.
	knownHeaderBytes int
}

// pump sends what is due, and sets the timer for the rest. The caller holds the link's mutex.
func (s *tcpSocket) pump() {
	now, c := time.Now(), &s.link.path.Conditions
	for s.live() {
		hasNew := len(s.unsent) > 0 && len(s.flight) < windowSegments && s.peer.unreadBytes < bufferBytes
		switch {
		case !hasNew && len(s.flight) == 0:
			return
		case now.Before(s.sendAt):
			s.pumpAt(s.sendAt)
			return
		case len(s.flight) > 0 && !now.Before(s.retryAt):
			if s.timeouts++; s.timeouts > mostTimeouts {
				s.fail(syscall.ETIMEDOUT)
				return
			}
			s.retryAt = now.Add(c.Timeout(s.timeouts))
			s.transmit(now, 0)
		case hasNew:
			if len(s.flight) == 0 {
				s.retryAt = now.Add(c.Timeout(0))
			}
			s.cutSegment(c.SegmentBytes())
			s.transmit(now, len(s.flight)-1)
		default:
			s.pumpAt(s.retryAt)
			return
		}
	}
}

func (s *tcpSocket) pumpAt(at time.Time) {
	if s.timer != nil {
		s.timer.Reset(time.Until(at))
		return
	}
	s.timer = time.AfterFunc(time.Until(at), func() {
		s.link.mutex.Lock()
		defer s.link.mutex.Unlock()
		s.pump()
	})
}

func (s *tcpSocket) cutSegment(mostBytes int) {
	size := min(len(s.unsent), mostBytes)
	next := segment{data: s.unsent[:size:size], knownHeaderBytes: TCP.HeaderBytes()}
	if mostBytes < mostSegmentBytes {
		next.knownHeaderBytes = TCP.HeaderBytes() * size / mostSegmentBytes
	}
	s.meter(size + next.knownHeaderBytes)
	s.unsent, s.flight = s.unsent[size:], append(s.flight, next)
	s.changed.Raise()
}

// transmit sends a segment of the flight, and has the other side answer it.
func (s *tcpSocket) transmit(now time.Time, index int) {
	sent, peer := &s.flight[index], s.peer
	fate := s.send(now, len(sent.data))
	if fate.Copies == 0 {
		return
	}
	s.sendAt = fate.Leaves
	if !peer.live() {
		if peer.answers() {
			peer.sendReset(now, fate.Arrives.Sub(now))
		}
		return
	}
	if sent.arrives.IsZero() {
		sent.arrives = fate.Arrives
	}
	for ; s.delivered < len(s.flight) && !s.flight[s.delivered].arrives.IsZero(); s.delivered++ {
		peer.receive(s.flight[s.delivered].arrives, s.flight[s.delivered].data)
	}
	if ack := peer.send(now, 0); ack.Copies > 0 && s.delivered > 0 {
		s.meter(sent.knownHeaderBytes)
		// The acknowledgement shows the next gap, if there is one, and that is filled at once.
		s.flight, s.delivered, s.timeouts, s.retryAt = s.flight[s.delivered:], 0, 0, now
	}
}

// answers reports whether a machine has this end's address: its own, or one that came in its place.
func (s *tcpSocket) answers() bool {
	if s.sends == Up {
		return s.node.present() || s.link.gateway.Load().present()
	}
	return s.node.present() || s.link.network.cloudAt(s.node.ip).present()
}

// send puts one packet on the link.
func (s *tcpSocket) send(now time.Time, payloadBytes int) Fate {
	known := s.link.passes(s.flow, now)
	fate := s.link.carry(now, s.sends, TCP, payloadBytes, known && s.peer.answers())
	if known && (fate.Copies > 0 || s.sends == Down) {
		s.flow.used = now
	}
	return fate
}

// sendReset sends one after a wait. If it is lost, the peer's next segment draws another.
func (s *tcpSocket) sendReset(now time.Time, wait time.Duration) {
	if fate := s.send(now, 0); fate.Copies > 0 {
		time.AfterFunc(wait+fate.Arrives.Sub(now), func() {
			s.link.mutex.Lock()
			defer s.link.mutex.Unlock()
			s.peer.fail(syscall.ECONNRESET)
		})
	}
}
