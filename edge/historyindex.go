package edge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/history"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// stretchesPerDisk is about the index's size when history fills the disk budget.
	stretchesPerDisk = 512
	stretchPrefix    = "history/"
	// A few spans keep a device with a wrong clock from making every stretch cover years.
	spansPerStretch = 4
)

// stretch indexes the journal records First <= n < Next. It ends at a checkpoint, so its last
// record holds the tables' states. Records in no stretch have to be read.
type stretch struct {
	First uint64 `json:"first"`
	Next  uint64 `json:"next"`
	Bytes int64  `json:"bytes"`
	// Tables holds those that have messages in it.
	Tables map[uint64]messageTimes `json:"tables,omitempty"`
}

func (s stretch) key() string { return fmt.Sprintf("%s%x", stretchPrefix, s.First) }

// messageTimes covers the event times and the arrival times of some messages of one table.
type messageTimes struct {
	// Definition is that by which they were decoded.
	Definition uint64 `json:"definition"`
	// Unknown says that some were not decoded, or not all alike.
	Unknown bool           `json:"unknown,omitempty"`
	Spans   []offload.Span `json:"spans,omitempty"`
	// SinceBoot covers the arrivals that were dated by the gateway's own clock, all in one Boot.
	Boot      uint64       `json:"boot,omitempty"`
	SinceBoot offload.Span `json:"since_boot,omitzero"`
}

func (m *messageTimes) empty() bool { return len(m.Spans) == 0 }

// noteArrival takes in an entry with messages, which are decoded in full or not.
func (m *messageTimes) noteArrival(e *entry, decoded bool) {
	if len(e.messages) == 0 {
		return
	}
	m.Unknown = m.Unknown || !decoded
	if m.add(offload.Span{First: e.now.Time, Last: e.now.Time}); !e.now.Trusted {
		m.addUndated(e.boot, offload.Span{First: e.sinceBoot.Microseconds(), Last: e.sinceBoot.Microseconds()})
	}
}

func (m *messageTimes) noteRows(times *column.Vector) {
	for row, at := range times.Ints {
		if !times.Nulls[row] {
			m.add(offload.Span{First: at, Last: at})
		}
	}
}

func joinSpans(a, b offload.Span) offload.Span {
	return offload.Span{First: min(a.First, b.First), Last: max(a.Last, b.Last)}
}

// add widens the nearest span, unless that is far away and there is room for another.
func (m *messageTimes) add(span offload.Span) {
	nearest, distance := 0, int64(2*history.Forever)
	for i, s := range m.Spans {
		if d := max(s.First-span.Last, span.First-s.Last); d < distance {
			nearest, distance = i, d
		}
	}
	if distance > watermark.FarFuture && len(m.Spans) < spansPerStretch {
		m.Spans = append(m.Spans, span)
	} else {
		m.Spans[nearest] = joinSpans(m.Spans[nearest], span)
	}
}

func (m *messageTimes) addUndated(boot uint64, sinceBoot offload.Span) {
	if m.Boot == 0 {
		m.Boot, m.SinceBoot = boot, sinceBoot
	}
	m.Unknown, m.SinceBoot = m.Unknown || m.Boot != boot, joinSpans(m.SinceBoot, sinceBoot)
}

// with returns both together, and changes neither.
func (m messageTimes) with(other messageTimes) messageTimes {
	if m.empty() {
		return other
	}
	m.Unknown, m.Spans = m.Unknown || other.Unknown || m.Definition != other.Definition, slices.Clone(m.Spans)
	for _, span := range other.Spans {
		m.add(span)
	}
	if other.Boot != 0 {
		m.addUndated(other.Boot, other.SinceBoot)
	}
	return m
}

// mayTouch reports whether any of the messages can be in a range, as they would be read now.
func (m messageTimes) mayTouch(within history.Range, source *historySource, boots []offload.Boot) bool {
	if m.empty() {
		return false
	}
	if m.Unknown || m.Definition != source.definition || offload.Spans(m.Spans).Touch(within.From, within.To) {
		return true
	}
	i := slices.IndexFunc(boots, func(b offload.Boot) bool { return b.ID == m.Boot })
	if i < 0 {
		return false
	}
	corrected := offload.Span{First: boots[i].At + m.SinceBoot.First, Last: boots[i].At + m.SinceBoot.Last}
	table := source.endpoint.Table
	return corrected.Touches(within.From, within.To) || timeMayFollowArrival(table) && !table.ArrivalTimed
}

func timeMayFollowArrival(t *plan.Table) bool {
	return t.EventTime >= 0 && t.FollowsArrival(t.Values[t.EventTime])
}

// definition changes with the event time, and with any column that can decide whether a message gives a row.
func (t *table) definition() uint64 {
	if !t.timed() {
		return 0
	}
	text := fmt.Sprint(t.timing)
	for _, field := range t.endpoint.Table.Payload {
		text += fmt.Sprintf(" %q %s", field.Name, field.Type)
	}
	return xxhash.Sum64String(text)
}

// extendIndex returns the index with the records since the last checkpoint, and without those that are gone.
func (l *loop) extendIndex(index []stretch, next uint64) []stretch {
	first := l.journal.First()
	index = slices.DeleteFunc(slices.Clone(index), func(s stretch) bool { return s.Next <= first })
	open := stretch{First: l.savedThrough, Tables: map[uint64]messageTimes{}}
	seenAll := l.archive.indexing && !l.unplanned
	if last := len(index) - 1; seenAll && last >= 0 && index[last].Next == open.First && index[last].Bytes < int64(l.disk())/stretchesPerDisk {
		open.First, open.Bytes = index[last].First, index[last].Bytes
		maps.Copy(open.Tables, index[last].Tables)
		index = index[:last]
	}
	for _, t := range l.task.tables {
		if t.unindexed.Definition = t.definition(); !t.unindexed.empty() {
			open.Tables[t.id] = open.Tables[t.id].with(t.unindexed)
		}
		t.unindexed = messageTimes{}
	}
	if open.Next, open.Bytes = next, open.Bytes+l.unsavedDiskBytes; seenAll && open.First < open.Next {
		index = append(index, open)
	}
	return index
}

// loadIndex leaves out what it can't read, which only costs time.
func loadIndex(state statecodec.Snapshot) (index []stretch) {
	for key := range state {
		if s := (stretch{}); strings.HasPrefix(key, stretchPrefix) && state.Get(key, &s) == nil {
			index = append(index, s)
		}
	}
	slices.SortFunc(index, func(a, b stretch) int { return cmp.Compare(a.First, b.First) })
	return index
}
