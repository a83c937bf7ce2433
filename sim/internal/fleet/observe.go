package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/sim/internal/judge"
	"github.com/blinklist/blinklist/sim/internal/report"
)

const (
	day = 24 * time.Hour
	// A sample is put off in such steps, for far longer than partitions take to catch up with one another.
	settleStep, settleTime = 7 * time.Millisecond, time.Minute
)

// history is what has been seen of a gateway.
type history struct {
	report.Series
	// metered is the link's bytes that count against the budget, and dayFrom the first sample of the last 24 hours.
	metered []int64
	dayFrom int
	peakDay int64
	// status is the last that a running process gave.
	status  edge.Status
	account account
	// stalledAt is when it was last seen to wait for its disk budget.
	stalledAt time.Duration
	// unreadyAt is when, after the data, it was last seen not to be ready.
	unreadyAt time.Duration
	// heldBack says that it has been seen to wait for its link budget.
	heldBack bool
}

// rejects counts each kind. The cloud lists some of the gateway's, and all of its own for it.
func (h *history) rejects() map[string]uint64 {
	counts := map[string]uint64{}
	maps.Copy(counts, h.status.Rejects)
	for kind, count := range h.account.listed {
		counts[kind] = max(counts[kind], count)
	}
	return counts
}

func (h *history) hasProblem(about string) bool {
	return slices.ContainsFunc(h.status.Problems, func(problem string) bool { return strings.HasPrefix(problem, about+":") })
}

// observe takes a sample, and checks what must hold at any time.
func (f *fleet) observe() error {
	accounts, err := f.settle()
	if err != nil {
		return err
	}
	f.times = append(f.times, f.now())
	serves := accounts != nil
	for i := 0; i < len(f.gateways) && f.plan.Changes != nil; i++ {
		f.gateways[i].noteRun()
	}
	if serves && f.plan.Changes != nil {
		f.judge.Follow(f.cloud.versions)
	}
	for _, g := range f.gateways {
		if serves {
			g.history.account = accounts[g.name]
		}
		g.sample()
		g.checkBudgets()
		g.checkIngestion()
	}
	if serves {
		return f.judge.Check(false)
	}
	return nil
}

// settle waits for an instant at which all is still, and queries need not wait for a partition that lags or divides.
// It returns the accounts, which all partitions answer for, or nil if the cloud doesn't serve.
func (f *fleet) settle() (map[string]account, error) {
	for began := f.now(); ; time.Sleep(settleStep) {
		if synctest.Wait(); !f.cloud.serves() {
			return nil, nil
		}
		asked := f.now()
		accounts, err := f.cloud.accounts()
		moved := false
		if err == nil && f.plan.Changes != nil {
			moved, err = f.cloud.readVersions()
		}
		switch {
		case f.now() == asked && !moved && (err == nil || f.cloud.growths.until() < asked):
			return accounts, err
		case f.now()-began > settleTime:
			f.judge.Breach(report.Progress, "the cloud has answered no query for %s: %v", settleTime, err)
			return nil, nil
		}
	}
}

func (g *gateway) sample() {
	h, agent, link := &g.history, g.agent.Load(), "stopped"
	if agent != nil {
		h.status = agent.Status()
		if link = "offline"; h.status.Connected {
			link = h.status.LinkTransport
		}
	}
	cut := offload.Partials
	for _, query := range h.status.Queries {
		cut = max(cut, offload.CutNamed(query.Cut))
	}
	used, peak := g.disk.Used()
	staleness := g.logbook.Hear(judge.Claim{
		Delivered: h.account.Delivered, Lag: g.plan.Link.Delay + g.plan.Link.Jitter + 50*time.Millisecond - time.Duration(g.cloud.skew.Load()),
		Drained: agent != nil && h.status.BacklogSegments == 0, Restarted: g.restarts() > 0, Raw: cut == offload.Raw,
		Rejects: slices.Collect(maps.Keys(h.rejects())), Full: h.status.DiskBudgetBytes > 0 && peak > h.status.DiskBudgetBytes/2,
	})
	usage := g.link.Usage()
	h.Link, h.Cut, h.Staleness = append(h.Link, link), append(h.Cut, cut.String()), append(h.Staleness, staleness.Round(time.Millisecond).Seconds())
	h.BacklogBytes, h.DiskBytes = append(h.BacklogBytes, h.status.BacklogBytes), append(h.DiskBytes, used)
	h.LinkBytes, h.ForwardBytes = append(h.LinkBytes, usage.Billed), append(h.ForwardBytes, g.forwardBytes.Load())
	h.metered = append(h.metered, usage.Metered)
}

// lastDay returns how much a sum has grown since the first sample of the last 24 hours.
func (g *gateway) lastDay(sum []int64) int64 {
	if g.now() < day-setupTime {
		return sum[len(sum)-1]
	}
	for g.times[g.history.dayFrom] < g.now()-day {
		g.history.dayFrom++
	}
	return sum[len(sum)-1] - sum[g.history.dayFrom]
}

func (g *gateway) checkBudgets() {
	h, budgets := &g.history, g.history.status.Settings
	over := func(what string, used, budget int64) {
		if budget > 0 && used > budget {
			g.judge.Breach(report.Bounded, "%s has had %s of %s, and its budget is %s", g.name, humanize.IBytes(uint64(used)), what, humanize.IBytes(uint64(budget)))
		}
	}
	_, peak := g.disk.Used()
	over("files", peak, budgets.DiskBytes)
	state := 0
	for _, table := range h.status.Tables {
		state += table.StateBytes
	}
	over("state in memory", int64(state), budgets.MemoryBytes)
	h.peakDay, h.heldBack = max(h.peakDay, g.lastDay(h.LinkBytes)), h.heldBack || h.hasProblem("link budget")
	// The count is on the disk, so a restart may forget what could not be written or read there.
	if g.restarts() == 0 || g.storageFaults.until() < g.now()-day && !g.logbook.Damaged() {
		over("traffic in 24 hours", g.lastDay(h.metered), budgets.LinkBytes)
	}
}

// checkIngestion holds a gateway to taking its broker's messages, whatever its link, clock or cloud do.
func (g *gateway) checkIngestion() {
	h := &g.history
	if h.hasProblem("disk budget") {
		h.stalledAt = cmp.Or(g.now(), 1)
	}
	calmSince := max(g.upSince(), h.stalledAt, g.storageFaults.until(), g.broker.down.until(), g.broker.deaf.until())
	if calmSince >= g.now()-judge.Patience {
		return
	}
	g.logbook.Calm(calmSince)
	if count, oldest := g.logbook.Unacknowledged(); oldest < g.now()-judge.Patience {
		g.judge.Breach(report.WorksAlone, "%s has left %d messages with its broker, the oldest for %s. Its problems: %q",
			g.name, count, (g.now() - oldest).Round(time.Second), h.status.Problems)
	}
}
