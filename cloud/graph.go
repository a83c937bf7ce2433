package cloud

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/cluster"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
)

const (
	// A gateway's backlog counts as backpressure from so many bytes on, and a task from so much load.
	heldBackBytes = 256 << 10
	busyLoad      = 0.8
)

var graphColumns = []column.Field{
	{Name: "job", Type: textType}, {Name: "node", Type: textType}, {Name: "kind", Type: textType}, {Name: "name", Type: textType},
	{Name: "side", Type: textType}, {Name: "inputs", Type: textsType}, {Name: "steps", Type: textsType}, {Name: "cuts", Type: textsType},
	{Name: "rate", Type: shareType}, {Name: "lag_seconds", Type: shareType}, {Name: "slowest", Type: textType},
	{Name: "state_bytes", Type: countType}, {Name: "backpressure", Type: textsType},
}

// graphNode is one row of _graph. A figure that doesn't apply is nil.
type graphNode struct {
	kind, name    string
	onGateway     bool
	inputs, steps []string
	cuts          []string
	rate, lag     *float64
	slowest       string
	stateBytes    *int64
	backpressure  []string
}

func (n graphNode) id() string { return n.kind + ":" + n.name }

// fleetShare is what the gateways that run a job have last said of it.
type fleetShare struct {
	gateways, offline, stalled, backlogged int
	// trying are those that are to run the newest version, which may be on trial.
	trying    int
	backlog   int64
	rates     map[string]float64
	states    map[string]int64
	offloaded map[string]map[offload.Cut]int
}

func shareOf(fleet *catalog.State, job catalog.Job, sightings map[uint64]sighting) fleetShare {
	s := fleetShare{rates: map[string]float64{}, states: map[string]int64{}, offloaded: map[string]map[offload.Cut]int{}}
	for _, id := range fleet.Named {
		seen := sightings[id]
		if fleet.Gateways[id].Jobs[job.ID] == 0 {
			continue
		}
		s.gateways++
		if given, _ := job.For(fleet.Gateways[id]); given.Number == job.Number {
			s.trying++
		}
		for _, placed := range seen.Offloaded {
			if s.offloaded[placed.Query] == nil {
				s.offloaded[placed.Query] = map[offload.Cut]int{}
			}
			s.offloaded[placed.Query][placed.Cut]++
		}
		if seen.Node == "" {
			s.offline++
		} else if seen.Vitals != nil {
			s.add(seen.Vitals.Vitals)
		}
	}
	return s
}

func (s *fleetShare) add(v offload.Vitals) {
	if v.Stalled {
		s.stalled++
	}
	if v.BacklogBytes >= heldBackBytes {
		s.backlogged, s.backlog = s.backlogged+1, s.backlog+v.BacklogBytes
	}
	for name, rate := range v.Rates {
		s.rates[name] += float64(rate)
	}
	for name, size := range v.States {
		s.states[name] += size
	}
}

// drawing makes one job's graph.
type drawing struct {
	*viewTask
	state   *worker.State
	job     catalog.Job
	fleet   fleetShare
	figures map[offload.QueryID]figures
	busy    []string
	nodes   []graphNode
}

func (t *viewTask) graphRows(state *worker.State, r *reading) *column.Batch {
	b, figures, busy, sightings := column.NewBatch(graphColumns), t.figures(state, r.figures), t.busyTasks(), t.sightingsOf(r)
	for _, job := range state.Jobs().Jobs {
		d := &drawing{viewTask: t, state: state, job: job, figures: figures, busy: busy}
		t.catalog.Read(func(fleet *catalog.State) { d.fleet = shareOf(fleet, job, sightings) })
		for _, query := range tops(state.Plans.Present(job.Name)) {
			d.addQuery(query)
		}
		for _, n := range d.nodes {
			n.appendTo(b, job.Name)
		}
	}
	return b
}

func (c *Cloud) busyTasks() (busy []string) {
	for _, m := range c.members() {
		for _, task := range slices.SortedFunc(maps.Keys(m.Tasks), func(a, b cluster.Task) int { return strings.Compare(a.String(), b.String()) }) {
			if load := m.Tasks[task].Load; m.Alive() && load >= busyLoad {
				busy = append(busy, fmt.Sprintf("the task %s is busy %.0f%% of the time", task, min(load, 1)*100))
			}
		}
	}
	return busy
}

func (d *drawing) add(n graphNode) (id string) {
	if !slices.ContainsFunc(d.nodes, func(other graphNode) bool { return other.id() == n.id() }) {
		d.nodes = append(d.nodes, n)
	}
	return n.id()
}

func (d *drawing) addQuery(query *plan.Query) {
	gatewaySteps, cloudSteps := query.Explain()
	if query.Kind == plan.Insert {
		alert := graphNode{kind: "alert", name: query.Name, onGateway: true, steps: gatewaySteps}
		for _, part := range query.Parts() {
			alert.inputs = append(alert.inputs, d.addTable(part.Source))
		}
		d.add(alert)
		return
	}
	n, sum := graphNode{kind: "view", name: query.Name, steps: cloudSteps, backpressure: d.busy}, figures{}
	for i, part := range query.Parts() {
		input := d.addTable(part.Source)
		if !part.Source.IsReadByCloud() {
			input = d.addPart(part, i, input)
		}
		n.inputs, sum = append(n.inputs, input), sum.with(d.figures[d.job.Queries[part.Name]])
	}
	if query.Graph != nil {
		sum = sum.with(d.figures[d.job.Queries[query.Name]])
	}
	if n.rate, n.stateBytes, n.slowest = &sum.Rate, &sum.StateBytes, sum.Slowest; sum.Slowest != "" {
		n.lag = new(float64(max(0, d.now()-sum.Watermark)) / 1e6)
	}
	if query.IsLedgerView() {
		n.steps = []string{query.Source.ExplainLedger()}
	} else if query.Kind == plan.Transact { // its state is in its views
		n.kind, n.stateBytes = "ledger", nil
	}
	if query.Sink == nil {
		d.add(n)
		return
	}
	n.kind = "insert"
	sink := graphNode{kind: "sink", name: query.Name, inputs: []string{d.add(n)}, rate: &sum.Written}
	sink.steps = append([]string{query.Sink.Options["connector"]}, query.ExplainSink()...)
	if sum.Problem != "" || float64(sum.Waiting) > 10*max(sum.Written, 100) {
		sink.backpressure = []string{fmt.Sprintf("%d rows wait: %s", sum.Waiting, cmp.Or(sum.Problem, "it takes them more slowly than they come"))}
	}
	d.add(sink)
}

func (d *drawing) addTable(table *plan.Table) (id string) {
	if table.Ledger != 0 { // its query comes first, unless it has no streams
		return d.add(graphNode{kind: "ledger", name: plan.TransactName, rate: new(0.0), steps: []string{"a ledger with no streams"}})
	}
	n := graphNode{kind: "table", name: table.Name, onGateway: !table.IsReadByCloud(), rate: new(d.fleet.rates[d.job.Name+"."+table.Name])}
	n.steps = []string{strings.TrimSuffix(table.Options["connector"]+", "+table.Options["format"], ", ")}
	if n.onGateway && d.fleet.stalled > 0 {
		n.backpressure = []string{d.someGateways(d.fleet.stalled) + " take no messages, as their disk budget is full"}
	}
	for _, source := range d.state.Sources {
		if source.Job == d.job.Name && source.Table == table.Name && !source.Removed {
			if n.rate = new(source.Read.PerSecond(d.now())); d.sources.get(source.ID).problem != "" {
				n.backpressure = []string{d.sources.get(source.ID).problem}
			}
		}
	}
	return d.add(n)
}

// addPart adds what gateways do for a query, and the link after it.
func (d *drawing) addPart(part *plan.Query, number int, table string) (id string) {
	reported, fleet := d.job.Name+"."+part.Name, d.fleet
	n := graphNode{
		kind: "part", name: part.Name, onGateway: true, inputs: []string{table}, steps: part.ExplainInput(number),
		rate: new(d.figures[d.job.Queries[part.Name]].Rate), stateBytes: new(fleet.states[reported]),
	}
	offloaded, running := fleet.offloaded[reported], fleet.gateways
	if d.job.InForce.Queries[part.Name] != d.job.Queries[part.Name] {
		running = fleet.trying
	}
	for i, count := range []int{running - offloaded[offload.Rows] - offloaded[offload.Raw], offloaded[offload.Rows], offloaded[offload.Raw]} {
		if count > 0 {
			n.cuts = append(n.cuts, fmt.Sprint(offload.Partials+offload.Cut(i), "=", count))
		}
	}
	if fleet.offline > 0 {
		n.backpressure = append(n.backpressure, d.someGateways(fleet.offline)+" offline")
	}
	if fleet.backlogged > 0 {
		n.backpressure = append(n.backpressure, d.someGateways(fleet.backlogged)+" with "+humanize.IBytes(uint64(fleet.backlog))+" still to send")
	}
	return d.add(n)
}

func (d *drawing) someGateways(count int) string {
	return fmt.Sprintf("%d of %d gateways", count, d.fleet.gateways)
}

func (n graphNode) appendTo(b *column.Batch, job string) {
	side := "cloud"
	if n.onGateway {
		side = "gateway"
	}
	for i, text := range []string{job, n.id(), n.kind, n.name, side} {
		b.Columns[i].AppendString(text)
	}
	for i, texts := range [][]string{n.inputs, n.steps, n.cuts} {
		appendTexts(b.Columns[5+i], texts)
	}
	for i, figure := range []*float64{n.rate, n.lag} {
		if figure == nil {
			b.Columns[8+i].AppendNull()
		} else {
			b.Columns[8+i].AppendFloat(rounded(*figure))
		}
	}
	if appendText(b.Columns[10], n.slowest); n.stateBytes == nil {
		b.Columns[11].AppendNull()
	} else {
		b.Columns[11].AppendInt(*n.stateBytes)
	}
	appendTexts(b.Columns[12], n.backpressure)
	b.Len++
}
