package dataflow_test

import (
	"testing"

	"github.com/blinklist/blinklist/internal/operator"
)

// A row that WHERE leaves out holds its session together, but nothing else is worked out for it.
func TestWhereGuardsASessionsKeysAndArguments(t *testing.T) {
	for _, text := range []string{
		"SELECT COUNT(*) FROM s WHERE v <> 0 GROUP BY k, 12 / v, window_start",
		"SELECT SUM(12 / v) FROM s WHERE v <> 0 GROUP BY k, v, window_start",
	} {
		job, query := compile(t, oneKey+text)
		feed := query.Graph.Feeds[0]
		fail := func(_ int, reason string) { t.Errorf("%s: %s", text, reason) }
		row := parseRow(t, job.Tables[0], []string{"a", "00:10", "0"})
		operator.NewPartial(feed).Push(operator.NewScan(feed.Source).Rows(row.batch, fail), fail)
	}
}
