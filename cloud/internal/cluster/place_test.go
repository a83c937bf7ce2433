package cluster

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func nodesOf(cores ...int) (nodes []Beat) {
	for i, count := range cores {
		nodes = append(nodes, Beat{Node: uint64(i + 1), Cores: count})
	}
	return nodes
}

func TestHeavyTaskGetsANodeToItself(t *testing.T) {
	heavy := Task{Views, 2}
	p := placer{placed: Placement{}, nodes: nodesOf(2, 2), load: func(task Task) float64 { return map[Task]float64{heavy: 0.9}[task] }}
	if p.adopt(Tasks(4)); len(p.placed) != 8 || !slices.Equal(p.tasksOf(p.nodes[0]), []Task{heavy}) {
		t.Fatal(p.placed)
	}
}

func TestLargerNodeGetsMore(t *testing.T) {
	p := placer{placed: Placement{}, nodes: nodesOf(2, 6), load: func(Task) float64 { return 0.3 }}
	if p.adopt(Tasks(4)); len(p.tasksOf(p.nodes[1])) != 6 {
		t.Fatal(p.placed)
	}
}

func TestCacheDecidesOnlyBetweenLikeLoads(t *testing.T) {
	busy := Task{Intake, 0}
	for load, want := range map[float64]uint64{0.1: 2, 0.9: 1} {
		p := placer{placed: Placement{First: 9, busy: 2}, nodes: nodesOf(1, 1), load: func(task Task) float64 { return map[Task]float64{busy: load}[task] }}
		p.nodes[1].Cached = map[Task]float64{First: 1}
		if p.adopt([]Task{First, busy}); p.placed[First] != want || p.placed[busy] != 2 {
			t.Errorf("beside a load of %v: %v", load, p.placed)
		}
	}
}

func TestBalancingNeverWorsensAndComesToRest(t *testing.T) {
	for seed := range uint64(200) {
		random, loads := rand.New(rand.NewPCG(seed, 0)), map[Task]float64{}
		p := placer{placed: Placement{}, nodes: nodesOf(2, 1+random.IntN(4), 2), load: func(task Task) float64 { return loads[task] }}
		for _, task := range Tasks(1 << random.IntN(4)) {
			loads[task], p.placed[task] = random.Float64()*random.Float64(), uint64(1+random.IntN(2))
		}
		worst := func() float64 { return max(p.burden(p.nodes[0]), p.burden(p.nodes[1]), p.burden(p.nodes[2])) }
		for round := 0; ; round++ {
			before, placed := worst(), maps.Clone(p.placed)
			if p.balance(); worst() > before || round > 4 {
				t.Fatalf("seed %d, round %d: from %v to %v", seed, round, placed, p.placed)
			}
			if maps.Equal(placed, p.placed) {
				break
			}
		}
	}
}
