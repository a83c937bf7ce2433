package nats

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/template"
)

const (
	// maxSubjectBytes keeps within a server's default line of 4,096 bytes, beyond which it hangs up.
	maxSubjectBytes = 2048
	// inFlight is how many messages are sent before their acknowledgements are awaited.
	inFlight   = 1000
	ackTimeout = 30 * time.Second

	tooLargeForStream jetstream.ErrorCode = 10054
)

var escape = template.Percent(".*>$")

type sink struct {
	config  connectors.Config
	subject template.Template
	// client is nil before the first write and after a failed one. So is streams, and always for core NATS.
	client  *client
	streams jetstream.JetStream
}

func guarantee(config connectors.Config) (string, error) {
	if _, err := newSink(config); err != nil {
		return "", err
	}
	switch chosen := config.Options["jetstream"]; {
	case strings.Contains(chosen, "${"):
		return "at least once if " + chosen + " is true, and otherwise only to those who are subscribed just then", nil
	case chosen == "false":
		return "at least once to the server, which keeps nothing: only those who are subscribed just then get a row", nil
	}
	return "at least once; the stream drops a repeat within its duplicate window, and a later one has the same _id", nil
}

func newSink(config connectors.Config) (connectors.Sink, error) {
	subject, err := template.Parse(config.Options["subject"], config.Columns)
	if err != nil {
		return nil, err
	}
	if config.Options["jetstream"] == "false" && config.Options["stream"] != "" {
		return nil, errors.New("core NATS has no streams: remove 'stream' or 'jetstream'")
	}
	example := subject.Expand(make([]any, len(config.Columns)), escape)
	return &sink{config: config, subject: subject}, errors.Join(checkSubject(example, false), checkCredentials(config.Options))
}

func (s *sink) Write(ctx context.Context, rows []connectors.Row) (refused []connectors.Refusal, err error) {
	if s.client != nil && s.client.failed.Err() != nil {
		_ = s.Close()
	}
	if s.client == nil {
		err = s.connect(ctx)
	}
	for first := 0; err == nil && first < len(rows); first += inFlight {
		err = s.client.during(ctx, func(ctx context.Context) error {
			return s.publish(ctx, rows[first:min(len(rows), first+inFlight)], func(row int, reason string) {
				refused = append(refused, connectors.Refusal{Row: first + row, Reason: reason})
			})
		})
	}
	slices.SortFunc(refused, func(a, b connectors.Refusal) int { return a.Row - b.Row })
	if err != nil {
		_ = s.Close()
		return refused, fmt.Errorf("publishing to NATS: %w", advise(err))
	}
	return refused, nil
}

func (s *sink) connect(ctx context.Context) (err error) {
	if s.client, err = connect(ctx, s.config); err == nil && s.config.Options["jetstream"] != "false" {
		s.streams, err = jetstream.New(s.client.Conn)
	}
	return err
}

func (s *sink) publish(ctx context.Context, rows []connectors.Row, refuse func(row int, reason string)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, ackTimeout, errors.New("the server didn't confirm the messages within 30 s"))
	defer cancel()
	socket := s.client.socket
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })() // frees a write that the server doesn't read
	acks := make([]jetstream.PubAckFuture, len(rows))
	for i, row := range rows {
		message := &nats.Msg{Subject: s.subject.Expand(row.Values, escape), Data: row.Payload, Header: nats.Header{jetstream.MsgIDHeader: {row.ID}}}
		var err error
		switch {
		case len(message.Subject) > maxSubjectBytes:
			refuse(i, fmt.Sprintf("its subject takes %d bytes, and may take %d", len(message.Subject), maxSubjectBytes))
		case s.streams == nil:
			err = s.client.PublishMsg(message)
		default:
			// The client's own retry would send a message after those that follow it.
			acks[i], err = s.streams.PublishMsgAsync(message, jetstream.WithRetryAttempts(0), jetstream.WithExpectStream(s.config.Options["stream"]))
		}
		if errors.Is(err, nats.ErrMaxPayload) {
			refuse(i, fmt.Sprintf("it takes %d bytes and its headers, and the server's max_payload is %d", len(row.Payload), s.client.MaxPayload()))
		} else if err != nil {
			return err
		}
	}
	if s.streams != nil {
		return await(ctx, acks, refuse)
	}
	// The server complains of a message before it answers a ping that follows.
	if err := s.client.FlushWithContext(ctx); err != nil {
		return err
	}
	return s.client.LastError()
}

func await(ctx context.Context, acks []jetstream.PubAckFuture, refuse func(row int, reason string)) error {
	for i, ack := range acks {
		if ack == nil {
			continue
		}
		select {
		case <-ack.Ok():
		case <-ctx.Done():
			return context.Cause(ctx)
		case err := <-ack.Err():
			if failure, ok := errors.AsType[*jetstream.APIError](err); ok && failure.ErrorCode == tooLargeForStream {
				refuse(i, fmt.Sprintf("it takes %d bytes and its headers, which is more than the stream's max_msg_size", len(ack.Msg().Data)))
			} else if errors.Is(err, jetstream.ErrNoStreamResponse) {
				return fmt.Errorf("no stream takes the subject %s; create one that does, or set 'jetstream' = 'false'", ack.Msg().Subject)
			} else {
				return fmt.Errorf("subject %s: %w", ack.Msg().Subject, err)
			}
		}
	}
	return nil
}

func (s *sink) Close() error {
	if s.client != nil {
		s.client.Close()
	}
	s.client, s.streams = nil, nil
	return nil
}
