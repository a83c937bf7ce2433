package cloud

import (
	"cmp"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/monitor"
)

var (
	sourceColumns = []column.Field{
		{Name: "job", Type: textType}, {Name: "name", Type: textType}, {Name: "connector", Type: textType}, {Name: "state", Type: textType},
		{Name: "messages", Type: countType}, {Name: "rejects", Type: countType},
		{Name: "read_at", Type: timeType}, {Name: "drained_at", Type: timeType}, {Name: "problem", Type: textType},
	}
	sourceNews = news{"a source can't be read; its windows wait, and `_sources` shows how it goes on", "a source can be read again"}
)

type sourceFacts struct{ subscribed bool }

func (t *viewTask) sourceRows(state *worker.State) *column.Batch {
	b := column.NewBatch(sourceColumns)
	for _, source := range slices.SortedFunc(maps.Values(state.Sources), func(a, b *worker.Source) int {
		return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Table, b.Table), cmp.Compare(a.ID, b.ID))
	}) {
		s, life := t.sources.get(source.ID), "connecting"
		if source.Removed {
			life = "removing"
		} else if s.facts.subscribed {
			life = "reading"
		}
		for i, text := range []string{source.Job, source.Table, source.Connector, life} {
			b.Columns[i].AppendString(text)
		}
		b.Columns[4].AppendInt(int64(source.Messages))
		b.Columns[5].AppendInt(int64(source.Rejected))
		appendTime(b.Columns[6], source.ReadAt)
		appendTime(b.Columns[7], source.Delivered)
		appendText(b.Columns[8], s.problem)
		b.Len++
	}
	return b
}

func (t *viewTask) collectSources(m monitor.Metrics) {
	read := map[string]worker.Source{}
	t.worker.Read(func(state *worker.State) {
		for _, source := range state.Sources {
			if !source.Removed {
				read[source.Job+"."+source.Table] = *source
			}
		}
	})
	m.Gauge("blinklist_cloud_sources_with_problems", "Sources for which `_sources` shows a problem.", t.sources.countProblems())
	for name, source := range read {
		m.Counter("blinklist_cloud_source_messages_total", "Messages that the cloud has read from a source.", float64(source.Messages), "source", name)
		m.Counter("blinklist_cloud_source_rejects_total", "Rejects among a source's messages.", float64(source.Rejected), "source", name)
		m.Gauge("blinklist_cloud_source_drained_timestamp_seconds", "The time by which all that a source had has been read.", float64(source.Delivered)/1e6, "source", name)
	}
}
