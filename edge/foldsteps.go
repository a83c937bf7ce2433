package edge

import (
	"errors"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/internal/handover"
	"github.com/blinklist/blinklist/offload"
)

// net takes in a Keyed part, or reports that it must stay as it is, after all that came before it.
func (f *fold) net(part offload.Part) bool {
	feed, _ := f.finisher.Plans.View(part.Query)
	if feed == nil || feed.Local == nil {
		return false
	}
	if f.netted == nil {
		f.netted = map[offload.QueryID]*handover.Netted{}
	}
	if f.netted[part.Query] == nil {
		f.netted[part.Query] = handover.NewNetted(feed)
	}
	netted, room := f.netted[part.Query], f.stateBytes/len(f.netted)
	taken := netted.Take(part.Rows)
	full := netted.Size() > room
	if full {
		netted.Compact()
		full = netted.Size() > room*3/4
	}
	if full || !taken {
		f.addNetted(part.Query)
	}
	return taken
}

func (f *fold) addNetted(id offload.QueryID) {
	if !f.addSteps(id, f.netted[id].Steps()) {
		f.err = errors.New(oversized("a view")) // unfolded, its parts fit
	}
}

func (f *fold) flushNetted() {
	for _, id := range slices.Sorted(maps.Keys(f.netted)) {
		f.addNetted(id)
	}
}
