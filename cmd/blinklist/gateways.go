package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cmd/internal/cli"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/output"
)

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
		return printOffloaded(command.Context(), c)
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
