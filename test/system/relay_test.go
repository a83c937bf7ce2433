package system

import (
	"bytes"
	"io"
	"net"
	"sync"
	"testing"
)

// relay stands between the cloud and a destination, to cut them apart or to stop a write halfway.
type relay struct {
	address string

	mutex sync.Mutex
	down  bool
	open  map[net.Conn]bool
	// After so many more requests have passed, reached is closed, and answers are thrown away.
	requests int
	reached  chan struct{}
	deaf     bool
	// words, if set, are in each answer that counts.
	words string
}

func startRelay(t testing.TB, to string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r := &relay{address: listener.Addr().String(), open: map[net.Conn]bool{}}
	t.Cleanup(func() {
		_ = listener.Close()
		r.setDown(true)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client, to)
		}
	}()
	return r
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(data []byte) (int, error) { return w(data) }

func (r *relay) serve(client net.Conn, to string) {
	defer func() { _ = client.Close() }()
	r.mutex.Lock()
	down := r.down
	r.open[client] = true
	r.mutex.Unlock()
	if down {
		return
	}
	server, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	go func() {
		_, _ = io.Copy(writerFunc(func(data []byte) (int, error) { return r.answer(client, data) }), server)
		_ = client.Close()
	}()
	_, _ = io.Copy(server, client)
}

// answer counts each as the end of a request, so the system has acted on the one whose answer is lost.
func (r *relay) answer(client net.Conn, data []byte) (int, error) {
	r.mutex.Lock()
	if bytes.Contains(data, []byte(r.words)) {
		if r.requests--; r.requests == 0 {
			r.deaf = true
			close(r.reached)
		}
	}
	deaf := r.deaf
	r.mutex.Unlock()
	if deaf {
		return len(data), nil
	}
	return client.Write(data)
}

func (r *relay) setDown(down bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.down, r.deaf, r.requests = down, false, 0
	for client := range r.open {
		_ = client.Close()
	}
	clear(r.open)
}

// interrupt is that of a destination.
func (r *relay) interrupt(step int) (<-chan struct{}, func()) { return r.interruptAt(step, "") }

// interruptAt counts only the answers that have some words.
func (r *relay) interruptAt(step int, words string) (<-chan struct{}, func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.requests, r.words, r.reached = step, words, make(chan struct{})
	return r.reached, func() { r.setDown(false) }
}
