// Package all has every connector and format, as `blinklist` offers them. Gateways don't link it.
package all

import (
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/filesink"
	"github.com/blinklist/blinklist/connectors/kafka"
	"github.com/blinklist/blinklist/connectors/nats"
	"github.com/blinklist/blinklist/connectors/opensearch"
	"github.com/blinklist/blinklist/connectors/postgres"
	"github.com/blinklist/blinklist/connectors/prometheus"
	"github.com/blinklist/blinklist/connectors/rest"
	"github.com/blinklist/blinklist/connectors/standard"
)

// Connectors returns the standard ones, and those that only the cloud runs.
func Connectors() connectors.Set {
	set := standard.Connectors()
	files := slices.IndexFunc(set.Connectors, func(c connectors.Connector) bool { return c.Name == "filesystem" })
	set.Connectors[files].Sink = filesink.Spec()
	set.Connectors = append(set.Connectors,
		kafka.Connector(),
		kafka.UpsertConnector(),
		nats.Connector(),
		postgres.Connector(),
		prometheus.Connector(),
		rest.Connector(),
	)
	set.Connectors = append(set.Connectors, opensearch.Connectors()...)
	return set
}
