package chance

import "github.com/blinklist/blinklist/sim/internal/randomjob"

// twinShare of the scenarios have twins beside the rest of their job.
const twinShare = 0.15

func (w *writer) planTwins() {
	if w.odds(twinShare) {
		w.twins = randomjob.Twins(w.Rand)
	}
}
