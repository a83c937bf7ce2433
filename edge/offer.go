package edge

import (
	"context"
	"fmt"
	"time"

	"github.com/blinklist/blinklist/edge/internal/filelog"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

// offering is one connection's walk through a lane's outbox.
type offering struct {
	*Gateway
	outbox *outbox
	reader *filelog.Reader
	number uint64 // of the next segment
}

// offer returns the segments of a lane that follow the cloud's position.
func (g *Gateway) offer(lane offload.Lane, after offload.Position) *offering {
	return &offering{g, g.outboxes[lane], g.outboxes[lane].Reader(after.Number + 1), after.Number + 1}
}

// await blocks until there is a segment to send.
func (o *offering) await(ctx context.Context) error {
	return o.outbox.changed.Until(ctx, func() bool { return o.outbox.state().Last.Number >= o.number })
}

// next waits for a segment. From then on it counts as offered, and is never folded.
func (o *offering) next(ctx context.Context) (offload.Envelope, error) {
	for skips := false; ; skips = true {
		if err := o.await(ctx); err != nil {
			return offload.Envelope{}, err
		}
		if err := o.mark(ctx); err != nil {
			return offload.Envelope{}, err
		}
		record, _, err := o.reader.Next()
		if err != nil {
			return offload.Envelope{}, err
		}
		if o.number = record.Number + record.Span + record.Missing; record.Missing > 0 {
			o.noteSkipped(record)
			continue
		}
		segment, err := decodeSealed(record.Data)
		if segment.Skips = skips; segment.undated {
			segment.Boots = o.clock.datedBoots()
		}
		return segment.Envelope, err
	}
}

func (o *offering) mark(ctx context.Context) error {
	about := "sending " + o.outbox.lane.String()
	for {
		err := o.outbox.markOffered(ctx, o.number)
		if err == nil {
			o.setProblem(about, nil)
			return nil
		}
		if !wake.After(ctx, diskRetryInterval) {
			return context.Cause(ctx)
		}
		o.setProblem(about, fmt.Errorf("no more segments are sent until the data folder can be changed again: %w", err))
	}
}

func (o *offering) noteSkipped(record filelog.Record) {
	first, last := record.Number, record.Number+record.Missing-1
	reason := fmt.Sprintf("the cloud lacks segments %d to %d, which it had confirmed and the gateway no longer keeps; "+
		"it must have been restored from a backup. A larger --disk keeps more", first, last)
	if record.Path != "" {
		reason = fmt.Sprintf("segments %d to %d are unreadable, and any rows in them are lost; %s", first, last, o.keepAside(record.Path))
	}
	o.log.Error(reason)
	o.rejects.Add(rejects.Reject{Time: time.UnixMicro(o.clock.now().Time), Gateway: o.self().Name, Kind: rejects.Damage, Reason: reason})
}
