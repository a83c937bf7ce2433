package mqtt

import (
	"bytes"
	"io"
	"net"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

// closeTimeout bounds the wait for the broker to take the last packets and hang up.
const closeTimeout = 2 * time.Second

// connection is one accepted connection. Its owner reads. A goroutine of its own writes and pings,
// so that sending never blocks and the keepalive goes on whatever the owner does.
type connection struct {
	transport, socket net.Conn
	tuner             socketTuner
	version           version
	reader            *reader
	connack           packets.Connack
	roundTrip         time.Duration

	wake    chan struct{}
	stopped chan struct{} // closed when the writer has returned
	leave   func()        // has the writer send what is queued, then DISCONNECT
	leaving chan struct{}

	mutex   sync.Mutex
	acks    []byte
	control []byte
	written chan struct{} // closed when control, as it is now, has been written
	// The broker answers pings in order, so a probe is known by its number among them.
	probing            bool
	pings, probeNumber int
}

func newConnection(transport, socket net.Conn, v version) *connection {
	c := &connection{
		transport: transport, socket: socket, tuner: newSocketTuner(transport), version: v,
		reader:  newReader(socket, v, keepalive*3/2),
		wake:    make(chan struct{}, 1),
		stopped: make(chan struct{}),
		leaving: make(chan struct{}),
	}
	c.leave = sync.OnceFunc(func() { close(c.leaving) })
	return c
}

func (c *connection) start() {
	// Pinging more often than the broker asks is allowed, and finds a dead connection sooner.
	interval := keepalive
	if seconds := c.connack.Properties.ServerKeepAlive; seconds != nil && *seconds > 0 {
		interval = min(interval, time.Duration(*seconds)*time.Second)
	}
	c.reader.timed.limit = interval * 3 / 2
	go c.write(interval)
}

// send queues whole packets. The channel is closed once they are written, which may be never.
func (c *connection) send(data []byte) <-chan struct{} {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.control = append(c.control, data...)
	if c.written == nil {
		c.written = make(chan struct{})
	}
	signal(c.wake)
	return c.written
}

// reply queues a message at QoS 0.
func (c *connection) reply(topic string, payload []byte) {
	var packet bytes.Buffer
	_ = c.version.writePublish(&packet, packets.Publish{Topic: topic, Payload: payload}) // a buffer takes all
	c.send(packet.Bytes())
}

func (c *connection) sendAcks(ids []uint16) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, id := range ids {
		c.acks = appendPuback(c.acks, id)
	}
	signal(c.wake)
}

// probe sends a ping behind the acknowledgements that are queued.
func (c *connection) probe() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.probing = true
	signal(c.wake)
}

func (c *connection) isProbe(ping int) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return ping == c.probeNumber
}

func (c *connection) unsentBytes() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return len(c.acks) + len(c.control)
}

func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// write sets no deadline: a broker may stop reading while we don't read, and the reader notices a
// dead one. A failed write is left for the reader to report too, after any DISCONNECT that says why.
func (c *connection) write(interval time.Duration) {
	defer close(c.stopped)
	ping := time.NewTicker(interval)
	defer ping.Stop()
	var batch []byte
	for last := false; !last; {
		keepAlive := false
		select {
		case <-c.wake:
		case <-ping.C:
			keepAlive = true
		case <-c.leaving:
			last = true
		}
		c.mutex.Lock()
		batch = append(append(batch[:0], c.acks...), c.control...)
		if c.probing {
			batch, c.pings = append(batch, pingPacket()...), c.pings+1
			c.probing, c.probeNumber = false, c.pings
		}
		if keepAlive {
			batch, c.pings = append(batch, pingPacket()...), c.pings+1
		}
		if last {
			batch = append(batch, disconnectPacket()...)
		}
		written := c.written
		c.acks, c.control, c.written = c.acks[:0], nil, nil
		c.mutex.Unlock()
		if len(batch) > 0 {
			if _, err := c.socket.Write(batch); err != nil {
				return
			}
			c.tuner.hurry()
		}
		if written != nil {
			close(written)
		}
	}
	// A broker that waits for us to hang up sees the end of the stream.
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}

// hangUp ends the connection in good order, and returns once it is closed. The reading goroutine
// must call drain meanwhile, and then close drained: closing a socket with unread data resets
// it, and the broker would lose the last acknowledgements.
func (c *connection) hangUp(drained <-chan struct{}) {
	c.leave()
	limit := time.NewTimer(closeTimeout)
	defer limit.Stop()
	select {
	case <-drained:
		select {
		case <-c.stopped:
		case <-limit.C:
		}
	case <-limit.C:
	}
	c.abort()
	<-c.stopped
}

// drain reads until either side closes the connection.
func (c *connection) drain() {
	_, _ = io.Copy(io.Discard, &c.reader.timed)
}

// serve runs read, which owns the reader, and closes the connection in good order when read
// returns or stop is closed. It returns read's error.
func (c *connection) serve(stop <-chan struct{}, read func() error) error {
	returned, drained, closed := make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(closed)
		select {
		case <-stop:
		case <-returned:
		}
		c.hangUp(drained)
	}()
	err := read()
	close(returned)
	c.drain()
	close(drained)
	<-closed
	return err
}

// abort closes beneath TLS, whose own Close would wait to write a farewell.
func (c *connection) abort() {
	_ = c.transport.Close()
}
