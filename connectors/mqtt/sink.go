package mqtt

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/eclipse/paho.golang/packets"

	"github.com/blinklist/blinklist/connectors"
)

type sink struct {
	client   *client
	template packets.Publish

	// turn admits one Write or Close at a time. Unlike a mutex, waiting for it can be cancelled.
	turn      chan struct{}
	publisher *publisher
	closed    bool
}

func newSink(config connectors.Config) (connectors.Sink, error) {
	c, err := newClient(config, roleSink)
	if err != nil {
		return nil, err
	}
	template := packets.Publish{Topic: config.Options["topic"]}
	if err := checkTopic(template.Topic); err != nil {
		return nil, fmt.Errorf("option 'topic': %w", err)
	}
	if template.QoS, err = parseQoS(config.Options["qos"]); err != nil {
		return nil, fmt.Errorf("option 'qos': %w", err)
	}
	if template.Retain, err = parseRetain(config.Options["retain"]); err != nil {
		return nil, fmt.Errorf("option 'retain': %w", err)
	}
	return &sink{client: c, template: template, turn: make(chan struct{}, 1)}, nil
}

func guarantee(config connectors.Config) (string, error) {
	if config.Options["qos"] == "0" {
		return "at most once, as its qos is 0", nil
	}
	return "at least once, and a repeat has the same _id", nil
}

// errUnfit says that one of some payloads will never be taken.
var errUnfit = errors.New("the message is too large")

func (s *sink) Write(ctx context.Context, rows []connectors.Row) (refused []connectors.Refusal, err error) {
	payloads := make([][]byte, len(rows))
	for i, row := range rows {
		payloads[i] = row.Payload
	}
	if err = s.publish(ctx, payloads); !errors.Is(err, errUnfit) {
		return nil, err
	}
	for i := range payloads { // one by one, to find it
		if err := s.publish(ctx, payloads[i:i+1]); errors.Is(err, errUnfit) {
			refused = append(refused, connectors.Refusal{Row: i, Reason: err.Error()})
		} else if err != nil {
			return refused, err
		}
	}
	return refused, nil
}

func (s *sink) publish(ctx context.Context, payloads [][]byte) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.closed {
		return net.ErrClosed
	}
	if s.publisher != nil && s.publisher.broken() {
		s.disconnect()
	}
	if s.publisher == nil {
		conn, _, err := s.client.connect(ctx, false, func() {})
		if err != nil {
			return s.client.explain(err)
		}
		s.publisher = startPublisher(conn)
	}
	if err := s.publisher.publish(ctx, s.template, payloads); err != nil {
		// Late acknowledgements must not be taken for those of the next Write.
		s.disconnect()
		return s.client.explain(fmt.Errorf("publishing to %q: %w", s.template.Topic, err))
	}
	return nil
}

func (s *sink) Close() error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.closed = true
	s.disconnect()
	return nil
}

func (s *sink) disconnect() {
	if s.publisher != nil {
		s.publisher.close()
		s.publisher = nil
	}
}
