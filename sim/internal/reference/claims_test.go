package reference_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// objections keeps the errors of a trial that is meant to fail.
type objections struct {
	testing.TB
	text strings.Builder
}

func (o *objections) Errorf(format string, args ...any) { fmt.Fprintf(&o.text, format+"\n", args...) }

// The planted bug has the plan call each row complete a second too soon.
func TestAnchorsThatEndTooSoonAreCaught(t *testing.T) {
	const (
		table  = "CREATE TABLE r (device STRING, ts TIMESTAMP(3), v INT, WATERMARK FOR ts AS ts)" + connection
		tumble = "TUMBLE(TABLE r, DESCRIPTOR(ts), INTERVAL '10' SECOND)"
	)
	for _, query := range []string{
		"SELECT a.ts, b.v FROM r a JOIN r b ON a.device = b.device AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '5' SECOND",
		"SELECT ts, MAX(v) OVER (PARTITION BY device ORDER BY ts) AS most FROM r WHERE ts IS NOT NULL",
		"SELECT ts, MAX(v) OVER (PARTITION BY window_start) AS most FROM " + tumble,
		"SELECT window_start, MAX(n) AS n FROM (SELECT window_start, COUNT(*) AS n FROM " + tumble + " GROUP BY device, window_start) GROUP BY window_start",
		"SELECT window_end, COUNT(*) AS n FROM SESSION(TABLE r PARTITION BY device, DESCRIPTOR(ts), INTERVAL '2' SECOND) GROUP BY device, window_start, window_end",
		"SELECT * FROM r MATCH_RECOGNIZE (PARTITION BY device ORDER BY ts, v MEASURES MATCH_ROWTIME() AS settled PATTERN (A B) DEFINE B AS v > A.v)",
		"SELECT device, alarm_time FROM ALARM(TABLE r PARTITION BY device, DESCRIPTOR(ts), v > 500, v < 300)",
	} {
		for _, early := range []time.Duration{0, time.Second} {
			job, r, heard := newTrial(t, table+"CREATE MATERIALIZED VIEW result AS "+query), rand.New(rand.NewPCG(1, 0)), &objections{TB: t}
			for i := range job.queries[0].Graph.Anchors {
				job.queries[0].Graph.Anchors[i].After -= early.Microseconds()
			}
			job.TB = heard
			job.stream(readings(r, 60), r)
			if caught := strings.Contains(heard.text.String(), "complete too soon"); caught != (early > 0) {
				t.Errorf("%s early, %s\ngot: %s", early, query, &heard.text)
			}
		}
	}
}
