// Package standard has the connectors and formats that `blinklist-edge` offers.
package standard

import (
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/cbor"
	"github.com/blinklist/blinklist/connectors/csv"
	"github.com/blinklist/blinklist/connectors/filesystem"
	"github.com/blinklist/blinklist/connectors/hostmetrics"
	"github.com/blinklist/blinklist/connectors/httpserver"
	"github.com/blinklist/blinklist/connectors/influx"
	"github.com/blinklist/blinklist/connectors/json"
	"github.com/blinklist/blinklist/connectors/mqtt"
	"github.com/blinklist/blinklist/connectors/protobuf"
	"github.com/blinklist/blinklist/connectors/raw"
	"github.com/blinklist/blinklist/connectors/senml"
	"github.com/blinklist/blinklist/connectors/sparkplug"
	"github.com/blinklist/blinklist/connectors/wasm"
	"github.com/blinklist/blinklist/connectors/webhook"
)

// Connectors returns those that are small enough for a gateway.
func Connectors() connectors.Set {
	return connectors.Set{
		Connectors: []connectors.Connector{
			mqtt.Connector(),
			filesystem.Connector(),
			httpserver.Connector(),
			hostmetrics.Connector(),
			webhook.Connector(),
		},
		Formats: []connectors.Format{
			json.Format(),
			csv.Format(),
			raw.Format(),
			cbor.Format(),
			influx.Format(),
			senml.Format(),
			senml.CBORFormat(),
			sparkplug.Format(),
			protobuf.Format(),
			wasm.Format(),
		},
	}
}
