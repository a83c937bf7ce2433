package plan_test

import "testing"

func TestGatewaysShipPartials(t *testing.T) {
	const sessions = "SESSION(TABLE air PARTITION BY site, DESCRIPTOR(ts), INTERVAL '3' HOUR)"
	for query, want := range map[string]string{
		"SELECT SUM(pm25) FROM TUMBLE(TABLE air, DESCRIPTOR(ts), INTERVAL '1' HOUR) GROUP BY window_start, site, CUBE (wd, station)": "[[true] true]",
		"SELECT MAX(pm25) FROM " + sessions + " WHERE level > 1 GROUP BY site, window_start":                                         "[[true] true]",
		"SELECT MAX(pm25) FROM air WHERE wd = 'N' GROUP BY UPPER(station), SESSION(ts, INTERVAL '5' SECOND)":                         "[[true] true]",
		"SELECT MAX(pm25) FROM " + sessions + " GROUP BY site, wd, window_start":                                                     "[[true] true]",
		"SELECT MAX(pm25) FROM " + sessions + " GROUP BY window_start":                                                               "[[false] false]",
		"SELECT MAX(pm25) FROM CALENDAR(TABLE air, DESCRIPTOR(ts), 'MONTH', site) GROUP BY site, window_start":                       "[[true] true]",
		"SELECT wd FROM air WHERE station IN (SELECT station FROM air WHERE pm25 > 9)":                                               "[[false true] false]",
		"SELECT wd FROM air EXCEPT ALL SELECT station FROM air":                                                                      "[[true true] false]",
	} {
		q := compile(t, tables+"CREATE MATERIALIZED VIEW v AS "+query).Queries[0]
		var partials []bool
		for _, part := range q.Parts() {
			if partials = append(partials, part.Aggregates); !part.Aggregates {
				continue
			}
			for _, state := range part.Input.Grouping.States {
				if state.Grows {
					t.Errorf("%s ships every value of %s", query, state.Text)
				}
			}
		}
		t.Run(query, func(t *testing.T) { expect(t, []any{partials, q.Dated()}, want) })
	}
}
