package mqtt

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

const (
	keepalive      = 30 * time.Second
	connectTimeout = 20 * time.Second
	receiveMaximum = 1000
)

// connect tries MQTT 5 first every time, so that one lost connection can't leave us on 3.1.1.
// announce is called before each CONNECT.
// unanswered says that some CONNECT got no CONNACK: the broker may have begun a session unseen.
func (c *client) connect(ctx context.Context, persistent bool, announce func()) (conn *connection, unanswered bool, err error) {
	if c.version != versionAuto {
		return c.connectAs(ctx, c.version, persistent, announce)
	}
	conn, unanswered, err = c.connectAs(ctx, version5, persistent, announce)
	var code reason
	if errors.As(err, &code) && code.refusesVersion() || unanswered && closedByPeer(err) {
		conn, again, err := c.connectAs(ctx, version311, persistent, announce)
		return conn, unanswered || again, err
	}
	return conn, unanswered, err
}

func (c *client) connectAs(ctx context.Context, v version, persistent bool, announce func()) (conn *connection, unanswered bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	transport, socket, err := c.open(ctx)
	if err != nil {
		return nil, false, err
	}
	announce()
	conn = newConnection(transport, socket, v)
	stop := context.AfterFunc(ctx, conn.abort)
	err = c.greet(conn, persistent)
	if !stop() {
		err = fmt.Errorf("no answer to CONNECT: %w; check that 'url' names an MQTT listener", ctx.Err())
	}
	if err != nil {
		conn.abort()
		return nil, !errors.As(err, new(reason)), err
	}
	conn.start()
	return conn, false, nil
}

// open returns the dialled connection and the one to speak MQTT on, which differ with TLS.
func (c *client) open(ctx context.Context) (transport, socket net.Conn, err error) {
	var config *tls.Config
	if c.secure {
		if config, err = c.tls.Load(c.means, c.host); err != nil {
			return nil, nil, err
		}
	}
	if transport, err = c.means.Dial(ctx, "tcp", c.address); err != nil {
		return nil, nil, fmt.Errorf("can't connect: %w; check 'url' and that the broker runs", err)
	}
	if !c.secure {
		return transport, transport, nil
	}
	secured := tls.Client(bufferedConn{transport, bufio.NewReaderSize(transport, readBufferBytes/2)}, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = transport.Close()
		return nil, nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return transport, secureSocket{secured}, nil
}

func (c *client) greet(conn *connection, persistent bool) error {
	var request bytes.Buffer
	if err := c.writeConnect(&request, conn.version, persistent); err != nil {
		return err
	}
	began := time.Now()
	if _, err := conn.socket.Write(request.Bytes()); err != nil {
		return err
	}
	reply, err := conn.reader.next()
	if err != nil {
		return err
	}
	conn.roundTrip = time.Since(began)
	if conn.connack, err = parseConnack(reply); err != nil {
		return err
	}
	if code := conn.connack.ReasonCode; code != 0 {
		return fmt.Errorf("it refused the connection: %w", reason(code))
	}
	return nil
}

func closedByPeer(err error) bool {
	for _, cause := range []error{io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, syscall.ECONNRESET, syscall.EPIPE} {
		if errors.Is(err, cause) {
			return true
		}
	}
	return false
}

// explain names the broker, and adds a way out to the network's bare errors.
func (c *client) explain(err error) error {
	var operation *net.OpError
	failed := errors.As(err, &operation)
	switch {
	case failed && operation.Op == "dial": // open has explained it.
	case failed && operation.Op == "remote error":
		err = fmt.Errorf("%w; check 'tls.cert-file' and 'tls.key-file'", err)
	case errors.As(err, new(tls.RecordHeaderError)):
		err = fmt.Errorf("%w; start 'url' with mqtt:// if this port has no TLS", err)
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("it has gone silent (%w); check the network", err)
	case closedByPeer(err):
		err = fmt.Errorf("it closed the connection (%w); if this repeats, see its log, check the scheme of 'url' "+
			"and any client certificate, and make sure that no other client uses the id %q", err, c.id)
	}
	return fmt.Errorf("MQTT broker %s: %w", c.address, err)
}
