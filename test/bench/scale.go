//go:build linux

package main

import (
	"fmt"
	"time"
)

func measureScale(b *bench) {
	b.note(fmt.Sprintf("The multiples are of a live gateway's CPU, at %d messages a second, with one thing made ten times as large. "+
		"The backlogs have %g and %g MB, and their draining includes the gateway's start.",
		b.size.scale.rate, float64(b.size.scaleBacklog)/megabyte, float64(10*b.size.scaleBacklog)/megabyte))
	for range b.runs {
		b.scaleWork()
		b.scaleBacklog()
	}
}

func (b *bench) scaleWork() {
	base := b.size.scale
	keys, rows := base, base
	keys.devices *= 10
	rows.length *= 10

	var baseCPU time.Duration
	b.try(blinklist, []*row{scaleBase, scaleKeys, scaleRows, scaleQueries}, func(t *trial) (err error) {
		if baseCPU, err = t.cpuOfQueries(base, 1); err == nil {
			t.record(scaleBase, milliseconds(baseCPU))
		}
		return err
	})
	if baseCPU == 0 {
		return
	}
	tenfold := func(r *row, w workload, queries int) {
		b.try(blinklist, []*row{r}, func(t *trial) error {
			cpu, err := t.cpuOfQueries(w, queries)
			if err == nil {
				t.record(r, float64(cpu)/float64(baseCPU))
			}
			return err
		})
	}
	tenfold(scaleKeys, keys, 1)
	tenfold(scaleRows, rows, 1)
	tenfold(scaleQueries, base, 10)
}

// cpuOfQueries gives each view a filter of its own that passes every row, so all have one answer,
// and yet no planner could run them as one.
func (t *trial) cpuOfQueries(w workload, queries int) (time.Duration, error) {
	job, views := syncEvery(w.window)+readingsTable(mqttSource), make([]string, queries)
	for i := range views {
		views[i] = fmt.Sprint("stats_", i)
		job += "CREATE MATERIALIZED VIEW " + views[i] + " AS " + statsQuery(w.window, fmt.Sprint("WHERE temperature < ", 1000+i))
	}
	// A move of the cut would hand the work to the cloud, unseen.
	s, err := t.startSite(job, "", "--offload", "partials")
	if err != nil {
		return 0, err
	}
	u, err := t.drive(s.agent(views...), w.traffic())
	return u.cpu, err
}

func (b *bench) scaleBacklog() {
	var costs []drained
	for _, bytes := range []int64{b.size.scaleBacklog, 10 * b.size.scaleBacklog} {
		b.try(blinklist, []*row{scaleDrainCPU, scaleDrainTime}, func(t *trial) error {
			full, err := t.startBacklog(bytes)
			if err != nil {
				return err
			}
			cost, err := full.drain()
			if err != nil {
				return err
			}
			if costs = append(costs, cost); len(costs) == 2 {
				t.record(scaleDrainCPU, float64(cost.cpu)/float64(costs[0].cpu))
				t.record(scaleDrainTime, float64(cost.time)/float64(costs[0].time))
			}
			return nil
		})
	}
}
