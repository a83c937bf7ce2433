package view

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/json"
	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// A pane's size has a limit, which a backlog that drains within a minute must not meet.
func TestRowsThatComeAtOnceFillManyPanes(t *testing.T) {
	const text = `CREATE TABLE t (note STRING) WITH ('connector' = 'mqtt', 'format' = 'json');
CREATE MATERIALIZED VIEW notes AS SELECT note FROM t`
	set := connectors.Set{Connectors: []connectors.Connector{{Name: "mqtt", Source: &connectors.SourceSpec{}}}, Formats: []connectors.Format{json.Format()}}
	job, err := chain.Compile(set, offload.Job{ID: 1, Name: "job", Text: text, Queries: map[string]offload.QueryID{"notes": 1}})
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2024, 3, 10, 10, 0, 30, 0, time.UTC).UnixMicro()
	v, stored := New(1, job.Job.Job, job.Views[1]), statecodec.Snapshot{}
	v.Join(1, ingest.Gateway{Name: "north"}, now)

	var want []string
	for i := range 40 {
		want = append(want, fmt.Sprintf("%02d", i))
		rows := column.NewBatch(v.Query.Shipped)
		rows.Columns[0].AppendString(want[i] + strings.Repeat("x", 1<<20))
		rows.Len = 1
		if _, err := v.Merge(1, offload.Bulk, offload.Part{Cut: offload.Partials, Rows: rows.Encode()}, now); err != nil {
			t.Fatal(err)
		}
		v.Save(keyed.Into(stored), false)
		v = New(1, job.Job.Job, job.Views[1])
		for key, value := range stored {
			if err := v.Restore(strings.TrimPrefix(key, Prefix(1)), value); err != nil {
				t.Fatal(err)
			}
		}
		v.Restored()
	}
	panes := v.scopes["all"].panes
	for i, p := range panes {
		if size := p.state.Size(); size > 2*arrivalPaneBytes || size < arrivalPaneBytes && i < len(panes)-1 {
			t.Errorf("pane %d of %d holds %d bytes", i, len(panes), size)
		}
	}

	expect := func(at int64, want []string) {
		t.Helper()
		var got []string
		v.Tick(at)
		v.Scan(Scanning{Names: true}, func(rows *column.Batch) bool {
			for row := range rows.Len {
				got = append(got, string(rows.Columns[0].Bytes(row)[:2]))
			}
			return true
		})
		if !slices.Equal(got, want) {
			t.Errorf("got the rows %v, want %v", got, want)
		}
	}
	expect(now+v.Settings.ViewTTL.Microseconds(), want)
	expect(now+v.Settings.ViewTTL.Microseconds()+arrivalPane, nil)
}
