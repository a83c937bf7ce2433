package relay

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/blinklist/blinklist/internal/netsim"
	"github.com/blinklist/blinklist/internal/wake"
)

const dialTimeout = 10 * time.Second

// connection is a client's, joined to one of the relay's own to the cloud. The relay's mutex guards it.
type connection struct {
	end  func()
	used time.Time
	// Nothing crosses once it is forgotten, not even a close.
	forgotten bool
}

// segment is on its way. The last of a stream has no data, and the error with which reading ended.
type segment struct {
	arrives time.Time
	data    []byte
	err     error
}

func (r *Relay) accept(ctx context.Context) {
	for {
		client, err := r.streams.AcceptTCP()
		if err != nil {
			// Other errors pass, such as that of a process with too many open files.
			if errors.Is(err, net.ErrClosed) || !wake.After(ctx, time.Second) {
				return
			}
			r.log.Warn("a connection could not be accepted", "error", err)
			continue
		}
		ctx, end := context.WithCancel(ctx)
		context.AfterFunc(ctx, func() { _ = client.Close() })
		c, cut := r.admit(end)
		r.workers.Go(func() {
			defer r.dismiss(c)
			defer func() { _ = client.Close() }()
			if cut {
				// The system has already answered the call, so the nearest thing to no answer is silence.
				_, _ = io.Copy(io.Discard, client)
			} else {
				r.join(ctx, c, client)
			}
		})
	}
}

// admit also reports whether the link is cut for TCP.
func (r *Relay) admit(end func()) (c *connection, cut bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.connections) == maxConnections {
		stalest := slices.MinFunc(slices.Collect(maps.Keys(r.connections)), func(a, b *connection) int { return a.used.Compare(b.used) })
		stalest.end()
		delete(r.connections, stalest)
	}
	c, conditions := &connection{end: end, used: time.Now()}, r.path.Conditions
	r.connections[c] = true
	return c, conditions.NoUp || conditions.NoDown || conditions.NoTCP
}

func (r *Relay) dismiss(c *connection) {
	c.end()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.connections, c)
}

// join calls the cloud, and relays until both sides have closed or one has reset.
func (r *Relay) join(ctx context.Context, c *connection, client *net.TCPConn) {
	for _, d := range []netsim.Direction{netsim.Up, netsim.Down} { // the handshake's round trip
		(&sender{relay: r, connection: c, direction: d}).send(ctx, 0, func(arrives time.Time) { wake.After(ctx, time.Until(arrives)) })
	}
	if r.isForgotten(c) {
		_, _ = io.Copy(io.Discard, client)
		return
	}
	conn, err := (&net.Dialer{Timeout: dialTimeout, KeepAlive: -1}).DialContext(ctx, "tcp", r.to.String())
	if err != nil {
		if ctx.Err() == nil {
			r.log.Warn("a connection can't go to the cloud", "client", client.RemoteAddr(), "error", err)
		}
		return
	}
	cloud := conn.(*net.TCPConn)
	context.AfterFunc(ctx, func() { _ = cloud.Close() })
	var pumps sync.WaitGroup
	for d, ends := range [2][2]*net.TCPConn{netsim.Up: {client, cloud}, netsim.Down: {cloud, client}} {
		underWay := make(chan segment, maxSegments)
		pumps.Go(func() { r.readStream(ctx, c, netsim.Direction(d), ends[0], underWay) })
		pumps.Go(func() { writeStream(ctx, c, ends[1], underWay) })
	}
	pumps.Wait()
	_ = cloud.Close()
}

func (r *Relay) isForgotten(c *connection) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return c.forgotten
}

func (r *Relay) readStream(ctx context.Context, c *connection, d netsim.Direction, from io.Reader, underWay chan<- segment) {
	defer close(underWay)
	s, buffer := &sender{relay: r, connection: c, direction: d}, make([]byte, 16<<10)
	for ctx.Err() == nil {
		n, err := from.Read(buffer)
		r.mutex.Lock()
		segmentBytes := r.path.Conditions.SegmentBytes()
		r.mutex.Unlock()
		for data := range slices.Chunk(bytes.Clone(buffer[:n]), segmentBytes) {
			s.send(ctx, len(data), func(arrives time.Time) { underWay <- segment{arrives: arrives, data: data} })
		}
		if err != nil {
			s.send(ctx, 0, func(arrives time.Time) { underWay <- segment{arrives: arrives, err: err} })
			return
		}
	}
}

// writeStream takes every segment, so that the reader never waits in vain. If a write fails, reading from that
// socket fails too, and the news crosses the link from there.
func writeStream(ctx context.Context, c *connection, to *net.TCPConn, underWay <-chan segment) {
	for s := range underWay {
		switch {
		case !wake.After(ctx, time.Until(s.arrives)):
		case s.err == nil:
			_, _ = to.Write(s.data)
		case errors.Is(s.err, io.EOF):
			_ = to.CloseWrite()
		default:
			c.end()
		}
	}
}
