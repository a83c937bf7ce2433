package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cmd/internal/cli"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/output"
)

func gatewayCommand() *cobra.Command {
	parent, c := parentCommand("gateway", "Invite, list, replace and remove gateways")
	parent.AddCommand(inviteCommand(c), uninviteCommand(c), replaceCommand(c), listGatewaysCommand(c), removeCommand(c, "gateway", "Shut a gateway out, and stop waiting for it"))
	return parent
}

func expiresFlag(command *cobra.Command) *string {
	return command.Flags().String("expires", "1d", "how long the token can be used, such as 30m, 12h or 7d")
}

func (c *client) printToken(ctx context.Context, path string, request any) error {
	var answer struct{ Token string }
	err := c.call(ctx, http.MethodPost, path, request, &answer)
	if err == nil {
		_, err = fmt.Println(answer.Token)
	}
	return err
}

func inviteCommand(c *client) *cobra.Command {
	invite := &cobra.Command{Use: "invite NAME", Short: "Print a join token for one gateway, or for a batch", Args: cli.Args(1)}
	count := invite.Flags().Int("count", 0, "let this `number` of gateways join with it, as NAME-1 and so on, or under their own --name")
	cli.OnlyTyped(invite.Flags())
	pairs := invite.Flags().StringArray("label", nil, "a label that SQL can read, as NAME=VALUE; may be repeated")
	life := expiresFlag(invite)
	invite.RunE = func(command *cobra.Command, args []string) error {
		labels, err := parseLabels(*pairs)
		if err != nil {
			return err
		}
		return c.printToken(command.Context(), "gateways", map[string]any{"name": args[0], "labels": labels, "expires": *life, "count": *count})
	}
	return invite
}

func uninviteCommand(c *client) *cobra.Command {
	return &cobra.Command{
		Use: "uninvite BATCH", Short: "End a batch's invitation; the gateways that have joined stay", Args: cli.Args(1),
		RunE: func(command *cobra.Command, args []string) error {
			return c.call(command.Context(), http.MethodDelete, "batches/"+url.PathEscape(args[0]), nil, &struct{}{})
		},
	}
}

func replaceCommand(c *client) *cobra.Command {
	replace := &cobra.Command{Use: "replace NAME", Short: "Shut a dead gateway out, and print a join token for one that takes its place", Args: cli.Args(1)}
	force := replace.Flags().Bool("force", false, "replace it even if it is connected")
	cli.OnlyTyped(replace.Flags())
	life := expiresFlag(replace)
	replace.RunE = func(command *cobra.Command, args []string) error {
		err := c.printToken(command.Context(), "gateways/"+url.PathEscape(args[0])+"/replace", map[string]any{"expires": *life, "force": *force})
		if err == nil {
			fmt.Fprintf(os.Stderr, "the old key of %s is revoked. Windows name it as missing from its last report until the new gateway starts\n", args[0])
		}
		return err
	}
	return replace
}

func listGatewaysCommand(c *client) *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the gateways", Args: cli.Args(0)}
	format := formatFlag(list)
	list.RunE = func(command *cobra.Command, _ []string) error {
		if *format != "table" {
			return c.query(command.Context(), "SELECT * FROM _gateways", *format)
		}
		const narrow = "SELECT name, state, last_contact, segments, rejects, labels, version, jobs, settings, problems FROM _gateways"
		if err := c.query(command.Context(), narrow, *format); err != nil {
			return err
		}
		if err := printOffloaded(command.Context(), c); err != nil {
			return err
		}
		return c.printAny(command.Context(), "SELECT name AS batch, joined, gateways, expires_at, labels FROM _batches")
	}
	return list
}

// printOffloaded gives each offloaded query a line, as their reasons are too long for one cell.
func printOffloaded(ctx context.Context, c *client) error {
	gateways, err := selectRows[struct {
		Name      string
		Offloaded []string
	}](ctx, c, "SELECT name, offloaded FROM _gateways WHERE CARDINALITY(offloaded) > 0")
	if err != nil || len(gateways) == 0 {
		return err
	}
	text := column.Type{Kind: column.String}
	fields := []column.Field{{Name: "gateway", Type: text}, {Name: "offloaded", Type: text}}
	rows := column.NewBatch(fields)
	for _, gateway := range gateways {
		for _, query := range gateway.Offloaded {
			rows.Columns[0].AppendString(gateway.Name)
			rows.Columns[1].AppendString(query)
			rows.Len++
		}
	}
	fmt.Println()
	return output.Print(os.Stdout, "table", fields, rows)
}
