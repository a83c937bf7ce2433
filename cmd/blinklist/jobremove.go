package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cmd/internal/cli"
)

func removeJobCommand(c *client) *cobra.Command {
	command := removeCommand(c, "job", "Stop a job everywhere, and delete its views")
	yes, remove := command.Flags().BoolP("yes", "y", false, "don't ask, as it does on a terminal if the job has a ledger"), command.RunE
	cli.OnlyTyped(command.Flags())
	command.RunE = func(command *cobra.Command, args []string) error {
		// A job can be removed while the views are stopped, when no query works.
		tables, _ := selectRows[struct{ Name string }](command.Context(), c,
			"SELECT name FROM _graph WHERE job = "+quoted(args[0])+" AND steps[1] LIKE 'ledger table %'")
		for _, table := range tables {
			fmt.Fprintf(os.Stderr, "warning: the rows of the ledger's table %s are deleted with the job, for good\n", table.Name)
		}
		if len(tables) > 0 && !*yes && !agrees(command.Context()) {
			return errors.New("nothing was changed")
		}
		return remove(command, args)
	}
	return command
}
