package cluster

import (
	"context"
	"encoding/json"

	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/statecodec"
)

// recentRecords has a beat of each node that runs.
const recentRecords = 256

// Recent returns the names of the nodes that may be running, by their ids. It is for a node that has not joined them yet.
func Recent(ctx context.Context, stream streamlog.Stream, framer *statecodec.Framer) (map[uint64]string, error) {
	extent, err := stream.Extent(ctx)
	names := map[uint64]string{}
	for after := extent.Last - min(extent.Last, recentRecords); err == nil && after < extent.Last; {
		var stored streamlog.Record
		if stored, err = stream.Next(ctx, streamlog.AnySubject, after); stored.Sequence == 0 {
			break
		}
		var r record
		data, _, unreadable := framer.Read(stored.Data, recordFormat)
		if after = stored.Sequence; unreadable != nil || json.Unmarshal(data, &r) != nil || r.Beat == nil {
			continue
		}
		delete(names, r.Beat.Replaces)
		if names[r.Beat.Node] = r.Beat.Name; r.Beat.Left {
			delete(names, r.Beat.Node)
		}
	}
	return names, err
}
