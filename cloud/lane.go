package cloud

import (
	"context"
	"errors"
	"fmt"

	"github.com/blinklist/blinklist/cloud/internal/cluster"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/prefix"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// alarmsAhead of their task are taken at once. A lane's other segments wait for the one before.
const alarmsAhead = 16

// lane takes one lane of a session: it checks each segment, and confirms it after the durable write.
type lane struct {
	*session
	number   offload.Lane
	receiver *offload.Receiver
	keeper   *prefix.Keeper
	tail     *intake.Tail
	// untaken are its last records in the tail's stream, which their task may have yet to take.
	untaken []uint64
}

// openLane finds out what the cloud holds of a lane.
func (s *session) openLane(ctx context.Context, number offload.Lane) (*lane, offload.Holding, error) {
	tail, err := s.intake.Lane(ctx, s.gateway, number)
	if err != nil {
		return nil, offload.Holding{}, err
	}
	keeper, held := s.prefixes.Open(ctx, intake.LaneSubject(s.gateway.ID, number), tail.Position.Number)
	l := &lane{session: s, number: number, receiver: s.link.Receiver(number, held), keeper: keeper, tail: tail, untaken: []uint64{tail.Sequence}}
	return l, offload.Holding{Last: tail.Position, Prefix: offload.PrefixOf(held)}, nil
}

// run works while the connection lives. What has arrived by then is stored unless serving ends too.
func (l *lane) run(connected, serving context.Context) error {
	defer l.keeper.Start(serving)()
	l.receiver.Partly = l.keeper.Grow
	done := l.meter(connected)
	for {
		envelope, err := l.receive()
		if _, refused := offload.Refused(err); refused {
			l.keeper.Drop(l.tail.Position.Number) // the fault may lie in the prefix
		}
		if err == nil {
			l.keeper.Hold()
			err = l.store(serving, envelope)
		}
		if done(); err != nil {
			return err
		}
		l.segments.Add(1)
		l.segmentBytes.Add(uint64(len(envelope.Frame)))
		l.presence.hear(l.gateway.ID, l.now(), nil)
		l.confirmed[l.number].Store(l.tail.Position.Number)
		l.progress.Raise()
		l.keeper.Drop(l.tail.Position.Number)
	}
}

// awaitTurn keeps a lane from filling the log ahead of its task, where it would be ahead of every other gateway.
// It comes only once the next segment does, by when the node mostly knows the answer without a call.
func (l *lane) awaitTurn(ctx context.Context) error {
	if l.number == offload.Priority && len(l.untaken) < alarmsAhead {
		return nil
	}
	task := cluster.First
	if l.tail.Partition != intake.Main {
		task = cluster.Task{Kind: cluster.Intake, Partition: l.tail.Partition}
	}
	sequence := l.untaken[0]
	l.untaken = l.untaken[1:]
	return l.await(ctx, task, sequence)
}

func (l *lane) store(ctx context.Context, envelope offload.Envelope) error {
	if l.intake.Home(l.gateway.ID) != l.tail.Partition {
		moved, err := l.intake.Lane(ctx, l.gateway, l.number)
		if err == nil && moved.Position != l.tail.Position {
			err = streamlog.ErrConflict
		}
		if err != nil {
			return err
		}
		l.tail, l.untaken = moved, nil
	}
	l.storing.Add(1)
	defer l.storing.Add(-1)
	err := l.tail.Append(ctx, intake.Input{Gateway: l.gateway.ID, Envelope: envelope})
	l.untaken = append(l.untaken, l.tail.Sequence)
	return err
}

func (l *lane) receive() (offload.Envelope, error) {
	at := l.tail.Position
	envelope, err := l.receiver.Receive()
	if err == nil {
		err = l.check(envelope.Frame)
	}
	if errors.Is(err, statecodec.ErrCorrupt) || errors.Is(err, statecodec.ErrNewer) {
		return envelope, l.refuse(at.Number+1, fmt.Sprintf(": %v. The gateway keeps it and tries again", err))
	} else if err != nil {
		return envelope, err
	}
	if skips := envelope.Skips && envelope.After.Number > at.Number; envelope.After != at && !skips {
		return envelope, l.refuse(envelope.After.Number+1, fmt.Sprintf(", which does not follow its segment %d", at.Number))
	}
	return envelope, nil
}

func (l *lane) refuse(number uint64, why string) error {
	l.refusedSegments.Add(1)
	return offload.Refusal(fmt.Sprintf("the cloud refused segment %d of the %s lane%s", number, l.number, why))
}

// forgetPrefixes frees what was kept for a gateway that has been removed.
func (c *Cloud) forgetPrefixes(ctx context.Context, gateway uint64) {
	for number := range offload.Lane(offload.Lanes) {
		c.prefixes.Forget(ctx, intake.LaneSubject(gateway, number))
	}
}
