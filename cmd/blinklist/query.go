package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cmd/internal/cli"
)

// longestSilence is four of the cloud's heartbeats.
const longestSilence = time.Minute

func queryCommand() *cobra.Command {
	command := &cobra.Command{Use: "query SQL", Short: "Run a SELECT over the views, or a system table such as _gateways", Args: cli.Args(1)}
	follow := command.Flags().BoolP("follow", "f", false, "go on to print each row that is removed (-) or added (+), until interrupted")
	interval := command.Flags().Duration("interval", time.Second, "with --follow, the least time between two changes")
	cli.OnlyTyped(command.Flags())
	c, format := newClient(command), formatFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if !*follow {
			return c.query(command.Context(), args[0], *format)
		}
		if err := c.follow(command.Context(), args[0], *format, *interval); command.Context().Err() == nil {
			return err
		}
		return nil
	}
	return command
}

// follow doesn't connect again, as the whole result would come again, and its reader would count those rows twice.
func (c *client) follow(ctx context.Context, sql, format string, interval time.Duration) error {
	if format == "json" {
		return errors.New("--follow prints table, csv or jsonl")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	response, err := c.send(ctx, http.MethodPost, "subscribe", map[string]string{"sql": sql, "format": format, "interval": interval.String()})
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	var last event
	for lines := bufio.NewReader(response.Body); ; {
		watch := time.AfterFunc(longestSilence, func() { cancel(errors.New("it has fallen silent")) })
		line, err := lines.ReadBytes('\n')
		if watch.Stop(); err != nil {
			return fmt.Errorf("the connection to the cloud has ended (%w); run the command again for the present result", err)
		}
		if data, is := bytes.CutPrefix(line, []byte("data: ")); is {
			if last, err = printEvent(data, last); err != nil {
				return err
			}
		}
	}
}

type event struct{ Text, Warning, Problem, Error string }

func printEvent(data []byte, last event) (e event, err error) {
	if err := json.Unmarshal(data, &e); err != nil {
		return e, err
	}
	if e.Warning != last.Warning && e.Warning != "" {
		fmt.Fprintln(os.Stderr, "warning:", e.Warning)
	}
	switch {
	case e.Error != "":
		return e, errors.New(e.Error)
	case e.Problem == last.Problem:
	case e.Problem != "":
		fmt.Fprintln(os.Stderr, "warning: the result may be out of date:", e.Problem)
	default:
		fmt.Fprintln(os.Stderr, "the result is up to date again")
	}
	_, err = fmt.Print(e.Text)
	return e, err
}
