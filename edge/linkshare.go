package edge

import (
	"sync"
	"time"

	"github.com/blinklist/blinklist/edge/internal/allowance"
)

// linkShare holds one kind of traffic to some percent of the link budget. It is safe for concurrent use.
type linkShare struct {
	allowance *allowance.Allowance
	percent   float64

	mutex sync.Mutex
	// paidAt is when the bytes so far will have been no more than the share of this budget. Another starts anew.
	paidAt time.Time
	budget int64
}

// allows lets the traffic run some time ahead of its share, but leaves the reserve to alarms.
func (s *linkShare) allows(ahead time.Duration) bool {
	figures := s.allowance.Figures()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return figures.Budget == 0 || figures.Level == allowance.Open && s.debt(figures.Budget) < ahead
}

func (s *linkShare) spend(bytes int64) {
	budget, cost := s.allowance.Figures().Budget, s.allowance.Spacing(bytes, s.percent)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.paidAt, s.budget = time.Now().Add(s.debt(budget)+cost), budget
}

// debt returns how far the traffic is ahead of its share. The mutex is held.
func (s *linkShare) debt(budget int64) time.Duration {
	if budget != s.budget {
		return 0
	}
	return max(0, time.Until(s.paidAt))
}
