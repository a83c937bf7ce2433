package edge

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/offload"
)

// bindPlugins gives a new plan its modules. Each has one instance, at which the loop, the folder and the scanner take turns.
func bindPlugins(job *plan.Job, tables []offload.Table) error {
	for _, p := range job.Plugins {
		i := indexOfTable(tables, offload.ModuleID(p.Hash))
		if i < 0 {
			return p.Refuse(errors.New("the cloud has not sent it; apply the job again, with that file beside it"))
		}
		m, err := plugins.Unpack(p.Hash, tables[i].Data)
		if err != nil {
			return p.Refuse(err)
		}
		p.Bind(m, 1)
	}
	plugins.FollowFirst(job.Plugins)
	return nil
}

// runningPlugins has the plug-ins that take a gateway's memory, by the IDs of their jobs.
type runningPlugins map[uint64][]*plugins.Plugin

// startPlugins runs none of a job's modules unless they all fit beside the other jobs'. It then puts them among those.
func (g *Gateway) startPlugins(job *chain.Job, running runningPlugins) error {
	if job.Plugins == nil || len(job.Sources) == 0 {
		return nil
	}
	all, whose := slices.Clone(job.Plugins), "its plug-ins"
	for id, others := range running {
		if id != job.ID {
			all, whose = append(all, others...), "its plug-ins and the other jobs'"
		}
	}
	if need, budget := plugins.LeastBudget(all), g.settings().MemoryBytes; need > budget {
		return fmt.Errorf("%s need a --memory of %s, and the gateway has %s; raise that, or lower 'wasm.memory'",
			whose, humanize.IBytes(uint64(need)), humanize.IBytes(uint64(budget)))
	}
	for _, p := range job.Plugins {
		// A batch whose every row runs to its limit takes long, but a watchdog's restart would only begin it again.
		p.Progress = g.turned.Raise
		if err := p.Start(); err != nil {
			return err
		}
		g.turned.Raise()
	}
	running[job.ID] = job.Plugins
	return nil
}

// runningFirst returns jobs in the order in which they are given memory, so that no other can take it from one that runs.
func (l *loop) runningFirst(jobs []offload.Job) []offload.Job {
	rank := func(job offload.Job) int {
		switch {
		case job.Modules == nil:
			return -1
		case l.plugins[job.ID] == nil:
			return len(l.jobs.Jobs)
		}
		return indexOfJob(l.jobs.Jobs, job.ID)
	}
	return slices.SortedStableFunc(slices.Values(jobs), func(a, b offload.Job) int { return rank(a) - rank(b) })
}

func indexOfJob(jobs []offload.Job, id uint64) int {
	return slices.IndexFunc(jobs, func(job offload.Job) bool { return job.ID == id })
}
