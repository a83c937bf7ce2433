package mqtt

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/eclipse/paho.golang/packets"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/template"
)

type sink struct {
	client   *client
	template packets.Publish
	topic    template.Template

	// turn admits one Write or Close at a time. Unlike a mutex, waiting for it can be cancelled.
	turn      chan struct{}
	publisher *publisher
	closed    bool

	// done is the Number of the last row that a failed Write has settled. The next goes on from there, so that a
	// slow or flaky link still gets to the end.
	done int64
	// suspects counts the rows after it that go singly, as the broker may have hung up because of one of them.
	suspects int
}

func newSink(config connectors.Config) (connectors.Sink, error) {
	c, err := newClient(config, roleSink)
	if err != nil {
		return nil, err
	}
	topic, err := parseTopic(config)
	if err != nil {
		return nil, err
	}
	message := packets.Publish{Topic: config.Options["topic"]}
	if message.QoS, err = parseQoS(config.Options["qos"]); err != nil {
		return nil, fmt.Errorf("option 'qos': %w", err)
	}
	if message.Retain, err = parseRetain(config.Options["retain"]); err != nil {
		return nil, fmt.Errorf("option 'retain': %w", err)
	}
	return &sink{client: c, template: message, topic: topic, turn: make(chan struct{}, 1)}, nil
}

func parseTopic(config connectors.Config) (topic template.Template, err error) {
	if err = checkTopic(config.Options["topic"]); err == nil {
		topic, err = template.Parse(config.Options["topic"], config.Columns)
	}
	if err == nil && config.PayloadOnly && template.Mask(config.Options["topic"], "") != config.Options["topic"] {
		err = errors.New("a local alert has one topic, and only replies and what the cloud writes can name a {column} in theirs")
	}
	if err != nil {
		err = fmt.Errorf("option 'topic': %w", err)
	}
	return topic, err
}

// escape keeps a value within its level of a topic. Brokers hang up on Unicode's control characters and noncharacters.
func escape(text string) string {
	var escaped strings.Builder
	for _, r := range template.Percent("/+#$")(text) {
		if unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r) {
			escaped.WriteString(strings.ToLower(url.QueryEscape(string(r))))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

func guarantee(config connectors.Config) (string, error) {
	if _, err := parseTopic(config); err != nil {
		return "", err
	}
	if config.Options["qos"] == "0" {
		return "none, as its qos is 0: a row may be lost, and a crash may repeat one", nil
	}
	return "at least once, and a repeat has the same _id", nil
}

// errUnfit says that a message will never be taken.
var errUnfit = errors.New("the message is too large")

func (s *sink) Write(ctx context.Context, rows []connectors.Row) (refused []connectors.Refusal, err error) {
	next, settled := 0, make([]bool, len(rows))
	for next < len(rows) && rows[next].Number <= s.done {
		next++
	}
	settle := func(i int, unfit error) {
		if settled[next+i] = true; unfit != nil {
			refused = append(refused, connectors.Refusal{Row: next + i, Reason: unfit.Error()})
		}
	}
	for next < len(rows) && err == nil {
		some := rows[next:]
		if s.suspects > 0 {
			some, s.suspects = some[:1], s.suspects-1
		}
		if err = s.publish(ctx, some, settle); errors.Is(err, reason(packets.DisconnectPacketTooLarge)) {
			if len(some) == 1 && !settled[next] { // a DISCONNECT doesn't say which message it means
				settle(0, err)
			}
			if settled[next] {
				err = nil
			}
		}
		for ; next < len(rows) && settled[next]; next++ {
			s.done = rows[next].Number
		}
	}
	if s.suspects = maxPublishing; err == nil {
		s.done, s.suspects = 0, 0
	}
	slices.SortFunc(refused, func(a, b connectors.Refusal) int { return a.Row - b.Row })
	return refused, err
}

func (s *sink) publish(ctx context.Context, rows []connectors.Row, settle func(row int, unfit error)) error {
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
	if err := s.publisher.publish(ctx, s.template, s.topic, rows, settle); err != nil {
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
