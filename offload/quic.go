package offload

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
)

const (
	codeClosed  quic.ApplicationErrorCode = 0
	codeRefused quic.ApplicationErrorCode = 1
)

func quicConfig() *quic.Config {
	return &quic.Config{
		// Larger packets never pass a 1280-byte tunnel, and probing for them costs link bytes.
		InitialPacketSize:       1200,
		DisablePathMTUDiscovery: true,
		HandshakeIdleTimeout:    callTimeout,
		MaxIncomingStreams:      -1,
		MaxIncomingUniStreams:   -1,
	}
}

// fromQUIC turns the close of a QUIC connection into the error that stands for it on any transport.
func fromQUIC(err error) error {
	closed, ok := errors.AsType[*quic.ApplicationError](err)
	switch {
	case ok && closed.ErrorCode == codeRefused:
		return Refusal(closed.ErrorMessage)
	case ok && closed.ErrorCode == codeClosed && closed.Remote:
		return errHungUp
	}
	return err
}

// quicCarrier has a stream for each channel, in the channels' order. Whoever waits for one fetches
// those before it, as a goroutine for that would cost the cloud a stack for each gateway.
type quicCarrier struct {
	conn    *quic.Conn
	next    func(context.Context) (*quic.Stream, error)
	streams [channels]*quic.Stream
	// ready is closed once that stream is set.
	ready [channels]chan struct{}
	// turn is held to fetch a stream, and guards fetched.
	turn    chan struct{}
	fetched channel
	release func()
}

// newQUICLink takes the streams from next, which opens or accepts them.
func newQUICLink(conn *quic.Conn, next func(context.Context) (*quic.Stream, error), release func()) *Link {
	c := &quicCarrier{conn: conn, next: next, turn: make(chan struct{}, 1), release: sync.OnceFunc(release)}
	for i := range c.ready {
		c.ready[i] = make(chan struct{})
	}
	return &Link{carrier: c, transport: QUIC, tls: conn.ConnectionState().TLS, remote: conn.RemoteAddr()}
}

func (c *quicCarrier) open(i channel) (io.ReadWriter, error) {
	for {
		select {
		case <-c.ready[i]:
			return c.streams[i], nil
		case c.turn <- struct{}{}:
			failed := c.fetched <= i && c.fetch() != nil
			if <-c.turn; failed {
				<-c.conn.Context().Done()
				return nil, context.Cause(c.conn.Context())
			}
		}
	}
}

func (c *quicCarrier) fetch() error {
	stream, err := c.next(c.conn.Context())
	if err != nil {
		return err
	}
	if c.streams[c.fetched] = stream; c.fetched.urgent() {
		stream.SetPriority(0, true)
	}
	close(c.ready[c.fetched])
	c.fetched++
	return nil
}

func (c *quicCarrier) roundTrip() time.Duration { return c.conn.ConnectionStats().MinRTT }

func (c *quicCarrier) close(reason Refusal) {
	code := codeClosed
	if reason != "" {
		code = codeRefused
	}
	_ = c.conn.CloseWithError(code, string(reason))
	c.release()
}

// QUIC connects to the cloud over UDP. Each link has a new socket, and so a new mapping in any NAT
// on the way.
func (d Dialer) QUIC(ctx context.Context, address net.Addr) (*Link, error) {
	socket, err := d.Host.ListenUDP("")
	if err != nil {
		return nil, err
	}
	arrived := &arrivals{opened: time.Now()}
	transport := &quic.Transport{Conn: &meteredPackets{PacketConn: socket, meter: d.Meter, arrivals: arrived, frugal: d.Frugal}}
	release := func() {
		_ = transport.Close()
		_ = socket.Close()
	}
	config := quicConfig()
	config.KeepAlivePeriod, config.MaxIdleTimeout = d.Keepalive, idleTimeout(d.Keepalive)
	// This bounds what the cloud can have under way when the link budget runs out.
	config.InitialStreamReceiveWindow, config.MaxStreamReceiveWindow = 32<<10, 32<<10
	conn, err := transport.Dial(ctx, address, withProtocol(d.TLS), config)
	if err != nil {
		release()
		return nil, err
	}
	link := newQUICLink(conn, conn.OpenStreamSync, release)
	link.framer, link.limit, link.arrivals = d.Framer, MaxJobsBytes, arrived
	return link.start(ctx)
}
