package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/blinklist/blinklist/cmd/blinklist/internal/demo"
	"github.com/blinklist/blinklist/cmd/internal/cli"
	"github.com/blinklist/blinklist/connectors/all"
	"github.com/blinklist/blinklist/internal/local"
	"github.com/blinklist/blinklist/offload"
)

func demoCommand() *cobra.Command {
	config := demo.Config{Connectors: all.Connectors()}
	command := &cobra.Command{
		Use: "demo", Short: "Run a small fleet with made-up sensors, cut a link, and watch the results heal in the dashboard", Args: cli.Args(0),
		RunE: func(command *cobra.Command, _ []string) error { return demo.Run(command.Context(), config, os.Stdout) },
	}
	watched := term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
	command.Flags().BoolVar(&config.Stay, "stay", watched, "run on after the story until Ctrl-C, as it does on a terminal")
	command.Flags().StringVar(&config.HTTP, "http", "127.0.0.1:0", "`address` of the dashboard; port 0 is any free one")
	return command
}

func runCommand() *cobra.Command {
	command := &cobra.Command{Use: "run JOB.sql", Short: "Run a whole job in this process, over files or MQTT", Args: cli.Args(1)}
	format := formatFlag(command)
	cut := command.Flags().String("offload", "auto", "the cut to take unpinned views through: auto (none), partials, rows or raw")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := (offload.Settings{Offload: *cut}).Check(); err != nil {
			return err
		}
		text, err := readJob(args[0])
		if err != nil {
			return err
		}
		job, lookups, err := local.Compile(all.Connectors(), args[0], text)
		if err != nil {
			return err
		}
		return local.Run(command.Context(), job, lookups, *format, *cut, os.Stdout, os.Stderr)
	}
	return command
}

func checkCommand() *cobra.Command {
	return &cobra.Command{
		Use: "check JOB.sql", Short: "Validate a job and show what runs where", Args: cli.Args(1),
		RunE: func(_ *cobra.Command, args []string) error {
			text, err := readJob(args[0])
			if err == nil {
				text, err = local.Check(all.Connectors(), args[0], text)
			}
			if err == nil {
				_, err = fmt.Print(text)
			}
			return err
		},
	}
}
