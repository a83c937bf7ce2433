package sim

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestRolloutExampleIsJudgedExactly(t *testing.T) {
	result := pass(t, Config{Scenario: "../examples/sim/rollout.yaml"})[0]
	var got []string
	for _, view := range result.Views {
		if !view.Alert {
			got = append(got, fmt.Sprint(view.Name, " ", view.Judged, " ", view.Rows-view.Incomplete))
		}
	}
	want := "fleet@1 exactly 3, fleet@2 in bounds 0, pressure@2 in bounds 0, hourly exactly 60, fleet exactly 3, pressure exactly 5"
	if strings.Join(got, ", ") != want {
		t.Errorf("the views and their complete rows are %q, want %s", got, want)
	}
}

const numbering = `
      CREATE TABLE readings (v BIGINT) WITH ('connector' = 'mqtt', 'url' = 'mqtt://broker', 'topic' = 'in', 'format' = 'json');
      CREATE TABLE numbers (v BIGINT) WITH ('connector' = 'simulated');
      INSERT INTO numbers SELECT v FROM readings;
`

var renumbering = "duration: 1m\nsql: |" + numbering + `gateways: [{name: plant, data: [{topic: in, every: 1s, payload: '{"v":<count>}'}]}]
faults: [{at: 10s, for: 30s, do: partition}]
changes:
  - at: 20s
    do: apply
    sql: |` + strings.Replace(numbering, "SELECT v", "SELECT -v", 1)

func TestAReadingThatBothVersionsWriteIsCaught(t *testing.T) {
	config := Config{Scenario: write(t, "change.yaml", renumbering)}
	if sink := pass(t, config)[0].Views[0]; sink.Judged != "exactly" || sink.Rows != 60 {
		t.Errorf("the sink is %+v", sink)
	}
	results, err := simulate(t, "repeats a message in its next session", config)
	if !errors.Is(err, ErrBreach) || !strings.Contains(results[0].Breaches[0].Detail, "one version of its INSERT: got 1 rows of (v=-") {
		t.Fatalf("the error is %v, with %+v", err, results)
	}
}

func TestMistakesInChangesAreNamed(t *testing.T) {
	if _, err := simulate(t, "none", Config{Scenario: write(t, "change.yaml", strings.Replace(renumbering, "-v", "-w", 1))}); !strings.Contains(fmt.Sprint(err), "change.yaml:14:") {
		t.Errorf("the error is %v", err)
	}
	result := pass(t, Config{Scenario: write(t, "change.yaml", renumbering+"  - {at: 30s, do: promote}\n")})[0]
	if notes := strings.Join(result.Notes, "\n"); !strings.Contains(notes, "The promote at 30s, in line 15, was refused: the job job has no rollout") {
		t.Errorf("the notes are %q", notes)
	}
}
