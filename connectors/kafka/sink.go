package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/blinklist/blinklist/connectors"
)

const (
	guaranteeOption = "sink.delivery-guarantee"
	idHeader        = "blinklist-id"
	// recordOverhead is more than a batch of one record takes, besides that record's key and value.
	recordOverhead = 200
	// writeTimeout is needed as the client never gives up on a batch that it has sent.
	writeTimeout = time.Minute
)

type sink struct {
	config connectors.Config
	keyer  keyer
	// producer is nil before the first write and after a failed one.
	producer *producer
}

func guarantee(config connectors.Config) (string, error) {
	if _, err := newSink(config); err != nil {
		return "", err
	}
	switch chosen := config.Options[guaranteeOption]; {
	case strings.Contains(chosen, "${"):
		return "as " + chosen + " says", nil
	case isTransactional(config.Options):
		return "exactly once, for readers with isolation.level=read_committed", nil
	}
	return "at least once; a repeat has the same " + idHeader + " header", nil
}

func isTransactional(options connectors.Options) bool {
	return !strings.EqualFold(options[guaranteeOption], "at-least-once")
}

func newSink(config connectors.Config) (connectors.Sink, error) {
	if len(split(config.Options["topic"], ";")) != 1 {
		return nil, errors.New("a sink writes to one topic: name it with 'topic'")
	}
	keyer, err := newKeyer(config)
	return &sink{config: config, keyer: keyer}, errors.Join(err, checkSecurity(config.Options))
}

func (s *sink) Write(ctx context.Context, rows []connectors.Row) (refused []connectors.Refusal, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, writeTimeout, errors.New("the brokers didn't answer within a minute"))
	defer cancel()
	if s.producer == nil {
		s.producer, err = openProducer(ctx, s.config)
	}
	if err == nil {
		refused, err = s.write(ctx, rows)
	}
	if err == nil {
		return refused, nil
	}
	// Whether a transaction has committed is now unknown. The next producer ends it, and looks.
	if _ = s.Close(); ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return refused, fmt.Errorf("writing to the Kafka topic %s: %w", s.config.Options["topic"], advise(err))
}

func (s *sink) write(ctx context.Context, rows []connectors.Row) (refused []connectors.Refusal, err error) {
	var records []*kgo.Record
	var last int64
	for i, row := range rows {
		record := &kgo.Record{Key: s.keyer.key(row), Headers: []kgo.RecordHeader{{Key: idHeader, Value: []byte(row.ID)}}}
		if row.Change != connectors.Deleted {
			record.Value = row.Payload
		}
		// A write that has committed gives its refusals again, as a crash may have lost them.
		if size := len(record.Key) + len(record.Value) + recordOverhead; size > s.producer.limit {
			refused = append(refused, connectors.Refusal{Row: i, Reason: fmt.Sprintf(
				"the record takes about %d bytes, and the topic's max.message.bytes or '%s' allows %d", size, sizeOption, s.producer.limit)})
		} else if row.Key != nil && record.Key == nil { // it would replace nothing, and a compacted topic would fail its batch
			refused = append(refused, connectors.Refusal{Row: i, Reason: "the key is NULL, which 'key.format' = 'raw' can't spell"})
		} else if row.Number > s.producer.position {
			records, last = append(records, record), row.Number
		}
	}
	if records == nil {
		return refused, nil
	}
	return refused, s.producer.send(ctx, records, last)
}

func (s *sink) Close() error {
	if s.producer != nil {
		s.producer.close()
		s.producer = nil
	}
	return nil
}
