package policy_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/offload/policy"
)

// world is what goes on around a gateway at one moment.
type world struct {
	load     float64 // times the message rate that the tables' figures are for
	rivals   float64 // cores that other processes want
	linkRate float64 // 0 when the link is down
	ambient  float64
	spilling bool // at partials
}

func calm() world { return world{load: 1, linkRate: 1e6, ambient: 40} }

// model is a gateway whose host, link and temperature answer to the policy's moves.
type model struct {
	*testing.T
	random     *rand.Rand
	tables     []policy.Table // the true costs, and the cuts in force
	baseCPU    float64        // beyond any cut
	budgets    policy.Budgets
	hideRate   bool
	memory     policy.Memory
	now        time.Duration
	used       float64
	celsius    float64
	backlog    float64
	sent       []float64 // in each of the seconds so far
	today      float64
	mostToday  float64
	moves      []time.Duration // when a decision moved anything
	timeAtHome time.Duration
}

const modelCores = 2

func eachSeed(t *testing.T, seeds uint64, test func(*model)) {
	for seed := range seeds {
		t.Run("", func(t *testing.T) {
			test(&model{T: t, random: rand.New(rand.NewPCG(seed, 1)), tables: costly().Tables, baseCPU: 0.15, celsius: 40})
		})
	}
}

func (m *model) noisy(x float64) float64 { return max(x*(1+0.1*m.random.NormFloat64()), 0) }

func (m *model) isHome() bool {
	return !slices.ContainsFunc(m.tables, func(t policy.Table) bool {
		return t.Raw || slices.ContainsFunc(t.Queries, func(q policy.Query) bool { return q.Cut != offload.Partials })
	})
}

func (m *model) demand() (cpu, bytes float64) {
	cpu = m.baseCPU
	for _, t := range m.tables {
		if !t.Raw || t.MustDecode {
			cpu += t.DecodeCPU
		}
		if t.Raw {
			bytes += t.RawBytes
			continue
		}
		for _, q := range t.Queries {
			if q.Cut == offload.Rows {
				cpu, bytes = cpu+q.RowsCPU, bytes+q.RowsBytes
			} else {
				cpu, bytes = cpu+q.PartialsCPU, bytes+q.PartialsBytes
			}
		}
	}
	return cpu, bytes
}

// run lets a span pass. The function changes a calm world, given the time since the span began.
func (m *model) run(span time.Duration, change func(w *world, since time.Duration)) {
	for since := time.Duration(0); since < span; since += time.Second {
		w := calm()
		if change != nil {
			change(&w, since)
		}
		var moves []policy.Move
		moves, m.memory = policy.Decide(m.second(w), m.memory)
		m.apply(moves)
	}
}

// second lets one second pass, and returns what the gateway measured.
func (m *model) second(w world) policy.Input {
	m.now += time.Second
	if m.isHome() {
		m.timeAtHome += time.Second
	}
	cpu, bytes := m.demand()
	wanted, rivals := m.noisy(cpu*w.load), m.noisy(w.rivals)
	// On a full host the gateway gets a thread's fair share, and waits behind the rivals. One that
	// is short of CPU takes fewer messages.
	m.used = min(wanted, 1, max(modelCores-rivals, modelCores/(rivals+1)))
	crowding := max((rivals+wanted)/modelCores-0.8, 0)
	pace := w.load
	if wanted > 0 {
		pace *= m.used / wanted
	}
	m.celsius += (w.ambient + 40*m.used - m.celsius) / 60

	m.backlog += m.noisy(bytes * pace)
	sent := min(m.backlog, w.linkRate)
	m.backlog, m.today, m.sent = m.backlog-sent, m.today+sent, append(m.sent, sent)
	if old := len(m.sent) - 1 - 86400; old >= 0 {
		m.today -= m.sent[old]
	}
	m.mostToday = max(m.mostToday, m.today)

	in := policy.Input{
		Now: m.now, Tables: m.measure(w, pace), Budgets: m.budgets, DiskUsed: int64(m.backlog),
		Host: policy.Host{
			Cores: modelCores, Used: m.used, Spare: max(modelCores-rivals-m.used, 0), Waiting: m.noisy(min(m.used*crowding, 1)),
			DiskFree: -1, Celsius: m.celsius + m.random.NormFloat64(), CelsiusLimit: 85,
		},
		Link: policy.Link{Up: w.linkRate > 0, UsedToday: int64(m.today), Backlog: int64(m.backlog)},
	}
	if !m.hideRate {
		in.Link.Rate = m.noisy(w.linkRate)
	}
	return in
}

func (m *model) measure(w world, pace float64) []policy.Table {
	tables := slices.Clone(m.tables)
	for i := range tables {
		t := &tables[i]
		t.Queries = slices.Clone(t.Queries)
		figures := []*float64{&t.DecodeCPU, &t.RawBytes}
		for j := range t.Queries {
			q := &t.Queries[j]
			figures = append(figures, &q.PartialsCPU, &q.RowsCPU, &q.PartialsBytes, &q.RowsBytes)
			q.Spilling = w.spilling && !t.Raw && q.Cut == offload.Partials
		}
		for _, figure := range figures {
			*figure = m.noisy(*figure * pace)
		}
	}
	return tables
}

// apply makes the moves, and refuses any that a gateway would.
func (m *model) apply(moves []policy.Move) {
	if len(moves) > 0 {
		m.moves = append(m.moves, m.now)
	}
	for _, move := range moves {
		m.Logf("%s: %s: %s", m.now, describe([]policy.Move{move}), move.Reason)
		t := &m.tables[move.Table-1]
		if move.Query == 0 {
			if t.Pinned || move.To == offload.Rows || t.Raw == (move.To == offload.Raw) {
				m.Fatal("that table can't make that move")
			}
			t.Raw = !t.Raw
			continue
		}
		q := &t.Queries[move.Query-1]
		if q.Pinned || move.To == offload.Raw || q.Cut == move.To {
			m.Fatal("that query can't make that move")
		}
		q.Cut = move.To
	}
}

func (m *model) wantMoves(least, most int) {
	m.Helper()
	if len(m.moves) < least || len(m.moves) > most {
		m.Fatalf("moved %d times, want %d to %d", len(m.moves), least, most)
	}
}

func (m *model) wantHome(want bool) {
	m.Helper()
	if m.isHome() != want {
		m.Fatalf("at %s, being home is %t", m.now, !want)
	}
}
