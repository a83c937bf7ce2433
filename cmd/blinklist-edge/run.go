package main

import (
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cmd/internal/cli"
	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/monitor"
)

const (
	defaultHTTP = "127.0.0.1:7402"
	// addressFile, in the data folder, tells `status --data` where the running gateway listens.
	addressFile = "http.address"
)

func runCommand() *cobra.Command {
	config := edge.Config{Connectors: standard.Connectors()}
	command := &cobra.Command{Use: "run --data DIR --cloud ADDR[,ADDR] [--join TOKEN]", Short: "Run the gateway", Args: cli.Args(0)}
	flags := command.Flags()
	flags.StringVar(&config.Dir, "data", "", "folder for the gateway's identity, journal and backlog")
	flags.StringSliceVar(&config.Cloud, "cloud", nil, "the cloud's addresses, as HOST:PORT, for both UDP and TCP")
	flags.StringVar(&config.JoinToken, "join", "", "token from 'blinklist gateway invite'; ignored once the gateway has joined")
	cli.SettingsFlags(flags, &config.Settings)
	address := flags.String("http", defaultHTTP, "address for /readyz, /metrics and /status")

	command.RunE = func(command *cobra.Command, _ []string) error {
		if os.Getenv("GOMEMLIMIT") == "" {
			config.LimitMemory = func(bytes int64) { debug.SetMemoryLimit(bytes - bytes/8) } // the rest is for what Go doesn't count
		}
		gateway, err := edge.Open(config)
		if err != nil {
			return err
		}
		listener, err := cli.ListenHTTP(*address)
		if err != nil {
			return err
		}
		defer monitor.Serve(listener, gateway.Handler())()
		if err := os.WriteFile(filepath.Join(config.Dir, addressFile), []byte(listener.Addr().String()), 0o600); err != nil {
			slog.Warn("`status` will need --http", "error", err)
		}
		slog.Info("started", "release", monitor.Release(), "data", config.Dir, "http", listener.Addr().String())
		if err := gateway.Run(command.Context()); err != nil {
			return err
		}
		slog.Info("stopped")
		return nil
	}
	return command
}
