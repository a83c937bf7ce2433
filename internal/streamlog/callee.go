package streamlog

import (
	"context"
	"crypto/rand"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// ticketLife outlasts the caller's patience.
const ticketLife = longestCallSilence + time.Second

// callee is the side of calls.go's protocol that answers.
type callee struct {
	*answering
	mutex sync.Mutex
	calls map[string]*call
}

type call struct {
	// life ends when the caller has gone.
	life   context.Context
	end    context.CancelFunc
	expiry *time.Timer
	begin  sync.Once
	// answer may be read once answered is closed.
	answer   []byte
	answered chan struct{}
}

// Serve implements Log.
func (j *JetStream) Serve(address string, answer Answerer) (stop func(), err error) {
	c := &callee{answering: newAnswering(answer), calls: map[string]*call{}}
	// The library subscribes again on each new connection.
	subscription, err := j.conn.Subscribe(callPrefix+address, func(step *nats.Msg) {
		c.start(func(context.Context) { c.take(step) })
	})
	if err != nil {
		return nil, err
	}
	return func() {
		_ = subscription.Unsubscribe() // it fails only once the connection is closed
		c.stop()
	}, nil
}

func (c *callee) take(message *nats.Msg) {
	reply := func(step string, data []byte) {
		_ = message.RespondMsg(&nats.Msg{Header: nats.Header{stepHeader: {step}}, Data: data}) // the caller asks again
	}
	c.mutex.Lock()
	call := c.calls[message.Header.Get(ticketHeader)]
	c.mutex.Unlock()
	switch step := message.Header.Get(stepHeader); {
	case step == stepOpen:
		reply(stepMore, []byte(c.open()))
	case call == nil:
		reply(stepUnknown, nil)
	case step == stepClose:
		call.end()
	default:
		call.expiry.Reset(ticketLife)
		if step == stepStart {
			call.begin.Do(func() { c.start(func(context.Context) { call.work(c.answer, message.Data) }) })
		}
		reply(call.piece(message.Header.Get(offsetHeader)))
	}
}

func (c *callee) open() (ticket string) {
	call, ticket := &call{answered: make(chan struct{})}, rand.Text()
	call.life, call.end = context.WithCancel(c.life)
	call.expiry = time.AfterFunc(ticketLife, call.end)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.calls[ticket] = call
	context.AfterFunc(call.life, func() {
		call.expiry.Stop()
		c.mutex.Lock()
		defer c.mutex.Unlock()
		delete(c.calls, ticket)
	})
	return ticket
}

func (c *call) work(answer Answerer, request []byte) {
	c.answer = answer(c.life, request)
	close(c.answered)
}

// piece waits a little for the answer.
func (c *call) piece(offset string) (step string, data []byte) {
	select {
	case <-time.After(signOfLife):
		return stepMore, nil
	case <-c.life.Done():
	case <-c.answered:
	}
	from, err := strconv.Atoi(offset)
	if c.life.Err() != nil || err != nil || from < 0 || from > len(c.answer) {
		return stepUnknown, nil // an answer that was cut short is none
	}
	if rest := c.answer[from:]; len(rest) > answerPieceBytes {
		return stepMore, rest[:answerPieceBytes]
	}
	return stepLast, c.answer[from:]
}
