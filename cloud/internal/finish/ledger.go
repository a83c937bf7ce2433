package finish

import (
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
)

// earlierFeed returns a ledger's feed from any version of its job, and the job's name, or nil. Such a feed has no state, so
// its events can be run however long a gateway has held them.
func (p *Plans) earlierFeed(id offload.QueryID) (*plan.Query, string) {
	if version, found := p.from.LedgerVersion(id); found {
		if job, err := p.Job(version); err == nil {
			return job.Views[id], job.Name
		}
	}
	return nil, ""
}
