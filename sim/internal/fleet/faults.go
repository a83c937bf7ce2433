package fleet

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/sim/internal/report"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// startFaults plays the timeline. Every fault ends with the data.
func (f *fleet) startFaults(ctx context.Context) {
	byTarget := map[string][]scenario.Fault{}
	for _, fault := range f.plan.Faults {
		byTarget[fault.On] = append(byTarget[fault.On], fault)
	}
	f.faults.Go(func() { f.cloud.play(ctx, byTarget[scenario.Cloud], f.cloud.begin) })
	for _, g := range f.gateways {
		f.faults.Go(func() { g.play(ctx, byTarget[g.name], g.begin) })
		f.faults.Go(func() { g.playLink(ctx, byTarget[g.name]) })
	}
}

func (f *fleet) sleepUntil(ctx context.Context, at time.Duration) bool {
	return at <= f.now() || wake.After(ctx, at-f.now())
}

func (g *gateway) playLink(ctx context.Context, faults []scenario.Fault) {
	for change := range scenario.LinkChanges(g.plan.Link, faults, g.duration) {
		if !g.sleepUntil(ctx, change.At) {
			break
		}
		if g.link.Set(change.Conditions); change.Rebind {
			g.link.Rebind()
		}
	}
	g.sleepUntil(ctx, g.duration)
	g.link.Set(g.plan.Link)
}

// A beginner starts a fault. It returns what ends it, if that takes anything, and may say more of it.
type beginner func(context.Context, scenario.Fault) (end func(), detail string)

func (m *machine) play(ctx context.Context, faults []scenario.Fault, begin beginner) {
	for _, fault := range faults {
		if fault.At >= m.duration || !m.sleepUntil(ctx, fault.At) {
			return
		}
		strike := func(step string) {
			end, detail := begin(ctx, fault)
			from, until := m.now(), min(m.now()+fault.For, m.duration)
			m.record(report.Fault{Kind: string(fault.Kind), On: fault.On, From: from.Seconds(), To: until.Seconds(), Detail: step + detail})
			if end != nil {
				m.faults.Go(func() {
					m.sleepUntil(ctx, until)
					end()
				})
			}
		}
		if fault.Step > 0 {
			m.steps.Await(fault.Step, fault.In, strike)
		} else {
			strike("")
		}
	}
}

func (m *machine) begin(_ context.Context, fault scenario.Fault) (end func(), detail string) {
	switch fault.Kind {
	case scenario.Stop, scenario.Crash, scenario.PowerCut:
		m.bringDown(fault.Kind != scenario.Stop, fault.For)
	case scenario.ClockStep:
		m.stepClock(fault.By)
		return func() { m.stepClock(-fault.By) }, "by " + fault.By.String()
	}
	return nil, fault.Direction
}

func (m *machine) stepClock(by time.Duration) {
	m.noteSkew(time.Duration(m.skew.Add(int64(by))))
}

func (m *machine) failStorage(fail func() (end func())) func() { return m.fail(&m.storageFaults, fail) }

func (m *machine) fail(kind *trouble, fail func() (end func())) func() {
	over, mend := kind.begin(m.now), fail()
	return func() {
		mend()
		over()
	}
}

func (c *cloudMachine) begin(ctx context.Context, fault scenario.Fault) (end func(), detail string) {
	switch fault.Kind {
	case scenario.DiskFull:
		return c.failStorage(c.store.Fill), ""
	case scenario.FsyncFails:
		return c.failStorage(c.store.FailSyncs), ""
	case scenario.TableDown, scenario.TableHangs:
		return c.fail(&c.lookupFaults, func() func() { return c.tables.Strike(fault) }), fault.Table
	case scenario.SinkDown, scenario.SinkUnanswered:
		return c.destinations.Strike(fault), fault.Table
	case scenario.Grow:
		c.grow(ctx, fault.Partitions)
		return nil, fmt.Sprintf("to %d partitions", fault.Partitions)
	}
	return c.machine.begin(ctx, fault)
}

func (g *gateway) begin(ctx context.Context, fault scenario.Fault) (end func(), detail string) {
	switch fault.Kind {
	case scenario.PowerCut:
		defer g.cutPower()
	case scenario.DiskFull:
		return g.failStorage(g.disk.Fill), ""
	case scenario.FsyncFails:
		return g.failStorage(g.disk.FailSyncs), ""
	case scenario.FlipBit:
		flip := g.disk.FlipBit(fault.In)
		if flip.Path != "" {
			g.logbook.Damage(strings.Contains(flip.Path, "journal"))
		}
		return nil, flip.String()
	case scenario.BrokerDown:
		defer g.broker.hangUp()
		return g.broker.down.begin(g.now), ""
	case scenario.Redeliver:
		over := g.broker.deaf.begin(g.now)
		return func() {
			over()
			g.broker.hangUp()
		}, ""
	case scenario.BrokerForgets:
		g.broker.Restart()
	case scenario.Starve:
		return g.starved.begin(g.now), ""
	case scenario.MoveCut:
		g.faults.Go(func() { g.moveCut(ctx, fault.To) })
		return nil, fmt.Sprintf("to %s", fault.To)
	}
	return g.machine.begin(ctx, fault)
}

func (g *gateway) moveCut(ctx context.Context, to string) {
	ctx, cancel := context.WithTimeout(ctx, g.duration-g.now())
	defer cancel()
	_ = g.cloud.operate(ctx, func(ctx context.Context, node *cloud.Cloud) error { // a cut may as well stay where it is
		_, err := node.SetSettings(ctx, cloud.Selector{Gateway: g.name}, offload.Settings{Offload: to})
		return err
	})
}
