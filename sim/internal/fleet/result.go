package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// mosquittoQueue is Mosquitto's default for max_queued_messages.
const mosquittoQueue = 1000

func (f *fleet) result() *report.Result {
	r := &report.Result{
		Version: report.Version, Scenario: f.plan.Name, About: f.plan.About, Seed: f.plan.Seed, Stores: "memory", Start: f.start,
		Duration: min(f.now(), f.duration).Seconds(), Healing: max(0, f.now()-f.duration).Seconds(),
		Breaches: f.judge.Breaches(), Views: f.judge.Views(),
	}
	if r.Passed = len(r.Breaches) == 0; f.plan.RealStores {
		r.Stores = "real"
	}
	for _, at := range f.times {
		r.Times = append(r.Times, at.Round(time.Millisecond).Seconds())
	}
	for _, g := range f.gateways {
		r.Gateways = append(r.Gateways, g.result())
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	r.Notes = append(append([]string{}, f.notes...), f.advice()...)
	r.Faults = append([]report.Fault{}, f.struck...)
	slices.SortStableFunc(r.Faults, func(a, b report.Fault) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.On, b.On)) })
	return r
}

func (g *gateway) result() report.Gateway {
	h, figures := &g.history, g.logbook.Figures()
	_, peakDisk := g.disk.Used()
	last := len(g.times) - 1
	return report.Gateway{
		Name: g.name, Messages: figures.Messages, BrokerDropped: figures.Dropped, PeakBrokerQueue: figures.PeakQueue,
		LinkBytes: h.LinkBytes[last], ForwardBytes: h.ForwardBytes[last], PeakDayBytes: h.peakDay, LinkBudget: h.status.Settings.LinkBytes,
		PeakDiskBytes: peakDisk, PeakBacklogBytes: slices.Max(h.BacklogBytes), DiskBudget: h.status.Settings.DiskBytes,
		MedianStaleness: g.staleness(0.5, false), OnlineStaleness: g.staleness(0.9, true), PeakStaleness: slices.Max(h.Staleness),
		Restarts: g.restarts(), Rejects: h.rejects(), Series: &h.Series,
	}
}

// staleness returns a quantile over the time in which data flowed, or only its samples with a connection.
func (g *gateway) staleness(quantile float64, online bool) float64 {
	var values []float64
	for i, at := range g.times {
		if link := offload.Transport(g.history.Link[i]); at <= g.duration && (!online || link == offload.QUIC || link == offload.TCP) {
			values = append(values, g.history.Staleness[i])
		}
	}
	if slices.Sort(values); len(values) == 0 {
		return 0
	}
	return values[int(quantile*float64(len(values)))]
}

// advice names what a user would want to change before shipping.
func (f *fleet) advice() (notes []string) {
	note := func(applies func(*gateway) bool, text string) {
		var names []string
		for _, g := range f.gateways {
			if applies(g) {
				names = append(names, g.name)
			}
		}
		if len(names) > 3 {
			names = append(names[:3], fmt.Sprintf("%d more", len(names)-3))
		}
		if len(names) > 0 {
			notes = append(notes, strings.Join(names, ", ")+": "+text)
		}
	}
	note(func(g *gateway) bool { return g.logbook.Figures().Messages == 0 },
		"no message was published, so the run shows little. Check its `data`.")
	note(func(g *gateway) bool { return g.history.stalledAt != 0 },
		"the backlog filled the disk budget, and messages waited in the broker. Raise `disk`, or ship less.")
	note(func(g *gateway) bool { return g.history.rejects()[string(rejects.Shed)] > 0 },
		"rows were shed at the disk budget. Raise `disk` to keep them.")
	note(func(g *gateway) bool { return g.history.heldBack },
		"the link budget ran out, and results waited on the disk. Raise `link`, `sync-interval` or `keepalive`.")
	note(func(g *gateway) bool { return g.logbook.Figures().PeakQueue > mosquittoQueue },
		fmt.Sprintf("the broker held more than Mosquitto's default of %d messages. This one has no limit; raise yours.", mosquittoQueue))
	note(func(g *gateway) bool { return g.logbook.Figures().Dropped > 0 },
		"the broker dropped messages with its sessions. Turn on its persistence.")
	for _, g := range f.gateways[:1] {
		for _, table := range g.history.status.Tables {
			if len(table.EmptyColumns) > 0 {
				notes = append(notes, fmt.Sprintf("%s: no row of %s had a value for %s. Check the payloads' keys and the labels.",
					g.name, table.Name, strings.Join(table.EmptyColumns, ", ")))
			}
		}
	}
	return notes
}
