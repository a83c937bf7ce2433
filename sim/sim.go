// Package sim is the network-partition simulator. It runs the production gateway, protocol and cloud
// code over simulated links, disks and clocks, and judges the results by a reference evaluator.
// docs/simulator.md tells how.
package sim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/blinklist/blinklist/sim/internal/chance"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// ErrBreach says that a run broke a guarantee. The output has the details.
var ErrBreach = errors.New("a guarantee did not hold")

// Config describes some runs.
type Config struct {
	// Scenario is a YAML file. Without one, each run has a random scenario.
	Scenario string
	// Seed is that of the first run, and the others count up from it. If it is nil, a file's own is
	// used, or else a random one.
	Seed *uint64
	// Runs defaults to 1, and Parallel to the number of CPUs.
	Runs, Parallel int
	// Stores, if set, overrides the scenarios': "memory" or "real".
	Stores string
	// JSON makes the output one JSON object for each run, in place of a summary.
	JSON bool
	// Report and Log are files for the web page and for the processes' logs. They need a single run.
	Report, Log string
	// SaveDir is where a random scenario that fails is written.
	SaveDir string
	// Worker is the command line of a program that calls Work.
	Worker []string
	Out    io.Writer
	// Progress, if set, gets a progress bar.
	Progress *os.File
}

// RandomScenario returns the text of the scenario that Run makes from a seed.
func RandomScenario(seed uint64) string { return chance.Scenario(seed) }

// batch is the runs of one call of Run.
type batch struct {
	Config
	// first is the order of the first run, but for a random scenario's text.
	first order
	bar   *report.Bar

	mutex  sync.Mutex
	tally  report.Tally
	shares map[uint64]float64 // of the runs under way, by seed
	ended  int
	failed int
}

// Run runs each scenario in a process of its own, and reports on them. Its error is ErrBreach if
// they ran, and any failed.
func Run(ctx context.Context, config Config) error {
	b := &batch{Config: config, shares: map[uint64]float64{}}
	b.Runs, b.Parallel = cmp.Or(b.Runs, 1), cmp.Or(b.Parallel, runtime.GOMAXPROCS(0))
	if err := b.prepare(); err != nil {
		return err
	}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(b.Parallel)
	for i := 0; i < b.Runs && running.Err() == nil; i++ {
		group.Go(func() error { return b.run(running, b.first.Seed+uint64(i)) })
	}
	err := group.Wait()
	if b.clearBar(); ctx.Err() != nil {
		err = fmt.Errorf("interrupted after %d of %d runs", b.ended, b.Runs)
	}
	if b.Runs > 1 && !b.JSON && b.ended > 0 {
		err = errors.Join(err, b.tally.WriteText(b.Out))
	}
	if err == nil && b.failed > 0 {
		return ErrBreach
	}
	return err
}

func (b *batch) run(ctx context.Context, seed uint64) error {
	o := b.first
	if o.Seed = seed; b.Scenario == "" {
		o.Path, o.Text = fmt.Sprintf("random-%d.yaml", seed), []byte(chance.Scenario(seed))
	}
	result, err := o.carryOut(ctx, b.Worker, func(share float64) { b.advance(seed, share) })
	if err != nil && (b.Runs > 1 || b.Scenario == "") {
		return fmt.Errorf("with --seed %d: %w", seed, err)
	} else if err != nil {
		return err
	}
	if !result.Passed {
		b.explainReplay(o, result)
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	delete(b.shares, seed)
	if b.ended++; !result.Passed {
		b.failed++
	}
	b.tally.Add(result)
	return b.write(result)
}

func (b *batch) explainReplay(o order, result *report.Result) {
	result.Replay = fmt.Sprintf("blinklist sim --seed %d", o.Seed)
	if b.Scenario != "" {
		result.Replay += " " + shellWord(b.Scenario)
	} else if path := filepath.Join(b.SaveDir, o.Path); os.WriteFile(path, o.Text, 0o644) == nil {
		result.Replay = "blinklist sim " + shellWord(path)
	}
	if b.Stores != "" {
		result.Replay += " --stores " + b.Stores
	}
}

func (b *batch) write(result *report.Result) error {
	if b.Runs == 1 || b.JSON {
		b.clearBar()
	}
	var err error
	switch {
	case b.JSON:
		err = json.NewEncoder(b.Out).Encode(result)
	case b.Runs == 1:
		err = report.WriteText(b.Out, result)
	}
	if b.Report == "" {
		return err
	}
	page, createErr := os.Create(b.Report)
	if createErr != nil {
		return errors.Join(err, createErr)
	}
	return errors.Join(err, report.WriteHTML(page, result), page.Close())
}

func (b *batch) clearBar() {
	if b.bar != nil {
		b.bar.Clear()
	}
}

func (b *batch) advance(seed uint64, share float64) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.shares[seed] = share
	done, label := float64(b.ended), "simulating"
	for _, share := range b.shares {
		done += share
	}
	switch {
	case b.Runs > 1:
		label = fmt.Sprintf("%d of %d runs, %d failed", b.ended, b.Runs, b.failed)
	case share == 1:
		label = "healing"
	}
	if b.bar != nil {
		b.bar.Set(done/float64(b.Runs), label)
	}
}
