package reference_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/sim/internal/reference"
)

const sensors = `CREATE TABLE t (
  half AS v / 2, device STRING, ts TIMESTAMP(3), seq BIGINT, v INT, x DOUBLE, state STRING, quarter AS half / 2,
  topic STRING METADATA, arrived TIMESTAMP(0) METADATA FROM 'arrival_time' VIRTUAL, site STRING METADATA FROM 'label.site',
  WATERMARK FOR ts AS ts)` + connection

const (
	hop    = "HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '20' SECOND, INTERVAL '50' SECOND)"
	tumble = "TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE)"
)

func TestQueriesAgreeWithTheEngine(t *testing.T) {
	messages := readings(rand.New(rand.NewPCG(1, 0)), 200)
	for _, query := range []string{
		"SELECT * FROM t",
		"SELECT u.device, r.*, v + 1, u.r.b AS again FROM (SELECT t.*, CAST(ROW(v, x) AS ROW<a INT, b DOUBLE>) AS r FROM t) AS u",
		"SELECT p, q FROM (SELECT device, quarter FROM t) AS u (p, q) WHERE q > 10",
		"WITH t (d, w) AS (SELECT device, v FROM t WHERE v > 0), u AS (SELECT * FROM t WHERE w < 900) SELECT d, MAX(w) FROM u GROUP BY d",
		"SELECT v * 2 AS v, COUNT(*) AS n FROM t GROUP BY v HAVING v > 500 AND n > 0",
		"SELECT UPPER(state) AS loud, half / 100, COUNT(*) FROM t GROUP BY loud, 2",
		"SELECT COUNT(*) AS n, SUM(x) AS total FROM t GROUP BY MOD(seq, 50)",
		"SELECT 'all' AS name, COUNT(*) + 1 AS n, MAX(v) AS peak, HISTOGRAM(v, ARRAY[1]), APPROX_TOP_K(v) FROM t WHERE v > 5000",
		"SELECT v + NULL AS none, COUNT(*) AS n FROM t WHERE v > 5000",
		"SELECT 1 AS one FROM t GROUP BY () HAVING COUNT(*) > 1",
		"SELECT COUNT(*) AS n FROM t WHERE v > 5000 GROUP BY 'constant'",
		"SELECT CAST(CEIL(x / 100) AS STRING) AS zero, COUNT(*) AS n FROM t GROUP BY CEIL(x / 100)",
		"SELECT CAST(zero AS STRING) FROM (SELECT DISTINCT ARRAY[CEIL(x / 100)] AS zero FROM t)",
		"SELECT device FROM " + hop,
		"SELECT * FROM " + hop + " WHERE ts < window_start + INTERVAL '30' SECOND",
		"SELECT device, COUNT(*) AS n FROM " + hop + " GROUP BY device",
		"SELECT device, COUNT(*) AS n, AVG(x) AS mean FROM " + hop + " GROUP BY device, window_start",
		"SELECT MINUTE(window_end) AS m, COUNT(*) AS n FROM " + hop + " GROUP BY MINUTE(window_end)",
		"SELECT window_time, t.window_start, SUM(TIMESTAMPDIFF(SECOND, window_start, ts)) FROM " + hop + " WHERE SECOND(window_end) > 10 GROUP BY window_end",
		"SELECT DISTINCT window_end, state FROM " + tumble,
		"SELECT HOP_ROWTIME(ts, INTERVAL '1' MINUTE, INTERVAL '2' MINUTE), LAST_VALUE(v) FROM t GROUP BY HOP(ts, INTERVAL '1' MINUTE, INTERVAL '2' MINUTE)",
		"SELECT TUMBLE_END(ts, INTERVAL '7' SECOND, INTERVAL '-2' SECOND), COUNT(*) FROM t GROUP BY TUMBLE(ts, INTERVAL '7' SECOND, INTERVAL '-2' SECOND)",
		"SELECT window_start, FIRST_VALUE(v) FROM TUMBLE(SIZE => INTERVAL '20' SECOND * 2, TIMECOL => DESCRIPTOR(at), " +
			"DATA => (SELECT ts AS at, v FROM t), OFFSET => INTERVAL '1' HOUR) GROUP BY window_start",
		"SELECT e, mean * 2 FROM (SELECT window_end AS e, device, AVG(x) AS mean FROM " + tumble + " GROUP BY device, window_end) WHERE device <> 'd1' AND mean > 15",
	} {
		newTrial(t, sensors+"CREATE MATERIALIZED VIEW result AS "+query).agree(query, messages, true)
	}
	newTrial(t, sensors+`CREATE TABLE IF NOT EXISTS t (other INT);
		CREATE TABLE sink (level DECIMAL(4, 1), note STRING, topic STRING METADATA, at TIMESTAMP(0))`+strings.Replace(connection, "in/#", "out", 1)+`
		INSERT INTO sink (at, level) SELECT ts, x * 30 FROM t;
		INSERT INTO sink SELECT MAX(v), device, window_end FROM `+tumble+` GROUP BY device, window_end`).agree("alerts", messages, true)
}

func TestLargeSketchesAreWithinTheirErrors(t *testing.T) {
	newTrial(t, sensors+`CREATE MATERIALIZED VIEW result AS SELECT state, APPROX_COUNT_DISTINCT(seq), APPROX_TOP_K(v / 10, 5, 30),
		APPROX_PERCENTILE(x, ARRAY[0.01, 0.17, 0.99]), STDDEV(x + 1e9), REGR_INTERCEPT(x, EXTRACT(EPOCH FROM ts)) FROM t GROUP BY state`).
		agree("sketches", readings(rand.New(rand.NewPCG(2, 0)), 6000), false)
}

func TestAWindowMayEndAfterTheYear9999(t *testing.T) {
	newTrial(t, sensors+"CREATE MATERIALIZED VIEW result AS SELECT window_start, window_end FROM "+hop).
		agree("the ends of time", messagesOf(`{"ts": "9999-12-31 23:59:59"}`, `{"ts": "0001-01-01 00:00:00"}`), false)
}

func TestWhatIsLackedLeavesOnlyItsViewUnjudged(t *testing.T) {
	job, err := reference.Compile("job.sql", `CREATE TABLE t (v INT, odd AS NEWER(v))`+connection+`
		CREATE MATERIALIZED VIEW plain AS SELECT v FROM t;
		CREATE MATERIALIZED VIEW computed AS SELECT SUM(odd.part) + 1 FROM t;
		CREATE MATERIALIZED VIEW filtered AS SELECT v FROM t WHERE CAST(odd AS INT) > 1;
		CREATE MATERIALIZED VIEW twice AS SELECT MAX(n) FROM (SELECT COUNT(odd) AS n FROM t GROUP BY v);
		CREATE MATERIALIZED VIEW called AS SELECT * FROM NOVEL(TABLE t, DESCRIPTOR(v))`, offered.Formats, nil)
	if err != nil {
		t.Fatal(err)
	}
	rows := trial{TB: t}.rows(job.Tables[0], messagesOf(`{"v": 2}`))
	for i, reason := range []string{"", "NEWER", "NEWER", "NEWER", "NOVEL"} {
		v := job.Views[i]
		if !strings.Contains(v.Unjudged, reason) || (v.Unjudged == "") != (reason == "") {
			t.Errorf("%s is unjudged because %q, wanted %q", v.Name, v.Unjudged, reason)
		}
		if objections := judge(v, rows, rows, parse(t, v, `{"v": 3}`)); (len(objections) > 0) != (reason == "") {
			t.Errorf("%s has the objections %q", v.Name, objections)
		}
	}
}

func TestReadGivesTimesAndKeysAndRefusesWhatAGatewayDoes(t *testing.T) {
	job := newTrial(t, `CREATE TABLE t (id STRING, ts TIMESTAMP(3), topic STRING METADATA, WATERMARK FOR ts AS ts, PRIMARY KEY (id, ts))
		WITH ('connector' = 'mqtt', 'url' = '${UNSET}', 'topic' = 'in/#', 'format' = 'json', 'json.timestamp-unit' = '${UNIT}');
		CREATE MATERIALIZED VIEW result AS SELECT COUNT(*) FROM t`)
	if _, err := job.Tables[0].NewReader(reference.Origin{}); err == nil || !strings.Contains(err.Error(), "${UNIT}") {
		t.Errorf("an unset variable gave %v", err)
	}
	reader, err := job.Tables[0].NewReader(origins[1])
	if err != nil {
		t.Fatal(err)
	}
	rows, refused := reader.Read("in", []byte(`[{"id": "a", "ts": 1500}, {"ts": 1500.2, "id": "a"}, {"id": "b", "ts": 1500}, {"id": "a"}]`), start)
	got := fmt.Sprint(refused, rows[0].Time.UnixMilli(), rows[0].Key == rows[1].Key, rows[0].Key == rows[2].Key, rows[3].Key == "", rows[3].Time.IsZero())
	if want := "false 1500 true false true true"; got != want {
		t.Errorf("got %s, wanted %s", got, want)
	}
	many := "[" + strings.Repeat("{},", 9999) + "{}]"
	for _, c := range []struct {
		topic, payload string
		refused        bool
	}{
		{"in", `{"id": "a"`, true}, {"in", "{}" + strings.Repeat(" ", connectors.MaxPayloadBytes), true}, {"in", "[]", false},
		{strings.Repeat("t", 790), many, false}, {strings.Repeat("t", 791), many, true},
	} {
		if _, refused := reader.Read(c.topic, []byte(c.payload), start); refused != c.refused {
			t.Errorf("%.20s on a topic of %d bytes: refused is %t", c.payload, len(c.topic), refused)
		}
	}
}

func TestTopicLevelsDefaultsAndJSONColumns(t *testing.T) {
	newTrial(t, `CREATE TABLE t (a INT DEFAULT 7, r ROW<j JSON DEFAULT '[]'>, unread INT, rest JSON METADATA FROM 'payload.undeclared',
		top STRING METADATA FROM 'topic.0', tail INT METADATA FROM 'topic.-1', beyond STRING METADATA FROM 'topic.9')`+connection+
		"CREATE MATERIALIZED VIEW result AS SELECT a, r.j, rest, top, tail, beyond FROM t").
		agree("declared", messagesOf(`{"a":1,"r":{"j":"x"},"unread":1,"b":[2]}`, `{"r":{}}`, `{"a":"N"}`), false)
}

func TestACSVHeaderHoldsOnlyForItsMessage(t *testing.T) {
	newTrial(t, "CREATE TABLE t (a INT, b INT)"+strings.Replace(connection, "json", "csv", 1)+"CREATE MATERIALIZED VIEW result AS SELECT * FROM t").
		agree("csv", messagesOf("b,a\n1,2\n3,4", "5,6", "7"), false)
}

func TestPlacesNameEachWindowAndGroupOnce(t *testing.T) {
	for query, want := range map[string][]string{
		"SELECT device, COUNT(*) FROM " + hop + " GROUP BY device, window_end": {`device="d" 00:00:10`, `device="d" 00:00:30`, `device="d" 00:00:50`},
		"SELECT device, COUNT(*) FROM " + hop + " GROUP BY device":             {`device="d" 00:00:00`},
		"SELECT device FROM " + hop:                                            slices.Repeat([]string{`device="d" 00:00:00`}, 3),
		"SELECT device FROM t GROUP BY device HAVING FALSE":                    {`device="d" 00:00:00`},
		"SELECT device FROM t WHERE v > 0":                                     nil,
	} {
		job := newTrial(t, sensors+"CREATE MATERIALIZED VIEW result AS "+query)
		var got []string
		groups := map[string]bool{}
		for _, place := range job.Views[0].Places(job.rows(job.Tables[0], messagesOf(`{"device": "d", "ts": 5}`))[0]) {
			got, groups[place.Group] = append(got, place.Identity+place.WindowEnd.Format(" 15:04:05")), true
		}
		if !slices.Equal(got, want) || job.Views[0].Aggregates && len(groups) != len(want) {
			t.Errorf("%s: got %q in %d groups, wanted %q", query, got, len(groups), want)
		}
	}
}
