// Package webhook posts rows to an HTTP service. docs/webhooks.md describes its requests and options.
package webhook

import (
	"cmp"
	"errors"
	"net/url"
	"strconv"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/certs"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/connectors/internal/web"
)

const (
	batchOption   = "batch-size"
	refusalOption = "refusal-codes"
	secretOption  = "signing-secret"
	headerPrefix  = "header."

	maxBatchRows = 10_000
)

// Connector returns the 'webhook' connector.
func Connector() connectors.Connector {
	return connectors.Connector{Name: "webhook", Sink: &connectors.SinkSpec{
		Options: knownOptions(), Formats: []string{"json"}, Appends: true, Repeats: true, OnGateway: true, New: newSink,
		Guarantee: func(config connectors.Config) (string, error) {
			_, err := certs.Of(config.Options)
			return "at least once, and a repeat has the same Idempotency-Key and _id", cmp.Or(err, web.CheckHeaders(config.Options, headerPrefix))
		},
	}}
}

func knownOptions() []connectors.Option {
	return append(certs.Options(), web.Headers(headerPrefix),
		connectors.Option{Name: "url", Required: true, Reaches: web.Reaches, Check: func(value string) error {
			if _, ok := web.ParseURL(value); !ok {
				return errors.New("expected a URL such as https://host/path")
			}
			return nil
		}},
		connectors.Option{Name: batchOption, Check: func(value string) error {
			if n, err := strconv.Atoi(value); err != nil || n < 1 || n > maxBatchRows {
				return errors.New("expected a number of rows from 1 to " + strconv.Itoa(maxBatchRows))
			}
			return nil
		}},
		connectors.Option{Name: refusalOption, Check: func(value string) error {
			_, err := web.ParseCodes(value)
			return err
		}},
		connectors.Option{Name: secretOption},
	)
}

func newSink(config connectors.Config) (connectors.Sink, error) {
	if err := scalar.Check(knownOptions(), config.Options); err != nil {
		return nil, err
	}
	codes, set := config.Options[refusalOption]
	if !set {
		codes = "400, 413, 422"
	}
	s := &sink{config: config, arrays: config.Options[batchOption] != ""}
	s.batchRows, _ = strconv.Atoi(cmp.Or(config.Options[batchOption], "1"))
	s.refusals, _ = web.ParseCodes(codes)
	s.url, _ = url.Parse(config.Options["url"])
	var err error
	s.files, err = certs.Of(config.Options)
	return s, err
}
