// Package mqtt reads from and writes to MQTT brokers, over MQTT 5 or 3.1.1.
//
// It takes the packet codecs from Eclipse Paho but runs the connection itself, and frames incoming
// packets itself. Paho's full clients cost most of a gateway's CPU, release acknowledgements on a
// ticker, and can't skip an oversized message without buffering it or dying.
package mqtt

import (
	"slices"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/template"
)

// Connector returns the connector named "mqtt".
func Connector() connectors.Connector {
	return connectors.Connector{
		Name: "mqtt",
		Source: &connectors.SourceSpec{
			Options:   append(brokerOptions(), connectors.Option{Name: "topic", Required: true, Check: checkWith(parseFilters)}),
			OnGateway: true, New: newSource,
		},
		Sink: &connectors.SinkSpec{
			Options: append(brokerOptions(),
				connectors.Option{Name: "topic", Required: true, Check: checkTopic},
				connectors.Option{Name: "qos", Check: checkWith(parseQoS)},
				connectors.Option{Name: "retain", Check: checkWith(parseRetain)},
			),
			Formats: []string{"json"}, Appends: true, Repeats: true, OnGateway: true,
			Guarantee: guarantee, New: newSink, Feeds: feeds,
		},
	}
}

func feeds(sink, source connectors.Options) bool {
	// A level with a placeholder may become any.
	levels := strings.Split(template.Mask(sink["topic"], "+"), "/")
	for i, level := range levels {
		if strings.Contains(level, "+") {
			levels[i] = "+"
		}
	}
	return sameBroker(sink["url"], source["url"]) &&
		slices.ContainsFunc(splitFilters(source["topic"]), func(filter string) bool {
			return overlap(filter, strings.Join(levels, "/"))
		})
}

// sameBroker also takes URLs that don't parse, since they may still hold ${NAME}.
func sameBroker(first, second string) bool {
	a, errFirst := parseURL(first)
	b, errSecond := parseURL(second)
	return first == second || errFirst == nil && errSecond == nil && a.address == b.address
}
