package worker

import "testing"

// Events take effect between two inputs, so an input's number doesn't tell whether a sink has been retired.
func TestSuccessorWaitsForAPartitionThatLacksItsEvent(t *testing.T) {
	s, successor := newFixture(t).emptyState(), Successor{Catalog: 3}
	if s.Catalog = 2; !s.HasPredecessor(successor) {
		t.Error("it need not wait for a partition that may yet retire a sink")
	}
	if s.Catalog = 3; s.HasPredecessor(successor) {
		t.Error("it must wait for a partition with no sinks")
	}
}
