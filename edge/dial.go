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
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

const (
	// minHeadStart is how long a route has to itself. It is more than a satellite link's handshake.
	minHeadStart = 2 * time.Second
	dialTimeout  = 25 * time.Second
	// lookupBytes is the estimate for each direction of asking DNS for both kinds of address.
	lookupBytes = 200

	// On TCP, the pause between two tries of QUIC doubles within these bounds. A try takes about
	// probeBytes if nothing answers, and otherwise trialBytes. Tries get probePercent of a link budget.
	minProbeInterval, maxProbeInterval = 30 * time.Second, 30 * time.Minute
	probeBytes, probePercent           = 3_000, 1
	trialBytes                         = offload.TrialBytes + 10_000
)

// connection is a link, and how it was made.
type connection struct {
	*offload.Link
	address   string // as in Config.Cloud
	keepalive time.Duration
}

// route is one way to reach the cloud.
type route func(context.Context) (*connection, error)

// connect returns the first connection that any address and transport gives.
func (u *uplink) connect(ctx context.Context) (*connection, error) {
	dialer, err := u.dialer()
	if err != nil {
		return nil, err
	}
	dialer.Frugal = dialer.Frugal || time.Since(u.linkedAt) > longOutage
	first, second := u.routes(dialer, dialQUIC), u.routes(dialer, dialTCP)
	if u.preferTCP {
		first, second = second, first
	}
	c, err := race(ctx, max(minHeadStart, min(3*u.roundTrip, dialTimeout)), slices.Concat(first, second))
	if errors.Is(err, trust.ErrOtherCloud) {
		err = offload.Refusal(trust.ErrOtherCloud.Error() + "; check --cloud, or restore the cloud's data folder. " +
			"To join a new cloud, move the gateway's data folder aside and start it with a new --join token")
	}
	return c, err
}

func (g *Gateway) dialer() (offload.Dialer, error) {
	self, now, settings := g.self(), g.clock.now(), g.settings()
	known := self.JoinedAt
	if now.Trusted {
		known = now.Time
	}
	config, err := trust.ClientTLS(self.Authority, self.Key, self.Certificate, time.UnixMicro(known))
	return offload.Dialer{
		Host: g.host, TLS: config, Framer: &g.framer, Keepalive: settings.Keepalive,
		Meter: g.link.allowance, Frugal: settings.LinkBytes > 0, KnownTime: time.UnixMicro(known),
	}, err
}

func (g *Gateway) routes(dialer offload.Dialer, dial func(context.Context, offload.Dialer, string) (*connection, error)) (routes []route) {
	for _, address := range g.config.Cloud {
		routes = append(routes, func(ctx context.Context) (*connection, error) {
			ctx, cancel := context.WithTimeout(ctx, dialTimeout)
			defer cancel()
			if name, _, _ := net.SplitHostPort(address); net.ParseIP(name) == nil && dialer.Meter.Send(lookupBytes) {
				dialer.Meter.Received(lookupBytes)
			}
			return dial(ctx, dialer, address)
		})
	}
	return routes
}

func dialQUIC(ctx context.Context, dialer offload.Dialer, address string) (*connection, error) {
	resolved, err := dialer.Host.ResolveUDP(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("%s over UDP: %w", address, err)
	}
	var routes []route
	for _, target := range resolved {
		routes = append(routes, func(ctx context.Context) (*connection, error) {
			link, err := dialer.QUIC(ctx, target)
			return &connection{link, address, dialer.Keepalive}, explain(address, "UDP", err)
		})
	}
	return race(ctx, minHeadStart, routes)
}

func dialTCP(ctx context.Context, dialer offload.Dialer, address string) (*connection, error) {
	link, err := dialer.TCP(ctx, address)
	return &connection{link, address, dialer.Keepalive}, explain(address, "TCP", err)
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

// notePath records whether TCP seems to be the only way.
func (u *uplink) notePath(onlyTCP bool) {
	if onlyTCP && !u.preferTCP {
		// The pause starts small again only once QUIC has worked for a while.
		if time.Since(u.probeAt) > maxProbeInterval {
			u.probeInterval = 0
		}
		u.postponeProbe(probeBytes)
	}
	u.preferTCP = onlyTCP
}

func (u *uplink) postponeProbe(bytes int64) {
	u.probeInterval = min(max(2*u.probeInterval, minProbeInterval), maxProbeInterval)
	pause := u.probeInterval/2 + time.Duration(u.host.Random()%uint64(u.probeInterval/2))
	if at := time.Now().Add(max(pause, u.link.allowance.Spacing(bytes, probePercent))); at.After(u.probeAt) {
		u.probeAt = at
	}
}

// returnToQUIC tries QUIC now and then, and ends the connection in use once it has a successor
// that has carried data.
func (u *uplink) returnToQUIC(ctx context.Context) error {
	for wake.After(ctx, time.Until(u.probeAt)) {
		var bytes int64
		u.successor, bytes = u.probe(ctx)
		if u.postponeProbe(bytes); u.successor != nil {
			return errRedial
		}
	}
	return context.Cause(ctx)
}

// probe returns a QUIC connection that has passed a trial, if any, and about what the try cost.
func (u *uplink) probe(ctx context.Context) (_ *connection, bytes int64) {
	dialer, err := u.dialer()
	if err != nil || u.held() {
		return nil, probeBytes
	}
	dialer.Frugal = true
	c, err := race(ctx, minHeadStart, u.routes(dialer, dialQUIC))
	if err != nil {
		return nil, probeBytes
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if err := c.Try(ctx); err != nil {
		c.Close(nil)
		return nil, trialBytes
	}
	return c, trialBytes
}
