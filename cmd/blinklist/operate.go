package main

import (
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

func gatewayCommand() *cobra.Command {
	parent, c := parentCommand("gateway", "Invite, list and remove gateways")
	invite := &cobra.Command{Use: "invite NAME", Short: "Print a one-time join token", Args: cli.Args(1)}
	pairs := invite.Flags().StringArray("label", nil, "a label that SQL can read, as NAME=VALUE; may be repeated")
	life := invite.Flags().String("expires", "1d", "how long the token can be used, such as 30m, 12h or 7d")
	invite.RunE = func(command *cobra.Command, args []string) error {
		labels, err := parseLabels(*pairs)
		if err != nil {
			return err
		}
		var answer struct{ Token string }
		request := map[string]any{"name": args[0], "labels": labels, "expires": *life}
		if err := c.call(command.Context(), http.MethodPost, "gateways", request, &answer); err != nil {
			return err
		}
		_, err = fmt.Println(answer.Token)
		return err
	}
	parent.AddCommand(invite, listGatewaysCommand(c), removeCommand(c, "gateway", "Shut a gateway out, and stop waiting for it"))
	return parent
}
