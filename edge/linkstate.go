package edge

import (
	"fmt"
	"time"

	"github.com/blinklist/blinklist/edge/internal/allowance"
	"github.com/blinklist/blinklist/offload"
)

// linkState is what the uplink has published. The gateway's mutex guards it.
type linkState struct {
	// allowance is set once, and guards itself.
	allowance *allowance.Allowance
	// overslept says that the machine's clock showed, at the start, that the budget's hold is over.
	// That is worth a call to learn the true time. Only the uplink uses it.
	overslept   bool
	current     *offload.Link
	description string
	ip          string
	refused     bool
	// nextAttempt is when the link budget allows an attempt to connect, if that is known.
	nextAttempt time.Time
	// lastRate is that of a connection that ended at lastRateAt.
	lastRate   float64
	lastRateAt time.Time
}

// linkFigures is the link as the status and the offload policy see it.
type linkFigures struct {
	connected, refused bool
	// description is the cloud's address while connected, and otherwise the reason why not.
	description string
	// While connected, transport is "quic" or "tcp", and ip is the node's if the address stands for several.
	transport, ip string
	// sent and received count since the gateway started, and usedToday over the last 24 hours.
	sent, received uint64
	usedToday      int64
	// rate is in bytes a second, or 0 while unknown.
	rate float64
}

func (g *Gateway) linkFigures() linkFigures {
	bytes := g.link.allowance.Figures()
	g.mutex.Lock()
	defer g.mutex.Unlock()
	f := linkFigures{
		connected: g.link.current != nil, refused: g.link.refused, description: g.link.description,
		sent: uint64(bytes.Sent), received: uint64(bytes.Received), usedToday: bytes.Used,
	}
	if f.connected {
		f.transport, f.ip, f.rate = string(g.link.current.Transport()), g.link.ip, g.link.current.Rate()
	}
	if wait := time.Until(g.link.nextAttempt); wait > 0 && !f.refused {
		f.description += fmt.Sprintf(". To spare the link budget, the next attempt is in %s", wait.Round(time.Second))
	}
	if f.rate == 0 && time.Since(g.link.lastRateAt) < offload.RateLife {
		f.rate = g.link.lastRate
	}
	return f
}

// linkUp publishes a connection until ended is called.
func (g *Gateway) linkUp(c *connection) (ended func()) {
	g.update(func() {
		if g.link.current, g.link.description, g.link.ip, g.link.refused = c.Link, c.address, "", false; c.shared {
			g.link.ip = c.ip
		}
	})
	g.log.Info("connected to the cloud", "address", c.address, "ip", c.ip, "transport", c.Transport(), "backlog_segments", g.Status().BacklogSegments)
	return func() {
		g.update(func() {
			if g.link.current, g.link.description = nil, "connecting"; c.Rate() > 0 {
				g.link.lastRate, g.link.lastRateAt = c.Rate(), time.Now()
			}
		})
	}
}

// linkDown logs a reason once, however often it recurs.
func (g *Gateway) linkDown(err error) {
	refusal, refused := offload.Refused(err)
	reason, known := err.Error(), false
	if refused {
		reason = string(refusal)
	} else if offload.HungUp(err) {
		reason = "the cloud ended the connection"
	}
	g.update(func() { known, g.link.description, g.link.refused = g.link.description == reason, reason, refused })
	switch {
	case known:
	case refused:
		g.log.Error("the link was refused: " + reason)
	default:
		g.log.Warn("no link to the cloud; working on alone", "reason", reason)
	}
}
