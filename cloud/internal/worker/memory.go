package worker

import (
	"math"
	"time"

	"github.com/blinklist/blinklist/internal/keyring"
)

// Memory says how much state a worker holds in memory, and where it keeps the rest.
type Memory struct {
	// Bytes changes as the node gains and loses tasks.
	Bytes func() int64
	Path  string
	// Keys encrypt that file.
	Keys *keyring.Ring
}

// looksPerBudget is how often the state is measured while a budget's worth of input comes.
// Measuring visits every pane, and a segment may be many times larger as state.
const looksPerBudget = 256

// Size returns the bytes of each view's state, by job, and how many of them all are in memory.
func (s *State) Size() (byJob map[string]map[string]int64, resident int64) {
	byJob = map[string]map[string]int64{}
	add := func(job, name string, size func() (resident, evicted int)) {
		if byJob[job] == nil {
			byJob[job] = map[string]int64{}
		}
		here, evicted := size()
		byJob[job][name] += int64(here) + int64(evicted)
		resident += int64(here)
	}
	for _, v := range s.Views {
		add(v.Job, v.Name, v.Size)
	}
	for _, v := range s.Derived {
		add(v.Job, v.Name, v.Size)
	}
	for _, post := range s.Replies {
		add(post.Job, post.Name, post.Size)
	}
	return byJob, resident
}

// Err says why the state can't be trusted, if it can't. The worker then loads it again.
func (s *State) Err() error { return s.cache.Err() }

// fit follows some bytes of input. Now and then it looks whether the state is over its
// budget, and then evicts the longest unused until it takes half of that.
func (s *State) fit(inputBytes int) {
	budget := s.budget()
	if s.unmeasured += int64(inputBytes); s.unmeasured < budget/looksPerBudget {
		return
	}
	s.unmeasured = 0
	limit := budget
	for _, before := range []int64{s.At - time.Hour.Microseconds(), s.At - time.Minute.Microseconds(), s.At, math.MaxInt64} {
		if _, resident := s.Size(); resident <= limit {
			return
		}
		for _, v := range s.Views {
			v.Evict(s.cache, before)
		}
		for _, v := range s.Derived {
			v.Evict(s.cache, before)
		}
		for _, post := range s.Replies {
			post.Evict(s.cache, before)
		}
		s.cache.Flush()
		limit = budget / 2
	}
}
