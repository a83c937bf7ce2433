package mqtt

import "time"

const (
	paceSpan = 100 * time.Millisecond
	// worthGathering is the fewest messages that a wait must be likely to bring.
	worthGathering = 4
	// gatherBytes end the wait early, well before the broker's window is full.
	gatherBytes = 32 << 10
)

// pace says when messages come so densely that waking for each would be most of the work.
// It reads no clock.
type pace struct {
	// delay is how long a message may be held for others to join it.
	delay time.Duration
	dense bool
	since time.Time
	count int
}

func (p *pace) arrive(count int, now time.Time) {
	p.count += count
	if span := now.Sub(p.since); span >= paceSpan {
		p.dense = p.delay*time.Duration(p.count)/worthGathering >= span
		p.since, p.count = now, 0
	}
}
