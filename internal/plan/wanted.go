package plan

import (
	"slices"

	"github.com/blinklist/blinklist/internal/expr"
)

// These tell whoever scans relations for a Select what it may leave out.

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

// MayRead reports false only if a query's answer is the same whatever a relation has in its columns from one on.
func (s *Select) MayRead(relation string, from int) (may bool) {
	if s.Graph == nil {
		return s.From == relation && s.Stages[0].reads(from)
	}
	s.Graph.Root.walk(func(n *Node) bool {
		if t, ok := n.Operation.(*Transform); ok {
			if read, ok := n.Inputs[0].Operation.(*Read); ok {
				may = may || read.Relation == relation && t.reads(from)
				return false
			}
		}
		read, ok := n.Operation.(*Read)
		may = may || ok && read.Relation == relation
		return true
	})
	return may
}

func (t *Transform) reads(from int) bool {
	return slices.ContainsFunc(slices.Concat(t.Filters, t.Expressions()), func(e *expr.Expr) bool { return e.Reads(from) })
}

// Uses marks the columns of its one relation that a query may read. Of a nil query or one with a Graph, that is all.
func (s *Select) Uses(width int) []bool {
	if s == nil || s.Graph != nil || s.Stages[0].Windows != nil {
		return slices.Repeat([]bool{true}, width)
	}
	used, first := make([]bool, width), &s.Stages[0]
	for _, e := range slices.Concat(first.Filters, first.Expressions()) {
		e.MarkColumns(used)
	}
	return used
}

// Only returns the strings that a column must have for a row to count in a query, or nil if there may be any.
func (s *Select) Only(column int) (values []string) {
	if s == nil || s.Graph != nil || column < 0 {
		return nil
	}
	for _, filter := range s.Stages[0].Filters {
		if values = filter.Among(column); values != nil {
			break
		}
	}
	return values
}
