// Package prometheus writes samples by Prometheus's remote write protocol, version 1.0.
// docs/prometheus.md describes its options, and what becomes of late samples.
package prometheus

import (
	"cmp"
	"errors"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/certs"
	"github.com/blinklist/blinklist/connectors/internal/web"
)

const (
	urlOption, queryOption   = "metric.endpoint-url", "metric.query-url"
	prefixOption, nameOption = "metric.prefix", "metric.name"
	labelsOption             = "metric.label.keys"
	valueOption, timeOption  = "metric.sample.key", "metric.sample.timestamp"
	headerPrefix             = "header."
)

// Connector returns the 'prometheus' connector.
func Connector() connectors.Connector {
	return connectors.Connector{Name: "prometheus", Sink: &connectors.SinkSpec{Options: knownOptions(), Appends: true, Guarantee: guarantee, New: newSink}}
}

func knownOptions() []connectors.Option {
	options := append(certs.Options(), web.Headers(headerPrefix),
		connectors.Option{Name: urlOption, Required: true, Check: checkURL("write")},
		connectors.Option{Name: queryOption, Check: checkURL("query")},
	)
	for _, name := range []string{prefixOption, nameOption, labelsOption, valueOption, timeOption, "username", "password"} {
		options = append(options, connectors.Option{Name: name})
	}
	return options
}

func checkURL(example string) func(string) error {
	return func(value string) error {
		if _, ok := web.ParseURL(value); !ok {
			return errors.New("expected a URL such as http://host:9090/api/v1/" + example)
		}
		return nil
	}
}

func guarantee(config connectors.Config) (string, error) {
	if _, err := newLayout(config); err != nil {
		return "", err
	}
	_, err := certs.Of(config.Options)
	return "exactly once, as a repeated sample changes nothing; revisions, and samples too late for Prometheus, go to the rejects",
		cmp.Or(err, web.CheckHeaders(config.Options, headerPrefix))
}
