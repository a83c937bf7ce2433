package cloud

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/rollout"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
)

var (
	releaseColumns = []column.Field{
		{Name: "version", Type: textType}, {Name: "platform", Type: textType}, {Name: "signed_with", Type: textType},
		{Name: "sha256", Type: textType}, {Name: "bytes", Type: countType}, {Name: "packed_bytes", Type: countType},
		{Name: "downgrade_from", Type: textsType}, {Name: "uploaded_at", Type: timeType},
	}
	upgradeColumns = []column.Field{
		{Name: "number", Type: countType}, {Name: "version", Type: textType}, {Name: "gateway", Type: textType},
		{Name: "labels", Type: textsType}, {Name: "state", Type: textType}, {Name: "gateways", Type: countType},
		{Name: "upgraded", Type: countType}, {Name: "failed", Type: countType}, {Name: "started_at", Type: timeType},
		{Name: "reason", Type: textType},
	}
	agentColumns = []column.Field{
		{Name: "gateway", Type: textType}, {Name: "version", Type: textType}, {Name: "platform", Type: textType},
		{Name: "upgrade", Type: countType}, {Name: "target", Type: textType}, {Name: "state", Type: textType},
		{Name: "downloaded_percent", Type: countType}, {Name: "reason", Type: textType},
	}
)

func (t *viewTask) upgradeTables() []relation {
	table := func(name string, columns []column.Field, add func(*column.Batch, *catalog.State, map[uint64]sighting)) relation {
		r := tableOf(plan.Relation{Name: name, Columns: columns}, func(r *reading) *column.Batch {
			b, sightings := column.NewBatch(columns), t.sightingsOf(r)
			t.catalog.Read(func(fleet *catalog.State) { add(b, fleet, sightings) })
			return b
		})
		if len(t.cluster.Others()) > 0 {
			r.fetch = t.fetchSightings
		}
		return r
	}
	return []relation{table("_releases", releaseColumns, addReleases), table("_upgrades", upgradeColumns, addUpgrades), table("_agents", agentColumns, addAgents)}
}

func addReleases(b *column.Batch, fleet *catalog.State, _ map[uint64]sighting) {
	for _, held := range fleet.Upgrades.Releases {
		r := held.Opened
		for i, text := range []string{r.Version, r.Platform, r.Key.String(), r.Binary.SHA256} {
			b.Columns[i].AppendString(text)
		}
		b.Columns[4].AppendInt(r.Binary.Bytes)
		b.Columns[5].AppendInt(r.Packed.Bytes)
		appendTexts(b.Columns[6], r.DowngradeFrom)
		appendTime(b.Columns[7], held.At)
		b.Len++
	}
}

func addUpgrades(b *column.Batch, fleet *catalog.State, sightings map[uint64]sighting) {
	members := slices.Collect(fleet.Members())
	for _, u := range fleet.Upgrades.All {
		var selected, upgraded, failed int64
		for _, gateway := range members {
			if !u.Selector.Matches(gateway) {
				continue
			}
			seen := sightings[gateway.ID]
			switch selected++; {
			case upgradeHealth(u, seen) == rollout.Failed:
				failed++
			case seen.Release == u.Version && seen.Agent.Progress.State != offload.UpgradeOnTrial:
				upgraded++
			}
		}
		state := cmp.Or(u.End.State, "all")
		if u.Stands() && u.Plan != nil {
			state = fmt.Sprintf("stage %d of %d", u.Plan.Begun, len(u.Plan.Stages))
		}
		b.Columns[0].AppendInt(int64(u.Number))
		b.Columns[1].AppendString(u.Version)
		appendText(b.Columns[2], u.Selector.Gateway)
		appendTexts(b.Columns[3], spellLabels(u.Selector.Labels))
		b.Columns[4].AppendString(state)
		for i, count := range []int64{selected, upgraded, failed} {
			b.Columns[5+i].AppendInt(count)
		}
		appendTime(b.Columns[8], u.At)
		appendText(b.Columns[9], u.End.Reason)
		b.Len++
	}
}

func addAgents(b *column.Batch, fleet *catalog.State, sightings map[uint64]sighting) {
	for gateway := range fleet.Members() {
		seen := sightings[gateway.ID]
		u, progress := progressOf(fleet, gateway, seen)
		b.Columns[0].AppendString(gateway.Name)
		appendText(b.Columns[1], seen.Release)
		appendText(b.Columns[2], seen.Agent.Platform)
		appendCount(b.Columns[3], int64(u.Number))
		appendText(b.Columns[4], u.Version)
		appendText(b.Columns[5], string(progress.State))
		appendCount(b.Columns[6], int64(progress.Percent))
		appendText(b.Columns[7], progress.Reason)
		b.Len++
	}
}

// progressOf returns the upgrade that a gateway is given or, with none, the last that failed on it.
func progressOf(fleet *catalog.State, gateway catalog.Gateway, seen sighting) (catalog.Upgrade, offload.UpgradeProgress) {
	u, given := fleet.Upgrades.For(gateway)
	reported := seen.Agent.Progress
	if i := slices.IndexFunc(fleet.Upgrades.All, func(u catalog.Upgrade) bool { return u.ID == reported.Order }); !given && i >= 0 {
		u = fleet.Upgrades.All[i]
	}
	switch reason := inability(fleet, u.Version, seen); {
	case u.ID != 0 && reported.Order == u.ID:
		return u, reported
	case reason != "":
		return u, offload.UpgradeProgress{State: "unable", Reason: reason}
	case given:
		return u, offload.UpgradeProgress{State: offload.UpgradeWaiting, Reason: "it has yet to hear of the upgrade"}
	}
	return u, offload.UpgradeProgress{}
}
