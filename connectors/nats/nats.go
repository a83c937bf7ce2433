// Package nats publishes to NATS, and reads from its JetStream streams.
package nats

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/connectors"
)

// Connector returns the connector named "nats".
func Connector() connectors.Connector {
	// One table may be both read and written.
	options := append(clientOptions(),
		connectors.Option{Name: "subject", Required: true},
		connectors.Option{Name: "stream", Check: checkStream},
		connectors.Option{Name: "jetstream", Check: oneOf("true", "false")},
		connectors.Option{Name: modeOption, Check: oneOf("earliest-offset", "latest-offset", "timestamp")},
		connectors.Option{Name: timestampOption, Check: checkMillis},
	)
	return connectors.Connector{
		Name:   "nats",
		Source: &connectors.SourceSpec{Options: options, InCloud: true, Check: checkSource, New: newSource},
		Sink: &connectors.SinkSpec{
			Options: options, Formats: []string{"json"}, Appends: true, Repeats: true,
			Guarantee: guarantee, New: newSink, Feeds: feeds,
		},
	}
}

func oneOf(values ...string) func(string) error {
	return func(value string) error {
		if !slices.Contains(values, value) {
			return fmt.Errorf("%q is not supported: use %s", value, strings.Join(values, " or "))
		}
		return nil
	}
}

func checkMillis(value string) error {
	if _, err := strconv.ParseUint(value, 10, 43); err != nil {
		return errors.New("write the milliseconds since 1970, as in 1700000000000")
	}
	return nil
}

func checkStream(name string) error {
	if name == "" || strings.ContainsAny(name, ".*>/\\ \t\r\n") {
		return errors.New("a stream's name has no dots, slashes, spaces, * or >")
	}
	return nil
}

// checkSubject says what is wrong with one, or with a filter if wildcards are allowed.
func checkSubject(subject string, wildcards bool) error {
	tokens := strings.Split(subject, ".")
	for i, token := range tokens {
		switch {
		case token == "" || strings.ContainsAny(token, " \t\r\n"):
			return errors.New("a subject is words with one dot between them and no spaces, as in plant.line1.readings")
		case (token == "*" || token == ">") && !wildcards:
			return errors.New("a sink's subject can't have * or >; fill in a column's value with {column}")
		case token == ">" && i < len(tokens)-1:
			return errors.New("> stands only at the end of a subject; * stands for one word")
		}
	}
	return nil
}

func splitFilters(list string) []string {
	filters := strings.Split(list, ";")
	for i := range filters {
		filters[i] = strings.TrimSpace(filters[i])
	}
	return filters
}

func feeds(sink, source connectors.Options) bool {
	return sink["url"] == source["url"] &&
		slices.ContainsFunc(splitFilters(source["subject"]), func(filter string) bool { return matches(filter, sink["subject"]) })
}

// matches reports whether a filter takes a subject, whatever its placeholders are filled with.
func matches(filter, subject string) bool {
	wanted, tokens := strings.Split(filter, "."), strings.Split(subject, ".")
	for i, token := range tokens {
		if i == len(wanted) || wanted[i] != token && wanted[i] != "*" {
			return i < len(wanted) && wanted[i] == ">"
		}
	}
	return len(wanted) == len(tokens)
}
