package policy

import "time"

const (
	longestStep  = 5 * time.Second  // the most time that one reading vouches for
	longestGap   = 30 * time.Second // between readings; after it, the earlier ones prove nothing
	longestLapse = 3 * time.Second  // a condition that fails for this long starts again

	soon          = 10 * time.Minute // a step that is undone within this time was a mistake
	mostDoublings = 6
)

func isGap(elapsed time.Duration) bool { return elapsed < 0 || elapsed > longestGap }

// streak measures how long a condition has held. Readings are noisy, so a short lapse only sets it
// back, by twice the lapse's length.
type streak struct{ held, lapsed time.Duration }

// observe reports whether the condition holds now, and has held for long enough. One reading never
// counts for more than a third of that.
func (s *streak) observe(holds bool, elapsed, enough time.Duration) bool {
	if isGap(elapsed) {
		*s, elapsed = streak{}, 0
	}
	step := min(elapsed, longestStep, enough/3+time.Millisecond)
	if holds {
		s.held, s.lapsed = s.held+step, 0
		return s.held >= enough
	}
	s.held, s.lapsed = max(s.held-2*step, 0), s.lapsed+elapsed
	if s.lapsed >= longestLapse {
		s.held = 0
	}
	return false
}

// backoff doubles a wait each time that the step it guards is soon undone.
type backoff struct {
	doublings int
	trying    bool
	since     time.Duration
}

func (b *backoff) begin(at time.Duration) { b.trying, b.since = true, at }

func (b *backoff) undo(now time.Duration) {
	switch {
	case !b.trying:
	case now-b.since < soon:
		b.doublings = min(b.doublings+1, mostDoublings)
	default:
		b.doublings = 0
	}
	b.trying = false
}

func (b *backoff) wait(first time.Duration) time.Duration { return first << b.doublings }
