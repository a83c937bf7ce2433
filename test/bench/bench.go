//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// sizes are those of the measures of one gateway, which --quick changes.
type sizes struct {
	live, link, alert, trickle, scale workload
	// linkWithDisk is long enough to take in a checkpoint, which comes about once a minute.
	linkWithDisk time.Duration
	file, window workload
	idle, day    time.Duration
	// The backlogs are in bytes: the one for restarts, and the one that is scaled by ten. Both are large enough
	// for the gateway to try a fold, and for the cloud to commit.
	backlog, scaleBacklog int64
}

func fleet(rate int, length time.Duration) workload {
	return workload{devices: 1000, rate: rate, length: length, window: 10 * time.Second}
}

func tiny(length time.Duration) workload {
	return workload{devices: 100, rate: 1000, length: length, window: time.Second}
}

var fullSizes = sizes{
	live:         fleet(20_000, 30*time.Second),
	link:         fleet(5000, 30*time.Second),
	linkWithDisk: 70 * time.Second,
	alert:        fleet(1000, 10*time.Second),
	scale:        workload{devices: 1000, rate: 20_000, length: 2 * time.Second, window: 2 * time.Second},
	file:         fleet(20_000, 250*time.Second),
	trickle:      workload{devices: 100, rate: 10, length: 10 * time.Minute, window: time.Minute},
	window:       workload{devices: 1000, rate: 1000, length: 74 * time.Second, window: 2 * time.Second},
	idle:         time.Minute, day: 24 * time.Hour,
	backlog: 1e9, scaleBacklog: 2e7,
}

var quickSizes = sizes{
	live: tiny(2 * time.Second), link: tiny(time.Second), linkWithDisk: time.Second, alert: tiny(time.Second),
	scale: tiny(300 * time.Millisecond), file: tiny(20 * time.Second), trickle: tiny(time.Second),
	window: workload{devices: 100, rate: 1000, length: 6 * time.Second, window: 2 * time.Second},
	idle:   time.Second, day: 10 * time.Minute,
	backlog: 4e6, scaleBacklog: 5e5,
}

// bench is one invocation.
type bench struct {
	options
	*results
	ctx  context.Context
	size sizes
	// dir holds the binaries and every trial's folder.
	dir, root string
	// nexmarkTable has a line for each query, if they were run.
	nexmarkTable string
	// fleetColumns are the arrangements of the cloud that a fleet was run on.
	fleetColumns []contender
}

func newBench(ctx context.Context, o options) (*bench, error) {
	module, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return nil, fmt.Errorf("finding the repository: %w", err)
	}
	b := &bench{options: o, results: newResults(), ctx: ctx, size: fullSizes, root: strings.TrimSpace(string(module))}
	if o.quick {
		b.size = quickSizes
	}
	parent, err := filepath.Abs(cmp.Or(o.dir, filepath.Join(b.root, ".bench")))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	var disk unix.Statfs_t
	if unix.Statfs(parent, &disk) == nil && disk.Type == unix.TMPFS_MAGIC && !o.quick {
		return nil, fmt.Errorf("%s is in memory, where an fsync is free; give --dir a folder on a disk", parent)
	}
	if b.dir, err = os.MkdirTemp(parent, "run-"); err != nil {
		return nil, err
	}
	if err := b.build("./cmd/..."); err != nil {
		_ = os.RemoveAll(b.dir)
		return nil, err
	}
	return b, nil
}

// build compiles programs for binary to name.
func (b *bench) build(packages string) error {
	build := exec.CommandContext(b.ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", b.dir+"/", packages)
	build.Dir, build.Env = b.root, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", packages, err, output)
	}
	return nil
}

func (b *bench) binary(name string) string { return filepath.Join(b.dir, name) }

// try runs one contender once, and then ends its processes and deletes their files. The rows are
// where a failure or an absence shows.
func (b *bench) try(who contender, rows []*row, body func(*trial) error) {
	if b.ctx.Err() != nil {
		return
	}
	if who != blinklist && *b.programs[who] == "" {
		b.remark(who, rows, "not measured")
		return
	}
	t := &trial{bench: b, who: who, rows: rows}
	t.ctx, t.cancel = context.WithCancel(b.ctx)
	var err error
	if t.dir, err = os.MkdirTemp(b.dir, "trial-"); err == nil {
		err = body(t)
	}
	if err != nil && b.ctx.Err() == nil {
		t.fault("failed", err)
		log.Print(t.logTails())
	}
	t.close()
}
