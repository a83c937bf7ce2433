//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// startEKuiper runs the job as a rule with no checkpoints, which sends its windows to the broker.
// enableIncrementalWindow stays off: in 2.4 it saves memory on this job, but takes over three times the CPU.
func startEKuiper(t *trial, w workload) (*agent, error) {
	b, err := t.startBroker(logSubscriptions)
	if err != nil {
		return nil, err
	}
	var output ekuiperOutput
	if err := t.subscribe(b, "results", output.add); err != nil {
		return nil, err
	}
	p, api, err := t.startEKuiperServer(b)
	if err != nil {
		return nil, err
	}
	stream := `{"sql": "CREATE STREAM readings (device STRING, ts BIGINT, temperature FLOAT) WITH (DATASOURCE=\"site/#\", FORMAT=\"json\", TIMESTAMP=\"ts\")"}`
	// Without disableBufferFullDiscard it drops messages under load.
	rule := fmt.Sprintf(`{
  "id": "stats",
  "sql": "SELECT device, window_start() AS window_start, count(*) AS n, avg(temperature) AS mean, min(temperature) AS lo, max(temperature) AS hi FROM readings GROUP BY device, TUMBLINGWINDOW(ss, %.0f)",
  "actions": [{"mqtt": {"server": %q, "topic": "results", "qos": 1}}],
  "options": {"qos": 0, "isEventTime": true, "lateTolerance": %d, "disableBufferFullDiscard": true}
}`, w.window.Seconds(), b.url(), watermarkDelay.Milliseconds())
	if _, err := t.call(api, "/streams", "", []byte(stream)); err != nil {
		return nil, err
	}
	if _, err := t.call(api, "/rules", "", []byte(rule)); err != nil {
		return nil, err
	}
	return &agent{process: p, broker: b, finished: output.finished, check: output.check}, t.awaitSubscriber(b)
}

// startEKuiperServer gives it a home in the trial's folder, so that its installation stays as it is.
func (t *trial) startEKuiperServer(b *broker) (p *process, api string, err error) {
	program, err := filepath.EvalSymlinks(*t.programs[ekuiper])
	if err != nil {
		return nil, "", err
	}
	for _, etc := range []string{filepath.Join(filepath.Dir(program), "..", "etc"), filepath.Join(filepath.Dir(program), "etc"), "/etc/kuiper"} {
		if _, err = os.Stat(filepath.Join(etc, "kuiper.yaml")); err == nil {
			err = os.CopyFS(filepath.Join(t.dir, "etc"), os.DirFS(etc))
			break
		}
	}
	if err != nil {
		return nil, "", fmt.Errorf("copying the etc folder of its installation: %w", err)
	}
	for _, name := range []string{"data", "log", "plugins/sources", "plugins/sinks", "plugins/functions", "plugins/portable"} {
		if err := os.MkdirAll(filepath.Join(t.dir, name), 0o700); err != nil {
			return nil, "", err
		}
	}
	api = freeAddress()
	// These replace the installation's own, which may name other hosts or stores.
	if err := t.write(map[string]string{
		"etc/kuiper.yaml": fmt.Sprintf(`basic: {logLevel: warn, consoleLog: true, fileLog: false, timezone: UTC, ignoreCase: false, pprof: false,
  ip: 127.0.0.1, port: %s, restIp: 127.0.0.1, restPort: %s}
source: {httpServerIp: 127.0.0.1, httpServerPort: %s}
store: {type: sqlite, extStateType: sqlite}
`, portOf(freeAddress()), portOf(api), portOf(freeAddress())),
		"etc/mqtt_source.yaml":            fmt.Sprintf("default: {qos: 1, server: %q}\n", b.url()),
		"etc/connections/connection.yaml": "{}\n",
	}); err != nil {
		return nil, "", err
	}
	if p, err = t.start([]string{"KuiperBaseKey=" + t.dir}, program, "-loadFileType", "relative"); err != nil {
		return nil, "", err
	}
	if err := t.awaitOK(api, "/ping"); err != nil {
		return nil, "", err
	}
	var about struct{ Version string }
	if answer, err := t.call(api, "/", "", nil); err == nil && json.Unmarshal(answer, &about) == nil {
		t.setVersion(ekuiper, strings.TrimPrefix(about.Version, "unknown"))
	}
	return p, api, nil
}

type ekuiperOutput struct {
	mutex sync.Mutex
	rows  []stats
	err   error
}

// add takes a window's rows.
func (o *ekuiperOutput) add(payload []byte) {
	var rows []stats
	err := json.Unmarshal(payload, &rows)
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.rows, o.err = append(o.rows, rows...), errors.Join(o.err, err)
}

// finished goes by the last window and not by the count, which never comes if messages were lost.
func (o *ekuiperOutput) finished(load *traffic) error {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	last := load.start.Add(load.length - time.Millisecond).Truncate(load.window)
	if len(o.rows) == 0 || o.rows[len(o.rows)-1].Start < millis(last.UnixMilli()) {
		return errUnfinished
	}
	return nil
}

func (o *ekuiperOutput) check(load *traffic) error {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return errors.Join(o.err, load.check(o.rows))
}
