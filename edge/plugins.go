package edge

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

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

// startPlugins runs none of a job's modules unless they all fit.
func (g *Gateway) startPlugins(job *plan.Job) error {
	if need, budget := plugins.LeastBudget(job.Plugins), g.settings().MemoryBytes; need > budget {
		return fmt.Errorf("its plug-ins need a --memory of %s, and the gateway has %s; raise that, or lower 'wasm.memory'",
			humanize.IBytes(uint64(need)), humanize.IBytes(uint64(budget)))
	}
	for _, p := range job.Plugins {
		// A batch whose every row runs to its limit takes long, but a watchdog's restart would only begin it again.
		p.Progress = g.turned.Raise
		if err := p.Start(); err != nil {
			return err
		}
	}
	return nil
}
