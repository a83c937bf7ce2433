package policy_test

import (
	"testing"
	"time"

	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/offload/policy"
)

func crowded(w *world, _ time.Duration) { w.rivals = 5 }

func TestStarvationMovesOnceAndComesHome(t *testing.T) {
	eachSeed(t, 20, func(m *model) {
		m.run(time.Minute, nil)
		before, _ := m.demand()
		m.run(5*time.Second, crowded)
		m.wantHome(false)
		if after, _ := m.demand(); after > before/2 {
			m.Errorf("CPU use went from %.2f to %.2f", before, after)
		}
		m.run(time.Hour, crowded)
		m.wantMoves(1, 1)
		m.run(14*time.Second, nil)
		m.wantHome(false)
		m.run(2*time.Second, nil)
		m.wantHome(true)
		m.wantMoves(2, 2)
	})
}

func TestBusyHostKeepsPartials(t *testing.T) {
	eachSeed(t, 5, func(m *model) {
		t, q := &m.tables[0], &m.tables[0].Queries[0]
		m.baseCPU, t.DecodeCPU, q.PartialsCPU, q.RowsCPU = 0.17, 0.06, 0.02, 0.005
		m.run(6*time.Hour, func(w *world, _ time.Duration) { w.rivals = 3.5 })
		m.wantMoves(0, 0)
	})
}

func TestOscillatingRivals(t *testing.T) {
	for _, period := range []time.Duration{4 * time.Second, 10 * time.Second, 40 * time.Second, 2 * time.Minute, 10 * time.Minute} {
		t.Run(period.String(), func(t *testing.T) {
			eachSeed(t, 3, func(m *model) {
				m.run(6*time.Hour, func(w *world, since time.Duration) {
					if since%period < period/2 {
						w.rivals = 5
					}
				})
				m.wantMoves(0, 13) // Out and back for each doubling, until the hold outlasts the lull.
				m.run(17*time.Minute, nil)
				m.wantHome(true)
			})
		})
	}
}

func TestCPUBudget(t *testing.T) {
	eachSeed(t, 5, func(m *model) {
		m.budgets.CPU = 0.45
		m.run(3*time.Hour, nil)
		m.wantMoves(1, 1)
		m.run(time.Minute, func(w *world, _ time.Duration) { w.load = 0.5 })
		m.wantHome(true)
	})
}

func TestHeat(t *testing.T) {
	eachSeed(t, 5, func(m *model) {
		// Offloading cools it by 11 degrees, out of danger but not enough to come home.
		m.run(6*time.Hour, func(w *world, _ time.Duration) { w.ambient = 69 })
		m.wantMoves(1, 1)
		// Here it cools enough, and coming home heats it again.
		m.run(6*time.Hour, func(w *world, _ time.Duration) { w.ambient = 62 })
		m.wantMoves(3, 50)
		m.run(20*time.Minute, nil)
		m.wantHome(true)
	})
}

func TestLinkBudgetHoldsThroughDaysOfStarvation(t *testing.T) {
	eachSeed(t, 2, func(m *model) {
		m.budgets.LinkBytes = 500e6
		m.run(72*time.Hour, crowded)
		if m.mostToday > 450e6 || m.mostToday < 300e6 {
			m.Errorf("sent up to %.0f MB in 24 hours, want most of 450", m.mostToday/1e6)
		}
		m.wantMoves(4, 12)
	})
}

func TestShortDropsMoveNothing(t *testing.T) {
	eachSeed(t, 5, func(m *model) {
		m.hideRate = true // Only the backlog tells of the link, and it drains slowly.
		m.run(time.Minute, crowded)
		m.run(3*time.Hour, func(w *world, since time.Duration) {
			if w.rivals, w.linkRate = 5, 40_000; since%(137*time.Second) < 25*time.Second {
				w.linkRate = 0
			}
		})
		m.wantMoves(1, 1)
	})
}

func TestOutage(t *testing.T) {
	eachSeed(t, 5, func(m *model) {
		m.run(time.Minute, crowded)
		m.run(time.Hour, func(w *world, _ time.Duration) { w.rivals, w.linkRate = 5, 0 })
		m.wantHome(true)
		m.run(10*time.Second, crowded)
		m.wantMoves(3, 3)
	})
}

func TestSlowLinkOfUnknownRate(t *testing.T) {
	eachSeed(t, 5, func(m *model) {
		m.hideRate = true
		m.run(12*time.Hour, func(w *world, _ time.Duration) { w.rivals, w.linkRate = 5, 5000 })
		m.wantMoves(2, 60) // A try every half hour, once the rests have grown.
		if m.backlog > 5e6 {
			m.Errorf("the backlog is %.0f bytes", m.backlog)
		}
	})
}

func TestSpillingIsTriedAgainLessAndLessOften(t *testing.T) {
	eachSeed(t, 3, func(m *model) {
		m.tables[0].Queries[0].PartialsBytes = 24_000
		m.run(12*time.Hour, func(w *world, _ time.Duration) { w.spilling = true })
		m.wantMoves(3, 17)
		if m.timeAtHome > 5*time.Minute {
			m.Errorf("spilled for %s", m.timeAtHome)
		}
		m.run(6*time.Hour, nil)
		m.wantHome(true)
	})
}

func TestBigPartialsComeHomeWhenTheyShrink(t *testing.T) {
	eachSeed(t, 3, func(m *model) {
		m.tables[0].Queries[0].PartialsBytes = 60_000
		m.run(4*time.Minute, nil)
		m.wantMoves(1, 1)
		m.tables[0].Queries[0].PartialsBytes = 20_000
		m.run(40*time.Second, nil)
		m.wantHome(true)
	})
}

func (m *model) randomTables() {
	r := m.random
	m.tables = nil
	for i := range 1 + r.Uint64N(3) {
		t := policy.Table{ID: i + 1, DecodeCPU: 0.1 * r.Float64(), RawBytes: 20_000 + 40_000*r.Float64(), MustDecode: r.IntN(4) == 0, Pinned: r.IntN(6) == 0}
		for j := range 1 + r.Uint64N(4) {
			cpu, bytes := 0.2*r.Float64()*r.Float64(), 5000+25_000*r.Float64()
			t.Queries = append(t.Queries, policy.Query{
				ID: j + 1, Cut: offload.Partials, Pinned: r.IntN(6) == 0,
				PartialsCPU: cpu, RowsCPU: cpu * r.Float64(), PartialsBytes: 0.03 * bytes * r.Float64(), RowsBytes: bytes,
			})
		}
		m.tables = append(m.tables, t)
	}
}

func TestRandomDays(t *testing.T) {
	eachSeed(t, 8, func(m *model) {
		m.randomTables()
		r := m.random
		_, homeBytes := m.demand()
		m.budgets = policy.Budgets{DiskBytes: 256 << 20, LinkBytes: int64(homeBytes * 86400 * (2 + 20*r.Float64()))}
		changes := 0
		for ; m.now < 12*time.Hour; changes++ {
			next := world{
				load:     1.5 * r.Float64(),
				rivals:   []float64{0, 1, 1.6, 3, 6}[r.IntN(5)],
				linkRate: []float64{0, 20_000, 60_000, 1e6, 1e6}[r.IntN(5)],
				ambient:  30 + 35*r.Float64(),
			}
			m.run(time.Duration(r.ExpFloat64()*float64(10*time.Minute)), func(w *world, _ time.Duration) { *w = next })
		}
		m.wantMoves(0, changes)
		if m.mostToday > 0.9*float64(m.budgets.LinkBytes) {
			m.Errorf("sent %.0f bytes, with a budget of %d", m.mostToday, m.budgets.LinkBytes)
		}
		m.run(time.Hour, func(w *world, _ time.Duration) { w.load = 0.5 })
		m.wantHome(true)
		m.Logf("%d moves for %d changes", len(m.moves), changes)
	})
}
