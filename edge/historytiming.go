package edge

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/edge/internal/filelog"
	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/internal/wiring"
)

// seedFiles bounds the journal that is read for a watermark, as the sources wait meanwhile.
const seedFiles = 4

// timingOf changes when a table's event time is defined anew, and is zero if it has none.
func (g *Gateway) timingOf(source wiring.Endpoint) uint64 {
	table := source.Table
	if table.EventTime < 0 {
		return 0
	}
	options, _ := source.FormatOptions(g.guard.LookupEnv) // its reader reports any error
	format, value := table.Options["format"], table.Values[table.EventTime]
	text := fmt.Sprint(format, options, value.ID())
	for i, field := range table.Payload {
		if format == "csv" && value.Reads(i) { // the columns before it decide which field it is
			text += fmt.Sprintf(" %q", field.Name)
		}
	}
	return xxhash.Sum64String(text)
}

// believableThrough bounds the believable rows that have come so far, however their time is defined.
// The gateway's own clock may be behind a time that has been seen.
func believableThrough(now watermark.Now, seen int64) int64 {
	if now.Trusted {
		return now.Time + watermark.FarFuture
	}
	return max(now.Time, seen) + watermark.FarFuture
}

// retime forgets what an earlier event time said of the table's rows: by the present one they may
// be newer, or the next ones older.
func (t *table) retime(now watermark.Now) {
	if through := t.consumedThrough(); t.Timing != t.timing && through != watermark.None {
		t.RetimedThrough = believableThrough(now, max(through, t.LastHeard, t.KnownAt))
		futureRows := t.Time.FutureRows
		t.Time = watermark.New()
		t.Time.FutureRows = futureRows
	}
	t.Timing = t.timing
}

// inherited bounds, for a table that is new, the rows of those that its job no longer has.
func (t *table) inherited(consumed map[uint64]consumedTime, tables []*table, now watermark.Now) int64 {
	through := int64(watermark.None)
	if _, known := consumed[t.id]; known {
		return through
	}
	for id, old := range consumed {
		switch {
		case old.Through == watermark.None || slices.ContainsFunc(tables, func(kept *table) bool { return kept.id == id }):
		case old.Timing == t.timing:
			through = max(through, old.Through)
		default:
			through = max(through, believableThrough(now, old.Through))
		}
	}
	return through
}

// seedWatermarks shows each retimed table its last messages again, so that its windows complete
// even if no more come. Like the raw cut's sample, that gives a watermark which is never ahead of
// the one that the table would have had. A checkpoint must follow, as no replay repeats it.
func (l *loop) seedWatermarks() {
	for _, t := range l.task.tables {
		if !t.timed() || t.RetimedThrough == watermark.None {
			continue
		}
		files := slices.DeleteFunc(l.journal.Extents(), func(file filelog.Extent) bool { return l.indexedWithout(t, file) })
		for _, file := range slices.Backward(files[max(0, len(files)-seedFiles):]) {
			if t.Time.Believed.Newest == watermark.None {
				l.seedFrom(t, file)
			}
		}
	}
}

// indexedWithout reports whether the index shows that a file has no message of a table.
func (l *loop) indexedWithout(t *table, file filelog.Extent) bool {
	_, index := l.archive.view()
	next := file.First
	for _, s := range index {
		if times := s.Tables[t.id]; s.First <= next && next < s.Next && times.empty() {
			next = s.Next
		}
	}
	return next >= file.Next
}

// seedFrom passes over what it can't read or date; the next live row does as well.
func (l *loop) seedFrom(t *table, file filelog.Extent) {
	// The table's own reader would count rejects again, and take the rows for repeats.
	reader, err := ingest.NewReader(t.endpoint, l.guard.LookupEnv, l.origin(), func(int, rejects.Reject) {})
	if err != nil {
		return
	}
	boots, futureRows := l.clock.datedBoots(), t.Time.FutureRows
	for records := l.journal.Reader(file.First); ; {
		record, more, err := records.Next()
		if err != nil || !more || record.Number >= file.Next {
			break
		}
		_ = readEntries(record.Data, func(e *entry) {
			e.now = chain.Correct(e.arrival(), boots)
			sawTime := false
			for i := len(e.messages) - 1; i >= 0 && e.subject == t.id && e.now.Trusted && !sawTime; i-- {
				reader.Read(e.messages[i:i+1], e.now.Time, func(rows *column.Batch) { sawTime = t.observe(rows, e) })
			}
		})
	}
	t.Time.FutureRows = futureRows
}
