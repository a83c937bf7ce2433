package cloud

import (
	"cmp"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/outflow"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/monitor"
)

var sinkColumns = []column.Field{
	{Name: "job", Type: textType}, {Name: "name", Type: textType}, {Name: "connector", Type: textType}, {Name: "state", Type: textType},
	{Name: "waiting_rows", Type: countType}, {Name: "delivered_rows", Type: countType}, {Name: "refused_rows", Type: countType},
	{Name: "delivered_at", Type: timeType}, {Name: "problem", Type: textType},
}

var sinkNews = news{"a sink can't be written to; its rows wait, and `_sinks` shows how it goes on", "a sink can be written to again"}

func waitingRows(q *outflow.Queue, p outflow.Progress) uint64 { return q.Rows - min(p.Rows, q.Rows) }

func (t *viewTask) sinkRows(state *worker.State) *column.Batch {
	b := column.NewBatch(sinkColumns)
	for _, q := range slices.SortedFunc(maps.Values(state.Sinks), func(a, b *outflow.Queue) int {
		return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Deadline, b.Deadline))
	}) {
		s, life := t.sinks.get(uint64(q.ID)), "running"
		if q.Deadline != 0 {
			life = "draining"
		}
		for i, text := range []string{q.Job, q.Name, q.Query.Sink.Options["connector"], life} {
			b.Columns[i].AppendString(text)
		}
		for i, n := range []uint64{waitingRows(q, s.facts) + uint64(q.Unsealed()), s.facts.Rows - s.facts.Refused, s.facts.Refused} {
			b.Columns[4+i].AppendInt(int64(n))
		}
		appendTime(b.Columns[7], s.facts.At)
		appendText(b.Columns[8], s.problem)
		b.Len++
	}
	addReplySinks(b, state)
	return b
}

func collectSinks(m monitor.Metrics, tasks []*viewTask) {
	waiting, troubled := map[string]uint64{}, 0.0
	for _, t := range tasks {
		troubled += t.sinks.countProblems()
		t.worker.Read(func(state *worker.State) {
			for _, q := range state.Sinks {
				waiting[q.Job+"."+q.Name] += waitingRows(q, t.sinks.get(uint64(q.ID)).facts)
			}
			for _, post := range state.Replies {
				waiting[post.Job+"."+post.Name] += uint64(post.Waiting())
			}
		})
	}
	m.Gauge("blinklist_cloud_sinks_with_problems", "Sinks for which `_sinks` shows a problem.", troubled)
	for name, rows := range waiting {
		m.Gauge("blinklist_cloud_sink_waiting_rows", "Rows that a sink has yet to take.", float64(rows), "sink", name)
	}
}
