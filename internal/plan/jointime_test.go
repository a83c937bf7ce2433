package plan_test

import (
	"testing"

	"github.com/blinklist/blinklist/internal/plan"
)

// As an interval join, one by a session's start would never show a row with no match.
func TestASessionsStartBoundsNoInterval(t *testing.T) {
	for bound, isInterval := range map[string]bool{"window_start": false, "window_end": true} {
		q := compile(t, tables+`CREATE MATERIALIZED VIEW v AS SELECT a.pm25, s.n FROM air a LEFT JOIN (
			SELECT `+bound+` AS edge, COUNT(*) AS n FROM SESSION(TABLE air, DESCRIPTOR(ts), INTERVAL '1' HOUR) GROUP BY window_start, window_end
		) s ON a.ts BETWEEN s.edge AND s.edge + INTERVAL '1' MINUTE`).Queries[0]
		if q.Dated() != isInterval || (q.Changes() == plan.Revises) != isInterval || (q.Unbounded == nil) != isInterval {
			t.Errorf("by %s: dated is %t, changes are %d, and the warnings %q", bound, q.Dated(), q.Changes(), q.Unbounded)
		}
	}
}
