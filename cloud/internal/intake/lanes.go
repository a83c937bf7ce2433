package intake

import (
	"context"
	"errors"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/offload"
)

// homeOf returns the stream that takes a gateway's segments while there are so many partitions.
func homeOf(gateway uint64, partitions int) int {
	if partitions == 1 {
		return Main
	}
	return catalog.PartitionOf(gateway, partitions)
}

// Home returns the stream that now takes a gateway's segments.
func (l *Log) Home(gateway uint64) int { return homeOf(gateway, l.Catalog.Partitions()) }

// Lane returns the tail of a gateway's lane in its Home, and brings the lane there if the partitions have grown.
func (l *Log) Lane(ctx context.Context, gateway catalog.Gateway, lane offload.Lane) (*Tail, error) {
	for {
		t, err := l.inherit(ctx, gateway, lane, l.Catalog.Partitions())
		switch {
		case err != nil:
		case t.Moved: // this node has yet to hear of more partitions
			if err = l.Catalog.CatchUp(ctx); err == nil && l.Home(gateway.ID) == t.Partition {
				err = errors.New("a lane has moved to a partition that the catalog lacks")
			}
		case t.Sequence == 0 && t.Partition != homeOf(gateway.ID, gateway.FirstPartitions):
			if err = t.Append(ctx, Input{Gateway: gateway.ID, Mark: &Mark{Position: t.Position}}); err == nil {
				return t, nil
			}
		default:
			return t, nil
		}
		if err != nil && !errors.Is(err, streamlog.ErrConflict) {
			return nil, err
		}
	}
}

// inherit returns a lane's tail among so many partitions. Where that has no record, it closes the lane
// in the stream before, and gives the position there. That waits until the old stream has been passed
// on, so no segment overtakes another.
func (l *Log) inherit(ctx context.Context, gateway catalog.Gateway, lane offload.Lane, partitions int) (*Tail, error) {
	t, err := l.Tail(ctx, homeOf(gateway.ID, partitions), LaneSubject(gateway.ID, lane))
	for err == nil && partitions >= gateway.FirstPartitions && homeOf(gateway.ID, partitions) == t.Partition {
		partitions /= 2
	}
	if err != nil || t.Sequence > 0 || partitions < gateway.FirstPartitions {
		return t, err
	}
	old, err := l.inherit(ctx, gateway, lane, partitions)
	if err == nil && !old.Moved {
		err = old.Append(ctx, Input{Gateway: gateway.ID, Mark: &Mark{Position: old.Position, Moved: true}})
	}
	if err == nil && old.Partition != Main {
		err = l.AwaitBundled(ctx, old.Partition, old.Sequence)
	}
	if err == nil {
		t.Position = old.Position
	}
	return t, err
}
