package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/blinklist/blinklist/internal/netsim"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/internal/sql"
	"github.com/blinklist/blinklist/offload"
)

const day = 24 * time.Hour

const everything = `version: 1
about: A ship is offline for a week.
seed: 7
job: ship.sql
start: 2026-03-01T01:00:00+01:00
duration: 8d
stores: real
links:
  vsat: {like: satellite, rate: 256kbit, rate-down: 1MB/s, loss: 1%, mtu: none, udp: blocked}
gateways:
  - name: ship
    count: 2
    labels: {site: north, deck: 007}
    env: {SITE: no}
    link: vsat
    settings: {disk: 64MiB, link: 5MB, cpu: 50%, sync-interval: 1m, when-full: shed, offload: raw}
    data:
      - topic: engine/<device>
        devices: 10
        every: 10s
        payload: '<<<walk 60 90>,<pick idle run>'
        from: 1h
        late: {share: 2%, by: 5m}
        early: {share: 0.1%, by: 1d}
        garbled: 1%
        repeated: 3%
      - file: data/<gateway>.csv
        topic: air/<field station>
faults:
  - {at: 5h, for: 2m, on: cloud, do: crash, step: 3, in: intake}
  - {at: 1h, for: 7d, on: ship-1, do: partition, direction: up}
  - {at: 2h, on: [ship-2, ship], do: flap}
  - {at: 4h, every: 30m, until: 5h, on: ship-2, do: rebind}
  - {at: 6h, do: clock-step, by: -56y, on: ship-1}
  - {at: 7h, do: stop}
  - {at: 8h, do: grow, to: 8}
partitions: 2
`

var files = fstest.MapFS{
	"in/ship.sql":        {Data: []byte("SELECT 1")},
	"in/data/ship-1.csv": {},
	"in/data/ship-2.csv": {},
}

func parse(t *testing.T, text string) *Scenario {
	t.Helper()
	s, err := parseAmong("in/week.yaml", []byte(text), files)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestEveryKey(t *testing.T) {
	link := builtIn["satellite"]
	link.RateUp, link.RateDown, link.Loss, link.MTU, link.NoUDP = 32_000, 1e6, 0.01, 0, true
	ship := func(name string) Gateway {
		return Gateway{
			Line: 11, Name: name, Labels: map[string]string{"site": "north", "deck": "007"}, Env: map[string]string{"SITE": "no"}, Link: link,
			Settings: offload.Settings{DiskBytes: 64 << 20, LinkBytes: 5e6, CPU: 0.5, SyncInterval: time.Minute, WhenFull: "shed", Offload: "raw"},
			Data: []Source{{
				Line: 18, Topic: Template{{Text: "engine/"}, {Kind: Device}}, Devices: 10, Every: 10 * time.Second, From: time.Hour, Until: Forever,
				Payload: Template{{Text: "<"}, {Kind: Walk, Low: 60, High: 90, Step: 0.6, Decimals: 2}, {Text: ","}, {Kind: Pick, Choices: []string{"idle", "run"}}},
				Late:    Shift{0.02, 5 * time.Minute}, Early: Shift{0.001, day}, Garbled: 0.01, Repeated: 0.03,
			}, {
				Line: 27, File: "in/data/" + name + ".csv", Topic: Template{{Text: "air/"}, {Kind: Field, Text: "station"}}, Until: Forever,
			}},
		}
	}
	want := &Scenario{
		Name: "week", Path: "in/week.yaml", About: "A ship is offline for a week.", Seed: 7,
		Script: Script{JobFile: "in/ship.sql", Job: "SELECT 1", Modules: plugins.Files{}},
		Start:  time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), Duration: 8 * day, RealStores: true, Partitions: 2,
		Gateways: []Gateway{ship("ship-1"), ship("ship-2")},
		Faults: []Fault{
			{Line: 31, Kind: Partition, On: "ship-1", At: time.Hour, For: 7 * day, Direction: "up"},
			{Line: 32, Kind: Flap, On: "ship-2", At: 2 * time.Hour, For: Forever, Period: time.Minute},
			{Line: 32, Kind: Flap, On: "ship-1", At: 2 * time.Hour, For: Forever, Period: time.Minute},
			{Line: 33, Kind: Rebind, On: "ship-2", At: 4 * time.Hour},
			{Line: 33, Kind: Rebind, On: "ship-2", At: 270 * time.Minute},
			{Line: 30, Kind: Crash, On: Cloud, At: 5 * time.Hour, For: 2 * time.Minute, Step: 3, In: "intake"},
			{Line: 34, Kind: ClockStep, On: "ship-1", At: 6 * time.Hour, For: Forever, By: -56 * 365 * day},
			{Line: 35, Kind: Stop, On: "ship-1", At: 7 * time.Hour, For: 5 * time.Second},
			{Line: 35, Kind: Stop, On: "ship-2", At: 7 * time.Hour, For: 5 * time.Second},
			{Line: 36, Kind: Grow, On: Cloud, At: 8 * time.Hour, Partitions: 8},
		},
	}
	for _, text := range []string{everything, "\ufeff" + strings.ReplaceAll(everything, "\n", "\r\n")} {
		if diff := cmp.Diff(want, parse(t, text), cmpopts.IgnoreUnexported(Script{})); diff != "" {
			t.Error(diff)
		}
	}
}

func TestDefaults(t *testing.T) {
	s := parse(t, "sql: SELECT 1\nduration: 1h\ngateways: [{name: a, count: 10}, {name: b, link: {delay: 1s}}]\nfaults:\n")
	if s.Seed != 1 || s.JobFile != "job.sql" || !s.Start.IsZero() || s.RealStores || len(s.Faults) != 0 {
		t.Errorf("got %+v", s)
	}
	if a := s.Gateways[0]; a.Name != "a-01" || a.Link != builtIn["lte"] {
		t.Errorf("got %+v", a)
	}
	if b := s.Gateways[10]; b.Name != "b" || b.Link != (netsim.Conditions{Delay: time.Second}) {
		t.Errorf("got %+v", b)
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	s := parse(t, `
sql: SELECT 1
duration: 1h
gateways:
  - &first {name: a, link: perfect, labels: &labels {site: north, kind: pump}}
  - &second {<<: *first, name: b, link: nb-iot}
  - name: c
    <<: [*second, *first]
    labels: {site: south, <<: *labels}
`)
	if c := s.Gateways[2]; c.Name != "c" || c.Link != builtIn["nb-iot"] || !cmp.Equal(c.Labels, map[string]string{"site": "south", "kind": "pump"}) {
		t.Errorf("got %+v", c)
	}
}

func TestMergesCannotExplode(t *testing.T) {
	text := "sql: SELECT 1\nlinks:\n  l0: &l0 {loss: 1%}\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("  l%d: &l%[1]d {<<: [%s]}\n", i, strings.Repeat(fmt.Sprintf("*l%d,", i-1), 100))
	}
	if _, err := parseAmong("s.yaml", []byte(text), files); err == nil || !strings.Contains(err.Error(), "aliases make the scenario longer") {
		t.Errorf("got %v", err)
	}
}

func TestRealFilesAreBesideTheScenario(t *testing.T) {
	folder := t.TempDir()
	if err := os.CopyFS(folder, files); err != nil {
		t.Fatal(err)
	}
	s, err := Parse(filepath.Join(folder, "in/week.yaml"), []byte(everything))
	if err != nil {
		t.Fatal(err)
	}
	if got := s.Gateways[1].Data[1].File; s.Job != "SELECT 1" || got != filepath.Join(folder, "in/data/ship-2.csv") {
		t.Errorf("got the job %q and the file %s", s.Job, got)
	}
}

func TestInlineJobsErrorsCiteTheScenario(t *testing.T) {
	s := parse(t, "duration: 1h\ngateways: [{name: a}]\nsql: |\n\n  SELECT a\n    FROM ?\n")
	_, err := sql.Parse(sql.NewSource(s.JobFile, s.Job))
	if got := s.JobError(err); got == nil || !strings.HasPrefix(got.Error(), "in/week.yaml:6:10: ") {
		t.Errorf("got %v", got)
	}
}

func TestFaultAfterTheEndOfReplayedData(t *testing.T) {
	s := parse(t, `job: ship.sql
gateways: [{name: a, data: [{file: data, topic: air}]}]
faults:
  - {every: 10m, until: 9h, do: rebind}
  - {at: 2h, do: stop}
`)
	if err := s.CheckFaults(2 * time.Hour); err != nil {
		t.Errorf("repeats beyond the end gave %v", err)
	}
	if err := s.CheckFaults(time.Hour); err == nil || !strings.HasPrefix(err.Error(), "in/week.yaml:5: this fault starts at 2h") {
		t.Errorf("got %v", err)
	}
}
