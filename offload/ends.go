package offload

import (
	"context"
	"crypto/tls"
	"io"
	"time"

	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/statecodec"
)

// Dialer makes a gateway's links. It is not for users' programs, which can't fill it in: see edge.Open.
type Dialer struct {
	Host   *host.Host
	TLS    *tls.Config
	Framer *statecodec.Framer
	// Keepalive is how long a link may be silent. It also holds a NAT's mapping open.
	Keepalive time.Duration
	Meter     Meter
	// Frugal keeps QUIC from repeating its greeting while nothing at all answers.
	Frugal bool
	// KnownTime is the latest time that the cloud has told. A proxy's certificate must not have
	// expired by then.
	KnownTime time.Time
}

// Listener takes gateways on one transport.
type Listener interface {
	// Accept waits for a caller, whose pass must be returned. Once ctx has ended, the listener takes no more.
	Accept(ctx context.Context) (Caller, Pass, error)
	io.Closer
}

// Caller is a client that nothing is known of yet. It must be called, and then finishes the
// handshake, or gives up when ctx ends.
type Caller func(ctx context.Context) (*Link, error)
