package main

import (
	"fmt"
	"net/http"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cmd/internal/cli"
)

func clusterCommand() *cobra.Command {
	parent, c := parentCommand("cluster", "Show the cloud's nodes and tasks, and add partitions")
	parent.AddCommand(&cobra.Command{
		Use: "status", Short: "List the nodes, and the tasks that they run", Args: cli.Args(0),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := c.query(command.Context(), "SELECT * FROM _nodes", "table"); err != nil {
				return err
			}
			fmt.Println()
			return c.query(command.Context(), "SELECT task, node, state, load, cached_on, problem FROM _tasks", "table")
		},
	}, &cobra.Command{
		Use: "partitions NUMBER", Short: "Raise the number of partitions to 2, 4, 8, 16, 32 or 64; it can never fall", Args: cli.Args(1),
		RunE: func(command *cobra.Command, args []string) error {
			partitions, err := strconv.Atoi(args[0])
			if err != nil {
				return fmt.Errorf("%.40q is not a number of partitions; give 2, 4, 8, 16, 32 or 64", args[0])
			}
			if err = c.call(command.Context(), http.MethodPost, "cluster", map[string]int{"partitions": partitions}, &struct{}{}); err == nil {
				fmt.Fprintln(os.Stderr, "partitions:", partitions)
			}
			return err
		},
	})
	return parent
}
