package system

import (
	"strings"
	"testing"

	"github.com/blinklist/blinklist/internal/mqtttest"
)

func TestDemo(t *testing.T) {
	contains(t, start(t, nil, "blinklist", "demo").output(), "[harbour]", "the complete windows count exactly as many")
}

func TestRunOverTheExampleFile(t *testing.T) {
	equal(t, start(t, nil, "blinklist", "run", "--format", "jsonl", "examples/file.sql").output(),
		`{"device":"boiler","window_start":"2026-01-15T10:00:00.000Z","n":2,"mean":72.5}
{"device":"kühlraum","window_start":"2026-01-15T10:00:00.000Z","n":2,"mean":-3.25}
{"device":"boiler","window_start":"2026-01-15T11:00:00.000Z","n":1,"mean":1082.25}
{"device":"kühlraum","window_start":"2026-01-15T11:00:00.000Z","n":1,"mean":-2.5}
`)
}

const fileTable = "CREATE TABLE t (v DOUBLE) WITH ('connector' = 'filesystem', 'path' = '${FILE}', 'format' = 'json');\n"

func TestRunNamesBadRecords(t *testing.T) {
	job := write(t, "job.sql", fileTable+"SELECT SUM(v) AS total, COUNT(v) AS n, COUNT(*) AS all_rows FROM t;")
	file := write(t, "in.jsonl", `{"v":1}`+"\n"+`{"v":"N"}`+"\n\n???\n"+`{"v":"3.5"}`)
	p := start(t, []string{"FILE=" + file}, "blinklist", "run", "--format", "jsonl", job)
	equal(t, p.output(), `{"total":4.5,"n":2,"all_rows":3}`+"\n")
	contains(t, p.stderr.String(), "in.jsonl:2: ", "in.jsonl:4: ", "payload 1, value 1")

	start(t, []string{"FILE=" + write(t, "in.jsonl", "a,b\n1,2\n")}, "blinklist", "run", job).fails("none of the 2 records")
	start(t, []string{"FILE=" + file + ".gone"}, "blinklist", "run", job).fails("job.sql:1:", "in.jsonl.gone")
	start(t, []string{}, "blinklist", "run", job).fails("job.sql:1:", "${FILE} is not set")
}

func TestRunPrintsEachViewWhereThereIsNoSelect(t *testing.T) {
	job := write(t, "job.sql", fileTable+"CREATE MATERIALIZED VIEW a AS SELECT v FROM t WHERE v > 1; CREATE MATERIALIZED VIEW b AS SELECT COUNT(*) AS n FROM t;")
	p := start(t, []string{"FILE=" + write(t, "in.jsonl", `[{"v":1},{"v":2}]`)}, "blinklist", "run", "--format", "jsonl", job)
	equal(t, p.output(), `{"_view":"a","v":2.0}`+"\n"+`{"_view":"b","n":2}`+"\n")
}

func TestRunStreamsFromMQTTAndLeavesNoSession(t *testing.T) {
	broker := mqtttest.Mosquitto(t, "sys_interval 1")
	job := write(t, "job.sql", `CREATE TABLE t (ts TIMESTAMP(0), WATERMARK FOR ts AS ts)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in', 'format' = 'json');
SELECT window_start, COUNT(*) AS n FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR) GROUP BY window_start, window_end;`)
	subscriptions := broker.Subscribe(t, "$SYS/broker/subscriptions/count")
	awaitSubscriptions := func(want string) {
		for message := range subscriptions {
			if string(message.Payload) == want {
				return
			}
		}
	}
	p := start(t, []string{"MQTT_URL=" + broker.URL}, "blinklist", "run", "--format", "csv", job)
	awaitSubscriptions("2")
	publish := func(times ...string) {
		for _, at := range times {
			broker.Publish(t, mqtttest.Message{Topic: "in", Payload: []byte(`{"ts":"2020-01-01 ` + at + `"}`)})
		}
	}
	printed := func() string { return strings.ReplaceAll(p.stdout.String(), "\r", "") }
	publish("10:00:00", "10:30:00", "11:00:00")
	await(t, ",2,", printed)
	publish("10:59:59")
	await(t, "revised", printed)
	p.terminate()
	equal(t, strings.ReplaceAll(printed(), `""`, ""), `window_start,n,_change
2020-01-01T10:00:00.000Z,2,
2020-01-01T10:00:00.000Z,2,retracted
2020-01-01T10:00:00.000Z,3,revised
`)
	awaitSubscriptions("1") // only this test's own

	broker.Stop()
	start(t, []string{"MQTT_URL=" + broker.URL}, "blinklist", "run", "--format", "jsonl", job).fails("table t:", "refused")
}

func TestCheck(t *testing.T) {
	contains(t, start(t, []string{}, "blinklist", "check", "examples/sensors.sql").output(),
		"job sensors is valid", "view minutes", "  gateway  ", "  cloud    ", "insert into too_hot", "${MQTT_URL} (not set here)")

	const with = "CREATE TABLE t (v INT) WITH (\n'connector' = 'mqtt', 'url' = 'tcp://b', 'password' = 'hunter2', 'format' = 'json', "
	const sink = "CREATE TABLE s (v BIGINT) WITH ('connector' = 'mqtt', 'url' = 'tcp://b', 'format' = 'json', 'topic' = 'a/out');"
	for job, words := range map[string][]string{
		with + "'topic' = 'a');\nSELECT vv FROM t;":                                   {"job.sql:3:8:", "vv", "hint:"},
		with + "'topik' = 'a');\nSELECT v FROM t;":                                    {"job.sql:2:85:", "unknown option 'topik'", "did you mean 'topic'?"},
		with + "'client-id' = 'a');\nSELECT v FROM t;":                                {"lacks the option 'topic'"},
		with + "'topic' = 'a/#/b');\nSELECT v FROM t;":                                {"option 'topic' has a wrong value"},
		with + "'topic' = 'a');":                                                      {"has no query"},
		with + "'topic' = 'a/#');" + sink + "INSERT INTO s SELECT v FROM t;":          {"would come back as rows of t"},
		with + "'topic' = 'b');" + sink + "INSERT INTO s SELECT COUNT(*) FROM t;":     {"can only append"},
		strings.Replace(with, "mqtt", "redis", 1) + "'topic' = 'a'); SELECT v FROM t": {"unknown connector 'redis'", "mqtt"},
	} {
		p := start(t, []string{}, "blinklist", "check", write(t, "job.sql", job))
		if p.fails(words...); strings.Contains(p.stderr.String(), "hunter2") {
			t.Errorf("the error shows a password: %s", p.stderr.String())
		}
	}
}

func TestRunTakesEachCut(t *testing.T) {
	file := write(t, "in.jsonl", `{"v":1}`+"\n"+`{"v":0}`+"\n"+`{"v":4}`+"\n"+`{"v":4}`+"\n"+`{"v":-1}`)
	const query = " AS SELECT COUNT(DISTINCT v) AS n, PERCENTILE(v, 0.5) AS median, SUM(4 / v) AS s FROM t WHERE v >= 0"
	// A row's line doesn't cross the link at the rows cut, which shows where it was computed.
	for _, c := range []struct{ cut, options, where string }{
		{"auto", "", "in.jsonl:2: "}, {"partials", "", "in.jsonl:2: "}, {"rows", "", "warning: t: "}, {"raw", "", "in.jsonl:2: "},
		{"partials", "WITH ('offload' = 'rows')", "warning: t: "},
	} {
		job := write(t, "job.sql", fileTable+"CREATE MATERIALIZED VIEW v "+c.options+query)
		p := start(t, []string{"FILE=" + file}, "blinklist", "run", "--offload", c.cut, "--format", "jsonl", job)
		equal(t, p.output(), `{"n":3,"median":2.5,"s":6.0}`+"\n")
		contains(t, p.stderr.String(), c.where, "division by zero")
	}
	start(t, nil, "blinklist", "run", "--offload", "cloud", "examples/file.sql").fails("partials, rows or raw")
}

func TestCheckShowsOptionsAndCuts(t *testing.T) {
	job := write(t, "job.sql", fileTable+`CREATE MATERIALIZED VIEW v WITH ('offload' = 'rows', 'priority' = 'true') AS
		SELECT PERCENTILE(v, 0.5) AS median, PERCENTILE(v, 0.9) AS high FROM t`)
	contains(t, start(t, nil, "blinklist", "check", job).output(), "offload: pinned to rows", "priority: yes", "backfill: no",
		"partials ships each changed group: COUNT(*), PERCENTILE(v, 0.5) (every distinct value)\n", "rows ships each row that passes the filters: v\n")
}

func TestRunTakesEveryLongLineThroughTheRawCut(t *testing.T) {
	file := write(t, "in.jsonl", strings.Repeat(`{"v":1,"note":"`+strings.Repeat("x", 300)+`"}`+"\n", 10_000))
	job := write(t, "job.sql", fileTable+"SELECT COUNT(v) AS n FROM t")
	p := start(t, []string{"FILE=" + file}, "blinklist", "run", "--offload", "raw", "--format", "jsonl", job)
	equal(t, p.output(), `{"n":10000}`+"\n")
}
