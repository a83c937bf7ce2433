package cloud

import (
	"cmp"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/history"
)

var (
	requestColumns = []column.Field{
		{Name: "number", Type: countType}, {Name: "gateway", Type: textType}, {Name: "source", Type: textType},
		{Name: "from_time", Type: timeType}, {Name: "to_time", Type: timeType}, {Name: "state", Type: textType},
		{Name: "messages", Type: countType}, {Name: "expires_at", Type: timeType}, {Name: "lacks", Type: textsType},
	}
	backfillColumns = []column.Field{
		{Name: "name", Type: textType}, {Name: "gateway", Type: textType}, {Name: "state", Type: textType},
		{Name: "segments", Type: countType}, {Name: "lacks", Type: textsType}, {Name: "from_time", Type: timeType},
	}
)

func requestRows(state *worker.State) *column.Batch {
	b := column.NewBatch(requestColumns)
	for _, r := range state.Requests {
		gateway, table := r.Source()
		b.Columns[0].AppendInt(int64(r.Number))
		b.Columns[1].AppendString(gateway)
		b.Columns[2].AppendString(table)
		appendTime(b.Columns[3], r.Fetch.From)
		appendTime(b.Columns[4], r.Fetch.To)
		b.Columns[5].AppendString(r.State())
		b.Columns[6].AppendInt(r.Messages)
		appendTime(b.Columns[7], r.ExpiresAt())
		appendTexts(b.Columns[8], r.Lacking())
		b.Len++
	}
	return b
}

func backfillRows(state *worker.State) *column.Batch {
	b := column.NewBatch(backfillColumns)
	for _, v := range slices.SortedFunc(maps.Values(state.Reported()), func(a, b *view.View) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Query.Name, b.Query.Name))
	}) {
		for _, backfill := range v.Backfills() {
			stage := "queued"
			switch {
			case backfill.Stopped:
				stage = "stopped"
			case backfill.Done:
				stage = "done"
			case backfill.Segments > 0:
				stage = "running"
			}
			b.Columns[0].AppendString(v.Name)
			b.Columns[1].AppendString(backfill.Gateway)
			b.Columns[2].AppendString(stage)
			b.Columns[3].AppendInt(int64(backfill.Segments))
			appendTexts(b.Columns[4], history.Range{From: backfill.From, To: backfill.To}.Lacking(backfill.Lacks, 0))
			appendTime(b.Columns[5], max(backfill.From, 0))
			b.Len++
		}
	}
	return b
}
