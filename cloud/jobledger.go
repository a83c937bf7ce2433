package cloud

import (
	"net/http"
	"slices"

	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
)

// checkLedger keeps an update from losing a table's rows, or the events' order, unawares.
func (u *update) checkLedger() error {
	if len(u.Stages) > 0 && u.present.InForce.ID == 0 && slices.ContainsFunc(u.job.Queries, (*plan.Query).HoldsLedgerRows) {
		return refuse(http.StatusConflict, "a new job with a ledger can't go out in stages, as a rollback would delete its tables\n"+
			"hint: apply it without --stage, and choose its first gateways with SET 'gateway.label.NAME'")
	}
	if was, next := named(u.inForce, plan.TransactName), named(u.job, plan.TransactName); was != nil && next != nil && was.Priority != next.Priority {
		u.warn("the ledger's events change lanes, so a gateway's later ones may overtake those that it has yet to deliver")
	}
	for _, was := range u.inForce.Queries {
		switch next := named(u.job, was.Name); {
		case !was.HoldsLedgerRows():
		case next == nil || !next.HoldsLedgerRows():
			u.warn("the ledger's table %s is removed, and events for it abort; its rows are deleted when `%s` is, unless an update declares it again first",
				was.Name, plan.Versioned(was, u.present.InForce.Number))
		case !sameMeaning(was, next):
			return refuse(http.StatusConflict, "the ledger's table %s is %s, and its rows can't take other types\n"+
				"hint: keep it, add a table under a new name, and have a transaction move each row there when it next touches it",
				was.Name, plan.SpellLedgerTable(was.Source.Columns, was.Source.LedgerKeys))
		}
	}
	return nil
}

// formerTable returns the id of a ledger's table that was removed and still has its rows, or zero.
func (u *update) formerTable(query *plan.Query) offload.QueryID {
	for _, former := range slices.Backward(u.present.Former) {
		job := u.fleet.Versions[former.Version]
		if id := job.Queries[query.Name]; query.HoldsLedgerRows() && slices.Contains(former.Queries, id) {
			if planned, err := chain.Plan(job); err == nil && sameMeaning(named(planned, query.Name), query) {
				u.note("the ledger's table %s has the rows that it had in version %d", query.Name, former.Number)
				return id
			}
		}
	}
	return 0
}
