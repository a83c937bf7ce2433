// Package audit keeps who did what. A log is a stream that all nodes append to, and that keeps only its newest records.
package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	subject = "entries"
	// trimEvery spares the store a trim for each record.
	trimEvery = 256
)

var entryFormat = statecodec.Format{Kind: 'a', Version: 1, MaxBytes: 64 << 10}

// Outcome says how an action ended.
type Outcome string

// An action is Unfinished while it runs, and for ever if its node dies.
const (
	Unfinished Outcome = "unfinished"
	Done       Outcome = "done"
	Failed     Outcome = "failed"
	Refused    Outcome = "refused"
)

// Entry is stored as JSON. A later one with the same ID takes its place.
type Entry struct {
	ID      uint64  `json:"id"`
	At      int64   `json:"at"`
	Who     string  `json:"who,omitempty"`
	Address string  `json:"address,omitempty"`
	Node    string  `json:"node"`
	Action  string  `json:"action"`
	Detail  string  `json:"detail,omitempty"`
	Outcome Outcome `json:"outcome"`
	// Status is that of the HTTP response, if there was one.
	Status int    `json:"status,omitempty"`
	Error  string `json:"error,omitempty"`
}

// Log is a node's way to one stream of entries.
type Log struct {
	stream streamlog.Stream
	framer *statecodec.Framer
	limit  uint64

	// turn guards a copy of the newest records, which only readers fill. They end at the sequence through.
	turn    chan struct{}
	records []Entry
	through uint64
}

// New returns a log that keeps so many records.
func New(stream streamlog.Stream, framer *statecodec.Framer, limit uint64) *Log {
	return &Log{stream: stream, framer: framer, limit: limit, turn: make(chan struct{}, 1)}
}

// Add returns once the entry is durable.
func (l *Log) Add(ctx context.Context, entry Entry) error {
	data, _ := json.Marshal(entry) // strings and integers only
	sequence, err := l.stream.Append(ctx, subject, l.framer.Append(nil, entryFormat, data), streamlog.Anywhere)
	if err == nil && sequence > l.limit && sequence%trimEvery == 0 {
		_ = l.stream.Trim(ctx, streamlog.AnySubject, sequence-l.limit+1) // the next one makes up for it
	}
	return err
}

// Entries returns those of the newest records, in the order in which they began. It lacks none that any node has added.
func (l *Log) Entries(ctx context.Context) (entries []Entry, _ error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if err := l.catchUp(ctx); err != nil {
		return nil, fmt.Errorf("reading the audit log: %w", err)
	}
	places := map[uint64]int{}
	for _, entry := range l.records {
		if place, begun := places[entry.ID]; !begun {
			places[entry.ID], entries = len(entries), append(entries, entry)
		} else if entry.Outcome != Unfinished {
			entries[place] = entry
		}
	}
	return entries, nil
}

var errCaughtUp = errors.New("caught up")

func (l *Log) catchUp(ctx context.Context) error {
	last, err := l.stream.Last(ctx, subject)
	if err != nil || last.Sequence <= l.through {
		return err
	}
	defer func() { l.records = slices.Delete(l.records, 0, max(0, len(l.records)-int(l.limit))) }()
	err = l.stream.Follow(ctx, max(l.through, last.Sequence-min(last.Sequence, l.limit)), func(record streamlog.Record) error {
		if l.records, l.through = append(l.records, l.decode(record)), record.Sequence; l.through >= last.Sequence {
			return errCaughtUp
		}
		return nil
	})
	if errors.Is(err, errCaughtUp) {
		return nil
	}
	return err
}

// decode shows a record that can't be read as an entry, so that it hides neither itself nor the others.
func (l *Log) decode(record streamlog.Record) (entry Entry) {
	data, _, err := l.framer.Read(record.Data, entryFormat)
	if err == nil {
		err = json.Unmarshal(data, &entry)
	}
	if err != nil {
		return Entry{ID: record.Sequence, Action: "unreadable record", Outcome: Failed, Error: err.Error()}
	}
	return entry
}
