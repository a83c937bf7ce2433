package sim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/sim/internal/report"
)

// growing has a view that is spread, one that lives whole in a partition, and a sink. It grows twice, as the
// first growth also gives the gateways new streams, and the second divides two partitions at once.
const growing = `duration: 4s
sql: |
  SET 'sync.interval' = '1 s';
  SET 'table.exec.source.idle-timeout' = '1 s';
  CREATE TABLE readings (device STRING, ts TIMESTAMP(3), v INT, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
  WITH ('connector' = 'mqtt', 'url' = 'mqtt://broker', 'topic' = 'in/#', 'format' = 'json');
  CREATE MATERIALIZED VIEW totals AS SELECT window_start, COUNT(*) AS n, SUM(v) AS total
  FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '2' SECOND) GROUP BY window_start, window_end;
  CREATE MATERIALIZED VIEW busiest AS SELECT MAX(n) AS n FROM (SELECT device, COUNT(*) AS n FROM readings GROUP BY device);
  CREATE TABLE appended (ts TIMESTAMP(3), v INT) WITH ('connector' = 'simulated');
  INSERT INTO appended SELECT ts, v FROM readings;
gateways:
  - {name: plant, data: &data [{topic: in/<device>, every: 300ms, payload: '{"device":"<device>","ts":<millis>,"v":<int 1 99>}'}]}
  - {name: tiny, settings: {offload: raw}, data: *data}
faults:
  - {at: 1500ms, on: cloud, do: crash, %[1]s, for: 100ms}
  - {at: 1500ms, do: grow, to: 2}
  - {at: 3500ms, on: cloud, do: crash, %[1]s, for: 100ms}
  - {at: 3500ms, do: grow, to: 4}
`

func TestCrashAtEveryStepOfAGrowth(t *testing.T) {
	var steps []string
	sweep := func(part string) {
		for step, inGrowth := 1, true; inGrowth && !t.Failed(); step++ {
			text := fmt.Sprintf(growing, fmt.Sprint("step: ", step, part))
			result := pass(t, Config{Scenario: write(t, "growing.yaml", text), Seed: new(uint64(step))})[0]
			inGrowth = false
			for _, fault := range result.Faults {
				// A growth is over within 30 appends, of a millisecond each.
				if fault.Kind == "crash" && (fault.From < 1.53 || fault.From >= 3.5 && fault.From < 3.53) {
					steps, inGrowth = append(steps, fault.Detail), true
				}
			}
		}
	}
	sweep("")
	for _, stream := range []string{"catalog", "intake", "state", "state1", "state2", "state3", "cluster"} {
		covered := func() bool {
			return slices.Contains(steps, "before append in "+stream) && slices.Contains(steps, "after append in "+stream)
		}
		// Appends to different streams race for their place in the count, so one may slip through it.
		for tries := 0; tries < 5 && !covered(); tries++ {
			sweep(", in: " + strings.TrimRight(stream, "123"))
		}
		if !covered() {
			t.Errorf("no crash came on each side of an append in %s, only %q", stream, steps)
		}
	}
}

func TestAPartTakesInEveryPartition(t *testing.T) {
	text := strings.Replace(plant, "10m", "90s", 1) + "partitions: 4\nfaults: [{at: 10s, every: 20s, on: cloud, do: crash, step: 1, in: intake}]\n"
	faults := pass(t, Config{Scenario: write(t, "parts.yaml", text)})[0].Faults
	if !slices.ContainsFunc(faults, func(f report.Fault) bool { return regexp.MustCompile(`in intake\d$`).MatchString(f.Detail) }) {
		t.Errorf("no crash came in a partition's own stream: %+v", faults)
	}
}
