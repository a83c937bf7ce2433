package plan

import (
	"slices"

	"github.com/blinklist/blinklist/internal/expr"
)

// Relations returns the names of those that a query reads.
func (s *Select) Relations() (names []string) {
	if s.Graph == nil {
		return []string{s.From}
	}
	s.Graph.Root.walk(func(n *Node) bool {
		if read, ok := n.Operation.(*Read); ok {
			names = append(names, read.Relation)
		}
		return true
	})
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// MayRead reports false only if a query's answer is the same whatever a relation has in a column.
func (s *Select) MayRead(relation string, column int) (may bool) {
	if s.Graph == nil {
		return s.From == relation && s.Stages[0].reads(column)
	}
	s.Graph.Root.walk(func(n *Node) bool {
		if t, ok := n.Operation.(*Transform); ok {
			if read, ok := n.Inputs[0].Operation.(*Read); ok {
				may = may || read.Relation == relation && t.reads(column)
				return false
			}
		}
		read, ok := n.Operation.(*Read)
		may = may || ok && read.Relation == relation
		return true
	})
	return may
}

func (t *Transform) reads(column int) bool {
	return slices.ContainsFunc(slices.Concat(t.Filters, t.Expressions()), func(e *expr.Expr) bool { return e.Reads(column) })
}
