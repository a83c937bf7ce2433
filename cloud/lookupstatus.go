package cloud

import (
	"cmp"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/lookup/fetch"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
)

var lookupColumns = []column.Field{
	{Name: "job", Type: textType}, {Name: "name", Type: textType}, {Name: "cache", Type: textType}, {Name: "read_at", Type: timeType},
	{Name: "changed_at", Type: timeType}, {Name: "synced_rows", Type: countType}, {Name: "synced_bytes", Type: countType},
	{Name: "waiting_keys", Type: countType}, {Name: "hits", Type: countType}, {Name: "misses", Type: countType}, {Name: "requests", Type: countType},
	{Name: "skipped", Type: countType}, {Name: "last_skipped", Type: textType}, {Name: "problem", Type: textType},
}

var lookupNews = news{"a lookup table can't be read; no row is lost, and `_lookups` shows how it goes on", "a lookup table can be read again"}

type lookupFacts struct {
	job    string
	lookup *plan.Lookup

	client          *fetch.Client // nil for a whole table
	readAt, skipped int64
	lastSkipped     string
}

// lookupStatus is how this node's reading of a lookup goes.
type lookupStatus struct{ *status[lookupFacts] }

func (s lookupStatus) skip(where, reason string) {
	s.update(func(f *lookupFacts) { f.skipped, f.lastSkipped = f.skipped+1, rejects.Text(where+": "+reason) })
}

// read takes in the outcome of a reading.
func (s lookupStatus) read(err error, now int64) {
	if err == nil {
		s.update(func(f *lookupFacts) { f.readAt = now })
	}
	s.report(err)
}

func (t *viewTask) lookupRows(state *worker.State) *column.Batch {
	b, all := column.NewBatch(lookupColumns), t.lookups.copies()
	slices.SortStableFunc(all, func(a, b status[lookupFacts]) int {
		return cmp.Or(cmp.Compare(a.facts.job, b.facts.job), cmp.Compare(a.facts.lookup.Table.Name, b.facts.lookup.Table.Name))
	})
	for _, status := range all {
		s := status.facts
		table, client := state.Table(s.lookup.ID), cmp.Or(s.client, &fetch.Client{})
		for i, text := range []string{s.job, s.lookup.Table.Name, s.lookup.Cache} {
			b.Columns[i].AppendString(text)
		}
		appendTime(b.Columns[3], s.readAt)
		appendTime(b.Columns[4], table.ChangedAt)
		waiting := state.CountWaiting(s.lookup.ID)
		for i, n := range []int64{int64(table.Rows), int64(table.Size), waiting, client.Hits.Load(), client.Misses.Load(), client.Requests.Load(), s.skipped} {
			b.Columns[5+i].AppendInt(n)
		}
		appendText(b.Columns[12], s.lastSkipped)
		appendText(b.Columns[13], status.problem)
		b.Len++
	}
	return b
}
