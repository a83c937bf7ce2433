package policy_test

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/gauge"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/offload/policy"
)

var _ = policy.Host(gauge.Reading{})

// costly is a calm gateway with one table, whose one query takes 0.3 of the 0.5 cores in use.
func costly() policy.Input {
	return policy.Input{
		Now: time.Hour,
		Tables: []policy.Table{{ID: 1, DecodeCPU: 0.05, RawBytes: 60_000, Queries: []policy.Query{{
			ID: 1, Cut: offload.Partials, PartialsCPU: 0.3, RowsCPU: 0.02, PartialsBytes: 1000, RowsBytes: 30_000,
		}}}},
		Host: policy.Host{Cores: 2, Used: 0.5, Spare: 1.2, DiskFree: -1},
		Link: policy.Link{Up: true},
	}
}

type edit func(*policy.Input)

func table(in *policy.Input) *policy.Table { return &in.Tables[0] }
func query(in *policy.Input) *policy.Query { return &in.Tables[0].Queries[0] }

func starved(in *policy.Input) { in.Host.Spare, in.Host.Waiting = 0, 0.6 }
func full(in *policy.Input)    { in.Host.Spare, in.Host.Waiting = 0, 0.05 }
func atRows(in *policy.Input)  { query(in).Cut, in.Host.Used = offload.Rows, 0.22 }
func atRaw(in *policy.Input)   { table(in).Raw, in.Host.Used = true, 0.15 }
func down(in *policy.Input)    { in.Link.Up = false }
func spilling(in *policy.Input) {
	query(in).Spilling, query(in).StateBytes = true, 20<<20
}

func cpu(used, decode, partials, rows float64) edit {
	return func(in *policy.Input) {
		in.Host.Used, table(in).DecodeCPU, query(in).PartialsCPU, query(in).RowsCPU = used, decode, partials, rows
	}
}

func partialsBytes(bytes float64) edit {
	return func(in *policy.Input) { query(in).PartialsBytes = bytes }
}

func linkBudget(budget, used int64) edit {
	return func(in *policy.Input) { in.Budgets.LinkBytes, in.Link.UsedToday = budget, used }
}

func linkRate(rate float64) edit { return func(in *policy.Input) { in.Link.Rate = rate } }

func celsius(degrees float64) edit {
	return func(in *policy.Input) { in.Host.Celsius, in.Host.CelsiusLimit = degrees, 85 }
}

func anotherQuery(partialsCPU, rowsBytes float64) edit {
	return func(in *policy.Input) {
		t := table(in)
		t.Queries = append(t.Queries, policy.Query{
			ID: uint64(len(t.Queries) + 1), Cut: offload.Partials, PartialsCPU: partialsCPU, PartialsBytes: 100, RowsBytes: rowsBytes,
		})
	}
}

func describe(moves []policy.Move) string {
	var parts []string
	for _, m := range moves {
		parts = append(parts, fmt.Sprintf("%d.%d %s", m.Table, m.Query, m.To))
	}
	return strings.Join(parts, ", ")
}

// firstMoves feeds one input each second for an hour, or until something moves.
func firstMoves(in *policy.Input, memory *policy.Memory) (moves []policy.Move, seconds int) {
	for seconds = range 3600 {
		moves, *memory = policy.Decide(*in, *memory)
		if in.Now += time.Second; len(moves) > 0 {
			return moves, seconds
		}
	}
	return nil, 0
}

func TestFirstMove(t *testing.T) {
	type edits = []edit
	for _, c := range []struct {
		name   string
		edits  edits
		want   string // table.query and cut
		after  int    // seconds
		reason string
	}{
		{name: "calm"},
		{name: "no tables", edits: edits{starved, func(in *policy.Input) { in.Tables = nil }}},
		{name: "nothing known of the host", edits: edits{func(in *policy.Input) { in.Host = policy.Host{} }}},
		{name: "full host with no waiting", edits: edits{full}},
		{name: "waiting with cores spare", edits: edits{func(in *policy.Input) { in.Host.Waiting = 0.5 }}},
		{name: "busy host and cheap query", edits: edits{starved, cpu(0.25, 0.06, 0.02, 0.005)}},
		{name: "busy host and dearer decoding", edits: edits{starved, cpu(0.25, 0.09, 0.02, 0.005)}},
		{"starved", edits{starved}, "1.1 rows", 4, "starved of CPU (0.00 cores spare, 0.60 waited for), and offloading saves 0.28 of the 0.50"},
		{"at its quota", edits{func(in *policy.Input) { in.Host.Cores, in.Host.Spare = 0.5, 0 }}, "1.1 rows", 4, "starved"},
		{"only raw halves", edits{starved, cpu(0.5, 0.1, 0.2, 0.02)}, "1.0 raw", 4, "saves 0.30"},
		{"decoding is the cost", edits{starved, cpu(0.5, 0.3, 0.01, 0.01)}, "1.0 raw", 4, ""},
		{"nothing halves", edits{starved, cpu(0.5, 0.02, 0.2, 0.02)}, "1.1 rows", 4, "saves 0.18"},
		{"rows were not enough", edits{starved, atRows, cpu(0.4, 0.2, 0.3, 0.02)}, "1.0 raw", 4, ""},
		{name: "packing costs as much as decoding", edits: edits{starved, cpu(0.5, 0.3, 0.01, 0.01), func(in *policy.Input) { table(in).RawCPU = 0.3 }}},
		{name: "raw saves no decoding", edits: edits{starved, cpu(0.5, 0.3, 0.01, 0.01), func(in *policy.Input) { table(in).MustDecode = true }}},
		{name: "pinned table", edits: edits{starved, cpu(0.5, 0.3, 0.01, 0.01), func(in *policy.Input) { table(in).Pinned = true }}},
		{name: "pinned query", edits: edits{starved, func(in *policy.Input) { table(in).Pinned, query(in).Pinned = true, true }}},
		{"cheap queries stay", edits{starved, anotherQuery(0.03, 200)}, "1.1 rows", 4, ""},
		{"the thriftier query goes", edits{starved, cpu(0.5, 0, 0.25, 0), anotherQuery(0.25, 5000)}, "1.2 rows", 4, ""},
		{"two queries go together", edits{starved, cpu(0.5, 0, 0.15, 0), anotherQuery(0.15, 40_000)}, "1.2 rows, 1.1 rows", 4, ""},
		{"rows not measured", edits{starved, cpu(0.5, 0.05, 0.4, -1), func(in *policy.Input) { query(in).RowsBytes = -1 }}, "1.1 rows", 4, "59 KiB/s"},
		{name: "nothing measured", edits: edits{starved, cpu(0.5, math.NaN(), -1, -1)}},

		{"over the CPU budget", edits{func(in *policy.Input) { in.Budgets.CPU = 0.4 }}, "1.1 rows", 4, "budget of 0.40"},
		{"starved and over the CPU budget", edits{starved, func(in *policy.Input) { in.Budgets.CPU = 0.4 }}, "1.1 rows", 4, "waited for) and over its CPU budget of 0.40"},
		{"far over the CPU budget", edits{func(in *policy.Input) { in.Budgets.CPU = 0.2 }}, "1.0 raw", 4, ""},
		{name: "over a CPU budget beyond any cut", edits: edits{cpu(0.5, 0.02, 0.02, 0), func(in *policy.Input) { in.Budgets.CPU = 0.2 }}},
		{"hot", edits{celsius(81)}, "1.1 rows", 30, "81 °C"},
		{name: "warm", edits: edits{celsius(79)}},
		{name: "hot but idle", edits: edits{celsius(84), cpu(0.05, 0.005, 0.03, 0)}},

		{"partials are bigger", edits{partialsBytes(50_000)}, "1.1 rows", 20, "adds bytes"},
		{name: "partials are a little bigger", edits: edits{partialsBytes(40_000)}},
		{name: "partials are bigger by a trickle", edits: edits{partialsBytes(60), func(in *policy.Input) { query(in).RowsBytes = 10 }}},
		{"spilling", edits{spilling, partialsBytes(20_000)}, "1.1 rows", 20, "20 MiB is too big"},
		{name: "spilling but saving much", edits: edits{spilling}},
		{name: "spilling on a slow link", edits: edits{spilling, partialsBytes(20_000), linkRate(30_000)}},
		{"short of memory", edits{partialsBytes(20_000), func(in *policy.Input) {
			in.Host.MemoryLimit, in.Host.MemoryFree, query(in).StateBytes = 256<<20, 10<<20, 8<<20
		}}, "1.1 rows", 20, "only 10 MiB of memory"},

		{name: "link too slow", edits: edits{starved, linkRate(40_000)}},
		{name: "link too slow for catching up", edits: edits{starved, linkRate(80_000)}},
		{name: "link down", edits: edits{starved, down}},
		{name: "link budget too small", edits: edits{starved, linkBudget(200e6, 0)}},
		{name: "link budget spent", edits: edits{starved, linkBudget(1e9, 750e6)}},
		{name: "link budget and unknown bytes", edits: edits{starved, linkBudget(1e9, 0), func(in *policy.Input) { query(in).RowsBytes, table(in).RawBytes = -1, -1 }}},
		{"link budget suffices", edits{starved, linkBudget(1e9, 0)}, "1.1 rows", 4, ""},
		{"only rows fit the link", edits{starved, cpu(0.5, 0.1, 0.2, 0.02), linkRate(100_000)}, "1.1 rows", 4, ""},
		{"only raw fits the link", edits{starved, linkRate(40_000), func(in *policy.Input) { table(in).RawBytes = 10_000 }}, "1.0 raw", 4, ""},
		{"link budget runs out", edits{starved, atRows, atRaw, linkBudget(1e9, 812e6)}, "1.1 partials, 1.0 partials", 0, "link budget"},
		{"link slows", edits{starved, atRows, linkRate(25_000)}, "1.1 partials", 0, "carries only 24 KiB/s"},
		{"link stays down", edits{full, atRows, down}, "1.1 partials", 30, "down for 30s"},
		{"rows are the fewest bytes", edits{partialsBytes(50_000), linkRate(40_000)}, "1.1 rows", 0, "fewest"},
		{"disk budget fills", edits{full, atRows, func(in *policy.Input) { in.Budgets.DiskBytes, in.DiskUsed = 100<<20, 80<<20 }}, "1.1 partials", 0, "80%"},
		{"disk fills", edits{full, atRows, func(in *policy.Input) { in.Host.DiskFree, in.DiskUsed = 10<<20, 90<<20 }}, "1.1 partials", 0, "90%"},
		{"raw is the fewest bytes", edits{down, func(in *policy.Input) { table(in).RawBytes = 500 }}, "1.0 raw", 30, "fewest"},
		{name: "pinned at raw", edits: edits{atRaw, down, func(in *policy.Input) { table(in).Pinned = true }}},
		{name: "pins outrank the link", edits: edits{atRows, down, func(in *policy.Input) { query(in).Pinned = true }}},

		{"home from rows", edits{atRows}, "1.1 partials", 15, "1.20 cores are spare, and the work needs 0.28"},
		{"home from raw", edits{atRows, atRaw}, "1.1 partials, 1.0 partials", 15, ""},
		{"home as a try", edits{atRows, func(in *policy.Input) { in.Host.Spare = 0.4 }}, "1.1 partials", 44, "may do for work that needs 0.28"},
		{"halfway home", edits{atRaw, func(in *policy.Input) { in.Host.Spare = 0.4 }}, "1.1 rows, 1.0 partials", 30, ""},
		{"home to measure after a restart", edits{full, atRaw, cpu(0.15, -1, -1, -1)}, "1.0 partials", 15, ""},
		{"home on a full host for a small saving", edits{starved, atRaw, cpu(0.17, 0.06, 0.02, 0.005)}, "1.0 partials", 15, "saves only 0.08"},
		{"as many come home as fit", edits{atRows, anotherQuery(0.3, 9000), func(in *policy.Input) {
			table(in).Queries[1].Cut, in.Host.Spare = offload.Rows, 0.7
		}}, "1.1 partials", 15, ""},
		{name: "the rival is still there", edits: edits{full, atRows}},
		{name: "it would fit with no margin", edits: edits{atRows, func(in *policy.Input) { in.Host.Spare = 0.3 }}},
		{name: "it would break the CPU budget", edits: edits{atRows, func(in *policy.Input) { in.Budgets.CPU = 0.55 }}},
		{name: "still hot", edits: edits{atRows, celsius(81)}},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := costly()
			for _, edit := range c.edits {
				edit(&in)
			}
			moves, after := firstMoves(&in, new(policy.Memory))
			if got := describe(moves); got != c.want || after != c.after {
				t.Fatalf("moved %q after %d s, want %q after %d s: %v", got, after, c.want, c.after, moves)
			}
			for _, m := range moves {
				if !strings.Contains(m.Reason, c.reason) {
					t.Errorf("the reason %q lacks %q", m.Reason, c.reason)
				}
			}
		})
	}
}

func TestHoldDoublesWhileReturnsAreUndone(t *testing.T) {
	var memory policy.Memory
	var holds []int
	now := time.Duration(0)
	phase := func(edits ...edit) int {
		in := costly()
		in.Now = now
		for _, edit := range edits {
			edit(&in)
		}
		_, seconds := firstMoves(&in, &memory)
		now = in.Now
		return seconds + 1
	}
	for range 8 {
		phase(starved)
		holds = append(holds, phase(atRows))
	}
	phase() // A calm hour is forgiven.
	phase(starved)
	holds = append(holds, phase(atRows))
	if want := []int{15, 30, 60, 120, 240, 480, 960, 960, 15}; !slices.Equal(holds, want) {
		t.Errorf("held for %v seconds, want %v", holds, want)
	}
}

func TestStateComesBackWhenItFits(t *testing.T) {
	var memory policy.Memory
	in := costly()
	in.Host.MemoryLimit, in.Host.MemoryFree = 256<<20, 10<<20
	query(&in).StateBytes, query(&in).PartialsBytes = 40<<20, 20_000
	expect := func(want string) {
		t.Helper()
		if moves, _ := firstMoves(&in, &memory); describe(moves) != want {
			t.Fatalf("moved %v, want %q", moves, want)
		}
	}
	expect("1.1 rows")
	// Giving up the state has ended the shortage, and taking it back would renew it.
	query(&in).Cut, query(&in).StateBytes, in.Host.MemoryFree = offload.Rows, 0, 60<<20
	expect("")
	in.Host.MemoryFree = 100 << 20
	expect("1.1 partials")
}

func TestReadingsFarApartProveNothing(t *testing.T) {
	in := costly()
	starved(&in)
	for _, gap := range []time.Duration{0, time.Minute, -time.Second} {
		var memory policy.Memory
		for range 100 {
			var moves []policy.Move
			if moves, memory = policy.Decide(in, memory); len(moves) > 0 {
				t.Fatalf("with gaps of %s: %v", gap, moves)
			}
			in.Now += gap
		}
	}
}

func TestArgumentsAreNotChanged(t *testing.T) {
	input := func(second int) policy.Input {
		in := costly()
		in.Now, query(&in).RowsCPU = time.Duration(second)*time.Second, -1
		partialsBytes(50_000)(&in)
		if second > 20 {
			atRows(&in)
			atRaw(&in)
		}
		return in
	}
	var memory, twin policy.Memory
	for second := range 60 {
		in := input(second)
		_, next := policy.Decide(in, memory)
		if !reflect.DeepEqual(in, input(second)) || !reflect.DeepEqual(memory, twin) {
			t.Fatalf("an argument changed at %d s", second)
		}
		_, twin = policy.Decide(in, twin)
		memory = next
	}
}
