package cloud

import (
	"testing"

	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/offload"
)

// A list of scans that lacks one calls it off for good.
func TestBoardVouchesOnlyForBulletinsThatAreAllUpToDate(t *testing.T) {
	const gateway, ordered = 3, 7
	var b board
	scan := map[uint64][]offload.Fetch{gateway: {{ID: 1, View: 7}}}
	for i, step := range []struct {
		partition int
		bulletin  worker.Bulletin
		whole     bool
	}{
		{0, worker.Bulletin{Partitions: 1, Ordered: ordered - 1}, false},
		{0, worker.Bulletin{Partitions: 1, Ordered: ordered, Fetches: scan}, true},
		{0, worker.Bulletin{Partitions: 2, Ordered: ordered}, false},
		{1, worker.Bulletin{Partitions: 2, Ordered: ordered, Fetches: scan}, true},
	} {
		woken := b.newsFor(gateway).Wait()
		b.post(step.partition, step.bulletin)
		if _, fetches, whole := b.read(gateway, ordered); whole != step.whole || whole && len(fetches) != 1 {
			t.Fatalf("step %d gives %v, %t", i, fetches, whole)
		}
		select {
		case <-woken:
		default:
			t.Fatalf("step %d woke no session", i)
		}
	}
}
