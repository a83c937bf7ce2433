package netsim

import (
	"math"
	"net"
	"os"
	"time"

	"github.com/blinklist/blinklist/internal/wake"
)

// bufferBytes is what a connection's end holds unsent before a write waits, and unread before its peer stops.
const bufferBytes = 4 << 20

// tcpSocket is one end of a connection.
type tcpSocket struct {
	link *Link
	node *node
	// sends is the direction of what is written here.
	sends Direction
	flow  *mapping
	peer  *tcpSocket
	// inbox has the segments in order, and then an empty one if the connection failed.
	inbox *Queue[[]byte]
	// changed tells a waiting Write to look again.
	changed wake.Signal

	// The link's mutex guards the rest.
	sender
	// rest is what a Read has left of a segment.
	rest        []byte
	unreadBytes int
	// lastArrival is that of the latest segment in the inbox.
	lastArrival   time.Time
	writeDeadline time.Time
	closed        bool
	err           error
}

func newTCPSocket(link *Link, n *node, sends Direction, flow *mapping) *tcpSocket {
	return &tcpSocket{link: link, node: n, sends: sends, flow: flow, inbox: NewQueue[[]byte](math.MaxInt)}
}

// receive takes the next segment. It never overtakes the one before.
func (s *tcpSocket) receive(arrives time.Time, data []byte) {
	s.lastArrival = later(s.lastArrival, arrives)
	s.unreadBytes += len(data)
	s.inbox.Put(s.lastArrival, data)
}

// fail ends the connection. What has arrived can still be read.
func (s *tcpSocket) fail(err error) {
	if s.err == nil && s.node.present() {
		s.err = err
		s.receive(time.Now(), nil)
		s.changed.Raise()
	}
}

// Read returns no more than one segment.
func (s *tcpSocket) Read(buffer []byte) (int, error) {
	s.link.mutex.Lock()
	defer s.link.mutex.Unlock()
	for len(s.rest) == 0 {
		s.link.mutex.Unlock()
		data, err := s.inbox.Take()
		s.link.mutex.Lock()
		switch {
		case err != nil:
			return 0, err
		case len(data) == 0:
			s.receive(time.Now(), nil) // for the next Read
			return 0, s.err
		case s.node.present():
			s.rest = append(s.rest, data...)
			s.meter(2 * TCP.HeaderBytes()) // its own, and its acknowledgement's
		}
	}
	n := copy(buffer, s.rest)
	wasFull := s.unreadBytes >= bufferBytes
	s.rest, s.unreadBytes = s.rest[n:], s.unreadBytes-n
	if s.meter(n); wasFull {
		s.peer.pump()
	}
	return n, nil
}

// Write takes all of its data or none.
func (s *tcpSocket) Write(data []byte) (int, error) {
	s.link.mutex.Lock()
	defer s.link.mutex.Unlock()
	for {
		switch {
		case s.closed:
			return 0, net.ErrClosed
		case s.err != nil:
			return 0, s.err
		case !s.writeDeadline.IsZero() && !time.Now().Before(s.writeDeadline):
			return 0, os.ErrDeadlineExceeded
		case len(s.unsent) < bufferBytes:
			s.unsent = append(s.unsent, data...)
			s.pump()
			return len(data), nil
		}
		var expired <-chan time.Time
		if !s.writeDeadline.IsZero() {
			expired = time.After(time.Until(s.writeDeadline))
		}
		changed := s.changed.Wait()
		s.link.mutex.Unlock()
		select {
		case <-changed:
		case <-expired:
		}
		s.link.mutex.Lock()
	}
}

// Close drops what is unsent and resets the connection, as a socket that doesn't linger does.
func (s *tcpSocket) Close() error {
	s.link.mutex.Lock()
	defer s.link.mutex.Unlock()
	if s.live() {
		s.meter(TCP.HeaderBytes())
		s.sendReset(time.Now(), 0)
	}
	s.closed, s.rest, s.unreadBytes = true, nil, 0
	s.inbox.Close()
	s.changed.Raise()
	s.peer.pump() // it may have been waiting for room
	return nil
}

func (s *tcpSocket) live() bool { return !s.closed && s.err == nil && s.node.present() }

// meter counts bytes that this end knows of, if it is the gateway's.
func (s *tcpSocket) meter(bytes int) {
	if s.sends == Up {
		s.link.metered.Add(int64(bytes))
	}
}

func (s *tcpSocket) SetReadDeadline(at time.Time) error {
	s.inbox.setDeadline(at)
	return nil
}

func (s *tcpSocket) SetWriteDeadline(at time.Time) error {
	s.link.mutex.Lock()
	defer s.link.mutex.Unlock()
	s.writeDeadline = at
	s.changed.Raise()
	return nil
}

func (s *tcpSocket) SetDeadline(at time.Time) error {
	s.inbox.setDeadline(at)
	return s.SetWriteDeadline(at)
}

func (s *tcpSocket) RemoteAddr() net.Addr { return s.peer.LocalAddr() }

func (s *tcpSocket) LocalAddr() net.Addr {
	if s.sends == Up {
		return (*net.TCPAddr)(s.flow.outside)
	}
	return (*net.TCPAddr)(cloudAddress)
}
