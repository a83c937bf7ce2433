package dataflow_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/dataflow"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/plan"
)

const oneKey = `CREATE TABLE t (k STRING, ts TIMESTAMP(3), v INT, WATERMARK FOR ts AS ts);
	CREATE VIEW s AS SELECT * FROM SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), INTERVAL '1' MINUTE);`

// BenchmarkOneLongRun gives a key a row each second and flushes after every ten, with queries whose machines hold the whole run.
func BenchmarkOneLongRun(b *testing.B) {
	for _, c := range [][2]string{
		{"session", "SELECT k, window_end, COUNT(*) FROM s GROUP BY k, window_start, window_end"},
		{"further key", "SELECT k, v, window_end, COUNT(*) FROM s GROUP BY k, v, window_start, window_end"},
		{"labelled rows", "SELECT v, window_end FROM s"},
		{"lead", "SELECT LEAD(NULLIF(v, v)) IGNORE NULLS OVER (PARTITION BY k ORDER BY ts) FROM t"},
		{"pattern", "SELECT n FROM t MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES COUNT(A.v) AS n PATTERN (A+ B) DEFINE A AS v >= 0, B AS v < 0)"},
	} {
		job, err := plan.Compile("script.sql", oneKey+c[1])
		if err != nil {
			b.Fatal(err)
		}
		for _, length := range []int{2000, 8000} {
			var rows []row
			for i := range length {
				at := time.Unix(1e9+int64(i), 0).UTC()
				rows = append(rows, parseRow(b, job.Tables[0], []string{"a", at.Format(time.DateTime), fmt.Sprint(i % 5)}))
			}
			b.Run(fmt.Sprint(c[0], "/", length), func(b *testing.B) {
				for b.Loop() {
					flushOften(job.Queries[len(job.Queries)-1].Owner.Graph, rows)
				}
			})
		}
	}
}

func flushOften(p *plan.Graph, rows []row) {
	g := dataflow.New(p, dataflow.Config{Output: func(*column.Batch) {}})
	for ; len(rows) > 0; rows = rows[10:] {
		ship(p.Feeds[0], rows[:10], func(pane int64, b *column.Batch) { g.Push(0, pane, b) })
		g.Flush(keyed.Time{Mark: rows[9].time, Closed: math.MinInt64})
	}
}
