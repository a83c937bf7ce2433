package kafka

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/wake"
)

// An event has at most so many messages, and ends with the one that takes it past so many bytes.
const eventMessages, eventBytes = 2000, 512 << 10

// read hands on records. It returns nil when the topics have other partitions than these.
func (c *connection) read(ctx context.Context, all partitions) error {
	decompressor, discovered := c.client.OptValue(kgo.WithDecompressor).(kgo.Decompressor), time.Now()
	for {
		c.probes.begin(all)
		if len(all) == 0 {
			wake.After(ctx, fetchWait)
		}
		if err := all.fetch(ctx, c.client, decompressor); err != nil {
			return err
		}
		c.fetched, c.failures = true, 0
		for records := all.due(); ctx.Err() == nil; {
			if records = c.deliver(all, records); len(records) == 0 {
				break
			}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		for range c.probes.finish(all) {
			c.handle(connectors.Event{Kind: connectors.Probed})
		}
		if time.Since(discovered) >= c.scan.discovery {
			if topics, err := c.scan.listTopics(ctx, c.client); err != nil || !all.match(topics) {
				return err
			}
			discovered = time.Now()
		}
	}
}

// deliver hands on the first records, and returns the rest. With none it still reports a position that has passed
// tombstones or the marks of transactions, whose deletion would otherwise look like a loss.
func (c *connection) deliver(all partitions, records []record) []record {
	var messages []connectors.Message
	for bytes := 0; len(records) > 0 && len(messages) < eventMessages && bytes < eventBytes; records = records[1:] {
		r := records[0]
		payload := r.value[:min(len(r.value), connectors.MaxPayloadBytes)]
		messages = append(messages, connectors.Message{Topic: r.from.name, Payload: payload, Size: len(r.value)})
		if bytes, r.from.held = bytes+len(payload), r.from.held[1:]; len(r.from.held) == 0 {
			r.from.held = nil // frees the fetch
		}
	}
	moved, gaps := false, []string(nil)
	for _, p := range all {
		if p.gap != "" {
			gaps, p.gap = append(gaps, p.gap), ""
		}
		next := &c.position.Topics[p.topic].Next[p.number]
		moved, *next = moved || *next != p.next(), p.next()
	}
	if moved {
		state := c.position.encode()
		c.handle(connectors.Event{
			Kind: connectors.Received, Messages: messages, State: state, Gap: strings.Join(gaps, "; "), Ack: func() { c.monitor.note(state) },
		})
	}
	return records
}

// probes counts those that were asked for, and those that the partitions' goals are for.
type probes struct {
	asked atomic.Int32
	begun int32
}

func (p *probes) ask() { p.asked.Add(1) }

func (p *probes) begin(all partitions) {
	if p.begun > 0 {
		return
	}
	if p.begun = p.asked.Swap(0); p.begun > 0 {
		for _, partition := range all {
			partition.goal = unknown
		}
	}
}

// finish returns how many can now be answered.
func (p *probes) finish(all partitions) (answered int32) {
	if !slices.ContainsFunc(all, (*partition).isShortOfGoal) {
		answered, p.begun = p.begun, 0
	}
	return answered
}
