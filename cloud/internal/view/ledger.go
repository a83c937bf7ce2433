package view

import (
	"fmt"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/ledger"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// ledgerSender is the one member of a view that reads the ledger.
const ledgerSender = 0

// ledgerPartBytes bound what such a view merges at a time.
const ledgerPartBytes = 1 << 20

func tableOf(query *plan.Query) *ledger.Table {
	if !query.HoldsLedgerRows() {
		return nil
	}
	return ledger.NewTable(query.Source)
}

func (v *View) rowsPrefix() string { return v.prefix() + "rows/" }

func (v *View) restoreRow(key string, value []byte) error {
	if v.Rows == nil {
		return fmt.Errorf("%w: the state is of a table that the view is not", statecodec.ErrCorrupt)
	}
	return v.Rows.Restore(key, value)
}

// JoinLedger makes a new view of the ledger wait for it. If that has had transactions, the view lacks their results.
func (v *View) JoinLedger(hadAny bool, now int64) {
	if v.Join(ledgerSender, ingest.Gateway{Name: "ledger:" + v.Query.Source.Name}, now); hadAny {
		v.Predate(ledgerSender, now)
	}
}

// TakeFromLedger does for rows of the view's source all that a gateway and Merge would.
func (v *View) TakeFromLedger(rows *column.Batch, now int64, report operator.Report) {
	if v.partial == nil {
		v.partial = operator.NewPartial(v.Query)
		v.partial.Reuses = true
	}
	v.partial.Push(rows, report)
	v.partial.Flush(ledgerPartBytes, func(pane int64, b *column.Batch) {
		if err := v.mergeRows(v.members[ledgerSender], pane, b, now); err != nil {
			report(-1, "rows of the ledger were not counted: "+err.Error())
		}
	})
}

// FollowLedger moves the view's watermark to the ledger's.
func (v *View) FollowLedger(mark, now int64) {
	v.Report(ledgerSender, offload.Bulk, offload.Progress{Watermark: mark, Newest: mark, Before: watermark.None}, now, now)
}
