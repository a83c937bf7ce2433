package plan_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/plan"
)

const (
	tables = `
CREATE TABLE air (
  station STRING, ts TIMESTAMP(3), gateway STRING METADATA, wd STRING, pm25 DOUBLE, scan ROW<depot STRING, gate INT>,
  site STRING METADATA FROM 'label.site' VIRTUAL, arrived TIMESTAMP_LTZ(3) METADATA FROM 'arrival_time',
  place AS site, level AS pm25 / 10,
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'air/+', 'format' = 'json');
CREATE TABLE alarms (site STRING, at TIMESTAMP(0), value DECIMAL(5, 1)) WITH ('connector' = 'mqtt');
`
	hourly = `
CREATE MATERIALIZED VIEW hourly AS SELECT station, window_start, AVG(level) AS mean
FROM TABLE(HOP(TABLE air, DESCRIPTOR(ts), INTERVAL '15' MINUTE, INTERVAL '1' HOUR))
WHERE wd IN ('N', 'NW') GROUP BY station, window_start, window_end HAVING COUNT(*) > 2;
`
)

func compile(t *testing.T, text string) *plan.Job {
	t.Helper()
	job, err := plan.Compile("job.sql", text)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func TestTable(t *testing.T) {
	air := compile(t, tables).Tables[0]
	expect(t, air.Payload, "[{station STRING} {ts TIMESTAMP(3)} {wd STRING} {pm25 DOUBLE} {scan ROW<depot STRING, gate INT>}]")
	expect(t, air.Metadata, "[{gateway STRING} {label.site STRING} {timestamp TIMESTAMP(3)}]")
	expect(t, air.Columns[6:], "[{site STRING} {arrived TIMESTAMP(3)} {place STRING} {level DOUBLE}]")
	expect(t, []any{air.EventTime, air.WatermarkDelay, air.Options["url"]}, "[1 1m0s ${MQTT_URL}]")
}

func TestCommonWordsAreNames(t *testing.T) {
	const words = "temp value time timestamp date day year count level interval row array end start offset key table user watermark primary left"
	for word := range strings.FieldsSeq(words) {
		job := compile(t, strings.ReplaceAll(`CREATE TABLE t (? INT, r ROW<? INT>);
			SELECT ?, MAX(? - r.?) AS n FROM t WHERE ? > 0 GROUP BY ? ORDER BY ?`, "?", word))
		expect(t, job.Queries[0].Tail.Columns, "[{"+word+" INT} {n INT}]")
	}
}

func TestQueries(t *testing.T) {
	job := compile(t, tables+`
		EXECUTE STATEMENT SET BEGIN
		  INSERT INTO alarms SELECT site, ts, pm25 FROM air;
		  INSERT INTO alarms (value) SELECT COUNT(*) FROM air;
		END;`+hourly+`SELECT station, station, mean + 1 FROM hourly`)
	var got []string
	for _, q := range job.Queries {
		got = append(got, fmt.Sprint(q.Name, " ", q.Kind, q.Sink != nil, q.Aggregates, q.Window != nil, q.Columns))
	}
	expect(t, strings.Join(got, "\n"), `alarms 1 true false false [{site STRING} {at TIMESTAMP(0)} {value DECIMAL(5, 1)}]
alarms#2 1 true true false [{site STRING} {at TIMESTAMP(0)} {value DECIMAL(5, 1)}]
hourly 0 false true true [{station STRING} {window_start TIMESTAMP(3)} {mean DOUBLE}]
result 2 false true true [{station STRING} {station0 STRING} {EXPR$2 DOUBLE}]`)
	expect(t, job.Queries[2].Shipped, "[{station STRING} {COUNT(*).count BIGINT} {AVG(level).count BIGINT} {AVG(level).sum DOUBLE}]")
}

func TestExplain(t *testing.T) {
	gateway, cloud := compile(t, tables+hourly).Queries[0].Explain()
	expect(t, strings.Join(gateway, "\n"), `read air
keep rows where wd IN ('N', 'NW')
put rows in windows of 1 h, one every 15 min, sharing panes of 15 min
aggregate COUNT(*), AVG(level) by window, station
ship the partial results`)
	expect(t, strings.Join(cloud, "\n"), `merge the partial results of each window
keep rows where COUNT(*) > 2
select station, window_start, AVG(level) AS mean
keep the view hourly`)
}

func TestScope(t *testing.T) {
	job := compile(t, tables+`
		CREATE VIEW renamed AS SELECT gateway AS box, place, ts, UPPER(site) AS loud, station FROM air;
		CREATE MATERIALIZED VIEW v AS SELECT window_end, box, COUNT(*) AS n FROM TUMBLE(TABLE renamed, DESCRIPTOR(ts), INTERVAL '1' DAY)
		GROUP BY window_start, station, box, window_end, loud, place;
		CREATE MATERIALIZED VIEW derived AS SELECT n FROM v WHERE n > 1`)
	for _, q := range job.Queries {
		expect(t, q.Scope, "[{gateway 1} {label.site 3}]")
	}
}

func TestAFormatOptionCountsOnlyForColumnsWhoseValuesItChanges(t *testing.T) {
	fingerprint := func(column, option string) string {
		return compile(t, "CREATE TABLE t (n INT, d DATE) WITH ('connector' = 'mqtt', 'format' = 'csv'"+option+");"+
			"CREATE MATERIALIZED VIEW v AS SELECT MAX("+column+") AS most FROM t").Queries[0].Fingerprint
	}
	for option, want := range map[string]string{"field-delimiter": "", "decimal-separator": "n", "date-order": "d", "null-literal": "nd"} {
		changed := ""
		for _, column := range []string{"n", "d"} {
			if fingerprint(column, ", 'csv."+option+"' = 'x'") != fingerprint(column, "") {
				changed += column
			}
		}
		expect(t, option+": "+changed, option+": "+want)
	}
}

func TestFingerprint(t *testing.T) {
	fingerprint := func(old, changed string) string {
		if !strings.Contains(tables+hourly, old) {
			t.Fatalf("the job has no %q", old)
		}
		queries := compile(t, strings.Replace(tables+hourly, old, changed, 1)).Queries
		return queries[len(queries)-1].Fingerprint
	}
	// Its value is free to change: it is only ever compared with another of the same release.
	base := fingerprint("", "")
	for old, changed := range map[string]string{
		"AVG(level) AS":       "avg( /* of all */ `level` )\r\n",
		"station STRING,":     "unused INT, station STRING,",
		"gate INT":            "gate BIGINT",
		"wd STRING":           "wd STRING DEFAULT NULL",
		"air/+":               "air/+;roof/#",
		"${MQTT_URL}":         "tcp://elsewhere",
		"INTERVAL '1' HOUR":   "INTERVAL '60' MINUTE",
		"INTERVAL '1' MINUTE": "INTERVAL '1' DAY",
		"CREATE MAT":          "SET 'retention' = '1 d'; CREATE MATERIALIZED VIEW other AS SELECT wd FROM air; CREATE MAT",
	} {
		if fingerprint(old, changed) != base {
			t.Errorf("%q changes the fingerprint", changed)
		}
	}
	for old, changed := range map[string]string{
		"AVG(": "SUM(", "AS mean": "AS average", "'NW'": "'NE'", "> 2": "> 3", "pm25 / 10": "pm25 / 100", "pm25 DOUBLE": "pm25 FLOAT",
		"'json'": "'csv'", "'15' MINUTE": "'30' MINUTE", "HOUR))": "HOUR, INTERVAL '1' MINUTE))",
		"BY station": "BY wd, station", "station STRING": "station STRING METADATA FROM 'topic'",
		"ts TIMESTAMP(3)": "ts TIMESTAMP(3) METADATA FROM 'timestamp'",
		" DOUBLE":         " DOUBLE DEFAULT 0", " STRING": " JSON", "'format'": "'json.time-zone' = '+08:00', 'format'",
	} {
		if fingerprint(old, changed) == base {
			t.Errorf("%q doesn't change the fingerprint", changed)
		}
	}
}

func TestSettings(t *testing.T) {
	expect(t, compile(t, "").Settings, "{5s 10s 168h0m0s 2160h0m0s 0s 0s 1m0s 100000 false false}")
	expect(t, compile(t, `SET 'retention' = '100 d'; SET 'sync.interval' = '100'; SET 'max-wait' = '2h'; SET 'ledger.schedule' = 'serial';
		SET 'table.exec.source.idle-timeout' = '0'; SET 'table.exec.state.ttl' = '1 h'`).Settings, "{100ms 0s 2400h0m0s 2400h0m0s 2h0m0s 1h0m0s 1m0s 100000 true false}")
	for text, want := range map[string]time.Duration{"1 min": time.Minute, " 3 Seconds ": 3 * time.Second, "7µs": 7000, "P1DT2M": 1442 * time.Minute} {
		if got := compile(t, "SET 'max-wait' = '"+text+"'").Settings.MaxWait; got != want {
			t.Errorf("%q is %v, want %v", text, got, want)
		}
	}
}

func TestWindowArithmetic(t *testing.T) {
	for _, w := range []plan.Window{
		{Size: 5, Slide: 5, Pane: 5}, {Size: 5, Slide: 5, Offset: 2, Pane: 5},
		{Size: 12, Slide: 4, Offset: 3, Pane: 4}, {Size: 10, Slide: 4, Offset: 1, Pane: 2},
	} {
		for time := int64(-30); time <= 30; time++ {
			var holding []int64
			latest := int64(0)
			for start := w.Offset - 20*w.Slide; start <= time; start += w.Slide {
				if time < start+w.Size {
					holding = append(holding, start+w.Size)
				} else {
					latest = start + w.Size
				}
			}
			pane := w.PaneOf(time)
			got := []int64{w.FirstEnd(pane), w.LastEnd(pane), w.EndAtOrBefore(time)}
			if want := []int64{holding[0], slices.Max(holding), latest}; !slices.Equal(got, want) || pane > time || time >= pane+w.Pane {
				t.Fatalf("%+v at %d: pane %d and ends %d, want %d", w, time, pane, got, want)
			}
		}
		if w.EndAtOrBefore(math.MinInt64) != math.MinInt64 || w.EndAtOrBefore(math.MaxInt64) <= math.MaxInt64-w.Slide {
			t.Errorf("%+v wraps around", w)
		}
	}
}

func TestViewOptions(t *testing.T) {
	queries := compile(t, tables+`
		CREATE MATERIALIZED VIEW a WITH ('offload' = 'rows', 'priority' = 'true', 'backfill' = 'TRUE') AS SELECT wd FROM air;
		CREATE MATERIALIZED VIEW b AS SELECT wd FROM a;
		CREATE MATERIALIZED VIEW c WITH ('offload' = 'raw') AS SELECT wd FROM air;
		CREATE MATERIALIZED VIEW d WITH ('offload' = 'auto', 'priority' = 'false') AS SELECT wd FROM air`).Queries
	for i, want := range []string{"[rows true true]", "[ false false]", "[raw false false]", "[ false false]"} {
		q := queries[i]
		expect(t, []any{q.Pin, q.Priority, q.Backfill}, want)
		expect(t, q.Fingerprint, queries[0].Fingerprint)
	}
}

func TestWhatAQueryReads(t *testing.T) {
	for query, want := range map[string]string{
		hourly: "[[{level DOUBLE} {station STRING} {ts TIMESTAMP(3)}] false]",
		"SELECT COUNT(*) FROM air WHERE arrived > ts":  "[[] true]",
		"SELECT wd FROM (SELECT wd, arrived FROM air)": "[[{wd STRING}] false]",
	} {
		q := compile(t, tables+query).Queries[0]
		expect(t, []any{q.RowColumns, q.ReadsArrival}, want)
	}
	for time, want := range map[string]string{"ts": "[false false]", "at": "[true true]", "same": "[true true]", "either": "[false true]"} {
		q := compile(t, strings.ReplaceAll(`
			CREATE TABLE t (ts TIMESTAMP(3), at TIMESTAMP(3) METADATA FROM 'timestamp', same AS at, either AS COALESCE(ts, at), WATERMARK FOR ? AS ?);
			SELECT COUNT(*) FROM t GROUP BY TUMBLE(?, INTERVAL '1' HOUR)`, "?", time)).Queries[0]
		expect(t, []bool{q.Source.ArrivalTimed, q.ReadsArrival}, want)
	}
}
