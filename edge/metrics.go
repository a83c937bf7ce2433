package edge

import (
	"github.com/blinklist/blinklist/internal/monitor"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

func (g *Gateway) collect(m monitor.Metrics) {
	s := g.Status()
	m.Flag("blinklist_edge_ready", "Whether /readyz answers 200.", s.Ready)
	m.Gauge("blinklist_edge_problems", "Problems that the status lists.", float64(len(s.Problems)))
	m.Flag("blinklist_edge_link_up", "Whether the cloud is connected.", s.Connected)
	m.Counter("blinklist_edge_link_sent_bytes_total", "Bytes sent to the cloud, with their headers.", float64(s.LinkSentBytes))
	m.Counter("blinklist_edge_link_received_bytes_total", "Bytes received from the cloud, with their headers.", float64(s.LinkReceivedBytes))
	m.Gauge("blinklist_edge_link_used_bytes", "Bytes both ways in the last 24 hours.", float64(s.LinkUsedBytes))
	m.Gauge("blinklist_edge_link_budget_bytes", "The link budget for 24 hours, or 0.", float64(s.Settings.LinkBytes))
	m.Gauge("blinklist_edge_backlog_bytes", "About the size of what the cloud has not confirmed.", float64(s.BacklogBytes))
	m.Gauge("blinklist_edge_backlog_segments", "Segments that the cloud has not confirmed.", float64(s.BacklogSegments))
	m.Gauge("blinklist_edge_resend_bytes", "About the size of the confirmed segments that are kept for a restored cloud.", float64(s.ResendBytes))
	if !s.ResendFrom.IsZero() {
		m.Gauge("blinklist_edge_resend_from_seconds", "Results sealed after this Unix time can be sent again.", float64(s.ResendFrom.Unix()))
	}
	m.Gauge("blinklist_edge_disk_used_bytes", "Size of the journal and the outbox.", float64(s.DiskUsedBytes))
	m.Gauge("blinklist_edge_disk_budget_bytes", "The disk budget.", float64(s.DiskBudgetBytes))
	if s.DiskLeftSeconds > 0 {
		m.Gauge("blinklist_edge_disk_left_seconds", "Time until the backlog fills the disk budget, while it grows.", float64(s.DiskLeftSeconds))
	}
	m.Counter("blinklist_edge_folded_bytes_total", "Bytes of backlog freed by folding and shedding.", float64(s.FoldedBytes))
	m.Counter("blinklist_edge_moves_total", "Moves of a query to another cut.", float64(s.Moves))
	for _, q := range s.Queries {
		for cut := offload.Partials; cut <= offload.Raw; cut++ {
			m.Flag("blinklist_edge_query_cut", "Whether the query is at this cut.", q.Cut == cut.String(), "query", q.Name, "cut", cut.String())
		}
		m.Gauge("blinklist_edge_query_state_bytes", "Memory that the query holds between two seals.", float64(q.StateBytes), "query", q.Name)
		m.Gauge("blinklist_edge_query_cores", "CPU that the query takes, or would take, at the partials cut.", q.CPU, "query", q.Name)
	}
	for _, r := range s.Replies {
		m.Gauge("blinklist_edge_held_replies", "Replies that have come from the cloud, and that their sink has yet to take.", float64(r.Held), "table", r.Name)
		m.Counter("blinklist_edge_replies_total", "Replies that their sink has taken.", float64(r.Written), "table", r.Name)
	}
	for _, kind := range rejects.Kinds {
		m.Counter("blinklist_edge_rejects_total", "Rejects, by kind.", float64(s.Rejects[string(kind)]), "kind", string(kind))
	}
	for _, t := range s.Tables {
		m.Flag("blinklist_edge_subscribed", "Whether the table's source is subscribed.", t.Subscribed, "table", t.Name)
		m.Counter("blinklist_edge_messages_total", "Messages journaled.", float64(t.Messages), "table", t.Name)
		m.Counter("blinklist_edge_repeats_total", "Messages sent again by the broker, and rows with a known primary key, dropped.", float64(t.Repeats), "table", t.Name)
		m.Counter("blinklist_edge_future_rows_total", "Rows too far ahead to move the watermark.", float64(t.FutureRows), "table", t.Name)
		m.Gauge("blinklist_edge_state_bytes", "Memory held by the table's queries.", float64(t.StateBytes), "table", t.Name)
		m.Gauge("blinklist_edge_queued_alerts", "Alerts that local sinks have yet to take.", float64(t.QueuedAlerts), "table", t.Name)
		if !t.Watermark.IsZero() {
			m.Gauge("blinklist_edge_watermark_seconds", "The table's watermark, as Unix time.", float64(t.Watermark.UnixMilli())/1e3, "table", t.Name)
		}
	}
}
