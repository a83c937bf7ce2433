package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"syscall"
	"time"

	"github.com/blinklist/blinklist/cmd/internal/cli"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/release"
	"github.com/blinklist/blinklist/internal/upgrade"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/statecodec"
)

// A release that has passed its trial is given up after maxCrashes in a row, each before it has worked for steadyTime.
const maxCrashes = 5

// Only tests change these.
var (
	steadyTime = 10 * time.Minute
	crashPause = time.Second
	// startTimeout has room for the longest replay of a journal.
	startTimeout = 15 * time.Minute
)

// launch runs the installed gateway in this process, or else stays to supervise a downloaded one.
func (r *runner) launch(ctx context.Context) error {
	if err := r.checkKeys(); err != nil {
		return err
	}
	systemd := cli.Systemd()
	l := &upgrade.Launcher{
		Folder: upgrade.In(disk.OS{}, r.config.Dir), Installed: release.Own(), Keys: r.keys, Log: slog.Default(),
		Open: func(path string) (io.ReadCloser, error) { return os.Open(path) },
	}
	// The data folder comes first, so that its own name is made durable.
	if err := errors.Join(l.FS.MkdirAll(r.config.Dir), l.FS.MkdirAll(l.Dir)); err != nil {
		return r.serve(ctx, systemd, &upgrade.Agent{Obstacle: fmt.Sprintf("%v; mend that, and restart the gateway", err)})
	}
	lock, err := l.FS.Lock(l.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	l.Load()
	for crashes := 0; ctx.Err() == nil; {
		choice := l.Choose()
		if choice.Path == "" {
			switch err := r.serve(ctx, systemd, &upgrade.Agent{Brief: choice.Brief, Obstacle: obstacleIn(l.Dir)}); {
			case errors.Is(err, errRestart):
				startAfresh(ctx, systemd)
			case !errors.Is(err, statecodec.ErrNewer) || !l.Revive():
				return err
			}
			continue
		}
		end := r.supervise(ctx, systemd, choice, l.Accept)
		if err := r.checkKeys(); err != nil && end.kind == failed {
			if end.onTrial {
				l.Interrupt()
			}
			return err
		}
		switch {
		case end.onTrial && end.kind == stopped:
			l.Interrupt()
		case end.onTrial && end.kind == undecided:
			l.Undecided(end.reason)
		case end.onTrial:
			l.Reject(end.reason)
		case end.kind == stopped:
			crashes = 0
		default:
			if crashes++; end.worked > steadyTime {
				crashes = 1
			}
			if slog.Error("the gateway has failed", "release", choice.Version, "reason", end.reason); crashes >= maxCrashes {
				l.Reject(fmt.Sprintf("after its trial it failed %d times in a row; at last %s", crashes, end.reason))
				crashes = 0
			}
			wake.After(ctx, crashPause)
		}
	}
	return nil
}

// checkKeys finds what no release could start with, and none must be blamed for.
func (r *runner) checkKeys() error {
	if err := edge.CheckKeys(r.config); !errors.Is(err, statecodec.ErrNewer) {
		return err
	}
	return nil
}

// startAfresh gives back all the memory that the gateway had. If it can't, this process serves as it is.
func startAfresh(ctx context.Context, systemd cli.Supervisor) {
	if self, err := os.Executable(); err == nil && ctx.Err() == nil {
		systemd.Say(cli.Alive)
		_ = syscall.Exec(self, os.Args, os.Environ())
	}
}
