package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cmd/internal/cli"
)

// parentCommand shows its help if no subcommand follows, and an unknown one is an error.
func parentCommand(use, short string) (*cobra.Command, *client) {
	parent := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error { return c.Help() }}
	return parent, newClient(parent)
}

// listCommand prints the system table that is named after the things.
func listCommand(c *client, things string) *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the " + things, Args: cli.Args(0)}
	format := formatFlag(list)
	list.RunE = func(command *cobra.Command, _ []string) error {
		return c.query(command.Context(), "SELECT * FROM _"+things, *format)
	}
	return list
}

func removeCommand(c *client, noun, short string) *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Short: short, Args: cli.Args(1),
		RunE: func(command *cobra.Command, args []string) error {
			err := c.call(command.Context(), http.MethodDelete, noun+"s/"+url.PathEscape(args[0]), nil, &struct{}{})
			if err == nil {
				fmt.Fprintln(os.Stderr, "removed", noun, args[0])
			}
			return err
		},
	}
}

// printAny adds a query's table to what has been printed, if it has rows.
func (c *client) printAny(ctx context.Context, sql string) error {
	if rows, err := selectRows[struct{}](ctx, c, sql); err != nil || len(rows) == 0 {
		return err
	}
	fmt.Println()
	return c.query(ctx, sql, "table")
}
