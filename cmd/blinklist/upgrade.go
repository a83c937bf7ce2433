package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/cmd/internal/cli"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

func upgradeCommands() []*cobra.Command {
	parent, c := parentCommand("upgrade", "Have gateways run another release")
	status := &cobra.Command{Use: "status", Short: "Show each gateway's release, and how far it is with an upgrade or why it can't take one", Args: cli.Args(0)}
	format := formatFlag(status)
	status.RunE = func(command *cobra.Command, _ []string) error {
		return c.query(command.Context(), "SELECT * FROM _agents", *format)
	}
	parent.AddCommand(startUpgradeCommand(c), listCommand(c, "upgrades"), status, watchUpgradeCommand(c),
		steerUpgradeCommand(c, "promote", "promoted", "Begin an upgrade's next stage now"),
		steerUpgradeCommand(c, "abort", "aborted", "End an upgrade; gateways that have passed their trial keep the release"))
	return []*cobra.Command{releaseCommand(), parent}
}

func startUpgradeCommand(c *client) *cobra.Command {
	var u cloud.Upgrade
	command := &cobra.Command{
		Use: "start VERSION [--label NAME=VALUE]... [--stage STAGE]...", Short: "Give a release to all gateways, or to some, and print the upgrade's number",
		Example: "  blinklist upgrade start v1.2.0 --label site=mill --stage 1 --stage 10% --soak 1h", Args: cli.Args(1),
	}
	flags := command.Flags()
	pairs := flags.StringArray("label", nil, "only gateways with this label, as NAME=VALUE; may be repeated")
	flags.StringVar(&u.Gateway, "gateway", "", "only the gateway of this name")
	flags.StringArrayVar(&u.Stages, "stage", nil, "gateways that get it before the rest: a count, a share, labels, or name:A,B; may be repeated")
	flags.StringVar(&u.Soak, "soak", "", "how long a stage must be healthy before the next begins, or manual (default 10m)")
	cli.OnlyTyped(flags)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if u.Labels, err = parseLabels(*pairs); err != nil {
			return err
		}
		if u.Gateway == "" && flags.Changed("gateway") { // as from a script's unset variable
			return errors.New("--gateway is empty; give a name, or leave it out to select all gateways")
		}
		u.Version = args[0]
		var started cloud.UpgradeStarted
		if err := c.call(command.Context(), http.MethodPost, "upgrades", u, &started); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "started upgrade %d to %s, for %s; follow it with `blinklist upgrade watch %[1]d`\n",
			started.Number, u.Version, english.Plural(started.Gateways, "gateway", ""))
		if started.Unable > 0 {
			fmt.Fprintf(os.Stderr, "warning: %d can't take it, and `blinklist upgrade status` says why\n", started.Unable)
		}
		_, err = fmt.Println(started.Number)
		return err
	}
	return command
}

func steerUpgradeCommand(c *client, verb, done, short string) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NUMBER", Short: short, Args: cli.Args(1),
		RunE: func(command *cobra.Command, args []string) error {
			err := c.call(command.Context(), http.MethodPost, "upgrades/"+url.PathEscape(args[0])+"/"+verb, nil, &struct{}{})
			if err == nil {
				fmt.Fprintln(os.Stderr, done, "upgrade", args[0])
			}
			return err
		},
	}
}

func watchUpgradeCommand(c *client) *cobra.Command {
	command := &cobra.Command{Use: "watch NUMBER", Short: "Follow an upgrade until no gateway is left to take it; fails if it has on any", Args: cli.Args(1)}
	command.RunE = func(command *cobra.Command, args []string) error {
		number, err := strconv.ParseUint(args[0], 10, 63)
		if err != nil {
			return fmt.Errorf("%.40q is no upgrade's number; `blinklist upgrade list` shows them", args[0])
		}
		for ctx, shown := command.Context(), ""; ; {
			line, over, err := lookAtUpgrade(ctx, c, number)
			if line != shown && line != "" {
				fmt.Println(line)
			}
			if shown = line; over || err != nil {
				return err
			}
			if !wake.After(ctx, time.Second) {
				return errors.New("stopped watching; the upgrade goes on")
			}
		}
	}
	return command
}

func lookAtUpgrade(ctx context.Context, c *client, number uint64) (line string, over bool, err error) {
	upgrades, err := selectRows[struct{ State, Reason string }](ctx, c, fmt.Sprint("SELECT state, reason FROM _upgrades WHERE `number` = ", number))
	switch {
	case err != nil:
		return "", false, err
	case len(upgrades) == 0:
		return "", false, fmt.Errorf("there is no upgrade %d; `blinklist upgrade list` shows them", number)
	case upgrades[0].State != "all" && !strings.HasPrefix(upgrades[0].State, "stage"):
		return "", true, fmt.Errorf("upgrade %d has ended as %s", number, strings.TrimSuffix(upgrades[0].State+": "+upgrades[0].Reason, ": "))
	}
	groups, err := selectRows[struct {
		State string
		N     int
	}](ctx, c, fmt.Sprintf("SELECT state, COUNT(*) AS n FROM _agents WHERE upgrade = %d GROUP BY state ORDER BY state", number))
	if err != nil {
		return "", false, err
	}
	stages, err := selectRows[struct{ Waits string }](ctx, c, fmt.Sprintf("SELECT waits_for AS waits FROM _rollouts WHERE kind = 'upgrade' AND name = '%d'", number))
	if err != nil {
		return "", false, err
	}
	var counts []string
	over = upgrades[0].State == "all"
	for _, group := range groups {
		counts = append(counts, fmt.Sprint(group.N, " ", group.State))
		switch offload.UpgradeState(group.State) {
		case offload.UpgradeWaiting, offload.UpgradeDownloading, offload.UpgradeOnTrial:
			over = false
		case offload.UpgradeFailed:
			err = fmt.Errorf("it has failed on %s; `blinklist upgrade status` says why", english.Plural(group.N, "gateway", ""))
		}
	}
	line = upgrades[0].State + ": " + cmp.Or(strings.Join(counts, ", "), "no gateways")
	if len(stages) > 0 && stages[0].Waits != "" {
		line += "; it waits for " + stages[0].Waits
	}
	if !over {
		return line, false, nil
	}
	return line, true, err
}
