package sim

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/blinklist/blinklist/internal/netsim"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/sim/internal/relay"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// LinkConfig describes a faulty link between real gateways and a real cloud.
type LinkConfig struct {
	// Listen is the address that gateways are given as the cloud's, and To is the cloud's own.
	Listen, To string
	// Link is a profile's name or its figures, and each of Faults an entry of a scenario's
	// `faults`, as one line of YAML. Their times count from the start of RunLink.
	Link   string
	Faults []string
	Seed   uint64
	// Log defaults to slog.Default().
	Log *slog.Logger
}

// RunLink relays UDP and TCP, in real time, until ctx ends.
func RunLink(ctx context.Context, config LinkConfig) error {
	log := cmp.Or(config.Log, slog.Default())
	base, err := scenario.ParseLink(config.Link)
	if err != nil {
		return err
	}
	faults, err := scenario.ParseLinkFaults(config.Faults)
	if err != nil {
		return err
	}
	r, err := relay.Listen(config.Listen, config.To, config.Seed, base, log)
	if err != nil {
		return err
	}
	log.Info("relaying; give this address to a gateway as --cloud", "address", r.Addr(), "to", config.To)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	began := time.Now()
	go func() {
		for change := range scenario.LinkChanges(base, faults, scenario.Forever) {
			if !wake.After(ctx, change.At-time.Since(began)) {
				return
			}
			if r.Set(change.Conditions); change.Rebind {
				r.Rebind()
			}
			c := change.Conditions
			log.Info("the link changed", "at", change.At, "up", !c.NoUp, "down", !c.NoDown, "degraded", degraded(c, base), "rebound", change.Rebind)
		}
	}()
	err = r.Serve(ctx)
	log.Info("stopped", "usage", r.Usage())
	return err
}

func degraded(c, base netsim.Conditions) bool {
	c.NoUp, c.NoDown = base.NoUp, base.NoDown
	return c != base
}
