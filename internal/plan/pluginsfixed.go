package plan

import (
	"slices"

	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/plugins"
)

// An operator takes a row back by computing it again, so a plug-in that it calls must give what it gave before. Such a
// one is fixed: its module is part of its meaning, and another module replaces the queries. Which those are shows only
// once a job is planned, and it is then planned again.

// fixedPlugins returns their names.
func (c *compiler) fixedPlugins() []string {
	for _, q := range c.job.Queries {
		if q.Graph != nil {
			c.fixIn(q.Graph.Root)
		} else if q.Source.Ledger == LedgerRows {
			c.fixTransform(&q.Input.Transform)
		}
	}
	return c.fixed
}

func (c *compiler) fix(called func(*plugins.Plugin) bool) {
	for _, p := range c.job.Plugins {
		if p.Function != nil && called(p) && !slices.Contains(c.fixed, p.Name) {
			c.fixed = append(c.fixed, p.Name)
		}
	}
}

func (c *compiler) fixCalls(list ...*expr.Expr) {
	for _, e := range list {
		if e != nil {
			e.Walk(func(part *expr.Expr) bool {
				c.fix(func(p *plugins.Plugin) bool { return part.Name() == p.Name })
				return true
			})
		}
	}
}

func (c *compiler) fixTransform(t *Transform) {
	if t != nil {
		c.fixCalls(slices.Concat(t.Filters, t.Expressions())...)
	}
}

func (c *compiler) fixIn(n *Node) {
	if n == nil || c.job.Plugins == nil {
		return
	}
	switch o := n.Operation.(type) {
	case *Transform:
		c.fixTransform(o)
	case *Join:
		c.fixCalls(slices.Concat(o.Keys[0], o.Keys[1], o.Conditions)...)
	case *Aggregate:
		c.fixTransform(o.Transform)
		c.fixCalls(o.Early)
		for _, state := range o.Grouping.States {
			c.fix(func(p *plugins.Plugin) bool {
				return p.Function.Aggregate != nil && p.Function.Aggregate.State.Name == state.Name
			})
		}
	}
	for _, input := range n.Inputs {
		c.fixIn(input)
	}
}

// fixInPattern sees to a call that is about to be compiled into a pattern's machine, where fixIn can't find it.
func (s *scope) fixInPattern(name string) {
	if s.clause == "MATCH_RECOGNIZE" {
		s.fix(func(p *plugins.Plugin) bool { return p.Name == name })
	}
}
