package cloud

import (
	"maps"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/monitor"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

// collect has no series for each gateway, as a fleet may be large; _gateways has those figures.
func (c *Cloud) collect(m monitor.Metrics) {
	states, troubled, sizes := map[string]int{}, 0, map[string]int64{}
	offloaded := map[offload.Cut]int{}
	c.catalog.Read(func(fleet *catalog.State) {
		for _, id := range fleet.Named {
			states[c.gatewayState(fleet.Gateways[id])]++
			contact := c.presence.get(id)
			if len(contact.trouble(c.now())) > 0 {
				troubled++
			}
			for _, placed := range contact.offloaded {
				offloaded[placed.Cut]++
			}
		}
	})
	var own map[rejects.Kind]uint64
	var onGateways uint64
	var resident int64
	c.worker.Read(func(state *worker.State) {
		own = state.Rejects.Counts()
		for _, sender := range state.Senders {
			onGateways += sender.Rejected
		}
		var byJob map[string]map[string]int64
		byJob, resident = state.Size()
		for _, views := range byJob {
			maps.Copy(sizes, views)
		}
	})

	m.Flag("blinklist_cloud_ready", "Whether /readyz answers 200.", c.notReady() == "")
	m.Flag("blinklist_cloud_views_stopped", "Whether the views are stopped, so that queries fail.", c.worker.Stopped() != nil)
	for _, state := range gatewayStates {
		m.Gauge("blinklist_cloud_gateways", "Gateways, by state.", float64(states[state]), "state", state)
	}
	m.Gauge("blinklist_cloud_resident_state_bytes", "Bytes of the views' state that are in memory.", float64(resident))
	m.Gauge("blinklist_cloud_gateways_with_problems", "Gateways for which `gateway list` shows a problem.", float64(troubled))
	for _, cut := range []offload.Cut{offload.Rows, offload.Raw} {
		m.Gauge("blinklist_cloud_offloaded_queries", "Queries that gateways last reported at a cut, summed over the fleet.", float64(offloaded[cut]), "cut", cut.String())
	}
	m.Counter("blinklist_cloud_segments_total", "Segments stored.", float64(c.segments.Load()))
	m.Counter("blinklist_cloud_segment_bytes_total", "Bytes of the segments stored.", float64(c.segmentBytes.Load()))
	m.Counter("blinklist_cloud_refused_segments_total", "Segments refused as damaged, oversized or out of order.", float64(c.refusedSegments.Load()))
	m.Counter("blinklist_cloud_gateway_rejects_total", "Rejects that gateways have reported.", float64(onGateways))
	for _, kind := range []rejects.Kind{rejects.Late, rejects.Damage, rejects.Segment, rejects.Sink} {
		m.Counter("blinklist_cloud_rejects_total", "The cloud's own rejects, by kind.", float64(own[kind]), "kind", string(kind))
	}
	c.collectLookups(m)
	c.collectSinks(m)
	c.collectSources(m)
	for name, size := range sizes {
		m.Gauge("blinklist_cloud_view_state_bytes", "Memory held by a view.", float64(size), "view", name)
	}
}
