// Package hostmetrics reports on the machine that it runs on. docs/sources.md lists the columns.
package hostmetrics

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/internal/sql"
	"github.com/blinklist/blinklist/internal/wake"
)

// shortestInterval is ten of the ticks that the kernel counts CPU time in.
const shortestInterval = 100 * time.Millisecond

// Connector returns the connector named "host-metrics".
func Connector() connectors.Connector {
	return connectors.Connector{Name: "host-metrics", Source: &connectors.SourceSpec{
		Options: []connectors.Option{scalar.IntervalOption("interval", shortestInterval), {Name: "disk.path"}, {Name: "network.interfaces"}},
		Format:  "json", OnGateway: true, Check: checkColumns, New: newSource,
	}}
}

// checkColumns refuses a column that would always be NULL.
func checkColumns(config connectors.Config) error {
	for _, c := range config.Columns {
		if !slices.Contains(columns, c.Name) {
			return errors.New("it has no column " + c.Name + "; " + sql.Choices(c.Name, "columns", columns) +
				"; for the time, declare ts TIMESTAMP(3) METADATA FROM 'timestamp'")
		}
	}
	return nil
}

type source struct {
	interval   time.Duration
	diskPath   string
	interfaces []string
}

func newSource(config connectors.Config) (connectors.Source, error) {
	options := config.Options
	interval, err := scalar.Interval(cmp.Or(options["interval"], "10 s"), shortestInterval)
	if err != nil {
		return nil, fmt.Errorf("option 'interval': %w", err)
	}
	interfaces := strings.FieldsFunc(options["network.interfaces"], func(c rune) bool { return c == ';' || c == ',' || c == ' ' })
	return &source{interval, cmp.Or(options["disk.path"], "/"), interfaces}, nil
}

func (s *source) Forget(context.Context) error { return nil }

// Run puts no time in a row. Its arrival is its time, which a gateway corrects if its clock was wrong.
func (s *source) Run(ctx context.Context, handle func(connectors.Event)) {
	machine := newMachine(s.diskPath, s.interfaces)
	for err := machine.check(); err != nil; err = machine.check() {
		if handle(connectors.Event{Kind: connectors.Disconnected, Err: err}); !wake.After(ctx, s.interval) {
			return
		}
	}
	machine.measure()
	handle(connectors.Event{Kind: connectors.Subscribed})
	for due := time.Now().Add(min(s.interval, time.Second)); wake.After(ctx, time.Until(due)); due = due.Add(s.interval) {
		// A gateway that can take no more holds up this empty event, and not a row that would grow stale.
		if handle(connectors.Event{Kind: connectors.Received}); time.Since(due) > s.interval/2 {
			due = time.Now()
		}
		payload, _ := json.Marshal(machine.measure()) // strings and finite numbers only
		handle(connectors.Event{Kind: connectors.Received, Messages: []connectors.Message{{Topic: []byte("host"), Payload: payload, Size: len(payload)}}})
	}
}
