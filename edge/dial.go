package edge

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/offload"
)

const (
	// minHeadStart is how long a route has to itself. It is more than a satellite link's handshake.
	minHeadStart = 2 * time.Second
	dialTimeout  = 25 * time.Second
	// lookupBytes is the estimate for each direction of asking DNS for both kinds of address.
	lookupBytes = 200
)

// connection is a link, and how it was made.
type connection struct {
	*offload.Link
	node
	keepalive time.Duration
	madeAt    time.Time
	// handshake is how long it took to make.
	handshake time.Duration
	// welcome is what the cloud answered to greeting. Both are nil until then.
	greeting *offload.Hello
	welcome  *[offload.Lanes]offload.Holding
	// succeeds says that it has taken the place of one to another node.
	succeeds bool
}

// route is one way to reach the cloud.
type route func(context.Context) (*connection, error)

// dialing is one attempt to reach the cloud.
type dialing struct {
	offload.Dialer
	*uplink
	// name decides the gateway's own order of the nodes.
	name string
	// except is a node to leave out, if any.
	except node
}

func (u *uplink) newDialing() (dialing, error) {
	self, now, settings := u.self(), u.clock.now(), u.settings()
	known, name := self.JoinedAt, self.Name
	if now.Trusted {
		known = now.Time
	}
	if !self.joined() {
		name = fmt.Sprint(u.host.Random())
	}
	config, err := trust.ClientTLS(self.Authority, self.Key, self.Certificate, time.UnixMicro(known))
	return dialing{uplink: u, name: name, Dialer: offload.Dialer{
		Host: u.host, TLS: config, Framer: &u.framer, Keepalive: settings.Keepalive,
		Meter: u.link.allowance, Frugal: settings.LinkBytes > 0, KnownTime: time.UnixMicro(known),
	}}, err
}

// reconnect is for a gateway that has no connection.
func (u *uplink) reconnect(ctx context.Context) (*connection, error) {
	d, err := u.newDialing()
	if err != nil {
		return nil, err
	}
	d.Frugal = d.Frugal || time.Since(u.linkedAt) > longOutage
	c, err := d.connect(ctx, u.preferTCP, u.roundTrip)
	if errors.Is(err, trust.ErrOtherCloud) {
		err = offload.Refusal(trust.ErrOtherCloud.Error() + "; check --cloud, or restore the cloud's data folder. " +
			"To join a new cloud, move the gateway's data folder aside and start it with a new --join token")
	}
	return c, err
}

// connect returns the first connection that any address and transport gives.
func (d dialing) connect(ctx context.Context, tcpFirst bool, roundTrip time.Duration) (*connection, error) {
	first, second := d.routes(offload.QUIC), d.routes(offload.TCP)
	if tcpFirst {
		first, second = second, first
	}
	return race(ctx, max(minHeadStart, min(3*roundTrip, dialTimeout)), slices.Concat(first, second))
}

func (d dialing) routes(transport offload.Transport) (routes []route) {
	for _, address := range d.roster.addresses(d.name, d.config.Cloud) {
		if address != d.except.address || d.except.shared {
			routes = append(routes, func(ctx context.Context) (*connection, error) { return d.dial(ctx, transport, address) })
		}
	}
	return routes
}

// dial tries each IP of an address.
func (d dialing) dial(ctx context.Context, transport offload.Transport, address string) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if name, _, _ := net.SplitHostPort(address); net.ParseIP(name) == nil && d.Meter.Send(lookupBytes) {
		d.Meter.Received(lookupBytes)
	}
	protocol, open := "UDP", d.QUIC
	if transport == offload.TCP {
		if protocol, open = "TCP", d.DirectTCP; !d.Direct(address) {
			return d.call(ctx, node{address: address}, protocol, func() (*offload.Link, error) { return d.TCP(ctx, address) })
		}
	}
	resolved, err := d.Host.ResolveUDP(ctx, address)
	if err != nil {
		d.roster.noteFailure(node{address: address})
		return nil, fmt.Errorf("%s over %s: %w", address, protocol, err)
	}
	var routes []route
	for _, ip := range d.roster.ips(d.name, resolved) {
		if n := (node{address, ip.String(), len(resolved) > 1}); n.ip != d.except.ip {
			routes = append(routes, func(ctx context.Context) (*connection, error) {
				return d.call(ctx, n, protocol, func() (*offload.Link, error) { return open(ctx, ip) })
			})
		}
	}
	return race(ctx, minHeadStart, routes)
}

// call connects to one node. To lose a race is a failure only after a head start.
func (d dialing) call(ctx context.Context, n node, protocol string, open func() (*offload.Link, error)) (*connection, error) {
	began := time.Now()
	link, err := open()
	if err != nil && (ctx.Err() == nil || time.Since(began) >= minHeadStart) {
		d.roster.noteFailure(n)
	}
	return &connection{Link: link, node: n, keepalive: d.Keepalive, madeAt: time.Now(), handshake: time.Since(began)}, explain(n.address, protocol, err)
}

func explain(address, protocol string, err error) error {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		err = fmt.Errorf("no answer; check the address, and that %s can pass to it", protocol)
	}
	if err != nil {
		return fmt.Errorf("%s over %s: %w", address, protocol, err)
	}
	return nil
}

// failures is the errors of several routes, on one line.
type failures []error

func (f failures) Unwrap() []error { return f }

func (f failures) Error() string {
	var texts []string
	for _, err := range f {
		texts = append(texts, err.Error())
	}
	return strings.Join(slices.Compact(texts), ". ")
}

// race starts each route once the one before has failed or had its head start, and returns the
// first connection. No other is left open.
func race(ctx context.Context, headStart time.Duration, routes []route) (winner *connection, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	errs, connections, done := make(failures, len(routes)), make([]*connection, len(routes)), make(chan int)
	for started, ended := 0, 0; ended < started || winner == nil && started < len(routes); {
		var next <-chan time.Time
		if i := started; winner == nil && i < len(routes) {
			go func() {
				connections[i], errs[i] = routes[i](ctx)
				done <- i
			}()
			started, next = i+1, time.After(headStart)
		}
		select {
		case <-next:
		case i := <-done:
			if ended++; errs[i] == nil && winner == nil {
				winner = connections[i]
				cancel()
			} else if errs[i] == nil {
				connections[i].Close(nil)
			}
		}
	}
	if winner == nil {
		return nil, errs
	}
	return winner, nil
}
