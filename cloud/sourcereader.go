package cloud

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// reader is one run of a source. It appends the source's messages together with its position, by a
// compare-and-set, so each counts once whoever else reads. After any failure a new reader goes on
// from what the intake stream then holds.
type reader struct {
	*viewTask
	source *worker.Source // as it was at the start
	status *status[sourceFacts]
	header offload.RawHeader
	tail   *intake.Tail

	// subscribedAt is zero while there is no subscription, and probedAt unless an answer is awaited.
	probe                  func()
	subscribedAt, probedAt int64
}

var errPositionLost = errors.New("its position is lost, as the cloud's store is damaged; rename the table to read it anew")

func (r *reader) resume(ctx context.Context) (err error) {
	r.tail, err = r.intake.Tail(ctx, intake.Main, r.source.Subject())
	switch {
	case errors.Is(err, statecodec.ErrCorrupt):
		return fmt.Errorf("%w: %s", errPositionLost, err.Error())
	case err != nil:
		return err
	case r.tail.Sequence < r.source.Last().Input: // the views have counted more than this record knows of
		return errPositionLost
	}
	return r.awaitWorker(ctx)
}

// awaitWorker keeps a backlog from getting ahead of gateways' alarms. While the views are stopped, it stays with the broker.
func (r *reader) awaitWorker(ctx context.Context) error {
	return r.worker.Until(ctx, func(s *worker.State) bool { return s.Input >= r.tail.Sequence })
}

// run does all its work on this goroutine, while the source waits.
func (r *reader) run(ctx context.Context, connector connectors.Source) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer r.status.update(func(facts *sourceFacts) { facts.subscribed = false })
	events, handled := make(chan connectors.Event), make(chan struct{})
	defer start(ctx, func(ctx context.Context) {
		connector.Run(ctx, func(e connectors.Event) {
			select {
			case events <- e:
				<-handled
			case <-ctx.Done():
			}
		})
	})()
	for ctx.Err() == nil {
		select {
		case e := <-events:
			if err := r.handle(ctx, e); err != nil {
				fail(err)
			}
			handled <- struct{}{}
		case <-r.probeDue():
			if r.probedAt = r.now(); r.probe != nil {
				r.probe()
			} else if err := r.handle(ctx, connectors.Event{Kind: connectors.Probed}); err != nil { // nothing can be on its way
				fail(err)
			}
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (r *reader) probeDue() (due <-chan time.Time) {
	r.worker.Read(func(s *worker.State) {
		if source := s.Sources[r.source.ID]; source != nil && r.subscribedAt != 0 && r.probedAt == 0 {
			due = time.After(time.Duration(s.ProbeDue(source, r.subscribedAt)-r.now()) * time.Microsecond)
		}
	})
	return due
}

func (r *reader) handle(ctx context.Context, e connectors.Event) (err error) {
	switch e.Kind {
	case connectors.Connecting:
		err = r.receive(ctx, e)
	case connectors.Connected:
		if !e.Resumed && len(r.tail.State) > 0 {
			err = r.store(ctx, intake.Reading{Gap: "the broker has lost this table's session, and with it any messages that were waiting"}, nil)
		}
	case connectors.Subscribed:
		if err = r.receive(ctx, e); err == nil {
			r.probe, r.subscribedAt, r.probedAt = e.Probe, r.now(), 0
			r.status.update(func(facts *sourceFacts) { facts.subscribed = true })
			r.status.report(nil)
		}
	case connectors.Received:
		if err = r.receive(ctx, e); err == nil && e.Ack != nil {
			e.Ack()
		}
	case connectors.Probed:
		if r.probedAt != 0 {
			err = r.store(ctx, intake.Reading{Position: r.tail.State, DrainedAt: r.probedAt}, nil)
			r.probedAt = 0
		}
	case connectors.Disconnected:
		r.subscribedAt, r.probedAt = 0, 0
		r.status.update(func(facts *sourceFacts) { facts.subscribed = false })
		r.status.report(e.Err)
	}
	if err != nil {
		return err
	}
	return r.awaitWorker(ctx)
}

// receive stores an event's messages, if any, with the position after them.
func (r *reader) receive(ctx context.Context, e connectors.Event) error {
	messages, position := e.Messages, e.State
	if position == nil {
		position = r.tail.State
	}
	if len(position) > intake.MaxPositionBytes {
		return fmt.Errorf("its position takes %d bytes, and the limit is %d; read fewer partitions in one table", len(position), intake.MaxPositionBytes)
	}
	if len(messages) == 0 && e.Gap == "" && bytes.Equal(position, r.tail.State) {
		return nil
	}
	arrival := offload.Arrival{At: r.now(), Trusted: true, Messages: messages}
	for piece := uint64(0); ; piece++ {
		var writer offload.RawWriter
		var parts []offload.Part
		if taken := writer.Add(arrival, intake.RawPartBytes); taken > 0 {
			parts, arrival.Messages = []offload.Part{{Cut: offload.Raw, Rows: writer.Encode(r.header)}}, arrival.Messages[taken:]
		}
		if len(arrival.Messages) == 0 {
			return r.store(ctx, intake.Reading{Position: slices.Clone(position), Piece: piece, Messages: uint64(len(messages)), Gap: rejects.Text(e.Gap)}, parts)
		}
		if err := r.store(ctx, intake.Reading{Position: r.tail.State, Piece: piece, More: true}, parts); err != nil {
			return err
		}
	}
}

// store leaves whatever comes after an update of the job to the next reader, so that new views get it.
func (r *reader) store(ctx context.Context, reading intake.Reading, parts []offload.Part) (err error) {
	err = r.catalog.Changed.Until(ctx, func() (current bool) {
		r.catalog.Read(func(fleet *catalog.State) { current = fleet.Jobs[r.source.Job].Version() == r.header.Job })
		return current
	})
	reading.Number = r.tail.Position.Number + 1
	in := intake.Input{Gateway: r.source.ID, Reading: &reading}
	if err == nil && parts != nil {
		in.Envelope.Frame, err = (&offload.Segment{Parts: parts}).Encode(&r.framer)
	}
	if err == nil {
		err = r.tail.Append(ctx, in)
	}
	if errors.Is(err, streamlog.ErrConflict) {
		return fmt.Errorf("another cloud node reads it too: %w", err)
	}
	return err
}
