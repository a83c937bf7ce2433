package fleet

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/netsim"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/sim/internal/feed"
	"github.com/blinklist/blinklist/sim/internal/hardware"
	"github.com/blinklist/blinklist/sim/internal/judge"
	"github.com/blinklist/blinklist/sim/internal/report"
	"github.com/blinklist/blinklist/sim/internal/scenario"
	"github.com/blinklist/blinklist/sim/internal/standin"
)

// These bound a run's memory, as the judge keeps every row.
const (
	maxMessages     = 5_000_000
	maxPayloadBytes = 4 << 30
)

// defaultStart is fixed, so that a seed always gives the same messages.
var defaultStart = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

// build makes the machines, with nothing running yet.
func build(plan *scenario.Scenario, config Config) (*fleet, error) {
	texts, err := compileTexts(plan, config.Connectors)
	if err != nil {
		return nil, err
	}
	f := &fleet{plan: plan, texts: texts, destinations: standin.Destinations{}, zero: time.Now().Add(setupTime), network: netsim.New(plan.Seed)}
	f.log = f.newLog(config.Log)
	if err := f.standIn(config); err != nil {
		return nil, err
	}
	realPath := func(name string) string {
		if plan.RealStores {
			return filepath.Join(config.Dir, name)
		}
		return ""
	}
	f.cloud = &cloudMachine{store: hardware.NewStore(realPath(scenario.Cloud))}
	f.cloud.prepare(f, scenario.Cloud, 0)
	for i := range plan.Gateways {
		g := &gateway{plan: &plan.Gateways[i], link: f.network.NewLink(plan.Gateways[i].Link)}
		g.prepare(f, g.plan.Name, i+1)
		g.disk = hardware.NewDisk(rand.New(rand.NewPCG(g.random.Uint64(), 0)), realPath(g.name+".db"))
		g.bootedAt.Store(int64(f.now()))
		if g.routes, err = newRoutes(texts, g.plan); err != nil {
			return nil, fmt.Errorf("%w\n%w", plan.Error(g.plan.Line, "the job can't run on "+g.name, "give each ${NAME} that matters a value under `env`"), err)
		}
		if g.feed, err = feed.Open(plan, g.plan, g.routes); err != nil {
			return nil, err
		}
		g.broker = &broker{Broker: mqtttest.NewBroker(), clients: map[string]string{}, unclaimed: slices.Clone(g.routes.tables)}
		f.gateways = append(f.gateways, g)
	}
	if err := f.placeInTime(); err != nil {
		return nil, err
	}
	return f, f.appointJudge()
}

// standIn readies the lookup tables and the destinations of all the job's texts.
func (f *fleet) standIn(config Config) (err error) {
	var lookups []*plan.Lookup
	for _, t := range slices.Backward(f.texts) {
		lookups = append(lookups, t.job.Lookups...)
	}
	if f.tables, err = standin.Load(f.plan, lookups, config.Dir); err != nil {
		return err
	}
	f.connectors = f.tables.Serve(config.Connectors, f.now)
	object := func(problem string) { f.judge.Breach(report.CountedOnce, "%s", problem) }
	for _, t := range f.texts {
		for name, table := range f.tables {
			if looked := t.judged.Job.Lookups[name]; looked != nil {
				if err := looked.Fill(table.Versions...); err != nil {
					return err
				}
			}
		}
		addresses, err := f.destinations.Add(t.job, f.connectors, f.now, object)
		if err != nil {
			return t.JobError(err)
		}
		f.addReplies(t, addresses)
		t.notePlans(addresses)
	}
	return f.destinations.CheckFaults(f.plan)
}

func (m *machine) prepare(f *fleet, name string, number int) {
	m.fleet, m.name, m.downUntil, m.random = f, name, f.now(), rand.New(rand.NewPCG(f.plan.Seed, uint64(number)+1))
}

// placeInTime takes the start and the duration from replayed files, where the scenario leaves them open.
func (f *fleet) placeInTime() error {
	var first, last time.Time
	var length time.Duration
	for _, g := range f.gateways {
		if from, to, ok := g.feed.Span(); ok {
			if first.IsZero() || from.Before(first) {
				first = from
			}
			if to.After(last) {
				last = to
			}
		}
		length = max(length, g.feed.Length())
	}
	f.start = cmp.Or(f.plan.Start, first, defaultStart)
	if !last.IsZero() {
		length = max(length, last.Sub(f.start))
	}
	f.duration = cmp.Or(f.plan.Duration, min(length, scenario.MaxDuration)+time.Second)
	messages, bytes := 0, int64(0)
	for _, g := range f.gateways {
		count := g.feed.Count(f.duration) * len(f.texts) // each text reads them anew
		messages, bytes = messages+count, bytes+int64(min(count, maxMessages))*g.typicalPayloadBytes()
		f.notes = append(f.notes, g.feed.Notes(f.start, f.duration)...)
	}
	line := f.plan.Gateways[0].Line
	switch {
	case f.plan.Duration == 0 && length > scenario.MaxDuration:
		return f.plan.Error(line, "the replayed files span more than 366 days", "choose a stretch of them with `start` and `duration`")
	case messages > maxMessages || bytes > maxPayloadBytes:
		return f.plan.Error(line, fmt.Sprintf("there would be about %d messages, and a run holds %d, or 4 GiB of payloads", messages, maxMessages),
			"shorten the duration, or simulate fewer gateways or devices; a message counts once for each text of the job")
	}
	return f.plan.CheckFaults(f.duration)
}

// typicalPayloadBytes is the mean of the first few messages.
func (g *gateway) typicalPayloadBytes() int64 {
	var bytes, count int64
	for m := range g.feed.Messages(g.start, g.duration) {
		if bytes, count = bytes+int64(len(m.Payload)), count+1; count == 64 {
			break
		}
	}
	return bytes / max(1, count)
}

func (f *fleet) appointJudge() (err error) {
	var texts []*judge.Text
	for _, t := range f.texts {
		texts = append(texts, &t.judged)
	}
	alerts := func(name string, sink map[string]string) []judge.Alert {
		return f.gateways[slices.IndexFunc(f.gateways, func(g *gateway) bool { return g.name == name })].alerts(sink)
	}
	f.judge = judge.New(judge.Config{
		Texts: texts, Changes: f.plan.Changes != nil, Start: f.start, Now: f.now, Query: f.cloud.query, Alerts: alerts,
		Written: f.written,
	})
	f.cloud.noteSkew = f.judge.NoteCloudClock
	for _, g := range f.gateways {
		if g.logbook, err = f.judge.AddGateway(g.routes.origin, g.plan.Settings.WhenFull == offload.WhenFullShed); err != nil {
			return err
		}
		g.noteSkew = g.logbook.Misdate
	}
	return nil
}
