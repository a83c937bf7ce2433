package standin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/sim/internal/judge"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

const (
	// writeTime is that of a transaction in a database nearby.
	writeTime  = 20 * time.Millisecond
	writeBytes = 1 << 20
)

// Destination is a system that stores a position with its rows, and so takes each once.
type Destination struct {
	// tables has the sink's name for each INSERT that writes to it.
	tables []string
	now    func() time.Duration
	object func(string)
	// down and unanswered count the faults that are on.
	down, unanswered atomic.Int32

	mutex   sync.Mutex
	taken   []judge.Written
	writers map[string]*writer // by identity
}

// writer is what is known of one INSERT's writes.
type writer struct {
	// last is the last write that was tried, and stored says that it has taken effect.
	last   []judge.Written
	stored bool
}

// Written returns the rows that it has taken, in order.
func (d *Destination) Written() []judge.Written {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return slices.Clip(d.taken)
}

type sink struct {
	*Destination
	connectors.Config
	process Process
}

func (s sink) Gather() (time.Duration, int) {
	wait, _ := time.ParseDuration(s.Options["wait"]) // without one, rows don't wait
	return wait, writeBytes
}

func (s sink) Close() error { return nil }

func (s sink) Write(ctx context.Context, rows []connectors.Row) ([]connectors.Refusal, error) {
	if !wake.After(ctx, writeTime) {
		return nil, context.Cause(ctx)
	}
	written := make([]judge.Written, len(rows))
	for i, row := range rows {
		payload := append(appendObject(nil, s.Columns, row.Values), '\n')
		written[i] = judge.Written{At: s.now(), Number: row.Number, Change: row.Change, Key: string(row.Key), Payload: string(payload)}
	}
	return nil, s.process.Write(scenario.SinksPart, func() error { return s.take(s.Identity, written) })
}

func (d *Destination) take(identity string, rows []judge.Written) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.writers[identity] == nil {
		d.writers[identity] = &writer{stored: true}
	}
	w := d.writers[identity]
	if !slices.EqualFunc(w.last, rows, func(a, b judge.Written) bool { a.At = b.At; return a == b }) || len(rows) == 0 {
		if problem := w.checkNew(rows); problem != "" {
			d.object("a write to " + d.tables[0] + " " + problem)
		}
		w.last, w.stored = rows, false
	}
	if d.down.Load() > 0 {
		return errors.New("the destination is down")
	}
	if !w.stored {
		d.taken, w.stored = append(d.taken, rows...), true
	}
	if d.unanswered.Load() > 0 {
		return errors.New("the destination did not answer")
	}
	return nil
}

// checkNew holds a write that doesn't repeat the last one to what connectors rely on.
func (w *writer) checkNew(rows []judge.Written) string {
	if len(rows) == 0 {
		return "has no rows"
	}
	if !w.stored {
		return "has other rows than the one that failed before it"
	}
	number, keys := int64(0), map[string]bool{"": false}
	if len(w.last) > 0 {
		number = w.last[len(w.last)-1].Number
	}
	for _, row := range rows {
		if row.Number <= number {
			return fmt.Sprintf("has the number %d after %d", row.Number, number)
		}
		if keys[row.Key] {
			return "has the key " + row.Key + " twice"
		}
		number, keys[row.Key] = row.Number, row.Key != ""
	}
	return ""
}

// appendObject spells values as the format jsonl would, from what connectors.Column says of them.
func appendObject(text []byte, columns []connectors.Column, values []any) []byte {
	text = append(text, '{')
	for i, c := range columns {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendValue(append(appendString(text, c.Name), ':'), c, values[i])
	}
	return append(text, '}')
}

func appendString(text []byte, value string) []byte {
	quoted, _ := json.Marshal(value) // a string never fails
	return append(text, quoted...)
}

func appendValue(text []byte, c connectors.Column, value any) []byte {
	switch v := value.(type) {
	case nil:
		return append(text, "null"...)
	case float64:
		if spelt := strconv.FormatFloat(v, 'g', -1, 64); strings.ContainsAny(spelt, "NI") {
			return appendString(text, spelt)
		}
	case string:
		if c.Type != "DECIMAL" {
			return appendString(text, v)
		}
	case time.Time:
		if c.Type == "DATE" {
			return appendString(text, v.Format(time.DateOnly))
		}
		return appendString(text, v.Format(time.RFC3339Nano))
	case time.Duration:
		return appendString(text, time.Time{}.Add(v).Format("15:04:05.999999"))
	case []any:
		if c.Type == "ROW" {
			return appendObject(text, c.Fields, v)
		}
		elements := make([]string, len(v))
		for i := range v {
			elements[i] = string(appendValue(nil, c.Fields[0], v[i]))
		}
		return append(text, "["+strings.Join(elements, ",")+"]"...)
	}
	return fmt.Append(text, value)
}
