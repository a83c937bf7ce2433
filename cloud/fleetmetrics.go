package cloud

import (
	"context"
	"maps"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/monitor"
)

// sightingsPatience keeps a node that doesn't answer from failing a scrape.
const sightingsPatience = 2 * time.Second

// collectFleet sums up the gateways' vitals, as a Prometheus can reach few of them. Only the first task does, so they count once.
func (t *viewTask) collectFleet(m monitor.Metrics) {
	ctx, cancel := context.WithTimeout(t.life, sightingsPatience)
	defer cancel()
	sightings, now := t.sightings(ctx, 0), t.now()
	// The views' state outlives a restart of the node, as sightings don't.
	var senders map[uint64]worker.Sender
	t.worker.Read(func(state *worker.State) { senders = maps.Clone(state.Senders) })
	var rate float64
	var backlog, stalled, longestAway int64
	leastLeft := int64(-1)
	t.catalog.Read(func(fleet *catalog.State) {
		for _, id := range fleet.Named {
			seen, delivered := sightings[id], senders[id].Delivered
			if seen.Vitals == nil {
				continue
			}
			if backlog += seen.backlog(now, delivered); seen.Node != "" {
				for _, ofTable := range seen.Vitals.Rates {
					rate += float64(ofTable)
				}
			} else if left, grows := seen.diskLeft(now, delivered); grows && (leastLeft < 0 || left < leastLeft) {
				leastLeft = left
			}
			if seen.Vitals.Stalled {
				stalled++
			}
		}
	})
	for _, sender := range senders {
		if seen := sightings[sender.ID]; seen.Node == "" && !t.catalog.IsGone(sender.ID) {
			longestAway = max(longestAway, now-max(seen.At, sender.At))
		}
	}
	m.Gauge("blinklist_cloud_fleet_messages_per_second", "What the connected gateways take in.", rate)
	m.Gauge("blinklist_cloud_fleet_backlog_bytes", "What the gateways have yet to send; an estimate for those that are offline.", float64(backlog))
	m.Gauge("blinklist_cloud_fleet_stalled_gateways", "Gateways that last said that their disk budget is full.", float64(stalled))
	m.Gauge("blinklist_cloud_fleet_longest_outage_seconds", "Time since the gateway that has been offline longest was heard.", float64(longestAway)/1e6)
	if leastLeft >= 0 {
		m.Gauge("blinklist_cloud_fleet_least_disk_left_seconds", "The estimate for the offline gateway whose disk budget fills first.", float64(leastLeft))
	}
}
