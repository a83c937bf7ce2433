package chance

import (
	"math"
	"time"

	"github.com/blinklist/blinklist/sim/internal/randomjob"
)

// ledgerShare of the scenarios have a ledger beside the rest of their job.
const ledgerShare = 0.2

func (w *writer) planLedger() {
	if w.odds(ledgerShare) {
		w.ledger = randomjob.NewLedger(w.Rand)
	}
}

// ledgerSources goes on with a gateway's data.
func (w *writer) ledgerSources() {
	if w.ledger == nil {
		return
	}
	topics := []string{"orders/one"}
	if w.ledger.Counts {
		topics = append(topics, "counts/one")
	}
	for _, topic := range topics {
		every := time.Duration(float64(w.duration) / (30 * math.Pow(30, w.Float64())))
		w.line("      - {topic: %s, every: %s, payload: '%s'}", topic, every.Round(time.Millisecond), randomjob.LedgerPayload)
	}
}
