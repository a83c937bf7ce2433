package sim

import (
	"errors"
	"strings"
	"testing"
)

const replying = `duration: 4m
sql: |
  CREATE TABLE readings (device STRING, ts TIMESTAMP(3), v INT, gateway STRING METADATA, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
  WITH ('connector' = 'mqtt', 'url' = 'mqtt://broker', 'topic' = 'in/#', 'format' = 'json');
  CREATE TABLE echoes (gateway STRING, device STRING, ts TIMESTAMP(3), v INT)
  WITH ('connector' = 'mqtt', 'url' = '${URL}', 'topic' = 'echo/{device}', 'gateway.column' = 'gateway', 'priority' = 'true');
  CREATE TABLE totals (gateway STRING, began TIMESTAMP(3), total BIGINT, PRIMARY KEY (gateway, began) NOT ENFORCED)
  WITH ('connector' = 'mqtt', 'url' = '${URL}', 'topic' = 'totals', 'gateway.column' = 'gateway');
  INSERT INTO echoes SELECT gateway, device, ts, v FROM readings;
  INSERT INTO totals SELECT 'ship', window_start, SUM(v)
  FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end;
gateways:
  - name: plant
    data: [{topic: in/<device>, every: 300ms, payload: '{"device":"<device>","ts":<millis>,"v":<int 1 9>}'}]
  - name: ship
    data: [{topic: in/<device>, every: 2s, late: {share: 10%, by: 30s}, payload: '{"device":"<device>","ts":<millis>,"v":<int 1 9>}'}]
faults:
  - {at: 50s, for: 70s, on: ship, do: partition}
  - {at: 30s, every: 20s, on: plant, do: power-cut}
  - {at: 150s, on: cloud, do: crash, step: 2, in: state}
`

func TestRepliesAreJudged(t *testing.T) {
	views := pass(t, Config{Scenario: write(t, "replies.yaml", replying)})[0].Views
	if len(views) != 2 || views[0].Judged != "exactly" || views[0].Rows < 900 || views[1].Judged != "exactly" || views[1].Rows < 4 {
		t.Errorf("the replies are %+v", views)
	}
}

func TestRepliesThatAreLackingAreCaught(t *testing.T) {
	results, err := simulate(t, "acknowledges at once", Config{Scenario: write(t, "replies.yaml", strings.Replace(replying, ", 'priority' = 'true'", "", 1))})
	if !errors.Is(err, ErrBreach) || !strings.Contains(results[0].Breaches[0].Detail, "echoes") && !strings.Contains(results[0].Breaches[0].Detail, "totals") {
		t.Fatalf("the error is %v, with %+v", err, results)
	}
}

func TestRepliesThatTheCloudDropsAreNotJudged(t *testing.T) {
	views := pass(t, Config{Scenario: write(t, "replies.yaml", strings.Replace(replying, "SELECT 'ship'", "SELECT 'nobody'", 1))})[0].Views
	if views[0].Judged != "exactly" || !strings.Contains(views[1].Why, "dropped") {
		t.Errorf("the replies are %+v", views)
	}
}
