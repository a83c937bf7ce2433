package cloud

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

var (
	textType  = column.Type{Kind: column.String}
	textsType = column.ArrayOf(textType)
	countType = column.Type{Kind: column.BigInt}
	timeType  = column.Type{Kind: column.Timestamp}

	gatewayColumns = []column.Field{
		{Name: "name", Type: textType}, {Name: "state", Type: textType}, {Name: "last_contact", Type: timeType},
		{Name: "segments", Type: countType}, {Name: "rejects", Type: countType}, {Name: "labels", Type: textsType},
		{Name: "version", Type: textType}, {Name: "settings", Type: textsType}, {Name: "offloaded", Type: textsType},
		{Name: "problems", Type: textsType}, {Name: "delivered_through", Type: column.Type{Kind: column.Timestamp, Precision: 3}},
	}
	jobColumns = []column.Field{
		{Name: "name", Type: textType}, {Name: "applied_at", Type: timeType}, {Name: "queries", Type: textsType},
		{Name: "gateways", Type: countType}, {Name: "state_bytes", Type: countType}, {Name: "text", Type: textType},
	}
)

// systemTables let SQL read the cloud's own state. No view's name starts with "_".
func (c *Cloud) systemTables(state *worker.State) []relation {
	table := func(r plan.Relation, rows func() *column.Batch) relation {
		return relation{r, func(_ operator.Report, yield func(*column.Batch) bool) { yield(rows()) }}
	}
	return []relation{
		table(plan.Relation{Name: "_history", Columns: requestColumns}, func() *column.Batch { return requestRows(state) }),
		table(plan.Relation{Name: "_backfills", Columns: backfillColumns}, func() *column.Batch { return backfillRows(state) }),
		table(plan.Relation{Name: "_gateways", Columns: gatewayColumns}, func() *column.Batch { return c.gatewayRows(state) }),
		table(plan.Relation{Name: "_jobs", Columns: jobColumns, Hidden: 1}, func() *column.Batch { return c.jobRows(state) }),
		table(plan.Relation{Name: "_watermarks", Columns: view.WatermarkColumns}, func() *column.Batch { return view.Watermarks(state.Views) }),
		table(plan.Relation{Name: "_lookups", Columns: lookupColumns}, func() *column.Batch { return c.lookupRows(state) }),
		table(plan.Relation{Name: "_sinks", Columns: sinkColumns}, func() *column.Batch { return c.sinkRows(state) }),
		table(plan.Relation{Name: "_sources", Columns: sourceColumns}, func() *column.Batch { return c.sourceRows(state) }),
		table(plan.Relation{Name: "_settings", Columns: settingColumns}, c.settingRows),
		table(plan.Relation{Name: "_rejects", Columns: rejects.Columns}, func() *column.Batch { return rejects.Table(state.Rejects.Entries()) }),
	}
}

var gatewayStates = []string{"invited", "expired", "connected", "offline"}

func (c *Cloud) gatewayState(gateway catalog.Gateway) string {
	switch {
	case gateway.KeyHash == "" && c.now() <= gateway.Expires:
		return "invited"
	case gateway.KeyHash == "":
		return "expired"
	case len(c.presence.get(gateway.ID).links) > 0:
		return "connected"
	default:
		return "offline"
	}
}

func (c *Cloud) gatewayRows(state *worker.State) *column.Batch {
	b := column.NewBatch(gatewayColumns)
	c.catalog.Read(func(fleet *catalog.State) {
		for _, name := range slices.Sorted(maps.Keys(fleet.Named)) {
			gateway := fleet.Gateways[fleet.Named[name]]
			contact, sender := c.presence.get(gateway.ID), state.Senders[gateway.ID]
			var settings, offloaded []string
			for _, setting := range catalog.Spell(fleet.SettingsFor(gateway)) {
				settings = append(settings, setting.Name+"="+setting.Value)
			}
			for _, placed := range contact.offloaded {
				offloaded = append(offloaded, fmt.Sprintf("%s at %s: %s", placed.Query, placed.Cut, placed.Reason))
			}
			b.Columns[0].AppendString(name)
			b.Columns[1].AppendString(c.gatewayState(gateway))
			appendTime(b.Columns[2], max(contact.at, sender.At))
			b.Columns[3].AppendInt(int64(sender.Lanes[offload.Bulk].Number + sender.Lanes[offload.Priority].Number))
			b.Columns[4].AppendInt(int64(sender.Rejected))
			appendTexts(b.Columns[5], spellLabels(gateway.Labels))
			b.Columns[6].AppendString(contact.release)
			appendTexts(b.Columns[7], settings)
			appendTexts(b.Columns[8], offloaded)
			appendTexts(b.Columns[9], contact.trouble(c.now()))
			appendTime(b.Columns[10], sender.Delivered)
			b.Len++
		}
	})
	return b
}

func (c *Cloud) jobRows(state *worker.State) *column.Batch {
	b := column.NewBatch(jobColumns)
	sizes, _ := state.Size()
	c.catalog.Read(func(fleet *catalog.State) {
		for _, job := range fleet.Offer.Jobs {
			gateways := int64(0)
			for _, id := range fleet.Named {
				if slices.Contains(fleet.Gateways[id].Jobs, job.ID) {
					gateways++
				}
			}
			b.Columns[0].AppendString(job.Name)
			appendTime(b.Columns[1], fleet.Jobs[job.Name].AppliedAt)
			appendTexts(b.Columns[2], slices.DeleteFunc(slices.Sorted(maps.Keys(job.Queries)), func(name string) bool {
				v := state.Views[job.Queries[name]]
				return v != nil && v.Query.Owner != nil
			}))
			b.Columns[3].AppendInt(gateways)
			size := int64(0)
			for _, view := range sizes[job.Name] {
				size += view
			}
			b.Columns[4].AppendInt(size)
			b.Columns[5].AppendString(job.Text)
			b.Len++
		}
	})
	return b
}

func spellLabels(labels map[string]string) (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, name+"="+labels[name])
	}
	return pairs
}

func appendText(v *column.Vector, text string) {
	if text == "" {
		v.AppendNull()
	} else {
		v.AppendString(text)
	}
}

func appendTime(v *column.Vector, at int64) {
	if at == 0 {
		v.AppendNull()
	} else {
		v.AppendInt(at - at%int64(math.Pow10(6-v.Type.Precision)))
	}
}

func appendTexts(v *column.Vector, texts []string) {
	for _, text := range texts {
		v.Children[0].AppendString(text)
	}
	v.AppendNested()
}

// spellProblem returns an error on one line, or "" for nil. One at a table's definition has its cause in the hint.
func spellProblem(err error) string {
	if err == nil {
		return ""
	}
	message, rest, _ := strings.Cut(err.Error(), "\n")
	if _, hint, found := strings.Cut(rest, "\nhint:"); found {
		rest = hint
	}
	return rejects.Text(strings.TrimSuffix(message+"; "+strings.Join(strings.Fields(rest), " "), "; "))
}
