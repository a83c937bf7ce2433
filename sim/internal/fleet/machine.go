package fleet

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/sim/internal/hardware"
	"github.com/blinklist/blinklist/sim/internal/report"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

const (
	// restartDelay is a supervisor's, after a process has ended by itself.
	restartDelay = 5 * time.Second
	// stopTimeout is far more than a process takes to stop.
	stopTimeout = 5 * time.Minute
)

// machine keeps one process running, as a supervisor does, but for the faults that hold it down.
type machine struct {
	*fleet
	name  string
	steps hardware.Steps
	// skew is how far its own clock is from the true time.
	skew          atomic.Int64
	noteSkew      func(time.Duration)
	storageFaults trouble

	mutex     sync.Mutex
	random    *rand.Rand
	life      *hardware.Life // nil while it is down
	terminate func()
	downUntil time.Duration
	starts    int
}

// trouble is a kind of fault, of which several may be on at once.
type trouble struct {
	on      atomic.Int32
	endedAt atomic.Pointer[time.Duration]
}

func (t *trouble) begin(now func() time.Duration) (end func()) {
	t.on.Add(1)
	return func() {
		t.endedAt.Store(new(now()))
		t.on.Add(-1)
	}
}

// until returns when the last one ended, which is after any run while one is on.
func (t *trouble) until() time.Duration {
	if t.on.Load() > 0 {
		return scenario.Forever
	}
	if ended := t.endedAt.Load(); ended != nil {
		return *ended
	}
	return -scenario.Forever
}

func (m *machine) newHost() *host.Host {
	return &host.Host{
		Wall: func() time.Time { return m.start.Add(m.now() + time.Duration(m.skew.Load())) },
		Random: func() uint64 {
			m.mutex.Lock()
			defer m.mutex.Unlock()
			return m.random.Uint64()
		},
	}
}

// supervise runs the process again and again, until ctx ends.
func (m *machine) supervise(ctx context.Context, process func(context.Context, *hardware.Life) error) {
	for {
		running, life, ok := m.awaitBoot(ctx)
		if !ok {
			return
		}
		began := m.now()
		over, noteOver := context.WithCancel(context.Background())
		context.AfterFunc(running, func() {
			if wake.After(over, stopTimeout) {
				m.judge.Breach(report.KeepsRunning, "%s was still running %s after it was told to stop", m.name, stopTimeout)
			}
		})
		err := process(running, life)
		told, killed := running.Err() != nil, life.Dead()
		noteOver()
		life.Kill()
		m.mutex.Lock()
		m.terminate()
		if m.life = nil; !told {
			m.downUntil = max(m.downUntil, m.now()+restartDelay)
		}
		m.mutex.Unlock()
		if !killed && (err != nil && !errors.Is(err, context.Canceled) || !told) && m.storageFaults.until() < began {
			m.judge.Breach(report.KeepsRunning, "%s ended with no cause: %v", m.name, err)
		}
	}
}

func (m *machine) awaitBoot(ctx context.Context) (running context.Context, _ *hardware.Life, ok bool) {
	for ctx.Err() == nil {
		m.mutex.Lock()
		wait := m.downUntil - m.now()
		if wait <= 0 {
			defer m.mutex.Unlock()
			running, m.terminate = context.WithCancel(ctx)
			m.life, m.starts = hardware.NewLife(&m.steps), m.starts+1
			return running, m.life, true
		}
		m.mutex.Unlock()
		wake.After(ctx, wait)
	}
	return nil, nil, false
}

// bringDown stops or kills the process, and keeps it down for a time. It doesn't block.
func (m *machine) bringDown(kill bool, downtime time.Duration) {
	m.mutex.Lock()
	life, terminate := m.life, m.terminate
	m.downUntil = max(m.downUntil, min(m.now()+downtime, m.duration))
	m.mutex.Unlock()
	if life == nil {
		return
	}
	if kill {
		life.Kill()
	}
	terminate()
}

func (m *machine) restarts() int {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return max(0, m.starts-1)
}

// upSince is when the process was last free to start.
func (m *machine) upSince() time.Duration {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.downUntil
}
