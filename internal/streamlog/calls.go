package streamlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// A call is a series of NATS requests, each safe to repeat, so that it outlasts a change of server.
// The caller gets a ticket, starts the work with it, and asks for the answer piece by piece. A ticket
// starts work at most once, and only in the process that gave it out.
const (
	callPrefix = "blinklist.call."

	stepHeader, ticketHeader, offsetHeader = "Step", "Ticket", "Offset"
	// The caller's steps. Another version of this protocol would open with another word.
	stepOpen, stepStart, stepRead, stepClose = "open1", "start", "read", "close"
	// The callee's. With stepMore and no data it shows that the answer is being worked on.
	stepMore, stepLast, stepUnknown = "more", "last", "unknown"

	answerPieceBytes = 512 << 10
	signOfLife       = 500 * time.Millisecond
	// longestCallSilence gives both sides the time to leave a paused server.
	longestCallSilence = 5 * time.Second
	// longestAbsence is how long nothing may serve an address, as while a callee reconnects.
	longestAbsence = time.Second
)

// Call implements Log.
func (j *JetStream) Call(ctx context.Context, address string, request []byte) (answer []byte, err error) {
	if err := checkRequest(request); err != nil {
		return nil, err
	}
	reply, err := j.callStep(ctx, callMessage(address, stepOpen, ""))
	if err != nil {
		return nil, err
	}
	ticket := string(reply.Data)
	defer func() { _ = j.conn.PublishMsg(callMessage(address, stepClose, ticket)) }() // if it is lost, the ticket expires
	message := callMessage(address, stepStart, ticket)
	message.Data = bytes.Clone(request) // an attempt may outlive this call
	for {
		message.Header.Set(offsetHeader, strconv.Itoa(len(answer)))
		if reply, err = j.callStep(ctx, message); err != nil {
			return nil, err
		}
		if answer = append(answer, reply.Data...); reply.Header.Get(stepHeader) == stepLast {
			return answer, nil
		}
		message = callMessage(address, stepRead, ticket)
	}
}

func callMessage(address, step, ticket string) *nats.Msg {
	return &nats.Msg{Subject: callPrefix + address, Header: nats.Header{stepHeader: {step}, ticketHeader: {ticket}}}
}

func (j *JetStream) callStep(ctx context.Context, message *nats.Msg) (*nats.Msg, error) {
	var absences atomic.Int64
	reply, err := persist(ctx, j, pace{2 * signOfLife, longestCallSilence}, func(ctx context.Context) (*nats.Msg, error) {
		reply, err := j.conn.RequestMsgWithContext(ctx, message)
		if errors.Is(err, nats.ErrNoResponders) && absences.Add(1) > int64(longestAbsence/retryPause) {
			err = finalError{err}
		}
		return reply, err
	})
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, nats.ErrNoResponders):
		return nil, fmt.Errorf("%w: nothing serves %s", ErrNoAnswer, message.Subject)
	case errors.Is(err, errSilent):
		return nil, fmt.Errorf("%w: %s was silent for %v", ErrNoAnswer, message.Subject, longestCallSilence)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrNoAnswer, err)
	case reply.Header.Get(stepHeader) == stepUnknown:
		return nil, fmt.Errorf("%w: it has dropped the call", ErrNoAnswer)
	}
	return reply, nil
}
