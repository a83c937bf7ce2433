package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cmd/internal/cli"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/monitor"
	"github.com/blinklist/blinklist/internal/release"
	"github.com/blinklist/blinklist/internal/upgrade"
)

const (
	defaultHTTP = "127.0.0.1:7402"
	// addressFile, in the data folder, tells `status --data` where the running gateway listens.
	addressFile = "http.address"
)

// errRestart ends a gateway that has stopped so that the launcher may choose again.
var errRestart = errors.New("stopped for another release")

// runner has the flags of `run`.
type runner struct {
	config  edge.Config
	address string
	keys    []release.Key
	trial   time.Duration
}

func runCommand() *cobra.Command {
	r := &runner{}
	command := &cobra.Command{Use: "run --data DIR --cloud ADDR[,ADDR] [--join TOKEN]", Short: "Run the gateway", Args: cli.Args(0)}
	flags := command.Flags()
	config := gatewayFlags(flags)
	flags.StringVar(&r.address, "http", defaultHTTP, "address for /readyz, /metrics and /status")
	keys := flags.StringSlice("upgrade-key", nil, "public `keys` whose releases the cloud may have this gateway run; with none it never upgrades")
	flags.DurationVar(&r.trial, "upgrade-trial", 10*time.Minute, "time in which a new release must be ready and reach the cloud")

	command.RunE = func(command *cobra.Command, _ []string) error {
		r.config = config()
		for _, text := range *keys {
			key, err := release.ParseKey(text)
			if err != nil {
				return fmt.Errorf("--upgrade-key: %w", err)
			}
			r.keys = append(r.keys, key)
		}
		switch brief := os.Getenv(briefVariable); {
		case r.trial < time.Second || r.trial > 24*time.Hour:
			return errors.New("the trial is out of range: give --upgrade-trial from 1s to 24h")
		case brief != "":
			return r.runLaunched(command.Context(), brief)
		case len(r.keys) > 0 && r.config.Dir != "":
			return r.launch(command.Context())
		}
		return r.serve(command.Context(), cli.Systemd(), nil)
	}
	return command
}

// serve runs the gateway in this process. With no agent it takes no upgrades.
func (r *runner) serve(ctx context.Context, supervisor cli.Supervisor, agent *upgrade.Agent) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	config, build := r.config, release.Own()
	if config.Upgrades = agent; agent != nil {
		agent.Build, agent.Keys, agent.Probation = build, r.keys, r.trial/10
		agent.Proven, agent.Restart = func() { supervisor.Say(proven) }, func() { stop(errRestart) }
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		config.LimitMemory = func(bytes int64) { debug.SetMemoryLimit(bytes - bytes/8) } // the rest is for what Go doesn't count
	}
	gateway, err := edge.Open(config)
	if err != nil {
		return err
	}
	listener, err := cli.ListenHTTP(r.address)
	if err != nil {
		return err
	}
	defer monitor.Serve(listener, gateway.Handler())()
	if err := os.WriteFile(filepath.Join(config.Dir, addressFile), []byte(listener.Addr().String()), 0o600); err != nil {
		slog.Warn("`status` will need --http", "error", err)
	}
	slog.Info("started", "release", build.Version, "data", config.Dir, "http", listener.Addr().String())
	go supervisor.Attend(ctx, func(ctx context.Context) error {
		if supervisor.Say(cli.Status + summarize(gateway)); gateway.NotReady() == "" {
			supervisor.Say(ready)
		}
		return gateway.Pulse(ctx)
	})
	err = gateway.Run(ctx)
	if errors.Is(context.Cause(ctx), errRestart) {
		if err != nil {
			slog.Warn("the gateway did not stop in good order", "error", err)
		}
		return errRestart
	}
	if err == nil {
		slog.Info("stopped")
	}
	return err
}

// summarize is for `systemctl status`, and for the reason why a trial has run out.
func summarize(gateway *edge.Gateway) string {
	text, status := "ready", gateway.Status()
	if reason := gateway.NotReady(); reason != "" {
		text = "not ready: " + reason
	}
	if status.Connected {
		text += "; connected"
	} else {
		text += "; no link: " + status.Link
	}
	return fmt.Sprintf("%.400s", strings.Join(strings.Fields(text), " "))
}
