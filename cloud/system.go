package cloud

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

var gatewayColumns = []column.Field{
	{Name: "name", Type: textType}, {Name: "state", Type: textType}, {Name: "last_contact", Type: timeType},
	{Name: "segments", Type: countType}, {Name: "rejects", Type: countType}, {Name: "labels", Type: textsType},
	{Name: "version", Type: textType}, {Name: "settings", Type: textsType}, {Name: "offloaded", Type: textsType},
	{Name: "problems", Type: textsType}, {Name: "delivered_through", Type: column.Type{Kind: column.Timestamp, Precision: 3}},
	{Name: "node", Type: textType}, {Name: "jobs", Type: textsType},
}

// systemTables let SQL read the cloud's own state. No view's name starts with "_".
func (t *viewTask) systemTables(state *worker.State) []relation {
	first := func(name string, columns []column.Field, rows func(*reading) *column.Batch) relation {
		return tableOf(plan.Relation{Name: name, Columns: columns}, rows)
	}
	spread := func(name string, columns []column.Field, rows func(*reading) *column.Batch) relation {
		r := first(name, columns, rows)
		r.partition = everywhere
		return r
	}
	gateways := first("_gateways", gatewayColumns, func(r *reading) *column.Batch { return t.gatewayRows(state, t.sightingsOf(r)) })
	vitals := first("_vitals", vitalsColumns, func(r *reading) *column.Batch { return t.vitalsRows(state, t.sightingsOf(r)) })
	graph := first("_graph", graphColumns, func(r *reading) *column.Batch { return t.graphRows(state, r) })
	if len(t.cluster.Others()) > 0 {
		gateways.fetch, vitals.fetch = t.fetchSightings, t.fetchSightings
	}
	if gateways.fetch != nil || state.Partitions > 1 {
		graph.fetch = func(ctx context.Context, r *reading) error {
			return errors.Join(t.fetchSightings(ctx, r), t.fetchFigures(ctx, r))
		}
	}
	return append(slices.Concat(t.nodeTables(), t.jobTables(state), t.upgradeTables()), gateways, vitals, graph, t.tokenTable(), t.auditTable(),
		first("_batches", batchColumns, func(*reading) *column.Batch { return t.batchRows() }),
		first("_rollouts", rolloutColumns, func(*reading) *column.Batch { return t.rolloutRows() }),
		first("_history", requestColumns, func(*reading) *column.Batch { return requestRows(state) }),
		first("_lookups", lookupColumns, func(*reading) *column.Batch { return t.lookupRows(state) }),
		first("_sources", sourceColumns, func(*reading) *column.Batch { return t.sourceRows(state) }),
		first("_settings", settingColumns, func(*reading) *column.Batch { return t.settingRows() }),
		spread("_backfills", backfillColumns, func(*reading) *column.Batch { return backfillRows(state) }),
		spread("_watermarks", view.WatermarkColumns, func(*reading) *column.Batch { return view.Watermarks(state.Reported()) }),
		spread("_sinks", sinkColumns, func(*reading) *column.Batch { return t.sinkRows(state) }),
		spread("_replies", replyColumns, func(*reading) *column.Batch { return replyRows(state) }),
		spread("_rejects", rejects.Columns, func(*reading) *column.Batch { return rejects.Table(state.Rejects.Entries()) }),
	)
}

// tableOf returns a relation of the first partition that is made whole when it is read.
func tableOf(r plan.Relation, rows func(*reading) *column.Batch) relation {
	return relation{Relation: r, scan: func(r *reading, yield func(*column.Batch) bool) { yield(rows(r)) }}
}

func (c *Cloud) fetchSightings(ctx context.Context, r *reading) error {
	r.sightings = c.sightings(ctx, 0)
	return nil
}

// sightingsOf returns those that were fetched, or else this node's.
func (c *Cloud) sightingsOf(r *reading) map[uint64]sighting {
	if r.sightings == nil {
		return c.ownSightings(0)
	}
	return r.sightings
}

var gatewayStates = []string{"invited", "expired", "connected", "offline"}

func (c *Cloud) gatewayState(gateway catalog.Gateway, seen sighting) string {
	switch {
	case gateway.KeyHash == "" && c.now() <= gateway.Expires:
		return "invited"
	case gateway.KeyHash == "":
		return "expired"
	case seen.Node != "":
		return "connected"
	default:
		return "offline"
	}
}

func (c *Cloud) gatewayRows(state *worker.State, sightings map[uint64]sighting) *column.Batch {
	b := column.NewBatch(gatewayColumns)
	c.catalog.Read(func(fleet *catalog.State) {
		for _, name := range slices.Sorted(maps.Keys(fleet.Named)) {
			gateway := fleet.Gateways[fleet.Named[name]]
			seen, sender := sightings[gateway.ID], state.Senders[gateway.ID]
			var settings, offloaded []string
			for _, setting := range catalog.Spell(fleet.SettingsFor(gateway)) {
				settings = append(settings, setting.Name+"="+setting.Value)
			}
			for _, placed := range seen.Offloaded {
				offloaded = append(offloaded, fmt.Sprintf("%s at %s: %s", placed.Query, placed.Cut, placed.Reason))
			}
			b.Columns[0].AppendString(name)
			b.Columns[1].AppendString(c.gatewayState(gateway, seen))
			appendTime(b.Columns[2], max(seen.At, sender.At))
			b.Columns[3].AppendInt(int64(sender.Lanes[offload.Bulk].Number + sender.Lanes[offload.Priority].Number))
			b.Columns[4].AppendInt(int64(sender.Rejected))
			appendTexts(b.Columns[5], spellLabels(gateway.Labels))
			b.Columns[6].AppendString(seen.Release)
			appendTexts(b.Columns[7], settings)
			appendTexts(b.Columns[8], offloaded)
			appendTexts(b.Columns[9], seen.Problems)
			appendTime(b.Columns[10], sender.Delivered)
			appendText(b.Columns[11], seen.Node)
			appendTexts(b.Columns[12], spellRuns(fleet, gateway, seen))
			b.Len++
		}
	})
	return b
}

var batchColumns = []column.Field{
	{Name: "name", Type: textType}, {Name: "joined", Type: countType}, {Name: "gateways", Type: countType},
	{Name: "expires_at", Type: timeType}, {Name: "labels", Type: textsType},
}

func (c *Cloud) batchRows() *column.Batch {
	b := column.NewBatch(batchColumns)
	c.catalog.Read(func(fleet *catalog.State) {
		for _, name := range slices.Sorted(maps.Keys(fleet.Batches)) {
			batch := fleet.Batches[name]
			b.Columns[0].AppendString(name)
			b.Columns[1].AppendInt(int64(len(batch.Joined)))
			b.Columns[2].AppendInt(int64(batch.Count))
			appendTime(b.Columns[3], batch.Expires)
			appendTexts(b.Columns[4], spellLabels(batch.Labels))
			b.Len++
		}
	})
	return b
}
