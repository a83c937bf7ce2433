// Package fleet runs one scenario: the production gateways and cloud, on simulated machines and
// links, under the judge's eye.
package fleet

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/netsim"
	"github.com/blinklist/blinklist/sim/internal/judge"
	"github.com/blinklist/blinklist/sim/internal/report"
	"github.com/blinklist/blinklist/sim/internal/scenario"
	"github.com/blinklist/blinklist/sim/internal/standin"
)

const (
	// setupTime is what the gateways have to join, before the data begins.
	setupTime = 10 * time.Minute
	// A run takes about this many samples, at most an hour apart.
	samples = 300
)

// Config is what a run needs beside its scenario.
type Config struct {
	Connectors connectors.Set
	// Dir is an empty folder for real stores and lookup tables.
	Dir string
	// Log, if set, gets the logs of all processes, at the true time.
	Log io.Writer
	// Progress is called at each sample, with the share of the data's time that has passed.
	Progress func(share float64)
}

type fleet struct {
	plan         *scenario.Scenario
	texts        []*text
	connectors   connectors.Set
	tables       standin.Tables
	destinations standin.Destinations
	replies      map[string]*replies // by address
	log          slog.Handler
	// The data begins at start, which the bubble's clock calls zero.
	start, zero time.Time
	duration    time.Duration

	judge    *judge.Judge
	network  *netsim.Network
	cloud    *cloudMachine
	gateways []*gateway
	// faults are the goroutines that end with the data.
	faults sync.WaitGroup
	times  []time.Duration

	mutex  sync.Mutex
	notes  []string
	struck []report.Fault
}

// Run must be called in a testing/synctest bubble. Its error is a mistake in the scenario, or trouble
// of the simulator's own. After a breach, goroutines may be left behind.
func Run(plan *scenario.Scenario, config Config) (*report.Result, error) {
	f, err := build(plan, config)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	if err := f.setUp(ctx); err != nil {
		return nil, err
	}
	f.startFaults(ctx)
	f.faults.Go(func() { f.cloud.playChanges(ctx) })
	for _, g := range f.gateways {
		f.faults.Go(func() { g.publish(ctx) })
	}
	for _, at := range f.sampleTimes() {
		time.Sleep(at - f.now())
		if err := f.observe(); err != nil {
			return nil, err
		}
		if config.Progress(float64(at) / float64(f.duration)); f.breached() {
			return f.result(), nil
		}
	}
	f.endFaults()
	if err := f.heal(config.Progress); err != nil {
		return nil, err
	}
	if !f.breached() {
		f.closeAccounts()
	}
	result := f.result()
	stop()
	time.Sleep(stopTimeout + time.Second)
	result.Breaches = f.judge.Breaches()
	result.Passed = len(result.Breaches) == 0
	return result, nil
}

func (f *fleet) now() time.Duration { return time.Since(f.zero) }

func (f *fleet) breached() bool { return len(f.judge.Breaches()) > 0 }

func (f *fleet) record(fault report.Fault) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.struck = append(f.struck, fault)
	slog.New(f.log).Info("fault", "on", fault.On, "do", fault.Kind, "seconds", fault.To-fault.From, "detail", fault.Detail)
}

func (f *fleet) note(text string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.notes = append(f.notes, text)
}

// setUp starts the cloud, applies the job, and has every gateway join.
func (f *fleet) setUp(ctx context.Context) error {
	go f.cloud.supervise(ctx, f.cloud.process)
	for f.cloud.node.Load() == nil {
		if time.Sleep(time.Second); f.breached() {
			return fmt.Errorf("the cloud did not start: %s", f.judge.Breaches()[0].Detail)
		}
	}
	node := f.cloud.node.Load()
	if _, err := node.ApplyJob(ctx, f.plan.JobFile, f.plan.Job, modulesOf(f.plan.Script)...); err != nil {
		return f.plan.JobError(err)
	}
	for _, g := range f.gateways {
		var err error
		if g.token, err = node.Invite(ctx, cloud.Invitation{Name: g.name, Labels: g.plan.Labels}); err != nil {
			return f.plan.Error(g.plan.Line, err.Error(), "")
		}
		go g.supervise(ctx, g.process)
	}
	time.Sleep(-f.now())
	synctest.Wait()
	for _, g := range f.gateways {
		if agent := g.agent.Load(); agent == nil {
			return fmt.Errorf("%s did not start: %v", g.name, f.judge.Breaches())
		} else if status := agent.Status(); !status.Ready {
			return f.plan.Error(g.plan.Line, fmt.Sprintf("%s could not join and fetch the job in %s: %s %q", g.name, setupTime, status.Link, status.Problems),
				"give it a link that works, and put the trouble under `faults`")
		}
	}
	return nil
}

// sampleTimes are at random, so as to keep in step with nothing, and just before faults end.
func (f *fleet) sampleTimes() []time.Duration {
	step, random := max(min(f.duration/samples, time.Hour), 100*time.Millisecond), rand.New(rand.NewPCG(f.plan.Seed, 0))
	times := []time.Duration{0, f.duration}
	for at := time.Duration(0); at+step <= f.duration; at += step {
		times = append(times, at+time.Duration(random.Int64N(int64(step))))
	}
	taken := map[time.Duration]bool{}
	for _, fault := range f.plan.Faults {
		if end := min(fault.At+fault.For, f.duration) - time.Millisecond; fault.For > time.Second && !taken[end/step] {
			times, taken[end/step] = append(times, end), true
		}
	}
	slices.Sort(times)
	return slices.Compact(times)
}

func (f *fleet) endFaults() {
	unsprung := f.cloud.steps.Disarm()
	for _, g := range f.gateways {
		unsprung += g.steps.Disarm()
	}
	if unsprung > 0 {
		f.note(fmt.Sprintf("%d crashes never came, as their step was not reached before the data ended.", unsprung))
	}
	f.faults.Wait()
}

// closeAccounts checks what holds only once everything has arrived.
func (f *fleet) closeAccounts() {
	f.notes = append(f.notes, f.judge.Close()...)
	for _, g := range f.gateways {
		g.logbook.CheckRejects(g.history.account.Rejects)
	}
	f.judge.CheckAlerts()
}
