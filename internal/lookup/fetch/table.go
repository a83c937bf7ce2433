// Package fetch reads lookup tables through their connectors: whole, or by key behind a cache.
// Gateways don't link it.
package fetch

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/lookup/driver"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/wiring"
)

// Table is a lookup with its connector and format.
type Table struct {
	*plan.Lookup
	endpoint wiring.Endpoint
}

// Machine is what reading a table takes from the process that does it.
type Machine struct {
	Env  wiring.Environment
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	Log  *slog.Logger
	// Skipped is told of each record or value that can't be read. It may be called from several goroutines.
	Skipped func(where, reason string)
}

// Find checks all that can be known of some lookups without the environment of the machine that runs them.
func Find(set connectors.Set, lookups ...*plan.Lookup) (tables []Table, err error) {
	for _, l := range lookups {
		t := Table{Lookup: l}
		if t.endpoint, err = endpointOf(set, l.Table); err != nil {
			return nil, err
		}
		if len(wiring.Variables(l.Table)) == 0 {
			fetcher, err := t.newFetcher(Machine{})
			if err != nil {
				return nil, err
			}
			fetcher.Close()
		}
		tables = append(tables, t)
	}
	return tables, nil
}

// endpointOf checks a lookup table as a source with its connector's options for lookups.
func endpointOf(set connectors.Set, declared *plan.Table) (wiring.Endpoint, error) {
	table := declared.Whole()
	table.Options = maps.Clone(table.Options)
	maps.DeleteFunc(table.Options, func(key, _ string) bool { return strings.HasPrefix(key, plan.LookupPrefix) })
	i := slices.IndexFunc(set.Connectors, func(c connectors.Connector) bool { return c.Name == table.Options["connector"] })
	if i < 0 {
		return wiring.FindSource(set, table) // it names the known ones
	}
	connector := set.Connectors[i]
	if connector.Lookup == nil {
		return wiring.Endpoint{}, table.OptionError("connector", fmt.Sprintf("the %s connector can't be looked up in", connector.Name),
			"give the table a WATERMARK, and join it FOR SYSTEM_TIME AS OF the other side's event time")
	}
	if format := driver.Of(connector).Format; format != "" {
		if _, set := table.Options["format"]; set {
			return wiring.Endpoint{}, table.OptionError("format", fmt.Sprintf("a %s table has no format", connector.Name), "remove the option")
		}
		table.Options["format"] = format
	}
	connector.Source = &connectors.SourceSpec{Options: driver.Of(connector).Options}
	return wiring.FindSource(connectors.Set{Connectors: []connectors.Connector{connector}, Formats: set.Formats}, table)
}

func (t Table) newFetcher(m Machine) (driver.Fetcher, error) {
	options, err := t.endpoint.ConnectorOptions(m.Env)
	if err != nil {
		return nil, err
	}
	fetcher, err := driver.Of(t.endpoint.Connector).NewFetcher(
		connectors.Config{Options: options, Dial: m.Dial, Log: m.Log}, driver.Request{Columns: t.Table.Payload, Keys: t.KeyFields()})
	if err != nil {
		return nil, t.Table.OptionError("", "table "+t.Table.Name+" can't be looked up in this way", err.Error())
	}
	return fetcher, nil
}

// Unreadable returns the error, at the table's definition, for a failure to read it.
func (t Table) Unreadable(cause error) error {
	return t.Table.OptionError("", "table "+t.Table.Name+" can't be read", cause.Error())
}
