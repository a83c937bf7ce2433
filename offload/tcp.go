package offload

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"time"

	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/statecodec"
)

var errOtherProtocol = errors.New("what answers there is not a Blinklist cloud; check the address, and that no proxy on the way inspects TLS")

// TCP connects to the cloud's host:port with TLS, through the proxy that the environment names.
func (d Dialer) TCP(ctx context.Context, address string) (*Link, error) {
	proxy, err := proxyFor(address, d.Host.LookupEnv)
	if err != nil {
		return nil, err
	}
	return d.tcp(ctx, address, proxy)
}

// Direct reports whether TCP would reach a host:port without a proxy.
func (d Dialer) Direct(address string) bool {
	proxy, err := proxyFor(address, d.Host.LookupEnv)
	return proxy == nil && err == nil
}

// DirectTCP is TCP to one of the IPs of a name that is Direct.
func (d Dialer) DirectTCP(ctx context.Context, address net.Addr) (*Link, error) {
	return d.tcp(ctx, address.String(), nil)
}

func (d Dialer) tcp(ctx context.Context, address string, proxy *url.URL) (*Link, error) {
	target := address
	if proxy != nil {
		target = proxy.Host
	}
	if !d.Meter.Send(tcpCallBytes) {
		return nil, errOverBudget
	}
	calling, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	socket, err := d.Host.DialTCP(calling, target)
	if err != nil {
		return nil, atProxy(proxy, err)
	}
	d.Meter.Received(tcpCallBytes)
	arrived := &arrivals{opened: time.Now()}
	var conn net.Conn = meteredStream{socket, d.Meter, arrived}
	if proxy != nil {
		if conn, err = tunnel(ctx, conn, proxy, address, d.KnownTime); err != nil {
			_ = socket.Close()
			return nil, atProxy(proxy, err)
		}
	}
	link, err := shakeHands(ctx, tls.Client(conn, onlyOurProtocol(d.TLS)), socket, d.Keepalive)
	if err != nil {
		return nil, err
	}
	link.framer, link.limit, link.arrivals = d.Framer, MaxJobsBytes, arrived
	return link.start(ctx)
}

// onlyOurProtocol insists on the protocol, as QUIC does by itself. It does so before the
// certificate is looked at, so that a captive portal isn't taken for another cloud.
func onlyOurProtocol(config *tls.Config) *tls.Config {
	verify := config.VerifyConnection
	config = withProtocol(config)
	config.DynamicRecordSizingDisabled = true // each frame is one record
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if state.NegotiatedProtocol != protocolName {
			return errOtherProtocol
		}
		if verify == nil {
			return nil
		}
		return verify(state)
	}
	return config
}

// shakeHands closes the socket if it fails. The cloud has no keepalive.
func shakeHands(ctx context.Context, conn *tls.Conn, socket net.Conn, keepalive time.Duration) (*Link, error) {
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return &Link{carrier: newMux(conn, socket, keepalive), transport: TCP, tls: conn.ConnectionState(), remote: socket.RemoteAddr()}, nil
}

type tcpListener struct {
	net.Listener
	config *tls.Config
	framer *statecodec.Framer
	gate   Gate
}

// ListenTCP takes gateways on a listener, which it will close.
func ListenTCP(listener net.Listener, config *tls.Config, framer *statecodec.Framer, gate Gate) Listener {
	config = beforeHandshake(onlyOurProtocol(config), func(hello *tls.ClientHelloInfo) error {
		// The deadline that Accept sets is only for the hello.
		return errors.Join(hello.Conn.SetReadDeadline(time.Time{}), passOf(hello.Context()).AwaitTurn(hello.Context()))
	})
	return tcpListener{listener, config, framer, gate}
}

func (l tcpListener) Accept(ctx context.Context) (Caller, Pass, error) {
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	for {
		socket, err := l.Listener.Accept()
		if err != nil {
			// Other errors pass, such as that of a process with too many open files.
			if errors.Is(err, net.ErrClosed) || !wake.After(ctx, time.Second) {
				return nil, nil, err
			}
		} else if pass, admitted := l.gate.Admit(socket.RemoteAddr()); admitted {
			return l.caller(socket, pass), pass, nil
		} else {
			_ = socket.Close()
		}
	}
}

func (l tcpListener) caller(socket net.Conn, pass Pass) Caller {
	_ = socket.SetReadDeadline(time.Now().Add(callTimeout)) // if this fails, so will the handshake
	return func(ctx context.Context) (*Link, error) {
		link, err := shakeHands(withPass(ctx, pass), tls.Server(socket, l.config), socket, 0)
		if err != nil {
			return nil, err
		}
		link.framer, link.limit = l.framer, maxGatewayBytes
		return link.start(ctx)
	}
}
