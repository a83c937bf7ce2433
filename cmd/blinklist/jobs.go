package main

import (
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/cmd/internal/cli"
)

func jobCommand() *cobra.Command {
	parent, c := parentCommand("job", "Apply, list and remove jobs")
	parent.AddCommand(listCommand(c, "jobs"), removeCommand(c, "job", "Stop a job everywhere, and delete its views"), &cobra.Command{
		Use: "apply JOB.sql", Short: "Install or update a job; gateways fetch it", Args: cli.Args(1),
		RunE: func(command *cobra.Command, args []string) error {
			text, err := readJob(args[0])
			if err != nil {
				return err
			}
			if !utf8.ValidString(text) { // JSON would alter it silently
				return fmt.Errorf("%s is not UTF-8; save it in that encoding", args[0])
			}
			var applied cloud.Applied
			if err := c.call(command.Context(), http.MethodPost, "jobs", map[string]string{"file": args[0], "sql": text}, &applied); err != nil {
				return err
			}
			_, err = fmt.Println(describeApplied(applied))
			return err
		},
	})
	return parent
}

func describeApplied(a cloud.Applied) string {
	if !a.Changed {
		return fmt.Sprintf("job %s is unchanged", a.Job)
	}
	var parts []string
	add := func(what string, names []string) {
		if len(names) > 0 {
			parts = append(parts, what+" "+strings.Join(names, ", "))
		}
	}
	add("added", a.Added)
	add("kept", a.Kept)
	add("started anew", a.Replaced)
	add("removed", a.Removed)
	return fmt.Sprintf("applied job %s: %s", a.Job, strings.Join(parts, "; "))
}
