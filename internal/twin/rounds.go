package twin

import "slices"

// sight is a link to a twin that exists.
type sight struct {
	link
	to *visit
}

// compute brings the results up to date. A round's results are made of those of the round before, and the first
// round's of none. So a cycle ends, and nothing that has gone can live on in it. A result is computed again only
// where something that it reads has changed.
func (g *Graph) compute() {
	var reached []*visit // by a change in the round before
	for round := 0; round <= g.logic.Rounds; round++ {
		var next []*visit
		for _, v := range slices.Concat(g.stale, reached) {
			if !v.exists() || !g.step(v, round) || round == g.logic.Rounds {
				continue
			}
			for name := range v.watchers.all() {
				if watcher := g.visit(name); !watcher.stale && watcher.due <= round {
					watcher.due, next = round+1, append(next, watcher)
				}
			}
		}
		reached = next
	}
	for _, v := range g.stale {
		g.edit(v).asOf = v.report().Time
		for _, s := range g.sights(v) {
			v.asOf = min(v.asOf, s.to.report().Time)
		}
	}
	for _, v := range g.edited {
		if !v.exists() {
			v.results = nil
		} else if v.ownResults {
			v.results = trimmed(v.results)
		}
	}
}

func trimmed(results []string) []string {
	n := len(results)
	for n > 1 && results[n-1] == results[n-2] {
		n--
	}
	return slices.Clone(results[:n])
}

// step works out a twin's result in one round, and reports whether that has changed.
func (g *Graph) step(v *visit, round int) bool {
	result := v.result(round - 1)
	if round == 0 || slices.ContainsFunc(g.sights(v), func(s sight) bool { return s.to.result(round-1) != s.to.result(round-2) }) {
		result = g.call(v, round)
	}
	if result == v.result(round) {
		return false
	}
	if !v.ownResults {
		all := make([]string, g.logic.Rounds+1)
		for i := range all {
			all[i] = v.result(i)
		}
		g.edit(v).results, v.ownResults = all, true
	}
	v.results[round] = result
	return true
}

func (g *Graph) call(v *visit, round int) string {
	peer := func(l link, to *visit, result string) Peer {
		r := to.report()
		return Peer{Name: to.name, Gateway: r.Gateway, Kind: l.kind, Weight: l.weight, Time: r.Time, Shared: r.Shared, Result: result}
	}
	g.peers = g.peers[:0]
	for _, s := range g.sights(v) {
		g.peers = append(g.peers, peer(s.link, s.to, s.to.result(round-1)))
	}
	result, err := g.code.Compute(peer(link{}, v, ""), g.peers)
	if err != nil && !v.failed {
		v.failed = true
		g.complain(v.name, err.Error())
	}
	return result
}

func (g *Graph) sights(v *visit) []sight {
	if v.seen == nil {
		v.seen = make([]sight, 0, 8)
		for l := range v.links.all() {
			if to := g.visit(l.name); to.exists() {
				v.seen = append(v.seen, sight{l, to})
			}
		}
	}
	return v.seen
}
