package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/cmd/internal/cli"
	"github.com/blinklist/blinklist/connectors/all"
	"github.com/blinklist/blinklist/internal/monitor"
	"github.com/blinklist/blinklist/internal/release"
	"github.com/blinklist/blinklist/internal/spelling"
)

const defaultHTTP = "127.0.0.1:7401"

func cloudCommand() *cobra.Command {
	config := cloud.Config{Connectors: all.Connectors()}
	command := &cobra.Command{Use: "cloud --data DIR", Short: "Serve gateways on UDP and TCP, and the API on HTTP", Args: cli.Args(0)}
	flags := command.Flags()
	flags.StringVar(&config.Dir, "data", "", "folder for the certificate authority, the fleet and the views")
	flags.StringVar(&config.Listen, "listen", ":7400", "address for gateways, on UDP and TCP")
	flags.StringVar(&config.Name, "node", "", "`name` of this node in a cluster (default the machine's)")
	flags.IntVar(&config.Partitions, "partitions", 0, "least `number` of partitions: 1, 2, 4, 8, 16, 32 or 64; it can never fall")
	cli.KeyFileFlag(flags, &config.EncryptionKeyFile)
	natsFlags(flags, &config.NATS)
	flags.Func("state-memory", "`size` of the views' state that is held in memory; the rest is on disk (default 1GiB)", func(text string) (err error) {
		config.StateMemoryBytes, err = spelling.Size(text)
		return err
	})
	flags.IntVar(&config.MaxGateways, "max-gateways", cloud.DefaultMaxGateways, "how many gateways this node holds; others are sent to another node")
	var api apiFlags
	api.add(flags)
	jobs := flags.StringArray("job", nil, "job file to apply if it has changed since the last start; may be repeated")

	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := api.check(); err != nil {
			return err
		}
		config.Token = os.Getenv("BLINKLIST_TOKEN")
		go boundGarbage(command.Context())
		err := serveCloud(command.Context(), config, &api, *jobs)
		if command.Context().Err() != nil {
			slog.Info("stopped")
			return nil
		}
		return err
	}
	return command
}

func serveCloud(ctx context.Context, config cloud.Config, api *apiFlags, jobs []string) error {
	node, err := cloud.Open(ctx, config)
	if err != nil {
		return err
	}
	defer node.Close()
	for _, path := range jobs {
		text, modules, err := readJobToSend(path)
		if err != nil {
			return err
		}
		applied, err := node.StartJob(ctx, path, text, modules...)
		if err != nil {
			return err
		}
		slog.Info(describeApplied(applied))
	}
	listener, url, err := api.listen(node)
	if err != nil {
		return err
	}
	defer monitor.Serve(listener, node.Handler())()
	slog.Info("serving", "release", release.Own().Version, "gateways", node.Addr().String(), "api", url)
	go cli.Systemd().Attend(ctx, node.Pulse)
	return node.Serve(ctx)
}
