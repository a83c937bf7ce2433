// Package catalog holds what operators decide: the certificate authority, tokens, the fleet, jobs, settings and upgrades.
// It is one sequence of events in the log, each appended with a compare-and-set, so any number of
// writers agree on it.
package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/statecodec"
)

const subject = "events"

// eventFormat's limit keeps an event within one JetStream message.
var eventFormat = statecodec.Format{Kind: 'E', Version: 1, MaxBytes: 1000 << 10}

// Catalog is a node's copy of the events.
type Catalog struct {
	// Changed is raised after each event, and News only after those that connected gateways may need to hear of.
	Changed, News wake.Signal
	// Prepare, if set before Follow, is given each event before the copy has it.
	Prepare func(context.Context, Event) error

	stream streamlog.Stream
	framer *statecodec.Framer
	// turn makes this node's writers queue, where they would otherwise all conflict and retry.
	turn chan struct{}

	mutex  sync.RWMutex
	events []Event
	state  *State
}

// New returns an empty copy, which Follow fills.
func New(stream streamlog.Stream, framer *statecodec.Framer) *Catalog {
	return &Catalog{stream: stream, framer: framer, turn: make(chan struct{}, 1), state: NewState()}
}

// Follow keeps the copy up to date until ctx ends or the log fails.
func (c *Catalog) Follow(ctx context.Context) error {
	return c.stream.Follow(ctx, c.Sequence(), func(record streamlog.Record) error {
		if want := c.Sequence() + 1; record.Sequence != want {
			return fmt.Errorf("%w: the catalog lacks event %d", statecodec.ErrCorrupt, want)
		}
		data, _, err := c.framer.Read(record.Data, eventFormat)
		var event Event
		if err == nil {
			err = json.Unmarshal(data, &event)
		}
		if err == nil && c.Prepare != nil {
			err = c.Prepare(ctx, event)
		}
		if err != nil {
			return fmt.Errorf("catalog event %d: %w", record.Sequence, err)
		}
		c.mutex.Lock()
		c.events = append(c.events, event)
		c.state.Apply(event)
		c.mutex.Unlock()
		if c.Changed.Raise(); event.concernsFleet() {
			c.News.Raise()
		}
		return nil
	})
}

// Read shows the state to look, which must not block or change it.
func (c *Catalog) Read(look func(*State)) {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	look(c.state)
}

// Sequence returns the number of the last event in the copy.
func (c *Catalog) Sequence() (sequence uint64) {
	c.Read(func(s *State) { sequence = s.Sequence })
	return sequence
}

// Partitions returns how many there are.
func (c *Catalog) Partitions() (partitions int) {
	c.Read(func(s *State) { partitions = s.Partitions })
	return partitions
}

// IsGone reports whether an id is that of no gateway in the fleet.
func (c *Catalog) IsGone(id uint64) (gone bool) {
	c.Read(func(s *State) { gone = s.Gateways[id].Removed || s.Gateways[id].ID == 0 })
	return gone
}

// CatchUp waits until the copy has all that the log has now.
func (c *Catalog) CatchUp(ctx context.Context) error {
	last, err := c.stream.Last(ctx, subject)
	if err != nil {
		return err
	}
	return c.await(ctx, last.Sequence)
}

func (c *Catalog) await(ctx context.Context, event uint64) error {
	return c.Changed.Until(ctx, func() bool { return c.Sequence() >= event })
}

// Events returns those with after < number <= through, which must have been appended.
func (c *Catalog) Events(ctx context.Context, after, through uint64) ([]Event, error) {
	if c.Sequence() < through {
		if err := c.CatchUp(ctx); err != nil {
			return nil, err
		}
		if c.Sequence() < through {
			return nil, fmt.Errorf("%w: the catalog lacks event %d", statecodec.ErrCorrupt, through)
		}
	}
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	return c.events[min(after, through):through], nil
}

// Change appends the event that decide returns for the latest state, unless that is nil. decide
// may be called again, and must not block or change the state.
func (c *Catalog) Change(ctx context.Context, now int64, decide func(*State) (*Event, error)) error {
	// A write shows that the copy was up to date, but a refusal doesn't.
	if err := c.CatchUp(ctx); err != nil {
		return err
	}
	var event *Event
	var err error
	if c.Read(func(s *State) { event, err = decide(s) }); event == nil || err != nil {
		return err
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for {
		var after uint64
		c.Read(func(s *State) {
			after = s.Sequence
			event, err = decide(s)
		})
		if event == nil || err != nil {
			return err
		}
		event.At = now
		data, err := json.Marshal(event)
		if err != nil {
			return err
		}
		if len(data) > eventFormat.MaxBytes {
			return fmt.Errorf("a change of %d bytes is over the catalog's limit of %d", len(data), eventFormat.MaxBytes)
		}
		_, appendErr := c.stream.Append(ctx, subject, c.framer.Append(nil, eventFormat, data), after)
		if appendErr != nil && !errors.Is(appendErr, streamlog.ErrConflict) {
			return appendErr
		}
		if err := c.await(ctx, after+1); err != nil || appendErr == nil {
			return err
		}
	}
}
