package cloud

import (
	"cmp"
	"context"
	"fmt"

	"github.com/blinklist/blinklist/cloud/internal/limits"
	"github.com/blinklist/blinklist/offload"
)

// DefaultMaxGateways is Config.MaxGateways unless that is set.
const DefaultMaxGateways = 10_000

func (c *Cloud) setLimits(context.Context) error {
	if c.config.MaxGateways < 0 {
		return fmt.Errorf("a node can't hold %d gateways; give --max-gateways 1 or more", c.config.MaxGateways)
	}
	c.limits = limits.New(cmp.Or(c.config.MaxGateways, DefaultMaxGateways), c.unfit, c.log)
	return nil
}

// runSeated runs the session if the limits let it. If not, the hang-up sends the gateway to another node.
func (s *session) runSeated(ctx context.Context, hello offload.Hello) {
	var err error
	if s.seat, err = s.limits.Seat(ctx, s.gateway.ID); err == nil {
		defer s.seat.Leave()
		s.run(ctx, hello)
	} else if ctx.Err() == nil {
		s.limits.Warn("hung up on a gateway", "gateway", s.gateway.Name, "reason", err)
	}
}

// meter has the lane's segments wait for their turn, their rate and their memory. done frees that of the last one.
func (l *lane) meter(connected context.Context) (done func()) {
	var release func()
	l.receiver.Admit = func(size int) (err error) {
		if err := l.awaitTurn(connected); err != nil {
			return err
		}
		release, err = l.seat.AwaitSegment(connected, l.number, size, func() {
			l.limits.Warn("hung up on a gateway", "gateway", l.gateway.Name, "reason", "its segment is slow, and others wait for the memory")
			l.link.Close(nil)
		})
		return err
	}
	return func() {
		if release != nil {
			release()
			release = nil
		}
	}
}

// check reads a segment through, to see that it is whole.
func (l *lane) check(frame []byte) error {
	return l.limits.Check(func() error {
		_, err := offload.DecodeSegment(&l.framer, frame)
		return err
	})
}
