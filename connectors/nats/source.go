package nats

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/reconnect"
)

const (
	modeOption      = "scan.startup.mode"
	timestampOption = "scan.startup.timestamp-millis"

	// consumerLife is how long the server keeps a consumer that nobody pulls from, as after a crash.
	consumerLife = 5 * time.Minute
	leaveTimeout = 2 * time.Second
)

// source keeps its position itself, so its consumers take no acknowledgements and last for one connection.
type source struct {
	config  connectors.Config
	filters []string
	// position is past all that has been handed on.
	position position
}

func checkSource(config connectors.Config) (err error) {
	if !strings.Contains(config.Options[modeOption], "${") { // which other options fit depends on it
		_, err = newSource(config)
	}
	return err
}

func newSource(config connectors.Config) (connectors.Source, error) {
	options := config.Options
	position, err := parsePosition(config.State)
	s := &source{config: config, filters: splitFilters(options["subject"]), position: position}
	switch {
	case options["jetstream"] == "false":
		return nil, errors.New("core NATS keeps nothing, so a source would miss messages unseen: create a stream for the subject, and remove 'jetstream'")
	case (options[modeOption] == "timestamp") != (options[timestampOption] != ""):
		return nil, fmt.Errorf("'%s' = 'timestamp' and '%s' go together", modeOption, timestampOption)
	}
	for _, filter := range s.filters {
		if err := checkSubject(filter, true); err != nil {
			return nil, err
		}
	}
	return s, errors.Join(err, checkCredentials(options))
}

func (s *source) Run(ctx context.Context, handle func(connectors.Event)) {
	reconnect.Run(ctx, handle, func() (bool, error) {
		r := &reader{source: s, handle: handle, size: 1}
		err := r.run(ctx)
		return r.pulled, fmt.Errorf("reading from NATS: %w", advise(err))
	})
}

// Forget has nothing to remove.
func (s *source) Forget(context.Context) error { return nil }

func (r *reader) run(ctx context.Context) error {
	client, err := connect(ctx, r.config)
	if err != nil {
		return err
	}
	defer client.Close()
	streams, err := jetstream.New(client.Conn)
	if err != nil {
		return err
	}
	defer r.leave(ctx)
	return client.during(ctx, func(ctx context.Context) error {
		if err := r.findStream(ctx, streams); err != nil {
			return err
		}
		if err := r.subscribe(ctx); err != nil {
			return err
		}
		return r.read(ctx)
	})
}

func (r *reader) findStream(ctx context.Context, streams jetstream.JetStream) (err error) {
	name := r.config.Options["stream"]
	if name == "" {
		if name, err = onlyStream(ctx, streams, r.filters); err != nil {
			return err
		}
	}
	if r.stream, err = streams.Stream(ctx, name); err != nil {
		return fmt.Errorf("stream %s: %w", name, err)
	}
	if retention := r.stream.CachedInfo().Config.Retention; retention != jetstream.LimitsPolicy {
		return fmt.Errorf("the stream %s has the retention %s, which removes messages that a source may have to read again; "+
			"read a stream with the retention Limits, which may have this one as its source", name, retention)
	}
	return nil
}

// onlyStream returns the stream that has all the filters' messages.
func onlyStream(ctx context.Context, streams jetstream.JetStream, filters []string) (only string, err error) {
	for _, filter := range filters {
		names, found := streams.StreamNames(ctx, jetstream.WithStreamListSubject(filter)), 0
		for name := range names.Name() {
			if only != "" && name != only {
				err = fmt.Errorf("the streams %s and %s both have some of the subjects; choose one with 'stream', and give the other a table of its own", only, name)
			}
			only, found = name, found+1
		}
		switch {
		case names.Err() != nil:
			return "", names.Err()
		case found == 0:
			return "", fmt.Errorf("no stream takes the subject %s; create one that does, or name a mirror with 'stream'", filter)
		}
	}
	return only, err
}

func (r *reader) subscribe(ctx context.Context) (err error) {
	info, at, gap := r.stream.CachedInfo(), r.position, ""
	if at.Version != 0 {
		at, gap = at.fit(info)
	} else if at = startOf(info); r.config.Options[modeOption] == "latest-offset" {
		at.Next = info.State.LastSeq + 1
	}
	config := jetstream.ConsumerConfig{
		Description: "Blinklist", AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: consumerLife, MemoryStorage: true, Replicas: 1,
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: at.Next,
	}
	if config.FilterSubjects = r.filters; len(r.filters) == 1 {
		config.FilterSubject, config.FilterSubjects = r.filters[0], nil // which servers before 2.10 know too
	}
	if millis, err := strconv.ParseInt(r.config.Options[timestampOption], 10, 64); err == nil && r.position.Version == 0 {
		config.DeliverPolicy, config.OptStartSeq, config.OptStartTime = jetstream.DeliverByStartTimePolicy, 0, new(time.UnixMilli(millis))
	}
	if r.consumer, err = r.stream.CreateConsumer(ctx, config); err != nil {
		return fmt.Errorf("stream %s: %w", at.Stream, err)
	}
	if config.OptStartTime != nil {
		at.Next = r.consumer.CachedInfo().Delivered.Stream + 1
	}
	// A position that skips messages is stored only together with the word of it.
	if r.position = at; gap != "" {
		r.handle(connectors.Event{Kind: connectors.Received, State: at.encode(), Gap: gap})
	}
	r.handle(connectors.Event{Kind: connectors.Subscribed, State: at.encode(), Probe: func() { r.probes.Add(1) }})
	return nil
}

// leave removes the consumer if it can. Otherwise the server does so later.
func (r *reader) leave(ctx context.Context) {
	if r.consumer != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
		defer cancel()
		_ = r.stream.DeleteConsumer(ctx, r.consumer.CachedInfo().Name)
	}
}
