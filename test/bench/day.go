//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

// dayScenario takes the duration, the devices, their period, and when they fall silent.
const dayScenario = `version: 1
job: job.sql
duration: %.0fs
gateways:
  - name: gateway
    data:
      - topic: site/s07/<device>
        devices: %d
        every: %.0fs
        until: %.0fs
        payload: '{"device":"<device>","site":"s07","ts":<millis>,"temperature":<walk 18 26 0.09>,"humidity":<walk 40 60 0.3>,"voltage":<walk 2.6 3.3 0.01>}'
`

const megabyte = 1e6

func measureDay(b *bench) {
	b.note("A day's link bytes are from one run of `blinklist sim`: real QUIC in simulated time, on its LTE link, with the gateway's default settings " +
		"and the join included. The idle gateway has readings in its first minute, so it has a watermark to report.")
	b.note(fmt.Sprintf("A day's disk bytes are projected from a real gateway's over %.0f s.", b.size.trickle.length.Seconds()))
	var simulating sync.WaitGroup
	simulating.Go(func() {
		b.try(blinklist, []*row{dayIdle}, func(t *trial) error { return t.simulateDay(dayIdle, time.Minute) })
		b.try(blinklist, []*row{dayTrickle}, func(t *trial) error { return t.simulateDay(dayTrickle, b.size.day) })
	})
	b.sideBySide(func() {
		b.try(blinklist, []*row{diskPerDay}, func(t *trial) error {
			u, err := t.startAndDrive(startBlinklist(), b.size.trickle)
			if err == nil {
				t.record(diskPerDay, perDay(u.diskBytes, b.size.trickle.length)/megabyte)
			}
			return err
		})
	})
	simulating.Wait()
}

func perDay(amount float64, over time.Duration) float64 { return amount * 24 / over.Hours() }

// simulateDay leaves the check to the simulator, which holds every row to its reference evaluator.
func (t *trial) simulateDay(r *row, silentFrom time.Duration) error {
	w := fullSizes.trickle
	scenario := fmt.Sprintf(dayScenario, t.size.day.Seconds(), w.devices, w.period().Seconds(), silentFrom.Seconds())
	if err := t.write(map[string]string{"job.sql": fleetJob(w), "day.yaml": scenario}); err != nil {
		return err
	}
	// It takes all the CPU that it can get, and runs beside gateways that must keep their pace.
	p, err := t.finish(nil, "nice", "-n", "19", t.binary("blinklist"), "sim", "--format", "jsonl", "day.yaml")
	if p == nil {
		return err
	}
	var result struct {
		Passed   bool
		Breaches []struct{ Detail string }
		Gateways []struct {
			LinkBytes float64 `json:"link_bytes"`
		}
	}
	text, _ := os.ReadFile(p.stdout)
	if json.Unmarshal(text, &result) != nil || len(result.Gateways) != 1 {
		return fmt.Errorf("the simulator ended with %v, and printed %q", p.command.ProcessState, strings.TrimSpace(string(text)))
	}
	if !result.Passed {
		t.judge(fmt.Errorf("the simulator found %v", result.Breaches))
	}
	t.record(r, perDay(result.Gateways[0].LinkBytes, t.size.day)/megabyte)
	return nil
}
