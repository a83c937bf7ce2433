package cloud

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/blinklist/blinklist/offload"
)

func (c *Cloud) listen(context.Context) error {
	config, err := c.authority.ServerTLS(c.host.Wall())
	if err != nil {
		return err
	}
	packets, streams, err := c.bind()
	if err != nil {
		return fmt.Errorf("listening for gateways: %w; choose another --listen address", err)
	}
	overTCP := offload.ListenTCP(streams, config, &c.framer, c.limits.Gate(offload.TCP))
	c.closeLater(overTCP)
	c.closeLater(packets)
	overUDP, err := offload.ListenQUIC(packets, config, c.authority.Secret("stateless reset"), &c.framer, c.limits.Gate(offload.QUIC))
	if err != nil {
		return err
	}
	c.closeLater(overUDP)
	c.address, c.listeners = packets.LocalAddr(), []offload.Listener{overUDP, overTCP}
	return nil
}

// bind takes the same port on UDP and TCP. Asked for any port, it may have to try several.
func (c *Cloud) bind() (net.PacketConn, net.Listener, error) {
	const tries = 16
	for try := 1; ; try++ {
		packets, err := c.host.ListenUDP(c.config.Listen)
		if err != nil {
			return nil, nil, err
		}
		streams, err := c.host.ListenTCP(packets.LocalAddr().String())
		if err == nil {
			return packets, streams, nil
		}
		if _ = packets.Close(); try == tries || !errors.Is(err, syscall.EADDRINUSE) {
			return nil, nil, err
		}
	}
}

// Addr returns the address that gateways connect to, on UDP or TCP.
func (c *Cloud) Addr() net.Addr { return c.address }

// Serve takes gateways until ctx ends, or the stored data turns out to be unusable.
func (c *Cloud) Serve(ctx context.Context) error {
	ctx, cancel := whileAlive(ctx, c.life)
	defer cancel()
	group, serving := errgroup.WithContext(ctx)
	for _, listener := range c.listeners {
		group.Go(func() error { return c.accept(serving, listener) })
	}
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return context.Cause(c.life)
}

func (c *Cloud) accept(ctx context.Context, listener offload.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	var sessions sync.WaitGroup
	defer sessions.Wait()
	defer cancel()
	for {
		caller, pass, err := listener.Accept(ctx)
		if err != nil {
			return err
		}
		ctx, end := context.WithCancel(ctx)
		sessions.Go(func() {
			defer end()
			defer context.AfterFunc(pass.Displaced(), end)()
			c.serveGateway(ctx, caller, pass.Return)
		})
	}
}
