//go:build linux

// Command bench measures Blinklist beside its peers, as real processes on loopback, and checks
// every result against what was published. It reads /proc, so it needs Linux.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/pflag"
)

// A measure fills some rows of the table.
type measure struct {
	name string
	run  func(*bench)
	// counts says that it counts bytes and times nothing, so it may share the machine.
	counts bool
}

var measures = []measure{
	{name: "live", run: measureLive},
	{name: "idle", run: measureIdle, counts: true},
	{name: "link", run: measureLink, counts: true},
	{name: "day", run: measureDay, counts: true},
	{name: "file", run: measureFile},
	{name: "nexmark", run: measureNexmark},
	{name: "alert", run: measureAlert},
	{name: "window", run: measureWindow},
	{name: "restart", run: measureRestart},
	{name: "scale", run: measureScale},
	{name: "fleet", run: measureFleet},
	{name: "twins", run: measureTwins},
	{name: "ledger", run: measureLedger},
}

type options struct {
	only          []string
	runs          int
	quick         bool
	plotFile, dir string
	programs      map[contender]*string
	nexmark       nexmarkOptions
	fleet         fleetOptions
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	o, err := parseFlags(args)
	if err != nil {
		return err
	}
	b, err := newBench(ctx, o)
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.dir) }()

	var counting sync.WaitGroup
	chosen := slices.DeleteFunc(slices.Clone(measures), func(m measure) bool { return !slices.Contains(o.only, m.name) })
	for _, m := range chosen {
		if !m.counts {
			m.run(b)
		}
	}
	for _, m := range chosen {
		if m.counts {
			counting.Go(func() { m.run(b) })
		}
	}
	counting.Wait()

	_, err = io.WriteString(out, b.table()+b.nexmarkTable+b.fleetTable()+b.setting())
	if o.plotFile != "" {
		err = errors.Join(err, os.WriteFile(o.plotFile, []byte(b.plot()), 0o644))
	}
	return errors.Join(err, ctx.Err(), errors.Join(b.failures...))
}

func parseFlags(args []string) (options, error) {
	var names []string
	for _, m := range measures {
		names = append(names, m.name)
	}
	o := options{programs: map[contender]*string{}}
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringSliceVar(&o.only, "only", names, "the measures to take")
	flags.IntVar(&o.runs, "runs", 3, "how many runs each median is taken from")
	flags.BoolVar(&o.quick, "quick", false, "use tiny sizes, which show only that the benchmark works")
	flags.StringVar(&o.plotFile, "plot", "", "write bar charts to this SVG `file`")
	flags.StringVar(&o.dir, "dir", "", "a `folder` on a real disk, with 5 GB free (default .bench in the repository)")
	o.nexmark.addFlags(flags)
	o.fleet.addFlags(flags)
	for _, p := range peers {
		o.programs[p.name] = flags.String(p.flag, p.lookUp(), "the `path` of "+p.about)
	}
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("%q is not a flag; choose measures with --only", flags.Arg(0))
	}
	if o.runs < 1 {
		return o, errors.New("--runs must be 1 or more")
	}
	for _, name := range o.only {
		if !slices.Contains(names, name) {
			return o, fmt.Errorf("no measure %q; there are %s", name, strings.Join(names, ", "))
		}
	}
	for _, p := range peers {
		if path := o.programs[p.name]; *path != "" {
			found, err := exec.LookPath(*path)
			if err == nil {
				*path, err = filepath.Abs(found) // each process runs in a folder of its own
			}
			if err != nil {
				return o, fmt.Errorf("--%s: %w", p.flag, err)
			}
		}
	}
	err := errors.Join(o.fleet.settle(o.quick), o.nexmark.settle(o.quick, *o.programs[flink] != ""))
	return o, err
}
