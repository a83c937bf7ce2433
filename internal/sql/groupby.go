package sql

import (
	"fmt"
	"slices"
)

// maxGroupingSets bounds the sets of one GROUP BY, as each row is aggregated once for each.
const maxGroupingSets = 64

// groupBy reads the keys, and multiplies out the sets of its ROLLUP, CUBE and GROUPING SETS.
func (p *parser) groupBy(query *Select) {
	p.expect("BY", "write GROUP BY")
	at, sets := p.peek().at, [][]int{nil}
	for more := true; more; more = p.accept(",") {
		var product [][]int
		for _, added := range p.groupingElement(query) {
			for _, set := range sets {
				product = append(product, slices.Concat(set, added))
			}
		}
		if sets = product; len(sets) > maxGroupingSets {
			p.fail(at, fmt.Sprintf("there are more than %d grouping sets", maxGroupingSets), "list those that you need with GROUPING SETS")
		}
	}
	if len(sets) > 1 {
		query.Sets = sets
	}
}

// groupingElement may stop short once it has more sets than are allowed.
func (p *parser) groupingElement(query *Select) (sets [][]int) {
	defer p.descend()()
	switch kind := p.peek().key; {
	case p.accept("GROUPING", "SETS", "("):
		for more := true; more; more = p.accept(",") {
			sets = append(sets, p.groupingElement(query)...)
		}
	case p.accept("ROLLUP", "("), p.accept("CUBE", "("):
		sets = [][]int{nil}
		for more := true; more; more = p.accept(",") {
			keys, extended := p.groupingKeys(query), sets
			if kind == "ROLLUP" {
				extended = sets[len(sets)-1:]
			}
			for i := 0; i < len(extended) && len(sets) <= maxGroupingSets; i++ {
				sets = append(sets, slices.Concat(extended[i], keys))
			}
		}
	default:
		return [][]int{p.groupingKeys(query)}
	}
	p.expect(")", "separate the keys with commas")
	return sets
}

// groupingKeys adds a key, or a list of them in parentheses, to the query, and returns their places.
func (p *parser) groupingKeys(query *Select) (places []int) {
	if p.accept("(", ")") {
		return nil
	}
	for _, key := range untupled(p.expression()) {
		places, query.GroupBy = append(places, len(query.GroupBy)), append(query.GroupBy, key)
	}
	return places
}

func untupled(e *Expr) []*Expr {
	if e.Kind == Call && e.Text == tuple {
		return e.Args
	}
	return []*Expr{e}
}
