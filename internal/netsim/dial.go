package netsim

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/blinklist/blinklist/internal/wake"
)

const (
	// backlog is how many connections may wait to be accepted. Later ones are refused.
	backlog = 1024
	// mostCalls is how often a dial sends its first packet, at pauses that double from a second, as on Linux.
	mostCalls = 7
)

type tcpListener struct {
	node    *node
	changed wake.Signal

	mutex   sync.Mutex
	callers []*tcpSocket
	closed  bool
}

func (*tcpListener) Addr() net.Addr { return (*net.TCPAddr)(cloudAddress) }

func (l *tcpListener) Accept() (conn net.Conn, err error) {
	_ = l.changed.Until(context.Background(), func() bool { // it fails only with its context
		l.mutex.Lock()
		defer l.mutex.Unlock()
		if l.closed {
			err = net.ErrClosed
		} else if len(l.callers) > 0 && l.node.present() {
			conn, l.callers = l.callers[0], l.callers[1:]
		}
		return conn != nil || err != nil
	})
	return conn, err
}

func (l *tcpListener) Close() error {
	l.mutex.Lock()
	callers := l.callers
	l.closed, l.callers = true, nil
	l.mutex.Unlock()
	l.changed.Raise()
	for _, caller := range callers {
		_ = caller.Close()
	}
	return nil
}

func (l *tcpListener) offer(caller *tcpSocket) bool {
	defer l.changed.Raise()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.closed || len(l.callers) >= backlog {
		return false
	}
	l.callers = append(l.callers, caller)
	return true
}

func (l *Link) dial(ctx context.Context, gateway *node, to netip.Addr) (net.Conn, error) {
	for try := range mostCalls {
		cloud, flow, pause := l.call(gateway, to, try == 0)
		if flow == nil {
			pause = time.Second << try
		}
		if !wake.After(ctx, pause) {
			return nil, ctx.Err()
		}
		if flow != nil && gateway.present() {
			return l.connect(gateway, cloud, flow)
		}
	}
	return nil, syscall.ETIMEDOUT
}

// call sends a connection's first packet. It returns no flow unless an answer comes.
func (l *Link) call(gateway *node, to netip.Addr, first bool) (cloud *node, flow *mapping, roundTrip time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !gateway.present() {
		return nil, nil, 0
	}
	if first {
		l.metered.Add(int64(TCP.HeaderBytes()))
	}
	now, cloud := time.Now(), l.network.cloudAt(to)
	there := l.carry(now, Up, TCP, 0, true)
	if there.Copies == 0 || !cloud.present() || !l.network.reaches(to) {
		return nil, nil, 0
	}
	back := l.carry(now, Down, TCP, 0, true)
	if back.Copies == 0 {
		return nil, nil, 0
	}
	l.metered.Add(int64(TCP.HeaderBytes()))
	return cloud, l.nat.open(now, to, nil), there.Arrives.Sub(now) + back.Arrives.Sub(now)
}

// connect sends no packet: the handshake's last one goes with the first data.
func (l *Link) connect(gateway, cloud *node, flow *mapping) (net.Conn, error) {
	near, far := newTCPSocket(l, gateway, Up, flow), newTCPSocket(l, cloud, Down, flow)
	near.peer, far.peer = far, near
	if listener := cloud.listener.Load(); listener == nil || !listener.offer(far) {
		return nil, syscall.ECONNREFUSED
	}
	return near, nil
}
