// Package rejects keeps the record of whatever was refused, damaged or missed: a count of each
// kind, for ever, and the newest entries with their reasons.
package rejects

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/statecodec"
)

// Kind says what went wrong.
type Kind string

// The kinds. Their names are stored, and are what users filter by.
const (
	Payload   Kind = "payload"   // a message that gave no row
	Oversized Kind = "oversized" // a message over the size limit
	Value     Kind = "value"     // a value that became NULL; the rest of its row counted
	Late      Kind = "late"      // rows for a window that is closed
	Alert     Kind = "alert"     // what a local sink had no room for
	Gap       Kind = "gap"       // messages that never reached the gateway
	Shed      Kind = "shed"      // what a full gateway gave up, as it was told to
	Clock     Kind = "clock"     // arrival times from a clock that could not be checked
	Damage    Kind = "damage"    // stored data that could not be read
	Segment   Kind = "segment"   // what a gateway sent and the cloud could not use
	Sink      Kind = "sink"      // a row that a sink in the cloud never took
)

// Kinds lists every kind.
var Kinds = []Kind{Payload, Oversized, Value, Late, Alert, Gap, Shed, Clock, Damage, Segment, Sink}

// The list's bounds.
const (
	MaxEntries   = 4096
	MaxTextBytes = 512
	chunkEntries = 64 // stored together, so that a new entry rewrites little
)

// Reject is one entry.
type Reject struct {
	Time    time.Time `json:"time"`
	Gateway string    `json:"gateway,omitempty"`
	Kind    Kind      `json:"kind"`
	Source  string    `json:"source,omitempty"` // job.table or job.query
	Reason  string    `json:"reason"`
	Topic   string    `json:"topic,omitempty"`
	Payload string    `json:"payload,omitempty"`
}

// Text returns the start of raw as valid UTF-8, with other bytes spelled \xNN.
func Text[T string | []byte](raw T) string {
	const cut = "…"
	var text strings.Builder
	rest := string(raw[:min(len(raw), MaxTextBytes+utf8.UTFMax)])
	for rest != "" {
		r, size := utf8.DecodeRuneInString(rest)
		piece := rest[:size]
		if r == utf8.RuneError && size == 1 {
			piece = fmt.Sprintf(`\x%02x`, rest[0])
		}
		if rest = rest[size:]; text.Len()+len(piece) > MaxTextBytes {
			return text.String() + cut
		}
		text.WriteString(piece)
	}
	return text.String()
}

// SpellTime returns microseconds since 1970 as reasons and warnings give them.
func SpellTime(at int64) string { return time.UnixMicro(at).UTC().Format(time.RFC3339) }

// Bounded returns r with every text within its limit.
func (r Reject) Bounded() Reject {
	r.Time, r.Kind = r.Time.UTC(), Kind(Text(string(r.Kind)))
	r.Source, r.Reason, r.Topic, r.Payload = Text(r.Source), Text(r.Reason), Text(r.Topic), Text(r.Payload)
	return r
}

// List is safe for concurrent use, and its zero value is empty.
type List struct {
	mutex   sync.Mutex
	entries []Reject
	tally   tally
}

type tally struct {
	// Dropped is how many entries came before entries[0]; always a whole number of chunks.
	Dropped uint64          `json:"dropped"`
	Counts  map[Kind]uint64 `json:"counts"`
	// Folded is the part of the counts that came by CountFolded.
	Folded uint64 `json:"folded,omitempty"`
}

// Add counts and keeps r.
func (l *List) Add(r Reject) {
	l.Keep(r)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.count(r.Kind, 1)
}

// CountFolded counts rejects that a fold found. Its output tells the cloud of them, so Total leaves them out.
func (l *List) CountFolded(kind Kind, n uint64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.count(kind, n)
	l.tally.Folded += n
}

func (l *List) count(kind Kind, n uint64) {
	if l.tally.Counts == nil {
		l.tally.Counts = map[Kind]uint64{}
	}
	l.tally.Counts[kind] += n
}

// Keep keeps r, which was counted elsewhere.
func (l *List) Keep(r Reject) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.entries) == MaxEntries {
		l.entries = l.entries[chunkEntries:]
		l.tally.Dropped += chunkEntries
	}
	l.entries = append(l.entries, r.Bounded())
}

// Entries returns what is kept, oldest first.
func (l *List) Entries() []Reject {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return slices.Clone(l.entries)
}

// Counts returns how many of each kind there have ever been.
func (l *List) Counts() map[Kind]uint64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return maps.Clone(l.tally.Counts)
}

// Total returns how many were ever added.
func (l *List) Total() (total uint64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, n := range l.tally.Counts {
		total += n
	}
	return total - l.tally.Folded
}

const tallyKey = "rejects"

func (l *List) chunkKey(offset int) string {
	return fmt.Sprintf("rejects/%d", (l.tally.Dropped+uint64(offset))/chunkEntries)
}

// Save adds the whole list to a snapshot.
func (l *List) Save(into statecodec.Snapshot) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	into.Put(tallyKey, l.tally)
	for i := 0; i < len(l.entries); i += chunkEntries {
		into.Put(l.chunkKey(i), l.entries[i:min(i+chunkEntries, len(l.entries))])
	}
}

// Load replaces the list with the one in a snapshot.
func (l *List) Load(from statecodec.Snapshot) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.entries, l.tally = nil, tally{}
	if err := from.Get(tallyKey, &l.tally); err != nil {
		return err
	}
	for i := 0; from[l.chunkKey(i)] != nil; i += chunkEntries {
		var chunk []Reject
		if err := from.Get(l.chunkKey(i), &chunk); err != nil {
			return err
		}
		l.entries = append(l.entries, chunk...)
	}
	return nil
}

var text = column.Type{Kind: column.String}

// Columns are those of Table.
var Columns = []column.Field{
	{Name: "rejected_at", Type: column.Type{Kind: column.Timestamp, Precision: 3}},
	{Name: "gateway", Type: text}, {Name: "kind", Type: text}, {Name: "source", Type: text},
	{Name: "reason", Type: text}, {Name: "topic", Type: text}, {Name: "payload", Type: text},
}

// Table returns entries as rows.
func Table(entries []Reject) *column.Batch {
	b := column.NewBatch(Columns)
	for _, r := range entries {
		b.Columns[0].AppendInt(r.Time.UnixMilli() * 1000)
		for i, value := range []string{r.Gateway, string(r.Kind), r.Source, r.Reason, r.Topic, r.Payload} {
			b.Columns[i+1].AppendString(value)
		}
	}
	b.Len = len(entries)
	return b
}
