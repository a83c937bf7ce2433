package sim

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// exporting names servers that must never be reached, and a variable that is not set.
const exporting = `duration: 4m
sql: |
  CREATE TABLE readings (device STRING, ts TIMESTAMP(3), v INT, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
  WITH ('connector' = 'mqtt', 'url' = 'mqtt://broker', 'topic' = 'in/#', 'format' = 'json');
  CREATE VIEW minutes AS SELECT window_start, SUM(v) AS total
  FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end;
  CREATE TABLE upserted (began TIMESTAMP(3) PRIMARY KEY NOT ENFORCED, total BIGINT, _complete BOOLEAN) WITH ('connector' = 'simulated');
  CREATE TABLE appended (began TIMESTAMP(3), total BIGINT)
  WITH ('connector' = 'mqtt', 'runs-on' = 'cloud', 'url' = '${URL}', 'topic' = 'out');
  INSERT INTO upserted SELECT * FROM minutes;
  INSERT INTO appended SELECT * FROM minutes;
gateways:
  - name: plant
    data: [{topic: in/<device>, every: 2s, late: {share: 10%, by: 30s}, payload: '{"device":"<device>","ts":<millis>,"v":<int 1 9>}'}]
faults:
  - {at: 50s, for: 40s, do: sink-down, table: upserted}
  - {at: 100s, for: 40s, do: sink-unanswered}
  - {at: 150s, on: cloud, do: crash, step: 2, in: sinks}
`

func TestSinksAreJudged(t *testing.T) {
	config := Config{Scenario: write(t, "sinks.yaml", exporting), Log: filepath.Join(t.TempDir(), "log")}
	result := pass(t, config)[0]
	for _, view := range result.Views {
		if !view.Sink || view.Judged != "exactly" || view.Rows < 4 || view.Incomplete != 0 {
			t.Errorf("the sink is %+v", view)
		}
	}
	log, err := os.ReadFile(config.Log)
	for _, want := range []string{"the destination is down", "the destination did not answer", "after write in sinks"} {
		if err != nil || !strings.Contains(string(log), want) {
			t.Errorf("the log lacks %q: %v\n%s", want, err, log)
		}
	}
}

func TestSinksThatLackRowsAreCaught(t *testing.T) {
	text := strings.Replace(exporting, "faults:\n", "faults:\n  - {at: 30s, every: 20s, do: power-cut}\n", 1)
	results, err := simulate(t, "acknowledges at once", Config{Scenario: write(t, "sinks.yaml", strings.Replace(text, "every: 2s", "every: 300ms", 1))})
	if !errors.Is(err, ErrBreach) || !regexp.MustCompile("upserted|appended").MatchString(results[0].Breaches[0].Detail) {
		t.Fatalf("the error is %v, with %+v", err, results)
	}
}

func TestMistakesInSinksAreNamed(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"table: upserted", "table: readings", "sinks.yaml:16: the job has no such sink"},
		{"'topic' = 'out'", "'topics' = 'out'", "unknown option 'topics'"},
		{"'mqtt', 'url' = 'mqtt://broker'", "'kafka', 'url' = 'kafka.invalid'", "the simulator can't feed the kafka table readings"},
	} {
		_, err := simulate(t, "none", Config{Scenario: write(t, "sinks.yaml", strings.Replace(exporting, c.from, c.to, 1))})
		if err == nil || errors.Is(err, ErrBreach) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q, the error is %v; want %s", c.to, err, c.want)
		}
	}
}
