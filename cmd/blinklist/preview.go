package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/cmd/internal/cli"
)

// consent is how far a change to a job may go once it has been shown.
type consent struct{ dryRun, yes bool }

// consentFlags follows a command's own flags, none of which may come from the environment.
func consentFlags(command *cobra.Command) *consent {
	c := &consent{}
	command.Flags().BoolVar(&c.dryRun, "dry-run", false, "only show what would happen")
	command.Flags().BoolVarP(&c.yes, "yes", "y", false, "don't ask, as it does on a terminal if a query is replaced or removed, or there is a warning")
	cli.OnlyTyped(command.Flags())
	return c
}

// carryOut shows a change, and then makes that very change.
func (c *consent) carryOut(ctx context.Context, change func(ctx context.Context, dryRun bool, base string) (cloud.Applied, error)) error {
	applied, err := change(ctx, true, "")
	if err != nil {
		return err
	}
	if applied.Changed && c.dryRun {
		_, err = fmt.Print(preview(applied))
		return err
	}
	if applied.Changed {
		fmt.Fprint(os.Stderr, preview(applied))
		if loses := len(applied.Replaced)+len(applied.Removed)+len(applied.Warnings) > 0; loses && !c.yes && !agrees(ctx) {
			return errors.New("nothing was changed")
		}
		if applied, err = change(ctx, false, applied.Base); err != nil {
			return err
		}
	}
	_, err = fmt.Println(describeApplied(applied))
	return err
}

// agrees is true where there is nobody to ask.
func agrees(ctx context.Context) bool {
	if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stderr.Fd())) {
		return true
	}
	fmt.Fprint(os.Stderr, "Go on? [y/N] ")
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answered:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}

func preview(a cloud.Applied) string {
	var text strings.Builder
	line := func(what, detail string) {
		if detail != "" {
			fmt.Fprintf(&text, "  %-8s %s\n", what, detail)
		}
	}
	fmt.Fprintf(&text, "job %s, version %d:\n", a.Job, a.Version)
	line("add", strings.Join(a.Added, ", "))
	line("keep", strings.Join(a.Kept, ", "))
	line("replace", strings.Join(a.Replaced, ", "))
	line("remove", strings.Join(a.Removed, ", "))
	rest := a.Gateways
	for i, count := range a.Stages {
		line(fmt.Sprint("stage ", i+1), fmt.Sprintf("%d of %d gateways", count, a.Gateways))
		rest -= count
	}
	if len(a.Stages) > 0 {
		line("then", fmt.Sprintf("the other %d", rest))
	} else if a.Gateways > 0 {
		line("gateways", fmt.Sprint(a.Gateways))
	}
	for _, note := range a.Notes {
		line("note", note)
	}
	for _, warning := range a.Warnings {
		line("warning", warning)
	}
	return text.String()
}

func describeApplied(a cloud.Applied) string {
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
	switch {
	case !a.Changed:
		return fmt.Sprintf("job %s is unchanged", a.Job)
	case len(a.Stages) > 0:
		return fmt.Sprintf("version %d of job %s is on trial; `blinklist job list` shows how it goes", a.Version, a.Job)
	case parts == nil:
		return fmt.Sprintf("the rollout of job %s has ended", a.Job)
	default:
		return fmt.Sprintf("applied job %s: %s", a.Job, strings.Join(parts, "; "))
	}
}
