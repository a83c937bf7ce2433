package plan

import "slices"

// findLocal gives gateways the operators that need a key's rows in order, where the table says that
// the key never leaves its gateway. With those goes all that is above them and stays within such keys.
// Gateways ship early results, so a query that waits for final ones gives them only operators that have none.
func (g *Graph) findLocal(waits bool) {
	reads := map[int]int{}
	g.Root.walk(func(n *Node) bool {
		if read, is := n.Operation.(*Read); is {
			reads[read.Feed]++
		}
		return true
	})
	g.Root.walk(func(n *Node) bool {
		read, ordered := n.withinGateway(waits)
		if read == nil || !ordered || reads[read.Feed] > 1 {
			return true
		}
		if feed := g.Feeds[read.Feed]; feed.Source.gatewayKey >= 0 && feed.Window != nil {
			feed.Local = &Graph{Root: n}
		}
		return false
	})
}

// LocalFeed returns the number of the feed whose Local graph ends in a node, or -1.
func LocalFeed(feeds []*Query, n *Node) int {
	return slices.IndexFunc(feeds, func(feed *Query) bool { return feed.Local != nil && feed.Local.Root == n })
}

// walk visits a node and, wherever visit returns true, its inputs.
func (n *Node) walk(visit func(*Node) bool) {
	if visit(n) {
		for _, input := range n.Inputs {
			input.walk(visit)
		}
	}
}

// withinGateway returns the one Read beneath a node whose every result is made of one gateway's rows,
// and is final in time; or nil. Ordered says that a Sequence is among those operators.
func (n *Node) withinGateway(waits bool) (read *Read, ordered bool) {
	switch op := n.Operation.(type) {
	case *Read:
		return op, false
	case *Transform:
		return n.Inputs[0].withinGateway(waits)
	case *Aggregate:
		if !waits && n.Changes != Updates && slices.Contains(n.scopes, "gateway") {
			return n.Inputs[0].withinGateway(waits)
		}
	case *Sequence:
		if op.Timed && (op.AtOnce || !waits) && slices.Contains(n.scopes[:op.Keys], "gateway") {
			read, _ = n.Inputs[0].withinGateway(waits)
		}
	}
	return read, true
}

func (g *Graph) localMeaning() (meaning string) {
	for _, feed := range g.Feeds {
		if meaning += ";"; feed.Local != nil {
			meaning += feed.Local.Root.fingerprint()
		}
	}
	return meaning
}

// explainLocal returns the steps of a feed's Local graph, but for its Read.
func (q *Query) explainLocal() []string {
	if q.Local == nil {
		return nil
	}
	return q.Local.Root.explain(nil)[1:]
}
