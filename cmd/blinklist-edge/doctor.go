package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cmd/internal/cli"
	"github.com/blinklist/blinklist/edge"
)

const usualMosquittoConfig = "/etc/mosquitto/mosquitto.conf"

func doctorCommand() *cobra.Command {
	command := &cobra.Command{Use: "doctor --data DIR --cloud ADDR[,ADDR]", Short: "Check the broker, the disk, the path to the cloud and the clock", Args: cli.Args(0)}
	flags := command.Flags()
	var e edge.Examination
	flags.DurationVar(&e.Listen, "listen", 5*time.Second, "how long to listen to each table's devices")
	cli.OnlyTyped(flags) // the variable is the cloud's
	config := gatewayFlags(flags)
	flags.StringVar(&e.Broker, "broker", "", "`URL` of a broker to check, besides those that the jobs read")
	flags.StringVar(&e.MosquittoConfig, "mosquitto-config", "", "Mosquitto's configuration `file`, or none (default "+usualMosquittoConfig+", if it exists)")
	flags.DurationVar(&e.Patience, "patience", 20*time.Second, "how long the cloud may take to answer")
	format := flags.String("format", "table", "table or jsonl")

	command.RunE = func(command *cobra.Command, _ []string) error {
		if *format != "table" && *format != "jsonl" {
			return fmt.Errorf("unknown format %q; use table or jsonl", *format)
		} else if e.Listen <= 0 || e.Patience <= 0 {
			return errors.New("--listen and --patience must be above zero, such as 5s")
		}
		if _, err := os.Stat(usualMosquittoConfig); e.MosquittoConfig == "" && err == nil {
			e.MosquittoConfig = usualMosquittoConfig
		} else if e.MosquittoConfig == "none" {
			e.MosquittoConfig = ""
		}
		failures := 0
		err := edge.Examine(command.Context(), config(), e, func(f edge.Finding) {
			if f.Level == "failure" {
				failures++
			}
			if *format == "jsonl" {
				_ = json.NewEncoder(os.Stdout).Encode(f) // the exit status still tells
			} else {
				fmt.Printf("%-8s %-7s %s\n", strings.Replace(f.Level, "failure", "FAILURE", 1), f.Area, strings.Join(strings.Fields(f.Text), " "))
			}
		})
		if err == nil && failures > 0 {
			err = fmt.Errorf("%d of these would lose data, or stop the gateway", failures)
		}
		return err
	}
	return command
}
