package fleet

import (
	"context"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/gauge"
	"github.com/blinklist/blinklist/internal/netsim"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/sim/internal/feed"
	"github.com/blinklist/blinklist/sim/internal/hardware"
	"github.com/blinklist/blinklist/sim/internal/judge"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// starvedStepCost is the CPU time that each measured step of the work seems to take on a starved machine.
const starvedStepCost = 20 * time.Millisecond

// gateway is one site: its devices, its broker, the machine that runs the gateway, and its link.
type gateway struct {
	machine
	plan    *scenario.Gateway
	token   string
	feed    *feed.Feed
	routes  *routes
	broker  *broker
	disk    *hardware.Disk
	link    *netsim.Link
	logbook *judge.Logbook

	// agent is nil while the process is down.
	agent atomic.Pointer[edge.Gateway]
	// boots and bootedAt are those of the machine, which only a power cut restarts.
	boots, bootedAt atomic.Int64
	starved         trouble
	cpu             atomic.Int64
	forwardBytes    atomic.Int64
	// startedAt is when the process last came up.
	startedAt atomic.Int64

	history history
}

func (g *gateway) process(ctx context.Context, life *hardware.Life) error {
	machine, mount := g.newHost(), g.disk.Mount(life)
	machine.Disk, machine.Checkpoints = mount, mount.OpenCheckpoints
	machine.Dial, machine.LookupEnv = g.dialer(life), g.routes.lookupEnv
	machine.Boot = func() (uint64, time.Duration) {
		return uint64(g.boots.Load()) + 1, g.now() - time.Duration(g.bootedAt.Load())
	}
	machine.ThreadCPU, machine.Gauge = g.threadCPU, func(string) func() gauge.Reading { return g.readGauge }
	life.AtDeath(g.link.Plug(machine))
	agent, err := edge.Open(edge.Config{
		Dir: hardware.DataDir, Cloud: []string{netsim.CloudAddress}, JoinToken: g.token, Settings: g.plan.Settings,
		Connectors: g.broker.redirect(g.connectors), Log: g.logger(g.name, life), Host: machine,
	})
	if err != nil {
		return err
	}
	g.startedAt.Store(int64(g.now()))
	g.agent.Store(agent)
	life.AtDeath(func() { g.agent.CompareAndSwap(agent, nil) })
	return agent.Run(ctx)
}

// dialer tells the logbook which version of the job each connection to the broker is for. A gateway makes new ones
// at each switch, and its status shows the switch in the same instant.
func (g *gateway) dialer(life *hardware.Life) func(context.Context, string, string) (net.Conn, error) {
	dial := g.broker.dialer(life)
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if g.fleet.plan.Changes != nil && wake.After(ctx, time.Microsecond) {
			g.noteRun()
		}
		return dial(ctx, network, address)
	}
}

func (g *gateway) noteRun() {
	agent := g.agent.Load()
	if agent == nil {
		return
	}
	status, tables := agent.Status(), map[string]bool{}
	for _, table := range status.Tables {
		tables[strings.TrimPrefix(table.Name, g.texts[0].job.Name+".")] = true
	}
	if status.Ready || len(status.Jobs) > 0 { // otherwise it has yet to start
		g.logbook.Switch(runOf(status), tables)
	}
}

func runOf(status edge.Status) judge.Run {
	if len(status.Jobs) == 0 {
		return judge.Run{}
	}
	return judge.Run{Version: status.Jobs[0].Version, OnTrial: status.Jobs[0].OnTrial}
}

func (g *gateway) threadCPU() time.Duration {
	if g.starved.on.Load() > 0 {
		g.cpu.Add(int64(starvedStepCost))
	}
	return time.Duration(g.cpu.Load())
}

func (g *gateway) readGauge() gauge.Reading {
	reading := gauge.Reading{Cores: 4, Spare: 4, DiskFree: -1}
	if g.starved.on.Load() > 0 {
		reading = gauge.Reading{Cores: 1, Used: 0.45, Waiting: 0.5, DiskFree: -1}
	}
	return reading
}

func (g *gateway) cutPower() {
	g.disk.CutPower()
	g.boots.Add(1)
	g.bootedAt.Store(int64(g.now()))
}

// publish plays the devices.
func (g *gateway) publish(ctx context.Context) {
	forwarding := bridge{}
	for m := range g.feed.Messages(g.start, g.duration) {
		if !g.sleepUntil(ctx, m.At) {
			return
		}
		g.forwardBytes.Add(forwarding.send(m))
		g.logbook.Publish(g.broker.Broker, g.routes.tablesOf(m.Topic), m.Topic, m.Payload)
	}
}
