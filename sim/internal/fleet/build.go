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
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/sim/internal/feed"
	"github.com/blinklist/blinklist/sim/internal/hardware"
	"github.com/blinklist/blinklist/sim/internal/judge"
	"github.com/blinklist/blinklist/sim/internal/reference"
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
	job, err := wiring.Compile(config.Connectors, plan.JobFile, plan.Job)
	if err == nil {
		err = job.CheckFleet()
	}
	if err == nil {
		err = checkReach(job)
	}
	if err != nil {
		return nil, plan.JobError(err)
	}
	oracle, err := reference.Compile(plan.JobFile, plan.Job, config.Connectors.Formats)
	if err != nil {
		return nil, err
	}
	tables, err := standin.Load(plan, job.Lookups, config.Dir)
	if err != nil {
		return nil, err
	}
	for name, table := range tables {
		if err := oracle.Lookups[name].Fill(table.Versions...); err != nil {
			return nil, err
		}
	}
	f := &fleet{plan: plan, job: job, tables: tables, zero: time.Now().Add(setupTime), network: netsim.New(plan.Seed)}
	f.connectors, f.log = tables.Serve(config.Connectors, f.now), f.newLog(config.Log)
	object := func(problem string) { f.judge.Breach(report.CountedOnce, "%s", problem) }
	if f.destinations, err = standin.NewDestinations(plan, job, f.connectors, f.now, object); err != nil {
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
		if g.routes, err = newRoutes(job, oracle, g.plan); err != nil {
			return nil, fmt.Errorf("%w\n%w", plan.Error(g.plan.Line, "the job can't run on "+g.name, "give each ${NAME} that matters a value under `env`"), plan.JobError(err))
		}
		if g.feed, err = feed.Open(plan, g.plan, g.routes); err != nil {
			return nil, err
		}
		g.broker = &broker{Broker: mqtttest.NewBroker(), clients: map[string]string{}}
		for _, source := range job.Sources {
			g.broker.unclaimed = append(g.broker.unclaimed, source.Table.Name)
		}
		f.gateways = append(f.gateways, g)
	}
	if err := f.placeInTime(); err != nil {
		return nil, err
	}
	return f, f.appointJudge(oracle)
}

// checkReach refuses the tables that nothing stands in for, so that a run reaches no real system.
func checkReach(job *wiring.Job) error {
	for _, q := range job.Queries {
		if t := q.Source; t != nil && (t.Options["connector"] != "mqtt" || t.IsReadByCloud()) {
			return t.OptionError("connector", fmt.Sprintf("the simulator can't feed the %s table %s", t.Options["connector"], t.Name),
				"for a simulation, make it an mqtt table, and give one gateway its data")
		}
		if t := q.Sink; t != nil && q.Kind == plan.Insert && t.Options["connector"] != "mqtt" {
			return t.OptionError("connector", fmt.Sprintf("simulated gateways can't write to the %s table %s", t.Options["connector"], t.Name),
				"for a simulation, make it an mqtt table")
		}
	}
	return nil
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
		count := g.feed.Count(f.duration)
		messages, bytes = messages+count, bytes+int64(min(count, maxMessages))*g.typicalPayloadBytes()
		f.notes = append(f.notes, g.feed.Notes(f.start, f.duration)...)
	}
	line := f.plan.Gateways[0].Line
	switch {
	case f.plan.Duration == 0 && length > scenario.MaxDuration:
		return f.plan.Error(line, "the replayed files span more than 366 days", "choose a stretch of them with `start` and `duration`")
	case messages > maxMessages || bytes > maxPayloadBytes:
		return f.plan.Error(line, fmt.Sprintf("there would be about %d messages, and a run holds %d, or 4 GiB of payloads", messages, maxMessages),
			"shorten the duration, or simulate fewer gateways or devices")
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

func (f *fleet) appointJudge(oracle *reference.Job) (err error) {
	plans := map[string]judge.Plan{}
	for _, query := range f.job.Queries {
		plans[query.Name] = judge.Plan{
			Priority: query.Priority, Dated: query.Dated(), Retracts: query.Changes() != plan.Appends, Fetches: query.FetchedByKey() != nil,
			Paced:  slices.ContainsFunc(query.Parts(), func(part *plan.Query) bool { return part.Window != nil }),
			Local:  slices.ContainsFunc(query.Parts(), func(part *plan.Query) bool { return part.Local != nil }),
			Shared: query.Kind == plan.Deliver && f.destinations[query.Name].IsShared(),
		}
	}
	alerts := func(name string, sink map[string]string) []judge.Alert {
		return f.gateways[slices.IndexFunc(f.gateways, func(g *gateway) bool { return g.name == name })].alerts(sink)
	}
	f.judge = judge.New(judge.Config{
		Job: oracle, Settings: f.job.Settings, Plans: plans, Start: f.start, Now: f.now, Query: f.cloud.query, Alerts: alerts,
		Written: func(sink string) []judge.Written { return f.destinations[sink].Written() },
	})
	f.cloud.noteSkew = f.judge.NoteCloudClock
	for _, g := range f.gateways {
		if g.ledger, err = f.judge.AddGateway(g.routes.origin, g.plan.Settings.WhenFull == offload.WhenFullShed); err != nil {
			return err
		}
		g.noteSkew = g.ledger.Misdate
	}
	return nil
}
