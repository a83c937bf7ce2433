// Package feed turns a gateway's sources of data into the messages that its broker is given.
package feed

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// Message is one publication. Its payload is the receiver's to keep.
type Message struct {
	// At counts from the start.
	At      time.Duration
	Topic   string
	Payload []byte
}

// Tables is how the job reads a topic. Each method speaks of the first table that subscribes to it.
type Tables interface {
	// Format is not ok if no table subscribes.
	Format(topic string) (name string, options map[string]string, ok bool)
	// Columns are those that come from the payload, which tell a CSV header from a record.
	Columns(topic string) []column.Field
	EventTime(topic string, payload []byte) (time.Time, bool)
}

// Feed is one gateway's data.
type Feed struct {
	scenario *scenario.Scenario
	gateway  *scenario.Gateway
	// replays has an entry for each source, which is nil for a generated one.
	replays []*replay
}

// cursor returns a source's messages in time order, and then false.
type cursor func() (Message, bool)

// Open checks a gateway's sources against the job, and loads the files that it replays.
func Open(s *scenario.Scenario, g *scenario.Gateway, tables Tables) (*Feed, error) {
	f := &Feed{scenario: s, gateway: g, replays: make([]*replay, len(g.Data))}
	room := maxReplayBytes
	if replays(*g) {
		room /= max(1, len(slices.DeleteFunc(slices.Clone(s.Gateways), func(g scenario.Gateway) bool { return !replays(g) })))
	}
	for i := range g.Data {
		var err error
		if source := &g.Data[i]; source.File == "" {
			err = f.checkTopics(source, tables)
		} else {
			f.replays[i], err = f.load(source, tables, &room)
		}
		if err != nil {
			return nil, err
		}
	}
	return f, nil
}

func replays(g scenario.Gateway) bool {
	return slices.ContainsFunc(g.Data, func(source scenario.Source) bool { return source.File != "" })
}

func (f *Feed) unsubscribed(source *scenario.Source, topic, hint string) error {
	return f.scenario.Error(source.Line, fmt.Sprintf("no table of the job subscribes to the topic %.200q", topic), hint)
}

// Span returns the first and last event time of the files that are replayed by them, without strays.
func (f *Feed) Span() (first, last time.Time, ok bool) {
	from, to := int64(math.MaxInt64), int64(math.MinInt64)
	for _, r := range f.replays {
		if r.timed() {
			from, to, ok = min(from, r.first()), max(to, r.last()), true
		}
	}
	if !ok {
		return time.Time{}, time.Time{}, false
	}
	return time.UnixMicro(from).UTC(), time.UnixMicro(to).UTC(), true
}

// Length is how long the files that are replayed with `every` take, up to the longest that a scenario may last.
func (f *Feed) Length() time.Duration {
	var length time.Duration
	for _, r := range f.replays {
		if r != nil && !r.timed() {
			turns := min(int64(len(r.records)), int64(scenario.MaxDuration/r.Every)+1)
			length = max(length, min(r.From+time.Duration(turns)*r.Every, r.Until, scenario.MaxDuration))
		}
	}
	return length
}

// Count is about how many messages a run has. If the scenario has no start, it takes that of Span.
func (f *Feed) Count(duration time.Duration) int {
	start := f.scenario.Start
	if start.IsZero() {
		start, _, _ = f.Span()
	}
	total := 0.0
	for i, source := range f.gateway.Data {
		count := 0.0
		if r := f.replays[i]; r != nil {
			from, to := r.within(start, duration)
			count = float64(to - from)
		} else if length := min(duration, source.Until) - source.From; length > 0 {
			count = float64(source.Devices) * float64(length) / float64(source.Every)
		}
		total += count * (1 + source.Repeated)
	}
	return int(min(math.Round(total), math.MaxInt32))
}

// Notes says, for the user, which replayed records a run leaves out or publishes out of their time.
func (f *Feed) Notes(start time.Time, duration time.Duration) []string {
	var notes []string
	for _, r := range f.replays {
		if r != nil {
			notes = append(notes, r.notes(start, duration)...)
		}
	}
	return notes
}

// Messages yields a run's messages in time order. They depend only on the scenario's seed, the
// gateway's name and its sources. A replayed record may come at the very end; all else comes before.
func (f *Feed) Messages(start time.Time, duration time.Duration) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		type head struct {
			Message
			rest cursor
		}
		var heads []head
		for i := range f.gateway.Data {
			rest := f.cursor(i, start, duration)
			if first, ok := rest(); ok {
				heads = append(heads, head{first, rest})
			}
		}
		for len(heads) > 0 {
			first := 0
			for i := range heads {
				if heads[i].At < heads[first].At {
					first = i
				}
			}
			if !yield(heads[first].Message) {
				return
			}
			var more bool
			if heads[first].Message, more = heads[first].rest(); !more {
				heads = slices.Delete(heads, first, first+1)
			}
		}
	}
}

func (f *Feed) cursor(i int, start time.Time, duration time.Duration) cursor {
	// Damage has randomness of its own, so that adding some leaves the other messages as they were.
	random := func(purpose string) *rand.Rand {
		return rand.New(rand.NewPCG(f.scenario.Seed, xxhash.Sum64String(fmt.Sprint(f.gateway.Name, "/", i, "/", purpose))))
	}
	source := &f.gateway.Data[i]
	if r := f.replays[i]; r != nil {
		return damaged(r.cursor(start, duration), source, random("damage"))
	}
	// Gateways with the same period are in step, as devices that go by the clock are.
	phase := time.Duration(rand.New(rand.NewPCG(f.scenario.Seed, uint64(i))).Int64N(int64(source.Every) / int64(source.Devices)))
	return damaged(newGenerator(source, f.gateway.Name, start, phase, duration, random("data")).next, source, random("damage"))
}
