package plan_test

import "testing"

// A fingerprint names a view's stored state, and gateways and clouds of different releases must agree on it. It is a hash
// of text in which Go spells the plan's types and structs, so even a new field or a type's new name can change it.
func TestFingerprintsStayAsRecorded(t *testing.T) {
	const (
		sources = `
CREATE TABLE r (
  device STRING, ts TIMESTAMP(3), x DOUBLE, n BIGINT DEFAULT 0, tags ARRAY<STRING>, site STRING METADATA FROM 'label.site',
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'mqtt', 'topic' = 'r', 'format' = 'json', 'gateway.key' = 'device');
CREATE TABLE names (device STRING, name STRING) WITH ('connector' = 'filesystem', 'path' = 'names.csv', 'format' = 'csv');
CREATE TABLE owners (device STRING, owner STRING) WITH ('connector' = 'jdbc');
CREATE TABLE sums (device STRING, total DOUBLE, PRIMARY KEY (device) NOT ENFORCED) WITH ('connector' = 'jdbc');
CREATE TABLE hourly (window_end TIMESTAMP(3), total DOUBLE) WITH ('connector' = 'kafka');
CREATE TABLE replies (device STRING, x DOUBLE) WITH ('connector' = 'mqtt', 'gateway.column' = 'device');
CREATE VIEW hours AS SELECT * FROM TUMBLE(TABLE r, DESCRIPTOR(ts), INTERVAL '1' HOUR);
CREATE VIEW led AS SELECT ts, LEAD(x) OVER (PARTITION BY site ORDER BY ts) AS x FROM r;
`
		view  = "CREATE MATERIALIZED VIEW v AS "
		keyed = "(TABLE r PARTITION BY device, DESCRIPTOR(ts), "
	)
	for _, recorded := range [][2]string{
		{"81ba88e789337ab7", view + "SELECT UPPER(device) AS device, x * 1.5 AS x, tag FROM r CROSS JOIN UNNEST(tags) AS t (tag) WHERE n IN (1, 2)"},
		{"575436fcffc1e107", view + "SELECT site, window_end, AVG(x) AS a, COUNT(DISTINCT n) AS b, MEDIAN(x) AS c FROM hours GROUP BY site, window_end"},
		{"70b6e8b613a02632", view + "SELECT site, device, LAST_VALUE(x) AS x FROM r GROUP BY ROLLUP (site, device)"},
		{"f604b245b3e2af02", view + "SELECT window_end, SUM(x) AS x FROM CALENDAR(TABLE r, DESCRIPTOR(ts), 'DAY', site) GROUP BY window_end"},
		{"c3afcc7252115098", view + "SELECT device, SUM(x) AS x FROM SESSION" + keyed + "INTERVAL '1' MINUTE) GROUP BY device, window_end"},
		{"181a359de84a9d4a", view + "SELECT a.x FROM r a LEFT JOIN r b ON a.n = b.n AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' HOUR"},
		{"7f6c8e0da03b6008", view + "SELECT a.x FROM hours a JOIN hours b ON a.window_end = b.window_end AND a.x < b.x"},
		{"ca28827631375a65", view + "SELECT b.x FROM r a JOIN r FOR SYSTEM_TIME AS OF a.ts AS b ON a.site = b.device"},
		{"7d3760687b108e15", view + "SELECT name, owner FROM r JOIN names USING (device) JOIN owners USING (device)"},
		{"e14eca7de370b5e2", view + "SELECT x FROM r WHERE n NOT IN (SELECT n FROM r WHERE x > 0) AND x > (SELECT AVG(x) FROM r)"},
		{"29127fd0d4804e38", view + "SELECT device FROM r EXCEPT ALL SELECT site FROM r"},
		{"c5ca3e595348a260", view + "SELECT x FROM hours QUALIFY RANK() OVER (PARTITION BY window_end ORDER BY x DESC) <= 3"},
		{"da67f886f0d9a231", view + "SELECT x FROM r QUALIFY ROW_NUMBER() OVER (PARTITION BY device ORDER BY ts) <= 2"},
		{"4d0f0db0f264ea55", view + "SELECT SUM(x) OVER (PARTITION BY device ORDER BY ts ROWS 9 PRECEDING) AS x FROM r"},
		{"b74569d3a187adef", view + "SELECT * FROM r MATCH_RECOGNIZE (PARTITION BY site ORDER BY ts, n MEASURES SUM(A.x) AS x PATTERN (A+ B) DEFINE B AS x < PREV(x))"},
		{"4b556806f0bf458e", view + "SELECT alarm_state FROM ALARM" + keyed + "x > 9, x < 8)"},
		{"f578ab7eec487d1e", view + "SELECT rate FROM INCREASE" + keyed + "n, INTERVAL '1' MINUTE)"},
		{"08b078e57a6aad94", view + "SELECT window_end, LAST_VALUE(x) AS x FROM COUNT_WINDOW" + keyed + "3) GROUP BY window_end"},
		{"8aef51d5cbcc341a", "INSERT INTO sums SELECT device, SUM(x) FROM r GROUP BY device"},
		{"1b3555100f4ced20", "INSERT INTO hourly SELECT window_end, SUM(x) FROM TUMBLE(TABLE led, DESCRIPTOR(ts), INTERVAL '1' HOUR) GROUP BY window_end"},
		{"38cb2f3072964325", "INSERT INTO replies SELECT device, x FROM r"},
	} {
		if got := compile(t, sources+recorded[1]).Queries[0].Fingerprint; got != recorded[0] {
			t.Errorf("the fingerprint is %s, and was %s: %s", got, recorded[0], recorded[1])
		}
	}
}
