package cloud

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"

	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/lookup/fetch"
	"github.com/blinklist/blinklist/internal/monitor"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
)

var lookupColumns = []column.Field{
	{Name: "job", Type: textType}, {Name: "name", Type: textType}, {Name: "cache", Type: textType}, {Name: "read_at", Type: timeType},
	{Name: "changed_at", Type: timeType}, {Name: "synced_rows", Type: countType}, {Name: "synced_bytes", Type: countType},
	{Name: "waiting_keys", Type: countType}, {Name: "hits", Type: countType}, {Name: "misses", Type: countType}, {Name: "requests", Type: countType},
	{Name: "skipped", Type: countType}, {Name: "last_skipped", Type: textType}, {Name: "problem", Type: textType},
}

// lookupStatuses is how this node's reading of each lookup goes.
type lookupStatuses struct {
	mutex sync.Mutex
	all   []*lookupStatus
}

// lookupStatus changes under the mutex of its list.
type lookupStatus struct {
	list   *lookupStatuses
	log    *slog.Logger
	job    string
	lookup *plan.Lookup

	client               *fetch.Client // nil for a whole table
	readAt, skipped      int64
	lastSkipped, problem string
}

func (l *lookupStatuses) add(job string, lookup *plan.Lookup, log *slog.Logger) *lookupStatus {
	s := &lookupStatus{list: l, log: log.With("table", job+"."+lookup.Table.Name), job: job, lookup: lookup}
	s.update(func() { l.all = append(l.all, s) })
	return s
}

func (l *lookupStatuses) remove(s *lookupStatus) {
	s.update(func() { l.all = slices.DeleteFunc(l.all, func(other *lookupStatus) bool { return other == s }) })
}

func (l *lookupStatuses) copies() (copies []lookupStatus) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, s := range l.all {
		copies = append(copies, *s)
	}
	slices.SortStableFunc(copies, func(a, b lookupStatus) int {
		return cmp.Or(cmp.Compare(a.job, b.job), cmp.Compare(a.lookup.Table.Name, b.lookup.Table.Name))
	})
	return copies
}

func (s *lookupStatus) update(change func()) {
	s.list.mutex.Lock()
	defer s.list.mutex.Unlock()
	change()
}

func (s *lookupStatus) skip(where, reason string) {
	s.update(func() { s.skipped, s.lastSkipped = s.skipped+1, rejects.Text(where+": "+reason) })
}

// report takes in the outcome of a reading, and logs when the table starts or stops failing.
func (s *lookupStatus) report(err error, now int64) {
	var failed bool
	s.update(func() {
		if failed, s.problem = s.problem != "", spellProblem(err); err == nil {
			s.readAt = now
		}
	})
	if err != nil && !failed {
		s.log.Error("a lookup table can't be read; no row is lost, and `_lookups` shows how it goes on", "error", err)
	} else if err == nil && failed {
		s.log.Info("a lookup table can be read again")
	}
}

func (c *Cloud) lookupRows(state *worker.State) *column.Batch {
	b := column.NewBatch(lookupColumns)
	for _, s := range c.lookups.copies() {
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
		appendText(b.Columns[13], s.problem)
		b.Len++
	}
	return b
}

func (c *Cloud) collectLookups(m monitor.Metrics) {
	failing := slices.DeleteFunc(c.lookups.copies(), func(s lookupStatus) bool { return s.problem == "" })
	m.Gauge("blinklist_cloud_lookups_with_problems", "Lookups for which `_lookups` shows a problem.", float64(len(failing)))
}
