package edge

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/confine"
	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/wiring"
)

// resolveTimeout bounds how long an update holds up the loop, to find out where its hosts are.
const resolveTimeout = 2 * time.Second

// Allowed is what the owner lets jobs use, as docs/gateway.md spells it. A nil list allows everything, and an empty one nothing.
type Allowed struct {
	Files, Hosts, Listen, Variables, Plugins []string
	// Private are files and folders that no job may read, whatever Files has. The data folder and the key file always are.
	Private []string
}

func newGuard(config Config, machine *host.Host) (*confine.Guard, error) {
	limits := confine.Limits(config.Allowed)
	limits.Private = append([]string{config.Dir, config.EncryptionKeyFile}, limits.Private...)
	return confine.New(limits, machine)
}

// logAllowed lets the owner see that a limit has arrived, as one that hasn't allows everything.
func (g *Gateway) logAllowed() {
	spell := func(entries []string) string {
		if entries == nil {
			return "all"
		}
		return cmp.Or(strings.Join(confine.InForce(entries), ","), "none")
	}
	a := g.config.Allowed
	g.log.Info("jobs may use", "files", spell(a.Files), "hosts", spell(a.Hosts), "listen", spell(a.Listen), "variables", spell(a.Variables),
		"plugins", spell(a.Plugins))
}

// means returns all of this machine that a connector gets.
func (g *Gateway) means() connectors.Config {
	return connectors.Config{Dial: g.guard.Dial, Guard: g.guard, Log: g.log}
}

// checkAllowed asks nothing of the network. The guard judges again whatever is opened or dialled.
func (g *Gateway) checkAllowed(job *wiring.Job) error {
	for _, p := range job.Plugins {
		if err := g.guard.PermitModule(p.Hash); err != nil {
			return fmt.Errorf("plug-in %s: %w", p.Name, err)
		}
	}
	return job.CheckReach(g.guard.LookupEnv, g.guard.PermitVariable, g.guard.Foresee)
}

// checkResolved also refuses a host that is allowed neither by its name nor by any address that it has now.
func (g *Gateway) checkResolved(ctx context.Context, job *wiring.Job) error {
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	return job.CheckReach(g.guard.LookupEnv, g.guard.PermitVariable, func(r connectors.Resource) error { return g.guard.ForeseeResolved(ctx, r) })
}
