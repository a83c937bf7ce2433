//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"time"
)

// telegrafConfig takes the broker and the window. Readings get their arrival time, and the grace
// keeps those that arrive just as a window ends. Only the one field and tag that the job needs pass.
const telegrafConfig = `[agent]
  omit_hostname = true
  flush_interval = "1s"
  metric_buffer_limit = 100000
  skip_processors_after_aggregators = true
[[inputs.mqtt_consumer]]
  servers = [%q]
  topics = ["site/#"]
  topic_tag = ""
  qos = 1
  client_id = "telegraf"
  persistent_session = true
  max_undelivered_messages = 1000
  data_format = "json"
  tag_keys = ["device"]
  fieldinclude = ["temperature"]
[[aggregators.basicstats]]
  period = "%v"
  grace = "1m"
  drop_original = true
  stats = ["count", "mean", "min", "max"]
[[outputs.file]]
  files = ["stdout"]
  data_format = "json"
`

func startTelegraf(t *trial, w workload) (*agent, error) {
	b, err := t.startBroker(logSubscriptions)
	if err != nil {
		return nil, err
	}
	if err := t.write(map[string]string{"telegraf.conf": fmt.Sprintf(telegrafConfig, b.url(), w.window)}); err != nil {
		return nil, err
	}
	p, err := t.start(nil, *t.programs[telegraf], "--config", "telegraf.conf")
	if err != nil {
		return nil, err
	}
	return &agent{
		process: p, broker: b, holdsBack: w.window + time.Second,
		finished: func(load *traffic) error {
			rows, err := telegrafRows(p)
			if err != nil {
				return err
			}
			return reached(counted(rows), load.count())
		},
		check: func(load *traffic) error {
			rows, err := telegrafRows(p)
			if err != nil {
				return err
			}
			return totals(load.truth(load.start).rows()).check(totals(rows).rows())
		},
	}, t.awaitSubscriber(b)
}

func telegrafRows(p *process) ([]stats, error) {
	text, err := os.ReadFile(p.stdout)
	if err != nil {
		return nil, err
	}
	type metric struct {
		Tags   struct{ Device string }
		Fields map[string]float64
	}
	metrics, err := parseLines[metric](text[:bytes.LastIndexByte(text, '\n')+1]) // it may be in mid-line
	rows := make([]stats, len(metrics))
	for i, m := range metrics {
		f := m.Fields
		rows[i] = stats{group{Device: m.Tags.Device}, int(f["temperature_count"]), f["temperature_mean"], f["temperature_min"], f["temperature_max"]}
	}
	return rows, err
}
