package nats

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/blinklist/blinklist/connectors"
)

// A pull asks for at most so many messages, which should come to at most so many bytes, and ends after so long.
const pullMessages, pullBytes, pullWait = 256, 4 << 20, 250 * time.Millisecond

// reader is a source's consumer, until it fails.
type reader struct {
	*source
	handle   func(connectors.Event)
	stream   jetstream.Stream
	consumer jetstream.Consumer
	// received counts the consumer's messages, and pulled says that a pull has worked.
	received uint64
	pulled   bool
	// size is how many messages the next pull asks for. A server hangs up on a client that it has too many bytes for,
	// so each connection starts with one.
	size int
	// probes counts those that were asked for and not yet begun.
	probes atomic.Int32
}

// haul is what one pull gave.
type haul struct {
	messages  []connectors.Message
	sequences []uint64
	// after is the position past them.
	after position
}

func (r *reader) read(ctx context.Context) error {
	var probes int32
	// last is the stream's last sequence when it was last asked for, and goal what that was when the probes were begun.
	var last, goal uint64
	for idle := false; ctx.Err() == nil; {
		begins := probes == 0 && r.probes.Load() > 0
		if begins {
			probes = r.probes.Swap(0)
		}
		if begins || idle {
			info, err := r.stream.Info(ctx)
			if err != nil {
				return err
			}
			if last = info.State.LastSeq; begins {
				goal = last
			}
		}
		h, err := r.pull(ctx)
		if idle = len(h.messages) == 0; err == nil && idle {
			err = r.pass(ctx, &h.after, last)
		}
		if err == nil {
			err = r.deliver(ctx, h)
		}
		if err != nil {
			return err
		}
		r.resize(h)
		for r.pulled = true; probes > 0 && r.position.unread() > goal; probes-- {
			r.handle(connectors.Event{Kind: connectors.Probed})
		}
	}
	return context.Cause(ctx)
}

func (r *reader) resize(last haul) {
	if len(last.messages) == r.size {
		r.size = min(2*r.size, pullMessages)
	}
	for _, m := range last.messages {
		r.size = min(r.size, 1+pullBytes/max(1, m.Size))
	}
}

// errMissed ends a consumer, as it never sends a message again. The next one starts at the position.
var errMissed = errors.New("some messages didn't arrive in time, and are asked for again")

func (r *reader) pull(ctx context.Context) (h haul, err error) {
	batch, err := r.consumer.Fetch(r.size, jetstream.FetchMaxWait(pullWait))
	if err != nil {
		return h, err
	}
	for h.after = r.position; ; {
		var message jetstream.Msg
		select {
		case message = <-batch.Messages():
		case <-ctx.Done():
			return h, context.Cause(ctx)
		}
		if message == nil {
			return h, batch.Error()
		}
		about, err := message.Metadata()
		if err != nil {
			return h, err
		}
		if r.received++; about.Sequence.Consumer != r.received {
			return h, errMissed
		}
		payload := message.Data()
		if len(payload) > connectors.MaxPayloadBytes {
			payload = bytes.Clone(payload[:connectors.MaxPayloadBytes])
		}
		h.messages = append(h.messages, connectors.Message{Topic: []byte(message.Subject()), Payload: payload, Size: len(message.Data())})
		h.sequences, h.after.Next, h.after.Stored = append(h.sequences, about.Sequence.Stream), about.Sequence.Stream+1, about.Timestamp
	}
}

// pass follows an empty pull, before which the stream ended at last.
func (r *reader) pass(ctx context.Context, at *position, last uint64) error {
	switch info, err := r.consumer.Info(ctx); {
	case err != nil:
		return err
	case info.Delivered.Consumer != r.received:
		return errMissed
	case info.NumPending == 0 && last >= at.unread():
		at.Passed = last
	}
	return nil
}

func (r *reader) deliver(ctx context.Context, h haul) error {
	if h.after == r.position {
		return nil
	}
	// The server passes over other subjects' messages and removed ones alike. Those from first up to end are the first such.
	first, end, gap := r.position.unread(), h.after.unread(), ""
	for _, sequence := range h.sequences {
		if sequence > first {
			end = sequence
			break
		}
		first = max(first, sequence+1)
	}
	if first < end {
		info, err := r.stream.Info(ctx)
		if err != nil {
			return err
		}
		gap = r.position.removed(first, min(end, info.State.FirstSeq))
	}
	r.position = h.after
	r.handle(connectors.Event{Kind: connectors.Received, Messages: h.messages, State: h.after.encode(), Gap: gap})
	return nil
}
