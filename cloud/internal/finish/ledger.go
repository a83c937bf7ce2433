package finish

import (
	"cmp"

	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
)

// EarlierFeed returns a ledger's feed from any version of its job that can be planned, and the job's name. Such a feed has no
// state, so its events can be run however long a gateway has held them. All is zero if the query is no such feed.
func (p *Plans) EarlierFeed(id offload.QueryID) (feed *plan.Query, job string, unplannable error) {
	for _, version := range p.from.LedgerVersions(id) {
		planned, err := p.Job(version)
		if err == nil {
			return planned.Views[id], planned.Name, nil
		}
		job, unplannable = p.from.Version(version).Name, cmp.Or(unplannable, err)
	}
	return nil, job, unplannable
}
