package streamlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

// A call is a NATS request. What comes back to its inbox starts with a byte that says whether more
// follows. The caller acknowledges each such message, which paces a large answer and shows that it
// still waits. An empty one each second shows that the answer is being worked on.
const (
	callPrefix         = "blinklist.call."
	lastPiece, more    = 0, 1
	answerPieceBytes   = 512 << 10
	signOfLife         = time.Second
	longestCallSilence = 3 * time.Second
)

// Shared implements Log.
func (j *JetStream) Shared() bool { return j.embedded == nil }

// Serve implements Log.
func (j *JetStream) Serve(address string, answer Answerer) (stop func(), err error) {
	server := newAnswering(answer)
	subscription, err := j.conn.Subscribe(callPrefix+address, func(call *nats.Msg) {
		server.start(func(ctx context.Context) { j.respond(ctx, call, answer) })
	})
	if err != nil {
		return nil, err
	}
	return func() {
		_ = subscription.Unsubscribe() // it fails only once the connection is closed
		server.stop()
	}, nil
}

func (j *JetStream) respond(ctx context.Context, call *nats.Msg, answer Answerer) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	send := func(piece []byte) {
		sending, sent := context.WithTimeout(ctx, longestCallSilence)
		defer sent()
		if _, err := j.conn.RequestWithContext(sending, call.Reply, append([]byte{more}, piece...)); err != nil {
			cancel()
		}
	}
	answered := make(chan []byte)
	go func() { answered <- answer(ctx, call.Data) }()
	for {
		select {
		case <-time.After(signOfLife):
			send(nil)
		case rest := <-answered:
			for ; len(rest) > answerPieceBytes && ctx.Err() == nil; rest = rest[answerPieceBytes:] {
				send(rest[:answerPieceBytes])
			}
			if ctx.Err() == nil {
				_ = call.Respond(append([]byte{lastPiece}, rest...)) // the caller finds that nothing comes
			}
			return
		}
	}
}

// Call implements Log.
func (j *JetStream) Call(ctx context.Context, address string, request []byte) (answer []byte, err error) {
	inbox, err := j.conn.SubscribeSync(j.conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = inbox.Unsubscribe() }() // it fails only once the connection is closed
	err = j.conn.PublishRequest(callPrefix+address, inbox.Subject, request)
	for err == nil {
		var piece *nats.Msg
		waiting, cancel := context.WithTimeout(ctx, longestCallSilence)
		piece, err = inbox.NextMsgWithContext(waiting)
		if cancel(); err == nil && len(piece.Data) == 0 {
			err = errors.New("its answer is empty")
		}
		if err == nil {
			if answer = append(answer, piece.Data[1:]...); piece.Data[0] == lastPiece {
				return answer, nil
			}
			err = piece.Respond(nil)
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, fmt.Errorf("%w: %s", ErrNoAnswer, err.Error())
}
