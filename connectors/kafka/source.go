package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/reconnect"
	"github.com/blinklist/blinklist/internal/wake"
)

// quietRetries is how often in a row a connection looks for its partitions anew, as after a change of leader, before it fails.
const quietRetries = 8

type source struct {
	config connectors.Config
	scan   scan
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
	scan, err := parseScan(config.Options)
	position, unreadable := parsePosition(config.State)
	return &source{config: config, scan: scan, position: position}, errors.Join(err, unreadable, checkSecurity(config.Options))
}

func (s *source) Run(ctx context.Context, handle func(connectors.Event)) {
	reconnect.Run(ctx, handle, func() (bool, error) {
		c := &connection{source: s, handle: handle}
		err := c.run(ctx)
		return c.fetched, fmt.Errorf("reading from Kafka: %w", advise(err))
	})
}

// Forget has nothing to remove: the group, if there is one, is the user's.
func (s *source) Forget(context.Context) error { return nil }

// connection is a source's client, until it fails.
type connection struct {
	*source
	handle  func(connectors.Event)
	client  *kgo.Client
	monitor *monitor
	probes  probes
	// subscribed says that Subscribed was reported, and fetched that a fetch has worked. failures are those since the last.
	subscribed, fetched bool
	failures            int
}

func (c *connection) run(ctx context.Context) (err error) {
	if c.client, err = newClient(c.config, kgo.MaxDecompressBatchBytes(mostBatchBytes)); err != nil {
		return err
	}
	defer c.client.Close()
	c.monitor = startMonitor(ctx, c.client, c.config)
	defer c.monitor.stop()
	for {
		all, err := c.subscribe(ctx)
		if err == nil {
			err = c.read(ctx, all)
		}
		if err == nil {
			continue
		}
		passing := c.subscribed && (kerr.IsRetriable(err) || errors.Is(err, kerr.OffsetOutOfRange))
		if c.failures++; !passing || c.failures > quietRetries || !wake.After(ctx, reconnect.FirstPause) {
			return err
		}
	}
}

// subscribe finds the partitions and where to read them.
func (c *connection) subscribe(ctx context.Context) (partitions, error) {
	topics, err := c.scan.listTopics(ctx, c.client)
	if err != nil {
		return nil, err
	}
	located, losses, err := c.scan.locate(ctx, c.client, topics, c.position)
	if err != nil {
		return nil, err
	}
	// A position that skips records is stored only together with the word of it.
	if c.position = located; losses != nil {
		c.handle(connectors.Event{Kind: connectors.Received, State: located.encode(), Gap: strings.Join(losses, "; ")})
	}
	if !c.subscribed {
		c.subscribed = true
		c.handle(connectors.Event{Kind: connectors.Subscribed, State: located.encode(), Probe: c.probes.ask})
	}
	return newPartitions(topics, located), nil
}
