//go:build linux

package main

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/test/bench/nexmark"
)

func TestQuickRunWithoutPeers(t *testing.T) {
	plot := filepath.Join(t.TempDir(), "plot.svg")
	args := []string{"--quick", "--runs=1", "--only=live,file,nexmark,fleet", "--nodes=0", "--dir", t.TempDir(), "--plot", plot, "--ekuiper=", "--telegraf=", "--duckdb=", "--flink="}
	if broker := os.Getenv("BLINKLIST_TEST_MOSQUITTO"); broker != "" {
		args = append(args, "--mosquitto", broker)
	}
	if o, err := parseFlags(args); err == nil && *o.programs[mosquitto] == "" && os.Getenv("CI") == "" {
		t.Skip("mosquitto is missing: install it, or set BLINKLIST_TEST_MOSQUITTO")
	}
	var out strings.Builder
	if err := run(t.Context(), args, &out); err != nil {
		t.Fatal(err)
	}
	for _, r := range []*row{liveCPU, fileCPU, nexmarkCPU} {
		if !regexp.MustCompile(regexp.QuoteMeta(r.title) + ` \| \d.* not measured `).MatchString(out.String()) {
			t.Errorf("no figure for %q beside an absent peer in:\n%s", r.title, out.String())
		}
	}
	for _, r := range []*row{fleetMemory, fleetDrop, fleetNodeCPU, fleetRestart} {
		if !regexp.MustCompile(regexp.QuoteMeta(r.title) + ` \| \d`).MatchString(out.String()) {
			t.Errorf("no figure for %q in:\n%s", r.title, out.String())
		}
	}
	for _, q := range nexmark.Queries() {
		if !regexp.MustCompile(`\| ` + q.Name + ` \|.*\| (Flink's, as recorded|counts every bid) \|`).MatchString(out.String()) {
			t.Errorf("the answer of Nexmark's %s was not checked in:\n%s", q.Name, out.String())
		}
	}
	if svg, err := os.ReadFile(plot); err != nil || !strings.Contains(string(svg), "<rect") {
		t.Errorf("the plot has no bars: %v\n%s", err, svg)
	}
}

func TestCheckRejectsAWrongRow(t *testing.T) {
	truth := tiny(2 * time.Second).truth(time.Unix(1_700_000_000, 0))
	right := truth.rows()
	right[0].Mean += 1e-10
	if err := truth.check(right); err != nil || counted(right) != 2000 {
		t.Fatalf("the right rows count %d messages, and give %v", counted(right), err)
	}
	wrong := map[string][]stats{"missing": right[1:], "repeated": append(slices.Clone(right), right[0])}
	for name, spoil := range map[string]func(*stats){
		"count":   func(s *stats) { s.N++ },
		"mean":    func(s *stats) { s.Mean += 1e-8 },
		"NaN":     func(s *stats) { s.Mean = math.NaN() },
		"minimum": func(s *stats) { s.Low = math.Nextafter(s.Low, 0) },
		"maximum": func(s *stats) { s.High = math.Nextafter(s.High, 0) },
		"window":  func(s *stats) { s.Start++ },
		"device":  func(s *stats) { s.Device = "other" },
	} {
		wrong[name] = slices.Clone(right)
		spoil(&wrong[name][1])
	}
	for name, rows := range wrong {
		if truth.check(rows) == nil {
			t.Errorf("%s: the check passed", name)
		}
	}
}

func TestNexmarkVerdictNeedsEveryQuery(t *testing.T) {
	for _, c := range []struct {
		last    nexmarkLine
		mean    string
		verdict string
	}{
		{nexmarkLine{ours: 1, flinkWhole: 12, flinkNet: 8}, "of 23 |  |  | 1.00 | 12.0 | 8.00 | 0.125 |", "yes"},
		{nexmarkLine{ours: 1 << 23, flinkWhole: 12, flinkNet: 8}, "of 23 |  |  | 2.00 | 12.0 | 8.00 | 0.250 |", "no"},
		{nexmarkLine{ours: 5, flinkWhole: 1, flinkNet: -1}, "of 22 |  |  | 1.00 | 12.0 | 8.00 | 0.125 |", "unknown"},
	} {
		b := &bench{results: newResults(), options: options{nexmark: nexmarkOptions{events: 1000}}}
		b.reportNexmark(append(slices.Repeat([]nexmarkLine{{ours: 1, flinkWhole: 12, flinkNet: 8}}, 22), c.last))
		if verdict := b.verdict(nexmarkCPU); verdict != c.verdict || !strings.Contains(b.nexmarkTable, c.mean) {
			t.Errorf("with %+v the verdict is %q, and the table:\n%s", c.last, verdict, b.nexmarkTable)
		}
	}
}

func TestOnlyOurWrongResultFails(t *testing.T) {
	for _, c := range []struct {
		who     contender
		figure  float64
		verdict string
	}{{duckdb, 2, "unknown"}, {blinklist, 1, "no"}} {
		b := &bench{results: newResults()}
		b.add(fileCPU, blinklist, 1)
		b.add(fileCPU, duckdb, 2)
		b.add(fileCPU, flink, 20)
		(&trial{bench: b, who: c.who, rows: []*row{fileCPU}}).judge(errors.New("a row is missing"))
		table := b.table()
		if !strings.Contains(table, number(c.figure)+" (wrong result)") || b.verdict(fileCPU) != c.verdict || (len(b.failures) > 0) != (c.who == blinklist) {
			t.Errorf("a wrong result of %s gave the failures %v, and:\n%s", c.who, b.failures, table)
		}
	}
}
