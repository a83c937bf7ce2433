// Package rest looks rows up in an HTTP service. docs/lookups.md describes its requests and options.
package rest

import (
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/connectors/internal/web"
	"github.com/blinklist/blinklist/internal/lookup/driver"
)

const (
	methodOption  = "lookup-method"
	batchOption   = "http.source.lookup.batch-size"
	missingOption = "http.source.lookup.ignored-response-codes"
	headerPrefix  = "http.source.lookup.header."
	rootsOption   = "http.security.cert.server"

	maxBatchKeys = 1000
)

// placeholder is a {column} in a URL.
var placeholder = regexp.MustCompile(`\{([^{}]+)\}`)

// Connector returns the 'http' connector.
func Connector() connectors.Connector {
	return connectors.Connector{Name: "http", Lookup: driver.Lookup{Options: knownOptions(), NewFetcher: newFetcher}}
}

func knownOptions() []connectors.Option {
	return []connectors.Option{
		{Name: "url", Required: true, Check: checkURL},
		{Name: methodOption, Check: func(value string) error {
			if method := strings.ToUpper(value); method != http.MethodGet && method != http.MethodPost {
				return errors.New("expected 'GET' or 'POST'")
			}
			return nil
		}},
		{Name: batchOption, Check: func(value string) error {
			if n, err := strconv.Atoi(value); err != nil || n < 1 || n > maxBatchKeys {
				return errors.New("expected a number of keys from 1 to " + strconv.Itoa(maxBatchKeys))
			}
			return nil
		}},
		{Name: missingOption, Check: func(value string) error {
			_, err := web.ParseCodes(value)
			return err
		}},
		web.Headers(headerPrefix),
		{Name: rootsOption},
		{Name: "asyncPolling", Check: scalar.Only("true", "several requests are always in flight")},
	}
}

// checkURL lets no key choose the server, as braces can't be in a host.
func checkURL(value string) error {
	if _, ok := web.ParseURL(value); !ok || strings.Contains(value, "#") {
		return errors.New("expected a URL such as https://host/sites or https://host/sites/{column}")
	}
	return nil
}
