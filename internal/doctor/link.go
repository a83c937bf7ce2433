package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// clockSlack is far below the lead at which a row counts as from the future.
	clockSlack = time.Minute
	rtcPath    = "/sys/class/rtc/rtc0"
)

// Cloud is the way to it.
type Cloud struct {
	Host      *host.Host
	Addresses []string
	// Authority pins it. If nil, whatever answers in its protocol will do, as nothing is sent but filler.
	Authority []byte
	// Patience is for each address and transport.
	Patience time.Duration
}

// contact is one exchange with the cloud.
type contact struct {
	roundTrip time.Duration
	// ahead is how far this machine's clock is.
	ahead time.Duration
	err   error
}

type unmetered struct{}

func (unmetered) Send(int) bool { return true }
func (unmetered) Received(int)  {}

// Examine tries each address over UDP and TCP, and holds the clock against the cloud's. It begins no session.
func (c Cloud) Examine(ctx context.Context) []Finding {
	f, heard := &findings{area: "link"}, contact{err: errors.New("no address")}
	for _, address := range c.Addresses {
		overTCP := make(chan contact)
		go func() { overTCP <- c.try(ctx, address, offload.TCP) }()
		udp, tcp := c.try(ctx, address, offload.QUIC), <-overTCP
		switch {
		case udp.err == nil && tcp.err == nil:
			f.add(Fine, "%s answers over UDP, in %s, and over TCP", address, spell(udp.roundTrip))
		case udp.err == nil:
			f.add(Warning, "%s answers over UDP, but over TCP: %v; open that port too, for when UDP is blocked", address, tcp.err)
		case tcp.err == nil:
			f.add(Warning, "%s answers over TCP, but over UDP: %v; the gateway works, more slowly on a poor link. "+
				"Let UDP pass to that port, in packets of up to 1,232 bytes", address, udp.err)
		default:
			f.add(Failure, "%s can't be reached. UDP: %v. TCP: %v; check --cloud, the network and any firewall", address, udp.err, tcp.err)
		}
		for _, tried := range []contact{tcp, udp} {
			if tried.err == nil {
				heard = tried
			}
		}
	}
	return append(f.all, clock(heard)...)
}

func (c Cloud) try(ctx context.Context, address string, transport offload.Transport) contact {
	ctx, cancel := context.WithTimeout(ctx, c.Patience)
	defer cancel()
	link, err := c.dial(ctx, address, transport)
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		err = errors.New("no answer")
	}
	if err != nil {
		return contact{err: err}
	}
	defer link.Close(nil)
	now, err := link.Try(ctx)
	if err != nil {
		return contact{err: fmt.Errorf("a connection starts, but %d KiB don't get through", offload.TrialBytes>>10)}
	}
	return contact{roundTrip: link.RoundTrip(), ahead: c.Host.Wall().Sub(time.UnixMicro(now))}
}

func (c Cloud) dial(ctx context.Context, address string, transport offload.Transport) (*offload.Link, error) {
	config, err := trust.ClientTLS(c.Authority, trust.NewKey(), nil, time.Time{})
	if err != nil {
		return nil, err
	}
	if c.Authority == nil {
		config.VerifyConnection = nil
	}
	dialer := offload.Dialer{Host: c.Host, TLS: config, Framer: &statecodec.Framer{}, Keepalive: c.Patience, Meter: unmetered{}}
	if transport == offload.TCP {
		return dialer.TCP(ctx, address)
	}
	ips, err := c.Host.ResolveUDP(ctx, address)
	if err != nil {
		return nil, err
	}
	// A name's first address may be of a family that this network lacks.
	type dialled struct {
		link *offload.Link
		err  error
	}
	results := make(chan dialled, len(ips))
	racing, won := context.WithCancel(ctx)
	defer won()
	for _, ip := range ips {
		go func() {
			link, err := dialer.QUIC(racing, ip)
			results <- dialled{link, err}
		}()
	}
	var winner *offload.Link
	for range ips {
		if r := <-results; r.err != nil {
			err = r.err
		} else if won(); winner == nil {
			winner = r.link
		} else {
			r.link.Close(nil)
		}
	}
	if winner == nil {
		return nil, err
	}
	return winner, nil
}

func clock(heard contact) []Finding {
	f := &findings{area: "clock"}
	side := map[bool]string{true: "ahead of", false: "behind"}[heard.ahead > 0]
	switch {
	case heard.err != nil:
		f.add(Warning, "it can't be checked without the cloud; it reads %s", time.Now().UTC().Format(time.RFC3339))
	case heard.ahead.Abs() > clockSlack:
		f.add(Warning, "it is %s %s the cloud's. The gateway goes by the cloud's, but devices that take this machine's time put readings "+
			"in the wrong windows; set up NTP", spell(heard.ahead), side)
	default:
		f.add(Fine, "it is %s %s the cloud's", spell(heard.ahead), side)
	}
	if _, err := os.Stat(rtcPath); err != nil {
		f.add(Warning, "there is no real-time clock, so after a boot with no link arrival times are guesses, and a second boot leaves them so; "+
			"fit one, or send the time in the payload")
	}
	return f.all
}
