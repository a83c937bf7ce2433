package cloud

import (
	"maps"
	"math"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/offload"
)

var vitalsColumns = []column.Field{
	{Name: "gateway", Type: textType}, {Name: "reported_at", Type: timeType}, {Name: "estimated", Type: column.Type{Kind: column.Boolean}},
	{Name: "cpu", Type: shareType}, {Name: "messages_per_second", Type: shareType}, {Name: "disk_left_seconds", Type: countType},
	{Name: "backlog_bytes", Type: countType}, {Name: "backlog_room_bytes", Type: countType},
	{Name: "memory_bytes", Type: countType}, {Name: "memory_budget_bytes", Type: countType}, {Name: "uptime_seconds", Type: countType},
	{Name: "received_bytes", Type: countType}, {Name: "link_bytes", Type: countType}, {Name: "saved_bytes", Type: countType},
}

// datedVitals are never changed.
type datedVitals struct {
	offload.Vitals
	At int64 `json:"at"`
}

// hearVitals keeps a gateway's, within the bounds that sums over a fleet need.
func (p *presence) hearVitals(id uint64, now int64, v offload.Vitals) {
	const mostBytes, mostRate, longestName = 1 << 46, 1e9, 256
	for _, count := range []*int64{&v.UptimeSeconds, &v.MilliCores, &v.MemoryBytes, &v.MemoryBudget, &v.BacklogBytes, &v.BacklogRoom, &v.HourlyBytes, &v.ReceivedBytes, &v.LinkBytes} {
		*count = min(max(*count, 0), mostBytes)
	}
	if len(v.Rates) > offload.MaxVitalsNames || len(v.States) > offload.MaxVitalsNames {
		v.Rates, v.States = nil, nil
	}
	maps.DeleteFunc(v.Rates, func(name string, rate float32) bool { return len(name) > longestName || rate < 0 || rate > mostRate })
	maps.DeleteFunc(v.States, func(name string, size int64) bool { return len(name) > longestName || size < 0 || size > mostBytes })
	p.update(id, func(c *contact) { c.vitals = &datedVitals{v, now} })
}

// backlog returns a gateway's. One that is offline is taken to go on as it did, with nothing folded, from its vitals or
// the time that it has delivered through. Its last contact says nothing: a link budget may have let only alarms pass.
func (s sighting) backlog(now, delivered int64) int64 {
	v := s.Vitals
	if s.Node != "" {
		return v.BacklogBytes
	}
	since, held := v.At, v.BacklogBytes
	if delivered > since {
		since, held = delivered, 0
	}
	hours := float64(max(0, now-since)) / 3600e6
	return int64(min(float64(held)+hours*float64(v.HourlyBytes), float64(max(v.BacklogRoom, v.BacklogBytes))))
}

// diskLeft returns the seconds for which a gateway can go on without a link, if its backlog grows at all.
func (s sighting) diskLeft(now, delivered int64) (seconds int64, grows bool) {
	if s.Vitals.HourlyBytes == 0 {
		return 0, false
	}
	return max(0, s.Vitals.BacklogRoom-s.backlog(now, delivered)) * 3600 / s.Vitals.HourlyBytes, true
}

func (c *Cloud) vitalsRows(state *worker.State, sightings map[uint64]sighting) *column.Batch {
	b, now := column.NewBatch(vitalsColumns), c.now()
	c.catalog.Read(func(fleet *catalog.State) {
		for gateway := range fleet.Members() {
			seen, delivered := sightings[gateway.ID], state.Senders[gateway.ID].Delivered
			v := seen.Vitals
			if v == nil {
				continue
			}
			rate := 0.0
			for _, name := range slices.Sorted(maps.Keys(v.Rates)) {
				rate += float64(v.Rates[name])
			}
			b.Columns[0].AppendString(gateway.Name)
			appendTime(b.Columns[1], v.At)
			b.Columns[2].AppendBool(seen.Node == "")
			b.Columns[3].AppendFloat(float64(v.MilliCores) / 1000)
			b.Columns[4].AppendFloat(rounded(rate))
			if left, grows := seen.diskLeft(now, delivered); grows {
				b.Columns[5].AppendInt(left)
			} else {
				b.Columns[5].AppendNull()
			}
			for i, count := range []int64{
				seen.backlog(now, delivered), v.BacklogRoom, v.MemoryBytes, v.MemoryBudget, v.UptimeSeconds, v.ReceivedBytes, v.LinkBytes, v.ReceivedBytes - v.LinkBytes,
			} {
				b.Columns[6+i].AppendInt(count)
			}
			b.Len++
		}
	})
	return b
}

func rounded(figure float64) float64 { return math.Round(figure*1000) / 1000 }
