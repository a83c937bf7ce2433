package sim

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// enriched looks up in the file SITES, and in two servers that the scenario stands in for.
const enriched = `duration: 3m
sql: |
  CREATE TABLE readings (device STRING, ts TIMESTAMP(3), p AS PROCTIME(), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
  WITH ('connector' = 'mqtt', 'url' = 'mqtt://broker', 'topic' = 'in/#', 'format' = 'json');
  CREATE TABLE sites (device STRING, site STRING, PRIMARY KEY (device) NOT ENFORCED)
  WITH ('connector' = 'filesystem', 'path' = 'SITES', 'format' = 'csv');
  CREATE TABLE owners (device STRING, owner STRING)
  WITH ('connector' = 'jdbc', 'url' = 'jdbc:postgresql://db.invalid/plant', 'table-name' = 'owners', 'password' = '${SECRET}');
  CREATE TABLE places (device STRING, site STRING)
  WITH ('connector' = 'http', 'url' = '${URL}', 'format' = 'csv', 'http.source.lookup.header.Accept' = 'text/csv', 'lookup.cache' = 'PARTIAL');
  CREATE MATERIALIZED VIEW by_site AS SELECT site, COUNT(*) AS n
  FROM readings r LEFT JOIN sites FOR SYSTEM_TIME AS OF r.p AS s ON r.device = s.device GROUP BY site;
  CREATE MATERIALIZED VIEW by_owner AS SELECT owner, TUMBLE_START(ts, INTERVAL '1' MINUTE) AS began, COUNT(*) AS n
  FROM readings JOIN owners USING (device) GROUP BY owner, TUMBLE(ts, INTERVAL '1' MINUTE);
  CREATE MATERIALIZED VIEW counts AS SELECT site, n
  FROM (SELECT device, COUNT(*) AS n FROM readings GROUP BY device) c, places p WHERE c.device = p.device;
tables:
  places: {file: SITES}
  owners: {delay: 3s, rows: '{"device":"d2","owner":"Ada"}'}
gateways:
  - name: plant
    data: [{topic: in/<device>, devices: 3, every: 5s, payload: '{"device":"<device>","ts":<millis>}'}]
faults: [{at: 62s, on: cloud, do: crash}, {at: 2m, do: power-cut}]
`

func withSites(t *testing.T, text string) Config {
	t.Helper()
	sites := write(t, "sites.csv", "site,device\nOslo,d1\nBergen,d1\nOslo,d2\n")
	return Config{Scenario: write(t, "lookups.yaml", strings.ReplaceAll(text, "SITES", sites))}
}

func TestLookupsAreJudged(t *testing.T) {
	for _, view := range pass(t, withSites(t, enriched))[0].Views {
		if view.Judged != "exactly" || view.Rows != 3 || view.Incomplete != 0 {
			t.Errorf("the view is %+v", view)
		}
	}
}

func TestRowsWaitForATableThatFails(t *testing.T) {
	for _, kind := range []string{"table-down", "table-hangs"} {
		// The cloud's crash comes while rows wait.
		edits := strings.NewReplacer("faults: [", "faults: [{at: 30s, for: 2m, do: "+kind+"}, ", "'password'", "'lookup.timeout' = '5 s', 'password'")
		config := withSites(t, edits.Replace(enriched))
		config.Log = filepath.Join(t.TempDir(), "log")
		for _, view := range pass(t, config)[0].Views {
			if view.Judged != "exactly" || view.Rows != 3 || view.Incomplete != 0 {
				t.Errorf("after %s, the view is %+v", kind, view)
			}
		}
		if log, err := os.ReadFile(config.Log); err != nil || !regexp.MustCompile(`can be read again.*owners`).Match(log) {
			t.Errorf("the cloud never met the %s: %v\n%s", kind, err, log)
		}
	}
}

func TestChangesToTablesReachTheViews(t *testing.T) {
	text := strings.NewReplacer(
		`"Ada"}'}`, `"Ada"}', changes: [{at: 90s, rows: '{"device":"d2","owner":"Grace"}'}]}`,
		"tables:\n", "tables:\n  sites: {file: SITES, changes: [{at: 10s, rows: \"site,device\\nOslo,d1\\nPune,d2\"}]}\n",
	).Replace(enriched)
	views := pass(t, withSites(t, text))[0].Views
	for i, values := range [][]string{{"Bergen", "Pune"}, {"Ada", "Grace"}} {
		rows := fmt.Sprint(views[i].Sample)
		if views[i].Judged != "in bounds" || !strings.Contains(rows, values[0]) || !strings.Contains(rows, values[1]) {
			t.Errorf("the view is %+v, and should have met both %v", views[i], values)
		}
	}
}

func TestMistakesInLookupTablesAreNamed(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"  places: {file: SITES}\n", "", "places can't be read: the simulator reaches no server"},
		{"places: {", "place: {", `lookups.yaml:18: the job looks nothing up in a table "place"`},
		{"{file: SITES}", "{file: SITES, rows: a}", "lookups.yaml:18: the key rows doesn't go with file"},
		{"{file: SITES}", "{delay: 1s}", "lookups.yaml:18: the key rows is missing"},
		{"{file: SITES}", "{file: SITES, changes: [{at: 1h, rows: a}]}", "lookups.yaml:18: this change starts at 1h"},
		{"{file: SITES}", "{file: SITES, changes: [{at: 2m, rows: a}, {at: 1m, rows: b}]}", "after the change before it"},
		{"do: power-cut", "do: table-down, table: owner", `lookups.yaml:23: the job looks nothing up in a table "owner"`},
		{"'SITES'", "'SITES.gone'", "sites can't be read"},
		{"'SITES'", "'SITES', 'lookup.cache' = 'NONE'", "files can only be read whole"},
		{"jdbc:postgresql:", "jdbc:mysql:", "no other database"},
	} {
		_, err := simulate(t, "none", withSites(t, strings.Replace(enriched, c.from, c.to, 1)))
		if err == nil || errors.Is(err, ErrBreach) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q, the error is %v; want %s", c.to, err, c.want)
		}
	}
}
