package mqtttest

import (
	"bytes"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"
)

// Broker is an MQTT 5 broker in memory, reached over net.Pipe. It sends at QoS 1 and queues without
// limit. Make it inside the synctest bubble that uses it, and Close it there.
type Broker struct {
	goroutines sync.WaitGroup

	mutex     sync.Mutex
	peers     map[*peer]bool
	sessions  map[string]*session
	retained  map[string]Message
	published []Publication
	dropAcks  bool
	down      bool
	closed    bool
}

// NewBroker returns a running broker.
func NewBroker() *Broker {
	return &Broker{peers: map[*peer]bool{}, sessions: map[string]*session{}, retained: map[string]Message{}}
}

// Dial connects to the broker, whatever the address.
func (b *Broker) Dial(ctx context.Context, network, _ string) (net.Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.down || b.closed {
		return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New("connection refused")}
	}
	near, far := net.Pipe()
	p := &peer{socket: far, wake: make(chan struct{}, 1)}
	b.peers[p] = true
	b.goroutines.Go(func() { b.read(p) })
	b.goroutines.Go(func() { b.write(p) })
	return near, nil
}

// Publish delivers or queues messages for each session that subscribes to them, even while the
// broker is down.
func (b *Broker) Publish(messages ...Message) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, message := range messages {
		message.Payload = bytes.Clone(message.Payload)
		b.route(message)
	}
}

func (b *Broker) route(message Message) {
	if message.Retain && len(message.Payload) == 0 {
		delete(b.retained, message.Topic)
	} else if message.Retain {
		b.retained[message.Topic] = message
	}
	message.Retain = false
	for _, s := range b.sessions {
		if slices.ContainsFunc(s.filters, func(filter string) bool { return Matches(filter, message.Topic) }) {
			s.enqueue(message)
			s.pump()
		}
	}
}

// Unacknowledged counts the messages that are queued or in flight, over all sessions.
func (b *Broker) Unacknowledged() int {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	count := 0
	for _, s := range b.sessions {
		count += len(s.queue) + len(s.inflight)
	}
	return count
}

// Publication is a message that a client has published.
type Publication struct {
	Message
	At time.Time
}

// Published returns what clients have published, in order.
func (b *Broker) Published() []Publication {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.published)
}

// Restart drops the connections and forgets the sessions, but keeps retained messages.
func (b *Broker) Restart() {
	b.dropPeers(func() {
		for _, s := range b.sessions {
			s.forget()
		}
		clear(b.sessions)
	})
}

// DropAcks sets whether PUBACKs from clients are ignored, as if they were lost on the way.
func (b *Broker) DropAcks(drop bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.dropAcks = drop
}

// RewindIDs makes each session go on from a packet id, as a broker does that reuses them.
func (b *Broker) RewindIDs(last uint16) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, s := range b.sessions {
		s.lastID = last
	}
}

// SetDown(true) drops the connections and refuses new ones, until SetDown(false). Sessions stay.
func (b *Broker) SetDown(down bool) {
	if down {
		b.dropPeers(func() { b.down = true })
		return
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.down = false
}

// Close drops the connections and waits for the broker's goroutines.
func (b *Broker) Close() {
	b.dropPeers(func() { b.closed = true })
	b.goroutines.Wait()
}

// dropPeers makes a change in the same step, so that no client slips in between.
func (b *Broker) dropPeers(change func()) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for p := range b.peers {
		b.detach(p)
		_ = p.socket.Close() // Closing a pipe doesn't block.
	}
	change()
}
