package cloud

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/blinklist/blinklist/cloud/internal/outflow"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/monitor"
	"github.com/blinklist/blinklist/offload"
)

var sinkColumns = []column.Field{
	{Name: "job", Type: textType}, {Name: "name", Type: textType}, {Name: "connector", Type: textType}, {Name: "state", Type: textType},
	{Name: "waiting_rows", Type: countType}, {Name: "delivered_rows", Type: countType}, {Name: "refused_rows", Type: countType},
	{Name: "delivered_at", Type: timeType}, {Name: "problem", Type: textType},
}

// sinkStatuses is how this node's couriers fare.
type sinkStatuses struct {
	mutex sync.Mutex
	all   map[offload.QueryID]*sinkStatus
}

// sinkStatus changes under the mutex of its list.
type sinkStatus struct {
	list *sinkStatuses
	log  *slog.Logger
	outflow.Progress
	problem string
}

func (l *sinkStatuses) add(route outflow.Route, log *slog.Logger) *sinkStatus {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.all == nil {
		l.all = map[offload.QueryID]*sinkStatus{}
	}
	l.all[route.ID] = &sinkStatus{list: l, log: log.With("sink", route.Job+"."+route.Name)}
	return l.all[route.ID]
}

func (l *sinkStatuses) remove(id offload.QueryID) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.all, id)
}

func (l *sinkStatuses) get(id offload.QueryID) sinkStatus {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return *cmp.Or(l.all[id], &sinkStatus{})
}

func (s *sinkStatus) resume(progress outflow.Progress) {
	s.list.mutex.Lock()
	defer s.list.mutex.Unlock()
	s.Progress = progress
}

func (s *sinkStatus) tell(progress outflow.Progress, err error) {
	s.resume(progress)
	s.report(err)
}

// report logs when the sink starts or stops failing.
func (s *sinkStatus) report(err error) {
	s.list.mutex.Lock()
	failed := s.problem != ""
	s.problem = spellProblem(err)
	s.list.mutex.Unlock()
	if err != nil && !failed {
		s.log.Error("a sink can't be written to; its rows wait, and `_sinks` shows how it goes on", "error", err)
	} else if err == nil && failed {
		s.log.Info("a sink can be written to again")
	}
}

func (s sinkStatus) waiting(q *outflow.Queue) uint64 { return q.Rows - min(s.Rows, q.Rows) }

func (c *Cloud) sinkRows(state *worker.State) *column.Batch {
	b := column.NewBatch(sinkColumns)
	for _, q := range slices.SortedFunc(maps.Values(state.Sinks), func(a, b *outflow.Queue) int {
		return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Deadline, b.Deadline))
	}) {
		s, life := c.sinks.get(q.ID), "running"
		if q.Deadline != 0 {
			life = "draining"
		}
		for i, text := range []string{q.Job, q.Name, q.Query.Sink.Options["connector"], life} {
			b.Columns[i].AppendString(text)
		}
		for i, n := range []uint64{s.waiting(q) + uint64(q.Unsealed()), s.Rows - s.Refused, s.Refused} {
			b.Columns[4+i].AppendInt(int64(n))
		}
		appendTime(b.Columns[7], s.At)
		appendText(b.Columns[8], s.problem)
		b.Len++
	}
	return b
}

func (c *Cloud) collectSinks(m monitor.Metrics) {
	waiting, failing := map[string]uint64{}, 0
	c.worker.Read(func(state *worker.State) {
		for _, q := range state.Sinks {
			s := c.sinks.get(q.ID)
			if waiting[q.Job+"."+q.Name] += s.waiting(q); s.problem != "" {
				failing++
			}
		}
	})
	m.Gauge("blinklist_cloud_sinks_with_problems", "Sinks for which `_sinks` shows a problem.", float64(failing))
	for name, rows := range waiting {
		m.Gauge("blinklist_cloud_sink_waiting_rows", "Rows that a sink has yet to take.", float64(rows), "sink", name)
	}
}
