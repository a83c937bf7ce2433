// Package kafka reads from and writes to Apache Kafka, with franz-go.
package kafka

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/connectors"
)

// Connector returns the connector named "kafka", which reads and appends.
func Connector() connectors.Connector {
	sink := sinkSpec()
	sink.Appends = true
	return connectors.Connector{Name: "kafka", Sink: sink, Source: &connectors.SourceSpec{Options: tableOptions(), InCloud: true, Check: checkSource, New: newSource}}
}

// UpsertConnector returns the connector named "upsert-kafka", which writes each key's row, and a tombstone when it goes.
func UpsertConnector() connectors.Connector {
	sink := sinkSpec()
	sink.Upserts = true
	return connectors.Connector{Name: "upsert-kafka", Sink: sink}
}

func sinkSpec() *connectors.SinkSpec {
	return &connectors.SinkSpec{Options: tableOptions(), Formats: []string{"json"}, Guarantee: guarantee, New: newSink, Feeds: feeds}
}

// tableOptions are the same for sources and sinks, as one table may be both.
func tableOptions() []connectors.Option {
	return slices.Concat(clientOptions(), scanOptions(), []connectors.Option{
		{Name: "topic", Check: checkTopics},
		{Name: "key.fields"},
		{Name: "key.format", Check: oneOf("json", "raw")},
		{Name: "value.fields-include", Check: oneOf("ALL")},
		{Name: guaranteeOption, Check: oneOf("exactly-once", "at-least-once")},
		{Name: "sink.transactional-id-prefix"},
		{Name: "properties.compression.type", Check: oneOf("none", "gzip", "snappy", "lz4", "zstd")},
		{Name: sizeOption, Check: between(leastBatchBytes, mostBatchBytes)},
	})
}

func feeds(sink, source connectors.Options) bool {
	wanted, err := parseSubscription(source)
	return err == nil && sink[serversOption] == source[serversOption] && wanted.has(strings.TrimSpace(sink["topic"]))
}

// split reads one of Flink's lists.
func split(list, separator string) (items []string) {
	for item := range strings.SplitSeq(list, separator) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

func checkTopics(list string) error {
	topics := split(list, ";")
	if len(topics) == 0 || slices.ContainsFunc(topics, func(topic string) bool { return !topicName.MatchString(topic) }) {
		return errors.New("a topic's name has up to 249 letters, digits, dots, hyphens and underscores; a source takes several with ; between them, or a 'topic-pattern'")
	}
	return nil
}

// oneOf ignores letter case, as Flink and Kafka do.
func oneOf(values ...string) func(string) error {
	return func(value string) error {
		if !slices.ContainsFunc(values, func(known string) bool { return strings.EqualFold(known, value) }) {
			return fmt.Errorf("%q is not supported: use %s", value, strings.Join(values, " or "))
		}
		return nil
	}
}

func between(least, most int64) func(string) error {
	return func(value string) error {
		if number, err := strconv.ParseInt(value, 10, 64); err != nil || number < least || number > most {
			return fmt.Errorf("write a whole number from %d to %d", least, most)
		}
		return nil
	}
}
