package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/all"
	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/infer"
)

func inferCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "infer PATH | mqtt://BROKER [FILTER...]", Short: "Print a table and a first job for files, or for a broker's messages",
		Example: "  blinklist infer 'data/*.csv.gz' > job.sql\n  blinklist infer mqtt://localhost 'tele/+/SENSOR' --listen 1m > job.sql",
	}
	request := infer.Request{Options: connectors.Options{}, Note: func(text string) { fmt.Fprintln(os.Stderr, text) }}
	command.Flags().DurationVar(&request.Listen, "listen", 10*time.Second, "how long to listen to a broker")
	command.Flags().IntVar(&request.Samples, "samples", 0, "how many messages or records to look at (default and most: 10,000 and 1,000,000)")
	options := command.Flags().StringArray("option", nil, "a table's option as KEY=VALUE, such as tls.ca-file=ca.pem or format=csv; may be repeated")
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("name a file or a broker; usage: %s", command.UseLine())
		}
		for _, option := range *options {
			key, value, found := strings.Cut(option, "=")
			if !found {
				return errors.New("write --option KEY=VALUE")
			}
			request.Options[key] = value
		}
		request.Offered, request.Dial, request.Source, request.Filters = all.Connectors(), host.Real().Dial, args[0], args[1:]
		job, err := infer.Job(command.Context(), request)
		if err == nil {
			_, err = fmt.Print(job)
		}
		return err
	}
	return command
}
