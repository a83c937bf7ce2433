package cloud

import (
	"context"
	"errors"
	"fmt"

	"github.com/blinklist/blinklist/cloud/internal/prefix"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// intake takes one lane of a session: it checks each segment, and confirms it after the durable write.
type intake struct {
	*session
	lane     offload.Lane
	subject  string
	receiver *offload.Receiver
	keeper   *prefix.Keeper
	// last is the lane's last record in the log, and at its place in the lane's chain.
	last uint64
	at   offload.Position
}

// openIntake finds out what the cloud holds of a lane.
func (s *session) openIntake(ctx context.Context, lane offload.Lane) (*intake, offload.Holding, error) {
	in := &intake{session: s, lane: lane, subject: worker.Subject(s.gateway.ID, lane)}
	last, err := s.intake.Last(ctx, in.subject)
	if err != nil {
		return nil, offload.Holding{}, err
	}
	if in.last = last.Sequence; in.last > 0 {
		input, err := worker.DecodeInput(&s.framer, last.Data)
		if err != nil {
			return nil, offload.Holding{}, err
		}
		in.at = input.Envelope.Position()
	}
	keeper, held := s.prefixes.Open(ctx, in.subject, in.at.Number)
	in.keeper, in.receiver = keeper, s.link.Receiver(lane, held)
	return in, offload.Holding{Last: in.at, Prefix: offload.PrefixOf(held)}, nil
}

// run works while the connection lives. What has arrived by then is stored unless serving ends too.
func (in *intake) run(connected, serving context.Context) error {
	defer in.keeper.Start(serving)()
	in.receiver.Partly = in.keeper.Grow
	for {
		// What is in the log ahead of the worker is ahead of every alarm.
		if in.lane != offload.Priority {
			if err := in.worker.Await(connected, in.last); err != nil {
				return err
			}
		}
		envelope, err := in.receive()
		if _, refused := offload.Refused(err); refused {
			in.keeper.Drop(in.at.Number) // the fault may lie in the prefix
		}
		if err != nil {
			return err
		}
		in.storing.Add(1)
		in.last, err = in.append(serving, in.subject, worker.Input{Gateway: in.gateway.ID, Envelope: envelope}, in.last)
		if in.storing.Add(-1); err != nil {
			return err
		}
		in.at = envelope.Position()
		in.segments.Add(1)
		in.segmentBytes.Add(uint64(len(envelope.Frame)))
		in.presence.hear(in.gateway.ID, in.now(), nil)
		in.confirmed[in.lane].Store(in.at.Number)
		in.progress.Raise()
		in.keeper.Drop(in.at.Number)
	}
}

func (in *intake) receive() (offload.Envelope, error) {
	envelope, err := in.receiver.Receive()
	if err == nil {
		_, err = offload.DecodeSegment(&in.framer, envelope.Frame)
	}
	if errors.Is(err, statecodec.ErrCorrupt) || errors.Is(err, statecodec.ErrNewer) {
		return envelope, in.refuse(in.at.Number+1, fmt.Sprintf(": %v. The gateway keeps it and tries again", err))
	} else if err != nil {
		return envelope, err
	}
	if skips := envelope.Skips && envelope.After.Number > in.at.Number; envelope.After != in.at && !skips {
		return envelope, in.refuse(envelope.After.Number+1, fmt.Sprintf(", which does not follow its segment %d", in.at.Number))
	}
	return envelope, nil
}

func (in *intake) refuse(number uint64, why string) error {
	in.refusedSegments.Add(1)
	return offload.Refusal(fmt.Sprintf("the cloud refused segment %d of the %s lane%s", number, in.lane, why))
}

// forgetPrefixes frees what was kept for a gateway that has been removed.
func (c *Cloud) forgetPrefixes(ctx context.Context, gateway uint64) {
	for lane := range offload.Lane(offload.Lanes) {
		c.prefixes.Forget(ctx, worker.Subject(gateway, lane))
	}
}
