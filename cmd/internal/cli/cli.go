// Package cli is what both commands share: flags from the environment and a file, signals, logs and errors.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/blinklist/blinklist/internal/release"
)

// Main runs a command and exits. The first SIGINT or SIGTERM ends the command's context, and a
// second one the process.
func Main(root *cobra.Command) {
	// quic-go would warn of small socket buffers, which matter only far above a gateway's rates.
	_ = os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)

	level := root.PersistentFlags().String("log-level", "info", "least level to log: debug, info, warn or error")
	root.PersistentFlags().String("config", "", "`file` of NAME=VALUE lines, which stand in for variables that the environment lacks")
	root.Version, root.SilenceUsage, root.SilenceErrors = release.Own().Version, true, true
	root.Long = root.Short + ".\n\nMost flags can also come from the environment, or a --config file: --log-level from BLINKLIST_LOG_LEVEL, and so on."
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, c.CommandPath())
	})
	root.PersistentPreRunE = func(c *cobra.Command, _ []string) error {
		var least slog.Level
		if err := fromEnvironment(c.Flags()); err != nil {
			return err
		}
		unknown, err := fromFile(c)
		if err != nil {
			return err
		}
		if least.UnmarshalText([]byte(*level)) != nil {
			return fmt.Errorf("unknown log level %q; use debug, info, warn or error", *level)
		}
		slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: least})))
		for _, name := range unknown {
			// No error, as the file may also serve another release.
			slog.Warn("the config file has a name that is no flag of this release", "name", name)
		}
		return nil
	}
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func variableOf(flag *pflag.Flag) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

func isOpen(flag *pflag.Flag) bool {
	return !flag.Changed && flag.Name != "help" && flag.Annotations[onlyTyped] == nil
}

func fromEnvironment(flags *pflag.FlagSet) (failures error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := variableOf(flag)
		if value := os.Getenv(name); value != "" && isOpen(flag) {
			if err := flags.Set(flag.Name, value); err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", name, err))
			}
		}
	})
	return failures
}

// Args requires exactly n arguments, and shows the usage line if they are not there.
func Args(n int) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if len(args) != n {
			return fmt.Errorf("got %d arguments where %d belong; usage: %s", len(args), n, c.UseLine())
		}
		return nil
	}
}

// ListenHTTP opens the address of --http. One with no host is on loopback.
func ListenHTTP(address string) (net.Listener, error) {
	if strings.HasPrefix(address, ":") {
		address = "127.0.0.1" + address
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another --http address", err)
	}
	return listener, nil
}
