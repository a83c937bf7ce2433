package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/internal/wake"
)

// recorder is a sink that spells what it gets, or fails if its table says so.
type recorder struct {
	connectors.Config
	rows *[]string
}

func (r recorder) Write(ctx context.Context, rows []connectors.Row) ([]connectors.Refusal, error) {
	if takes, _ := time.ParseDuration(r.Options["takes"]); takes > 0 && !wake.After(ctx, takes) {
		return nil, ctx.Err()
	}
	if r.Options["fails"] != "" {
		return nil, errors.New(r.Options["fails"])
	}
	for _, row := range rows {
		*r.rows = append(*r.rows, fmt.Sprintf("%s%#v", row.Key, row.Values))
	}
	return nil, nil
}

func (recorder) Close() error { return nil }

func withRecorder(rows *[]string) connectors.Set {
	set := standard.Connectors()
	spec := connectors.SinkSpec{
		Options: []connectors.Option{{Name: "fails"}, {Name: "takes"}}, Appends: true, Upserts: true,
		Guarantee: func(connectors.Config) (string, error) { return "exactly once", nil },
		New:       func(config connectors.Config) (connectors.Sink, error) { return recorder{config, rows}, nil },
	}
	keyed, timed := spec, spec
	keyed.Appends, timed.OnGateway = false, true
	set.Connectors = append(set.Connectors, connectors.Connector{Name: "table", Sink: &spec}, connectors.Connector{Name: "keyed", Sink: &keyed},
		connectors.Connector{Name: "timed", Sink: &timed})
	return set
}

const (
	readings = "CREATE TABLE r (d STRING, ts TIMESTAMP(3), v INT, WATERMARK FOR ts AS ts) WITH ('format' = 'csv', %s);\n"
	byMinute = "INSERT INTO t SELECT d, SUM(v) FROM TUMBLE(TABLE r, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY d, window_start, window_end;"
	forEver  = "INSERT INTO t SELECT d, SUM(v) FROM r GROUP BY d;"
)

func table(columns, options string) string {
	return fmt.Sprintf("CREATE TABLE t (%s) WITH ('connector' = %s);\n", columns, options)
}

func TestRunWritesFinalRowsToASink(t *testing.T) {
	path := filepath.Join(t.TempDir(), "r.csv")
	if err := os.WriteFile(path, []byte("a,2026-01-01 10:01:00,4\na,2026-01-01 10:00:00,1\nb,2026-01-01 10:00:10,2\na,2026-01-01 10:00:20,8\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		table("d STRING, v INT", "'table'") + byMinute:                                             `{"a", 4, nil} {"a", 9, nil} {"b", 2, nil}`,
		table("d STRING PRIMARY KEY NOT ENFORCED, _complete BOOLEAN, v INT", "'table'") + byMinute: `{"d":"a"}{"a", 4, true} {"d":"b"}{"b", 2, true}`,
		table("d STRING PRIMARY KEY NOT ENFORCED, v INT", "'table'") + forEver:                     `{"d":"a"}{"a", 13} {"d":"b"}{"b", 2}`,
		table("d STRING, v INT", "'table', 'fails' = 'no room'") + byMinute:                        "writing to t: no room",
		table("x DECIMAL(5, 2), y ARRAY<ROW<z DOUBLE>>, day DATE, at TIME", "'table'") +
			"INSERT INTO t SELECT v / 3.0, ARRAY[ROW(0.5e0)], CAST(ts AS DATE), CAST(ts AS TIME) FROM r WHERE v = 1;": `{"0.33", {{0.5}}, time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC), 36000000000000}`,
	} {
		var rows []string
		job, _, err := Compile(withRecorder(&rows), "job.sql", fmt.Sprintf(readings, "'connector' = 'filesystem', 'path' = '"+path+"'")+text)
		if err == nil {
			err = Run(t.Context(), job, nil, "csv", "auto", io.Discard, t.Output())
		}
		if slices.Sort(rows); err != nil {
			rows = append(rows, err.Error())
		}
		if got := strings.NewReplacer("[]interface {}", "", "interface {}(nil)", "nil").Replace(strings.Join(rows, " ")); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", text, got, want)
		}
	}
}

// A webhook needs a request for each of a file's rows, and a run can't go on where a write was cut off.
func TestRunCutsOffOnlyASinkWithNoTimeLimitsOfItsOwn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "r.csv")
	if err := os.WriteFile(path, []byte("a,2026-01-01 10:01:00,4\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for connector, want := range map[string]error{"'table'": context.DeadlineExceeded, "'timed'": nil} {
		synctest.Test(t, func(t *testing.T) {
			job, _, err := Compile(withRecorder(new([]string)), "job.sql",
				fmt.Sprintf(readings, "'connector' = 'filesystem', 'path' = '"+path+"'")+table("d STRING, v INT", connector+", 'takes' = '1h'")+byMinute)
			if err == nil {
				err = Run(t.Context(), job, nil, "csv", "auto", io.Discard, t.Output())
			}
			if !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", connector, err, want)
			}
		})
	}
}

func TestCheckTellsWhatASinkGetsOrWhyNot(t *testing.T) {
	const plain, keyed = "d STRING, v INT", "d STRING PRIMARY KEY NOT ENFORCED, v INT"
	for text, want := range map[string]string{
		table(plain, "'table'") + byMinute:                                              "from the cloud: exactly once\n  rows     appends, each once it is final",
		table(keyed, "'table', 'priority' = 'true'") + forEver:                          "by d, early results included\n  options  offload: auto, so each gateway picks the cut\n           priority: yes",
		table(plain, "'table', 'fails' = '${WHY}'") + byMinute:                          "in the cloud, and on no gateway: ${WHY}",
		table(plain, "'webhook', 'url' = 'http://a', 'runs-on' = 'gateway'") + byMinute: "from each gateway and with no cloud: at least once",
		table(plain, "'table'") + forEver:                                               "give t a PRIMARY KEY",
		table(plain, "'keyed'") + byMinute:                                              "replaces rows by key, and t has none",
		table(keyed, "'webhook', 'url' = 'http://a'") + forEver:                         "has a PRIMARY KEY, and its sink can only append",
		table(plain, "'table', 'runs-on' = 'gateway'") + byMinute:                       "only the cloud can write to the table connector",
		table(plain, "'table', 'runs-on' = 'edge'") + byMinute:                          "write 'gateway' or 'cloud'",
		table(plain, "'table', 'format' = 'json'") + byMinute:                           "unknown option 'format'",
		table(plain, "'webhook', 'url' = 'http://a', 'format' = 'csv'") + byMinute:      "can't write the format 'csv'",
		table(keyed+", _complete BOOLEAN", "'table'") + forEver:                         "none is ever complete",
		table(plain+", _complete STRING", "'table'") + byMinute:                         "it must be a BOOLEAN",
		table(plain+", _change STRING", "'table'") + byMinute:                           "is added where it is needed",
		table(plain+", k AS v + 1, PRIMARY KEY (k) NOT ENFORCED", "'table'") + forEver:  "make the key of physical columns",
	} {
		got, err := Check(withRecorder(nil), "job.sql", fmt.Sprintf(readings, "'connector' = 'mqtt', 'url' = 'tcp://a', 'topic' = 'r'")+text)
		if got += fmt.Sprint(err); !strings.Contains(got, want) {
			t.Errorf("%s\n got: %s\nwant: %s", text, got, want)
		}
	}
}
