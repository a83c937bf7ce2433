package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
)

const (
	// leastLoad spreads tasks that are idle by their number.
	leastLoad = 0.02
	// cacheWorth is the load that a node may have beyond another, and still get a task whose state it has on its disk.
	cacheWorth = 0.25
	// A move pauses its task, so it must close a gap of this share of the busier node's load.
	leastGap = 0.2
)

// Placement gives each task's node.
type Placement map[Task]uint64

// placer works out a placement.
type placer struct {
	placed Placement
	nodes  []Beat // that may have tasks
	load   func(Task) float64
}

func (p *placer) weight(task Task, node Beat) float64 {
	return max(p.load(task), leastLoad) / float64(max(1, node.Cores))
}

func (p *placer) burden(node Beat) (sum float64) {
	for _, task := range p.tasksOf(node) {
		sum += p.weight(task, node)
	}
	return sum
}

// tasksOf returns the heaviest first.
func (p *placer) tasksOf(node Beat) []Task {
	return p.sorted(slices.DeleteFunc(slices.Collect(maps.Keys(p.placed)), func(task Task) bool { return p.placed[task] != node.Node }))
}

func (p *placer) sorted(tasks []Task) []Task {
	return slices.SortedFunc(slices.Values(tasks), func(a, b Task) int {
		return cmp.Or(cmp.Compare(max(p.load(b), leastLoad), max(p.load(a), leastLoad)), cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Partition, b.Partition))
	})
}

// adopt gives a node to each task that has none.
func (p *placer) adopt(tasks []Task) {
	maps.DeleteFunc(p.placed, func(_ Task, owner uint64) bool {
		return !slices.ContainsFunc(p.nodes, func(node Beat) bool { return node.Node == owner })
	})
	for _, task := range p.sorted(tasks) {
		cost := func(node Beat) float64 {
			return p.burden(node) + p.weight(task, node) - cacheWorth*node.Cached[task]/float64(max(1, node.Cores))
		}
		if p.placed[task] == 0 {
			p.placed[task] = slices.MinFunc(p.nodes, func(a, b Beat) int { return cmp.Compare(cost(a), cost(b)) }).Node
		}
	}
}

// balance moves tasks from the busiest node to the idlest, each at most once. It takes first those
// that are cheap to move: with no state, or with their state on that node's disk.
func (p *placer) balance() {
	for moved := map[Task]bool{}; ; {
		byBurden := func(a, b Beat) int { return cmp.Compare(p.burden(a), p.burden(b)) }
		from, to := slices.MaxFunc(p.nodes, byBurden), slices.MinFunc(p.nodes, byBurden)
		gap := p.burden(from) - p.burden(to)
		movable := slices.DeleteFunc(p.tasksOf(from), func(task Task) bool { return moved[task] || gap < 1.5*p.weight(task, to) })
		if len(movable) == 0 || gap < leastGap*p.burden(from) {
			return
		}
		ease := func(task Task) float64 {
			if task.Kind == Intake {
				return 1
			}
			return to.Cached[task]
		}
		gain := func(task Task) float64 { return p.weight(task, from) * (1 + ease(task)) }
		task := slices.MaxFunc(movable, func(a, b Task) int { return cmp.Compare(gain(a), gain(b)) })
		p.placed[task], moved[task] = to.Node, true
	}
}

// understudy returns the node that keeps a task's state on its disk beside the owner, or zero.
func understudy(task Task, owner uint64, nodes []Beat) (chosen uint64) {
	best := uint64(0)
	for _, node := range nodes {
		if score := xxhash.Sum64(fmt.Append(nil, task, node.Node)); node.Node != owner && score >= best {
			chosen, best = node.Node, score
		}
	}
	return chosen
}
