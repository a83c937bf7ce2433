package cloud

import (
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/monitor"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

// collect gives this node's share, but for the counts of gateways and nodes by state, which are the cluster's.
func (c *Cloud) collect(m monitor.Metrics) {
	c.limits.Collect(m)
	m.Flag("blinklist_cloud_ready", "Whether /readyz answers 200.", c.notReady() == "")
	m.Counter("blinklist_cloud_segments_total", "Segments stored.", float64(c.segments.Load()))
	m.Counter("blinklist_cloud_segment_bytes_total", "Bytes of the segments stored.", float64(c.segmentBytes.Load()))
	m.Counter("blinklist_cloud_refused_segments_total", "Segments refused as damaged, oversized or out of order.", float64(c.refusedSegments.Load()))
	m.Gauge("blinklist_cloud_subscriptions", "Live subscriptions that this node serves.", float64(c.live.Subscribers()))
	c.collectGateways(m)
	c.collectCluster(m)
	views := c.tasks.views()
	collectViews(m, views)
	collectSinks(m, views)
	if i := slices.IndexFunc(views, func(t *viewTask) bool { return t.worker.Partition == 0 }); i >= 0 {
		m.Gauge("blinklist_cloud_lookups_with_problems", "Lookups for which `_lookups` shows a problem.", views[i].lookups.countProblems())
		views[i].collectSources(m)
		views[i].collectFleet(m)
	}
}

// collectGateways has no series for each gateway, as a fleet may be large; _gateways has those figures.
func (c *Cloud) collectGateways(m monitor.Metrics) {
	states, troubled, offloaded := map[string]int{}, 0, map[offload.Cut]int{}
	sightings := c.ownSightings(0)
	c.catalog.Read(func(fleet *catalog.State) {
		for _, id := range fleet.Named {
			seen := sightings[id]
			if states[c.gatewayState(fleet.Gateways[id], seen)]++; seen.Node == "" && !c.cluster.Alone && c.now()-seen.At > refusalShown {
				continue // another node may know better
			}
			troubled += min(len(seen.Problems), 1)
			for _, placed := range seen.Offloaded {
				offloaded[placed.Cut]++
			}
		}
	})
	for _, other := range c.cluster.Others() {
		elsewhere := min(other.Gateways, states["offline"])
		states["connected"], states["offline"] = states["connected"]+elsewhere, states["offline"]-elsewhere
	}
	for _, state := range gatewayStates {
		m.Gauge("blinklist_cloud_gateways", "Gateways, by state.", float64(states[state]), "state", state)
	}
	m.Gauge("blinklist_cloud_gateways_with_problems", "Gateways for which `gateway list` shows a problem.", float64(troubled))
	for _, cut := range []offload.Cut{offload.Rows, offload.Raw} {
		m.Gauge("blinklist_cloud_offloaded_queries", "Queries that gateways last reported at a cut, summed over the fleet.", float64(offloaded[cut]), "cut", cut.String())
	}
}

func (c *Cloud) collectCluster(m monitor.Metrics) {
	beat := c.describe()
	m.Gauge("blinklist_cloud_nodes", "Nodes that are alive.", float64(1+len(c.cluster.Others())))
	m.Gauge("blinklist_cloud_partitions", "Partitions.", float64(c.catalog.Partitions()))
	m.Gauge("blinklist_cloud_node_gateways", "Gateways that are connected to this node.", float64(beat.Gateways))
	m.Gauge("blinklist_cloud_node_problems", "Problems that `cluster status` shows for this node.", float64(len(beat.Problems)))
	for name, report := range beat.Tasks {
		m.Counter("blinklist_cloud_task_busy_seconds_total", "Time that a task has worked on this node.", report.Busy.Seconds(), "task", name.String())
		m.Counter("blinklist_cloud_task_work_bytes_total", "Bytes that a task has read, finished and merged on this node.", float64(report.Bytes), "task", name.String())
	}
}

func collectViews(m monitor.Metrics, tasks []*viewTask) {
	own, sizes := map[rejects.Kind]uint64{}, map[string]int64{}
	var onGateways uint64
	var resident int64
	var stopped bool
	for _, t := range tasks {
		stopped = stopped || t.worker.Stopped() != nil
		t.worker.Read(func(state *worker.State) {
			for kind, count := range state.Rejects.Counts() {
				own[kind] += count
			}
			for id, sender := range state.Senders {
				if state.Holds(id) {
					onGateways += sender.Rejected
				}
			}
			byJob, here := state.Size()
			resident += here
			for _, views := range byJob {
				for name, size := range views {
					sizes[name] += size
				}
			}
		})
	}
	m.Flag("blinklist_cloud_views_stopped", "Whether the views are stopped, so that queries fail.", stopped)
	m.Gauge("blinklist_cloud_resident_state_bytes", "Bytes of the views' state that are in memory.", float64(resident))
	m.Counter("blinklist_cloud_gateway_rejects_total", "Rejects that gateways have reported.", float64(onGateways))
	for _, kind := range []rejects.Kind{rejects.Late, rejects.Damage, rejects.Segment, rejects.Sink} {
		m.Counter("blinklist_cloud_rejects_total", "The cloud's own rejects, by kind.", float64(own[kind]), "kind", string(kind))
	}
	for name, size := range sizes {
		m.Gauge("blinklist_cloud_view_state_bytes", "Memory held by a view.", float64(size), "view", name)
	}
}
