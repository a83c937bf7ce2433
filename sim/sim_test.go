package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/csv"
	"github.com/blinklist/blinklist/connectors/filesystem"
	jsonformat "github.com/blinklist/blinklist/connectors/json"
	"github.com/blinklist/blinklist/connectors/mqtt"
	"github.com/blinklist/blinklist/connectors/postgres"
	"github.com/blinklist/blinklist/connectors/rest"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// bugs are planted in the MQTT connector of a worker, to show that the verdict can fail.
var bugs = map[string]func(*connectors.Event){
	"none": func(*connectors.Event) {},
	"acknowledges at once": func(e *connectors.Event) {
		if e.Ack != nil {
			e.Ack()
		}
	},
	"hides repeats": func(e *connectors.Event) {
		for i := range e.Messages {
			e.Messages[i].Repeat = false
		}
	},
	"never acknowledges": func(e *connectors.Event) { e.Ack = nil },
	"is never idle":      func(e *connectors.Event) { e.Probe = func() {} },
	"swallows bad payloads": func(e *connectors.Event) {
		e.Messages = slices.DeleteFunc(slices.Clone(e.Messages), func(m connectors.Message) bool { return !json.Valid(m.Payload) })
	},
	"repeats a message in its next session": func(e *connectors.Event) {
		if e.Kind == connectors.Subscribed {
			repeated = lastMessage
		} else if len(e.Messages) > 0 {
			last := e.Messages[len(e.Messages)-1]
			last.Payload = slices.Clone(last.Payload)
			e.Messages, repeated, lastMessage = slices.Concat(e.Messages, repeated), nil, []connectors.Message{last}
		}
	},
	"panics": func(e *connectors.Event) {
		if len(e.Messages) > 0 {
			panic("planted")
		}
	},
}

var lastMessage, repeated []connectors.Message

type buggySource struct {
	connectors.Source
	bug func(*connectors.Event)
}

func (s buggySource) Run(ctx context.Context, handle func(connectors.Event)) {
	s.Source.Run(ctx, func(e connectors.Event) {
		s.bug(&e)
		handle(e)
	})
}

// TestMain makes the test binary its own worker.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "worker" {
		connector, bug := mqtt.Connector(), bugs[os.Args[2]]
		connector.Source.New = func(config connectors.Config) (connectors.Source, error) {
			source, err := mqtt.Connector().Source.New(config)
			return buggySource{source, bug}, err
		}
		Work(connectors.Set{
			Connectors: []connectors.Connector{connector, filesystem.Connector(), postgres.Connector(), rest.Connector()},
			Formats:    []connectors.Format{jsonformat.Format(), csv.Format()},
		})
	}
	os.Exit(m.Run())
}

func simulate(t *testing.T, bug string, config Config) ([]report.Result, error) {
	t.Helper()
	var out bytes.Buffer
	t.Setenv("TMPDIR", t.TempDir())
	config.Worker, config.Out, config.JSON, config.SaveDir = []string{os.Args[0], "worker", bug}, &out, true, t.TempDir()
	err := Run(t.Context(), config)
	var results []report.Result
	for decoder := json.NewDecoder(&out); decoder.More(); {
		var result report.Result
		if err := decoder.Decode(&result); err != nil {
			t.Fatal(err)
		}
		results = append(results, result)
	}
	return results, err
}

func pass(t *testing.T, config Config) []report.Result {
	t.Helper()
	results, err := simulate(t, "none", config)
	for _, r := range results {
		if !r.Passed {
			t.Errorf("seed %d: %+v", r.Seed, r.Breaches)
		}
	}
	if err != nil || len(results) != max(1, config.Runs) {
		t.Fatalf("%d results, and the error %v", len(results), err)
	}
	return results
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

const plant = `duration: 10m
sql: |
  CREATE TABLE readings (v BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
  WITH ('connector' = 'mqtt', 'url' = 'mqtts://broker.plant', 'username' = 'edge', 'password' = '${SECRET}', 'topic' = 'in/#', 'format' = 'json');
  CREATE MATERIALIZED VIEW minutes AS SELECT window_start, COUNT(*) AS n, SUM(v) AS total
  FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end;
gateways:
  - name: plant
    data:
      - topic: in/<device>
        every: 300ms
        payload: '{"ts":<millis>,"v":<int 1 100>}'
        garbled: 1%
`

func TestRandomScenariosPass(t *testing.T) {
	composites := 0
	// Any seeds must pass. These are a cheap stretch that has lookups, Go code, real stores, a full disk and a long run.
	for _, r := range pass(t, Config{Seed: new(uint64(173)), Runs: 30}) {
		for _, view := range r.Views {
			// Only what happened in a run, and never what the SQL says, keeps the judge from a view that reads no arrival time.
			// An INSERT that changes is the exception.
			if view.Judged == "not" && !regexp.MustCompile("arrival|in doubt|has reported|INSERT changes").MatchString(view.Why) {
				t.Errorf("seed %d: %s was not judged: %s", r.Seed, view.Name, view.Why)
			}
			if strings.HasPrefix(view.Name, "composite") && view.Judged == "exactly" && view.Rows > 0 {
				composites++
			}
		}
	}
	if composites < 10 {
		t.Errorf("only %d composite views were judged exactly", composites)
	}
}

func TestRandomScenariosPassOnRealStores(t *testing.T) {
	for _, r := range pass(t, Config{Seed: new(uint64(1)), Runs: 4, Stores: "real"}) {
		if r.Stores != "real" {
			t.Errorf("seed %d ran on %s", r.Seed, r.Stores)
		}
	}
}

// Each crash comes one step later into a move of the cut, or into the cloud's work.
func TestCrashAtEveryStep(t *testing.T) {
	for _, kind := range []string{"on: plant, do: crash", "on: plant, do: power-cut", "on: cloud, do: crash"} {
		text := strings.NewReplacer("10m", "98m", "300ms", "2s").Replace(plant) + "faults:\n"
		for step := 1; step <= 96; step++ {
			text += fmt.Sprintf("  - {at: %dm20s, do: move-cut, to: %s}\n", step, []string{"rows", "raw", "partials"}[step%3])
			text += fmt.Sprintf("  - {at: %dm20s, %s, step: %d, for: 1s}\n", step, kind, step)
		}
		result := pass(t, Config{Scenario: write(t, "steps.yaml", text)})[0]
		var steps []string
		for _, fault := range result.Faults {
			steps = append(steps, fault.Detail)
		}
		want := []string{"before fsync in journal", "after fsync in journal", "after write in outbox", "after rename in checkpoint", "before fsync in offered"}
		if strings.Contains(kind, "cloud") {
			want = []string{"before append in intake", "after append in intake", "after append in catalog"}
		}
		for _, step := range want {
			if !slices.Contains(steps, step) {
				t.Errorf("{%s} never came %s", kind, step)
			}
		}
	}
}

func TestPlantedBugsAreCaught(t *testing.T) {
	for _, c := range []struct{ bug, fault, guarantee, detail string }{
		{"acknowledges at once", "{at: 1m, every: 61300ms, do: power-cut}", "", "minutes"},
		{"hides repeats", "{at: 2m, for: 20s, do: redeliver}", report.CountedOnce, "minutes"},
		{"never acknowledges", "", report.WorksAlone, "with its broker"},
		{"is never idle", "", report.Progress, "still waits for plant"},
		{"swallows bad payloads", "", report.LossReported, "unreadable messages and values"},
		{"panics", "", report.KeepsRunning, "planted"},
	} {
		t.Run(c.bug, func(t *testing.T) {
			config := Config{Scenario: write(t, "a plant.yaml", plant+"faults: ["+c.fault+"]\n"), Seed: new(uint64(7))}
			pass(t, config)
			results, err := simulate(t, c.bug, config)
			if !errors.Is(err, ErrBreach) || results[0].Passed {
				t.Fatalf("it was not caught: %v", err)
			}
			if got := results[0].Breaches[0]; !strings.HasPrefix(got.Guarantee, c.guarantee) || !strings.Contains(got.Detail, c.detail) {
				t.Errorf("the breach is %+v", got)
			}
			if want := "blinklist sim --seed 7 '" + config.Scenario + "'"; results[0].Replay != want {
				t.Errorf("the replay is %s, want %s", results[0].Replay, want)
			}
		})
	}
}

func TestFailedRandomScenarioIsSavedAndReplays(t *testing.T) {
	results, err := simulate(t, "panics", Config{Seed: new(uint64(5))})
	if !errors.Is(err, ErrBreach) {
		t.Fatal(err)
	}
	path := strings.TrimPrefix(results[0].Replay, "blinklist sim ")
	saved, direct := pass(t, Config{Scenario: path})[0], pass(t, Config{Seed: new(uint64(5))})[0]
	if saved.Seed != 5 || saved.Views[0].Rows != direct.Views[0].Rows || saved.Gateways[0].ForwardBytes != direct.Gateways[0].ForwardBytes {
		t.Errorf("the saved scenario gave %+v, and its seed %+v", saved.Views[0], direct.Views[0])
	}
}

func TestFiguresTellOfAnOutage(t *testing.T) {
	page := filepath.Join(t.TempDir(), "report.html")
	r := pass(t, Config{Scenario: write(t, "outage.yaml", plant+"faults: [{at: 2m, for: 5m, do: partition}]\n"), Report: page})[0]
	g := r.Gateways[0]
	if g.Messages != 2000 || g.PeakStaleness < 299 || g.PeakStaleness > 360 || g.PeakBacklogBytes == 0 || g.Rejects["payload"] == 0 {
		t.Errorf("the figures are %+v", g)
	}
	for i, at := range r.Times {
		offline := g.Series.Link[i] == "offline"
		if at < 120 && (offline || g.Series.Staleness[i] > 6) || at > 180 && at < 420 && !offline {
			t.Fatalf("at %v s the link is %s, and the results are %v s old", at, g.Series.Link[i], g.Series.Staleness[i])
		}
	}
	if view := r.Views[0]; view.Rows != 10 || view.Incomplete != 0 || view.Judged != "exactly" {
		t.Errorf("the view is %+v", view)
	}
	if html, err := os.ReadFile(page); err != nil || !bytes.Contains(html, []byte("<svg")) {
		t.Errorf("the report has no plot: %v", err)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"SUM(v)", "SUM(w)", "wrong.yaml:5:"},
		{"topic: in/<device>", "topic: out/<device>", "wrong.yaml:10:"},
		{"name: plant", "name: plant\n    link: {udp: blocked, tcp: blocked}", "wrong.yaml:8: plant could not join"},
		{"10m", "300d", "wrong.yaml:8: there would be about"},
		{"every:", "evry:", "wrong.yaml:11:"},
	} {
		_, err := simulate(t, "none", Config{Scenario: write(t, "wrong.yaml", strings.Replace(plant, c.from, c.to, 1))})
		if err == nil || errors.Is(err, ErrBreach) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s, the error is %v; want %s", c.to, err, c.want)
		}
	}
}

// Each of these once broke a guarantee. Its `about` says how.
func TestPastBreachesStayMended(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatal("there are no scenarios:", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { pass(t, Config{Scenario: path}) })
	}
}

func TestALongOutageCostsFewBytes(t *testing.T) {
	text := strings.NewReplacer("10m", "2h", "300ms", "1m").Replace(plant) + "faults: [{do: partition}]\n"
	// An attempt that repeats its greeting takes about 16 kB, and there are some 300.
	if g := pass(t, Config{Scenario: write(t, "outage.yaml", text)})[0].Gateways[0]; g.LinkBytes > 1_500_000 {
		t.Errorf("two hours offline took %d bytes", g.LinkBytes)
	}
}
