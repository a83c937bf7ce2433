package finish

import (
	"cmp"

	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/plugins"
)

func (p *Plans) bind(job *plan.Job) error {
	if job.Plugins == nil {
		return nil
	}
	return p.from.Bind(job.Plugins)
}

// bindAsGateway is for finishing what one has left undone.
func (p *Plans) bindAsGateway(job *plan.Job) error {
	defer plugins.FollowFirst(job.Plugins)
	return p.bind(job)
}

// followLatest has the plans that run take each plug-in from the last version that declares it alike. A query keeps the
// plan that it was made with until the next start, and must give the same before and after that. A version on trial
// lists the plug-ins in force last, so the cloud's own calls change only after the last stage.
func followLatest(running []*plan.Job, versions []Version) {
	latest := map[string]*plugins.Plugin{}
	for _, version := range versions {
		for _, p := range version.Plan.Plugins {
			latest[p.Meaning] = p
		}
	}
	for _, job := range running {
		for _, p := range job.Plugins {
			p.Follow(cmp.Or(latest[p.Meaning], p))
		}
	}
}
