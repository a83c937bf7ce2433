package offload

import (
	"context"
	"crypto/tls"
	"errors"
	"net"

	"github.com/quic-go/quic-go"

	"github.com/blinklist/blinklist/statecodec"
)

const (
	// These first windows are all that a stranger can make the cloud buffer. They grow as a lane is
	// read. The connection's leaves room for alarms while both other lanes are held back.
	firstStreamWindow     = 64 << 10
	firstConnectionWindow = channels * firstStreamWindow
)

var errTurnedAway = errors.New("the caller was turned away")

type quicListener struct {
	transport *quic.Transport
	// listener hands a connection over before its handshake ends, so that it can be closed from then on.
	listener *quic.EarlyListener
	framer   *statecodec.Framer
	// taking ends when callers are no longer taken.
	taking context.Context
	stop   context.CancelFunc
}

// ListenQUIC takes gateways on a socket, which it leaves open. If resetKey stays the same, a
// gateway notices a restarted cloud at its next packet.
func ListenQUIC(socket net.PacketConn, config *tls.Config, resetKey [32]byte, framer *statecodec.Framer, gate Gate) (Listener, error) {
	l := &quicListener{framer: framer}
	l.taking, l.stop = context.WithCancel(context.Background())
	l.transport = &quic.Transport{
		Conn: socket, StatelessResetKey: (*quic.StatelessResetKey)(&resetKey),
		VerifySourceAddress: func(net.Addr) bool { return gate.Crowded() },
		ConnContext: func(ctx context.Context, caller *quic.ClientInfo) (context.Context, error) {
			if l.taking.Err() != nil {
				return nil, errTurnedAway
			}
			pass, admitted := gate.Admit(caller.RemoteAddr)
			if !admitted {
				return nil, errTurnedAway
			}
			context.AfterFunc(ctx, pass.Return)
			return withPass(ctx, pass), nil
		},
	}
	config = beforeHandshake(withProtocol(config), func(hello *tls.ClientHelloInfo) error {
		return passOf(hello.Context()).AwaitTurn(l.taking)
	})
	settings := quicConfig()
	settings.MaxIdleTimeout = maxIdleTimeout // the gateway's is shorter, and holds for both sides
	settings.MaxIncomingStreams = channels
	settings.InitialStreamReceiveWindow, settings.InitialConnectionReceiveWindow = firstStreamWindow, firstConnectionWindow
	settings.MaxStreamReceiveWindow, settings.MaxConnectionReceiveWindow = 2*mostWindow, 2*mostWindow*Lanes
	var err error
	if l.listener, err = l.transport.ListenEarly(config, settings); err != nil {
		_ = l.Close()
		return nil, err
	}
	return l, nil
}

func (l *quicListener) Close() error {
	l.stop()
	return l.transport.Close()
}

// turnAway refuses callers until the listener is closed. To close it at once would leave them unanswered.
func (l *quicListener) turnAway() {
	l.stop()
	go func() {
		for {
			conn, err := l.listener.Accept(context.Background())
			if err != nil {
				return
			}
			_ = conn.CloseWithError(codeClosed, "")
		}
	}()
}

func (l *quicListener) Accept(ctx context.Context) (Caller, Pass, error) {
	conn, err := l.listener.Accept(ctx)
	if err != nil {
		l.turnAway()
		return nil, nil, err
	}
	return func(ctx context.Context) (*Link, error) {
		select {
		case <-conn.HandshakeComplete():
		case <-conn.Context().Done():
			return nil, context.Cause(conn.Context())
		case <-ctx.Done():
			_ = conn.CloseWithError(codeClosed, "")
			return nil, context.Cause(ctx)
		}
		link := newQUICLink(conn, conn.AcceptStream, func() {})
		link.framer, link.limit = l.framer, maxGatewayBytes
		return link.start(ctx)
	}, passOf(conn.Context()), nil
}
