package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cmd/internal/cli"
	"github.com/blinklist/blinklist/connectors/all"
	"github.com/blinklist/blinklist/sim"
)

func simCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "sim [SCENARIO.yaml]", Short: "Simulate a fleet under faults, and check its results", Args: cobra.MaximumNArgs(1),
		Long: "Simulate a fleet under faults, and check its results. With no scenario, each run makes a random one from its seed.\n\n" +
			"The exit status is 1 if a guarantee was broken, or the scenario has a mistake.",
		Example: "  blinklist sim examples/sim/ship.yaml --report ship.html\n  blinklist sim --runs 100 --seed 1",
	}
	config, flags := sim.Config{Out: os.Stdout, Progress: os.Stderr}, command.Flags()
	seed := flags.Uint64("seed", 0, "seed of the first run; the others count up (default: the scenario's, or a random one)")
	flags.IntVar(&config.Runs, "runs", 1, "how many runs")
	flags.IntVar(&config.Parallel, "parallel", 0, "how many at a time (default: one for each CPU)")
	flags.StringVar(&config.Stores, "stores", "", "memory, or real for bbolt and JetStream (default: the scenario's)")
	format := flags.String("format", "table", "table, or jsonl for one JSON object a run")
	flags.StringVar(&config.Report, "report", "", "write a web page with plots to this `file`")
	flags.StringVar(&config.Log, "log-file", "", "write the logs of the simulated processes to this `file`")
	flags.StringVar(&config.SaveDir, "save", ".", "`folder` for the random scenarios that fail")
	show := flags.Bool("print", false, "print the random scenario of --seed, and run nothing")
	command.RunE = func(command *cobra.Command, args []string) error {
		if flags.Changed("seed") {
			config.Seed = seed
		}
		if len(args) > 0 {
			config.Scenario = args[0]
		}
		switch config.JSON = *format == "jsonl" || *format == "json"; {
		case !config.JSON && *format != "table":
			return fmt.Errorf("a simulation has no format %.40q; use table or jsonl", *format)
		case config.Runs < 1:
			return errors.New("--runs must be 1 or more")
		case *show && (config.Seed == nil || len(args) > 0):
			return errors.New("--print shows a random scenario: give --seed N, and no file")
		case *show:
			_, err := fmt.Print(sim.RandomScenario(*seed))
			return err
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		config.Worker = []string{self, "sim", "worker"}
		return sim.Run(command.Context(), config)
	}
	worker := &cobra.Command{Use: "worker", Hidden: true, Run: func(*cobra.Command, []string) { sim.Work(all.Connectors()) }}
	command.AddCommand(simLinkCommand(), worker)
	return command
}

func simLinkCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "link", Short: "Relay between real gateways and a real cloud, through a faulty link", Args: cli.Args(0),
		Example: "  blinklist sim link --link satellite --fault '{at: 1m, for: 5m, do: partition}'",
	}
	var config sim.LinkConfig
	flags := command.Flags()
	flags.StringVar(&config.Listen, "listen", "127.0.0.1:7410", "`address` for gateways, on UDP and TCP")
	flags.StringVar(&config.To, "to", "127.0.0.1:7400", "the cloud's `address`")
	flags.StringVar(&config.Link, "link", "perfect", "a `profile` (perfect, lte, nb-iot, satellite or plant-wifi), or figures such as '{like: lte, loss: 5%}'")
	flags.StringArrayVar(&config.Faults, "fault", nil, "an `entry` of a scenario's faults: partition, flap, degrade or rebind; may be repeated")
	flags.Uint64Var(&config.Seed, "seed", 1, "seed of the losses and delays")
	// BLINKLIST_LISTEN and BLINKLIST_LINK are meant for the cloud and the gateway beside it.
	cli.OnlyTyped(flags)
	command.RunE = func(command *cobra.Command, _ []string) error { return sim.RunLink(command.Context(), config) }
	return command
}
