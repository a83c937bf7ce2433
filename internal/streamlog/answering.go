package streamlog

import (
	"context"
	"fmt"
	"sync"
)

func checkRequest(request []byte) error {
	if len(request) > MaxRequestBytes {
		return fmt.Errorf("a request to another node may have %d bytes, but this has %d", MaxRequestBytes, len(request))
	}
	return nil
}

// answering runs the answers to one address's calls.
type answering struct {
	answer Answerer
	life   context.Context
	end    context.CancelFunc

	// mutex keeps an answer from starting once stop waits.
	mutex   sync.Mutex
	running sync.WaitGroup
}

func newAnswering(answer Answerer) *answering {
	a := &answering{answer: answer}
	a.life, a.end = context.WithCancel(context.Background())
	return a
}

// start reports false after stop.
func (a *answering) start(work func(context.Context)) bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.life.Err() != nil {
		return false
	}
	a.running.Go(func() { work(a.life) })
	return true
}

func (a *answering) stop() {
	a.mutex.Lock()
	a.end()
	a.mutex.Unlock()
	a.running.Wait()
}
