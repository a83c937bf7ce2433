package streamlog

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// writeHeader tells a writer's own record from the same bytes of another. Unlike a message id, it costs the server no memory.
const writeHeader = "Blinklist-Write"

// write is one Append, with what its attempts have found out.
type write struct {
	stream  *natsStream
	subject string
	after   uint64
	id      string
	message nats.Msg
	// unsettled counts the attempts that may have stored the record.
	unsettled atomic.Int32
	// unproven counts the conflicts for which no rival record was found.
	unproven atomic.Int32
}

func (s *natsStream) Append(ctx context.Context, subject string, data []byte, after uint64) (uint64, error) {
	w := s.newWrite(subject, data, after)
	sequence, err := persist(ctx, s.log, quickly, func(ctx context.Context) (uint64, error) {
		if s.log.Shared() || ctx.Err() != nil {
			return w.attempt(ctx)
		}
		return s.batches.append(ctx, w)
	})
	if errors.Is(err, ErrConflict) {
		return 0, ErrConflict
	}
	return sequence, s.failed("appending to", err)
}

func (s *natsStream) newWrite(subject string, data []byte, after uint64) *write {
	w := &write{stream: s, subject: subject, after: after, message: nats.Msg{Subject: s.prefix + subject, Header: nats.Header{}, Data: data}}
	idHeader := jetstream.MsgIDHeader // with no compare-and-set, only the server can drop a repeat
	if after != Anywhere {
		idHeader = writeHeader
		w.message.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(after, 10))
	}
	if s.log.Shared() {
		// An attempt may outlive Append, and then the caller may reuse data.
		w.id, w.message.Data = rand.Text(), bytes.Clone(data)
		w.message.Header.Set(idHeader, w.id)
	}
	return w
}

func (w *write) attempt(ctx context.Context) (uint64, error) {
	w.unsettled.Add(1)
	ack, err := exchange[jetstream.PubAck](ctx, w.stream.log, &w.message)
	// The second refusal says only that a write to the subject is in flight. That may be ours, or may yet fail, so it is tried again.
	mismatch, busy := refused(err, server.JSStreamWrongLastSequenceErrF), refused(err, server.JSStreamWrongLastSequenceConstantErr)
	if mismatch || busy || errors.Is(err, nats.ErrNoResponders) {
		w.unsettled.Add(-1)
	}
	switch {
	case mismatch && w.stream.log.Shared():
		return w.settle(ctx)
	case mismatch:
		return 0, ErrConflict
	}
	return ack.Sequence, err
}

// settle finds out who came first. If any attempt was stored, it is the subject's first record after the expected one.
func (w *write) settle(ctx context.Context) (uint64, error) {
	first, err := w.stream.find(ctx, w.stream.next(w.subject, w.after))
	switch {
	case err != nil:
		w.unsettled.Add(1) // the refusal may be a deposed leader's, while the new one stored the record
		return 0, err
	case bytes.Contains(first.Header, []byte(w.id)):
		return first.Sequence, nil
	case first.Sequence > 0:
		return 0, finalError{ErrConflict}
	case w.unproven.Add(1) == 1:
		// A deposed leader that has just woken up would say the same, so it must be said twice.
		return 0, errors.New("the record to append after is missing")
	case w.unsettled.Load() > 0:
		return 0, finalError{errors.New("the subject was trimmed before it was known whether the record was stored")}
	}
	return 0, finalError{ErrConflict}
}
