package plan

import "slices"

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
