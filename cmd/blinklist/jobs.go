package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/cmd/internal/cli"
)

func jobCommand() *cobra.Command {
	parent, c := parentCommand("job", "Apply, roll out, list and remove jobs")
	parent.AddCommand(applyCommand(c), promoteCommand(c), rollbackCommand(c), listJobsCommand(c), showJobCommand(c),
		jobTableCommand(c, "history", "List a job's versions", "_versions"), jobTableCommand(c, "schemas", "List the versions of a job's tables", "_schemas"),
		removeJobCommand(c))
	return parent
}

func applyCommand(c *client) *cobra.Command {
	command := &cobra.Command{Use: "apply JOB.sql", Short: "Show what installing or updating a job does, and do it", Args: cli.Args(1)}
	var change cloud.JobChange
	flags := command.Flags()
	flags.StringArrayVar(&change.Stages, "stage", nil, "gateways that try it first: 5, 10%, ring=canary or name:north,south; may be repeated")
	flags.StringVar(&change.Soak, "soak", "", "how long each stage must be healthy, such as 30s or 1d, or manual (default 10m)")
	flags.BoolVar(&change.AllowBreaking, "allow-breaking", false, "let through a breaking change to a table")
	consent := consentFlags(command)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		change.File = args[0]
		if change.SQL, change.Modules, err = readJobToSend(change.File); err != nil {
			return err
		}
		if !utf8.ValidString(change.SQL) { // JSON would alter it silently
			return fmt.Errorf("%s is not UTF-8; save it in that encoding", change.File)
		}
		return consent.carryOut(command.Context(), func(ctx context.Context, dryRun bool, base string) (applied cloud.Applied, err error) {
			change.DryRun, change.Base = dryRun, base
			err = c.call(ctx, http.MethodPost, "jobs", change, &applied)
			return applied, err
		})
	}
	return command
}

func rollbackCommand(c *client) *cobra.Command {
	command := &cobra.Command{Use: "rollback NAME", Short: "End a job's rollout, or go back to an earlier version", Args: cli.Args(1)}
	to := command.Flags().Int("to", 0, "the `version` to go back to (default the last one in force)")
	consent := consentFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		return consent.carryOut(command.Context(), func(ctx context.Context, dryRun bool, base string) (applied cloud.Applied, err error) {
			err = c.call(ctx, http.MethodPost, "jobs/"+url.PathEscape(args[0])+"/rollback", cloud.Rollback{To: *to, DryRun: dryRun, Base: base}, &applied)
			return applied, err
		})
	}
	return command
}

func promoteCommand(c *client) *cobra.Command {
	return &cobra.Command{
		Use: "promote NAME", Short: "Begin the next stage of a job's rollout now", Args: cli.Args(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := c.call(command.Context(), http.MethodPost, "jobs/"+url.PathEscape(args[0])+"/promote", struct{}{}, &struct{}{}); err != nil {
				return err
			}
			stages, err := selectRows[struct{ Stage int }](command.Context(), c, "SELECT stage FROM _rollouts WHERE kind = 'job' AND name = "+quoted(args[0]))
			if len(stages) > 0 {
				fmt.Fprintln(os.Stderr, "stage", stages[0].Stage, "has begun")
			} else if err == nil {
				fmt.Fprintln(os.Stderr, "all gateways get the new version")
			}
			return err
		},
	}
}

func listJobsCommand(c *client) *cobra.Command {
	list := listCommand(c, "jobs")
	listJobs := list.RunE
	list.RunE = func(command *cobra.Command, args []string) error {
		if err := listJobs(command, args); err != nil || command.Flag("format").Value.String() != "table" {
			return err
		}
		return c.printAny(command.Context(), "SELECT name, version, stage, stages, gateways, proven, soaking, waits_for FROM _rollouts WHERE kind = 'job'")
	}
	return list
}

// jobTableCommand prints a job's rows of a system table.
func jobTableCommand(c *client, use, short, table string) *cobra.Command {
	command := &cobra.Command{Use: use + " NAME", Short: short, Args: cli.Args(1)}
	format := formatFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if _, err := jobText(command.Context(), c, args[0], 0); err != nil {
			return err
		}
		return c.query(command.Context(), "SELECT * FROM "+table+" WHERE job = "+quoted(args[0]), *format)
	}
	return command
}

func showJobCommand(c *client) *cobra.Command {
	command := &cobra.Command{Use: "show NAME", Short: "Print a job's SQL, without its secrets", Args: cli.Args(1)}
	version := command.Flags().Int("at", 0, "the `version` to print (default the latest that was not rolled back)")
	cli.OnlyTyped(command.Flags())
	command.RunE = func(command *cobra.Command, args []string) error {
		text, err := jobText(command.Context(), c, args[0], *version)
		if err == nil {
			_, err = fmt.Print(text)
		}
		return err
	}
	return command
}

func jobText(ctx context.Context, c *client, name string, version int) (string, error) {
	rows, err := selectRows[struct{ Text string }](ctx, c, fmt.Sprintf(
		"SELECT text FROM _versions WHERE job = %s AND %d IN (0, version) ORDER BY state = 'rolled back', version DESC LIMIT 1", quoted(name), version))
	switch {
	case err != nil:
		return "", err
	case len(rows) == 0 && version != 0:
		return "", fmt.Errorf("there is no version %d of a job %.80q; `blinklist job history NAME` shows them all", version, name)
	case len(rows) == 0:
		return "", fmt.Errorf("there is no job %.80q; `blinklist job list` shows them all", name)
	}
	return rows[0].Text, nil
}

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
