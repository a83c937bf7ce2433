package system

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/connectortest"
	"github.com/blinklist/blinklist/connectors/prometheus"
	"github.com/blinklist/blinklist/internal/mqtttest"
)

type metricsServer struct {
	*process
	address, configFile string
	began               time.Time
}

func findPrometheus(t *testing.T) string {
	program, err := exec.LookPath("prometheus")
	if err != nil {
		lacksServer(t, "Prometheus is missing: install it, or put it in PATH")
	}
	return program
}

func startPrometheus(t *testing.T) metricsServer {
	program := findPrometheus(t)
	s := metricsServer{address: mqtttest.FreeAddress(t), configFile: write(t, "prometheus.yml", ""), began: time.Now().Truncate(time.Second)}
	s.process = start(t, []string{}, program, "--config.file", s.configFile, "--storage.tsdb.path", t.TempDir(),
		"--web.listen-address", s.address, "--web.enable-remote-write-receiver", "--log.level", "warn")
	await(t, "200 OK", func() string { return get(s.address, "/-/ready") })
	return s
}

func (s metricsServer) url() string { return "http://" + s.address + "/api/v1/write" }

type storedSeries struct {
	Metric map[string]string
	Values [][2]json.Number
}

func (s metricsServer) series(t *testing.T, selector string) []storedSeries {
	var answer struct {
		Data struct{ Result []storedSeries }
	}
	must(t, json.Unmarshal(callJSON(t, http.MethodGet, "http://"+s.address+"/api/v1/query?query="+url.QueryEscape(selector+"[1d]"), ""), &answer))
	return answer.Data.Result
}

// text has a line for each series, with its labels and values.
func (s metricsServer) text(t *testing.T, selector string) string {
	var lines []string
	for _, found := range s.series(t, selector) {
		var words []string
		for _, name := range slices.Sorted(maps.Keys(found.Metric)) {
			words = append(words, strings.TrimPrefix(name+"=", "__name__=")+found.Metric[name])
		}
		for _, pair := range found.Values {
			words = append(words, pair[1].String())
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return strings.Join(slices.Sorted(slices.Values(lines)), "\n")
}

func (s metricsServer) open(t *testing.T, metric string, options connectors.Options) directSink {
	options["metric.endpoint-url"] = s.url()
	return openDirectly(t, prometheus.Connector(), options,
		connectors.Column{Name: "k", Type: "STRING"}, connectors.Column{Name: "ts", Type: "TIMESTAMP"}, connectors.Column{Name: metric, Type: "DOUBLE"})
}

func (s metricsServer) row(key string, minutesAgo, value float64) connectors.Row {
	return connectors.Row{Number: 1, Values: []any{key, s.began.Add(-time.Duration(minutesAgo * float64(time.Minute))), value}}
}

func TestSinkPrometheus(t *testing.T) {
	t.Parallel()
	s := startPrometheus(t)
	// These need an empty server, and set it compacting. Prometheus 2 may then drop a series that is just being made.
	t.Run("hours of samples", func(t *testing.T) { startPrometheus(t).testBacklog(t) })
	t.Run("columns", s.testColumns)
	t.Run("late samples and repeats", s.testLateSamples)

	via := startRelay(t, s.address)
	exercise(t, destination{interrupt: via.interrupt, steps: []int{1}, Destination: connectortest.Destination{
		Connector: prometheus.Connector(), SetDown: via.setDown, Secret: "s3cret",
		Target: func(t *testing.T, name string, _ bool) connectortest.Target {
			options := connectors.Options{"metric.endpoint-url": "http://writer:s3cret@" + via.address + "/api/v1/write", "metric.prefix": name + "_"}
			return connectortest.Target{Options: options, Read: func() (readings []connectortest.Reading) {
				for _, found := range s.series(t, name+"_v") {
					for _, pair := range found.Values {
						at, _ := time.ParseDuration(pair[0].String() + "s")
						value, _ := strconv.ParseInt(pair[1].String(), 10, 64)
						readings = append(readings, connectortest.Reading{Device: found.Metric["device"], Time: time.UnixMilli(at.Round(time.Millisecond).Milliseconds()), Value: value})
					}
				}
				return readings
			}}
		},
	}})
	t.Run("an out-of-order window", s.testWindow) // last, as it changes the server
}

func (s metricsServer) testBacklog(t *testing.T) {
	var rows []connectors.Row
	for i := range 3000 {
		rows = append(rows, s.row(fmt.Sprint(i/1000), float64(i%1000), 1))
	}
	s.open(t, "backlog", connectors.Options{}).refuses(rows, nil)
	// By now Prometheus would take none but the last hour's, and yet none is lost.
	s.open(t, "backlog", connectors.Options{}).refuses(rows, nil)
	equal(t, s.text(t, "backlog"), fmt.Sprintf("backlog k=0%[1]s\nbacklog k=1%[1]s\nbacklog k=2%[1]s", strings.Repeat(" 1", 1000)))
}

func (s metricsServer) testColumns(t *testing.T) {
	with, now := fmt.Sprintf("'connector' = 'prometheus', 'metric.endpoint-url' = '%s'", s.url()), s.began.UnixMilli()
	runInto(t, "site STRING, Zone STRING, ts TIMESTAMP(3), ok BOOLEAN, price DECIMAL(5, 2), n INT", "", with+", 'metric.prefix' = 'wide_'",
		fmt.Sprintf(`{"site":"a","Zone":"z","ts":%d,"ok":true,"price":-1.25}`, now), fmt.Sprintf(`{"site":"","ts":%d,"n":7}`, now)).output()
	equal(t, s.text(t, `{__name__=~"wide_.*"}`), "Zone=z wide_ok site=a 1\nZone=z wide_price site=a -1.25\nwide_n 7")

	p := runInto(t, "name STRING, id INT, ts TIMESTAMP(3), x DOUBLE", "", with+", 'metric.name' = 'name', 'metric.label.keys' = '[id]', 'metric.sample.key' = 'x'",
		fmt.Sprintf(`{"name":"narrow","id":3,"ts":%d,"x":0.5}`, now), fmt.Sprintf(`{"name":"a/b","ts":%d,"x":1}`, now), `{"name":"narrow","x":1}`)
	p.output()
	contains(t, p.stderr.String(), `"a/b" can't name a metric`, "the time ts is NULL")
	equal(t, s.text(t, "narrow"), "narrow id=3 0.5")
}

func (s metricsServer) testLateSamples(t *testing.T) {
	sink := s.open(t, "late", connectors.Options{})
	sink.refuses([]connectors.Row{s.row("a", 10, 1), s.row("a", 8, 2), s.row("c", 8, 1)}, nil)
	rows := []connectors.Row{
		s.row("a", 5, 4), s.row("a", 6, 3), s.row("a", 9, 9), s.row("a", 10, 1), s.row("c", 8, 9), s.row("offline", 120, 9), s.row("offline", 30, 1),
		s.row("a", 5, 9), s.row("a", 5, 4), s.row("a", -60, 9), s.row("a", 8, 2), s.row("a", 8, 9),
	}
	rows[10].Change, rows[11].Change = connectors.Retracted, connectors.Revised
	want := map[int]string{2: "out of order", 4: "another value", 5: "out_of_order_time_window", 7: "another value", 9: "ahead", 10: "retracted", 11: "revised"}
	sink.refuses(rows, want)
	s.open(t, "late", connectors.Options{}).refuses(rows, want)
	equal(t, s.text(t, "late"), "late k=a 1 2 3 4\nlate k=c 1\nlate k=offline 1")

	var odd []connectors.Row
	for _, key := range []string{"", "a|b", "(.*", "\"x\"\n\\", "温度"} {
		odd = append(odd, s.row(key, 2, 1), s.row(key, 1, 2))
	}
	for range 2 {
		s.open(t, "odd", connectors.Options{}).refuses(odd, nil)
	}

	blind := s.open(t, "late", connectors.Options{"metric.query-url": "http://" + s.address + "/nowhere"})
	blind.refuses(rows[:2], map[int]string{1: "it may be a repeat"})
}

func (s metricsServer) testWindow(t *testing.T) {
	must(t, os.WriteFile(s.configFile, []byte("storage: {tsdb: {out_of_order_time_window: 3h}}\nglobal: {external_labels: {window: open}}"), 0o600))
	must(t, s.command.Process.Signal(syscall.SIGHUP))
	await(t, "window: open", func() string { return get(s.address, "/api/v1/status/config") })
	sink := s.open(t, "window", connectors.Options{})
	sink.refuses([]connectors.Row{s.row("a", 1, 3)}, nil)
	for range 2 {
		sink.refuses([]connectors.Row{s.row("a", 120, 1), s.row("a", 240, 9), s.row("a", 5, 2)}, map[int]string{1: "too old"})
	}
	equal(t, s.text(t, "window"), "window k=a 1 2 3")
}
