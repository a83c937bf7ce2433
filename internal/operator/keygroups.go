package operator

import (
	"github.com/blinklist/blinklist/internal/aggregate"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/parallel"
	"github.com/blinklist/blinklist/internal/plan"
)

// A large state is divided into key groups, which are worked on in parallel. A group lives in the
// key group of its keys, its home. Only its DISTINCT values live elsewhere, each in the key group
// of the keys and the value, so no value is in two and their tallies add up.
const (
	keyGroups = 16
	// divideBytes is the size at which a state is divided.
	divideBytes = 2 << 20
	// parallelBytes is the least work that pays for starting goroutines.
	parallelBytes = 64 << 10
)

func keyGroupOf(key []byte) int { return int(column.HashKey(key) % keyGroups) }

// each runs tasks numbered from 0, which together work on so many bytes, and waits for them.
func each(tasks, bytes int, task func(i int)) {
	if bytes >= parallelBytes {
		parallel.Each(tasks, task)
		return
	}
	for i := range tasks {
		task(i)
	}
}

// divide returns each key group's share of a batch of partial groups. It reuses shares, unless that is nil.
func divide(g *plan.Grouping, b *column.Batch, shares []*column.Batch) []*column.Batch {
	for len(shares) < keyGroups {
		shares = append(shares, column.NewBatch(g.Partial()))
	}
	var pieces [keyGroups]piece
	for i := range pieces {
		shares[i].Reset()
		pieces[i] = piece{plan: g, out: shares[i]}
	}
	var key []byte
	for row := range b.Len {
		key = column.AppendRowKey(key[:0], b.Columns[:len(g.Keys)], row)
		home, length := &pieces[keyGroupOf(key)], len(key)
		for i := range g.States {
			state := &g.States[i]
			for item, end := items(state, b, row); item < end; item++ {
				to := home
				if state.Distinct {
					key = key[:length]
					for _, v := range state.Columns(b)[:len(state.Partial)-1] {
						key = v.Children[0].AppendKey(key, item)
					}
					to = &pieces[keyGroupOf(key)]
				}
				to.add(state, b, row, item)
			}
		}
		for i := range pieces {
			pieces[i].end()
		}
	}
	return shares
}

// tally is one key group's share in the DISTINCT aggregates.
type tally struct {
	of *groups
	// once has an accumulator for each call with DISTINCT, numbered as the groups are.
	once []aggregate.Accumulator
	// byHome lists the groups whose home is each key group.
	byHome [keyGroups][]int32
}

func newTally(g *groups) *tally {
	t := &tally{of: g, once: g.tallies()}
	if t.once != nil {
		for group := range int32(g.index.Len()) {
			home := keyGroupOf(g.keys(group))
			t.byHome[home] = append(t.byHome[home], group)
		}
	}
	return t
}

// addUp returns the whole tallies of the groups that are at home in one key group.
func addUp(tallies []*tally, home int) []aggregate.Accumulator {
	g := tallies[home].of
	sums := make([]aggregate.Accumulator, len(g.plan.Calls))
	var numbers []int32
	for i, call := range g.plan.Calls {
		if call.Once == nil {
			continue
		}
		sums[i] = call.Once.New()
		sums[i].Grow(g.index.Len())
		partial := column.NewBatch(call.Once.Partial)
		for _, t := range tallies {
			for _, group := range t.byHome[home] {
				t.once[i].Export(group, partial.Columns)
				numbers = append(numbers, g.index.Find(t.of.index.Key(group))) // its COUNT(*) is there
			}
			sums[i].Merge(numbers, partial.Columns)
			partial.Reset()
			numbers = numbers[:0]
		}
	}
	return sums
}

// finishDivided is groups.finish for panes of which at least one is divided.
func finishDivided(g *plan.Grouping, panes []*State, report Report) []*column.Batch {
	size, shares := 0, make([][]*column.Batch, len(panes))
	for i, pane := range panes {
		if size += pane.Size(); len(pane.parts) == 1 {
			shares[i] = divide(g, pane.Export(), nil)
		}
	}
	tallies := make([]*tally, keyGroups)
	each(keyGroups, size, func(part int) {
		if len(panes) == 1 {
			tallies[part] = newTally(panes[0].parts[part])
			return
		}
		merged, s := newGroups(g), &scratch{}
		for i, pane := range panes {
			if shares[i] != nil {
				merged.merge(shares[i][part], nil, s)
			} else {
				merged.absorb(pane.parts[part], s)
			}
		}
		tallies[part] = newTally(merged)
	})
	results, failures := make([]*column.Batch, keyGroups), make([][]string, keyGroups)
	each(keyGroups, size, func(part int) {
		results[part] = tallies[part].of.results(addUp(tallies, part), func(_ int, reason string) {
			failures[part] = append(failures[part], reason)
		})
	})
	rows := 0
	for part, b := range results {
		rows += b.Len
		for _, reason := range failures[part] {
			report(-1, reason)
		}
	}
	if rows == 0 {
		return []*column.Batch{newGroups(g).finish(report)}
	}
	return results
}
