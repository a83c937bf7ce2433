// Package connectors defines how Blinklist meets the outside: sources, sinks and payload formats.
// Each outside system and each format has a package of its own below this one.
package connectors

import (
	"context"
	"log/slog"
	"net"
	"time"
)

// Set is the connectors and formats that a program offers to jobs.
type Set struct {
	Connectors []Connector
	Formats    []Format
}

// Connector is one value of a table's 'connector' option. A side that it lacks is nil.
type Connector struct {
	Name   string
	Source *SourceSpec
	Sink   *SinkSpec
	Lookup Lookup
}

// Option describes one key of a table's WITH clause.
type Option struct {
	// Name, if it ends in ".", stands for all that start with it.
	Name     string
	Required bool
	// Check, if set, says what is wrong with a value and what would be right.
	// Its error never repeats a secret.
	Check func(value string) error
	// Reaches is for an option that names a file, a host or a port, and is given a value that has passed Check. With it, a
	// gateway refuses at once a job that would go beyond its owner's limits.
	Reaches func(value string) Resource
}

// Options are a table's options, with every ${NAME} filled in.
type Options map[string]string

// Config is what a source or sink is made from.
type Config struct {
	Options Options
	// Columns are those of a sink's rows, or of a source's payloads.
	Columns []Column
	// PayloadOnly says that a sink's rows are local alerts, which have only a Number, an ID and a Payload.
	PayloadOnly bool
	// Identity is the same at every start, and differs between tables, queries, jobs and gateways.
	// It is empty for a passing run, which must leave nothing behind in the outside system.
	Identity string
	// State is what the source last reported in an event, if anything.
	State []byte
	// Delay is how long a source may hold a message back, to deliver it with those that follow.
	Delay time.Duration
	// Dial and this type's methods are the only ways to hosts, files and ports, as they keep to the limits
	// of a gateway's owner. With no Guard, nothing is limited.
	Dial  func(ctx context.Context, network, address string) (net.Conn, error)
	Guard Guard
	Log   *slog.Logger
}
