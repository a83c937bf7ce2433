package chance

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/blinklist/blinklist/sim/internal/randomjob"
)

// ledgerShare of the scenarios have a ledger beside the rest of their job.
const ledgerShare = 0.2

// ledger is nil in the others. It draws from a source of its own.
type ledger struct {
	*randomjob.Ledger
	random *rand.Rand
}

func newLedger(seed uint64) *ledger {
	random := rand.New(rand.NewPCG(seed, 0x1ed9e4))
	if random.Float64() >= ledgerShare {
		return nil
	}
	return &ledger{randomjob.NewLedger(random), random}
}

func (l *ledger) statements() string {
	if l == nil {
		return ""
	}
	return l.Next()
}

// writeSources goes on with a gateway's data.
func (l *ledger) writeSources(w *writer) {
	if l == nil {
		return
	}
	for _, topic := range []string{"orders/one", "counts/one"} {
		every := time.Duration(float64(w.duration) / (30 * math.Pow(30, l.random.Float64())))
		w.line("      - {topic: %s, every: %s, payload: '%s'}", topic, every.Round(time.Millisecond), randomjob.LedgerPayload)
		if !l.Counts {
			return
		}
	}
}
