package mqtttest

import (
	"bufio"
	"bytes"
	"io"
	"maps"
	"math"
	"net"
	"slices"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

// peer is one connection to the twin. The broker's mutex guards all but socket and wake.
type peer struct {
	socket net.Conn
	// wake is closed when the peer is detached.
	wake    chan struct{}
	output  bytes.Buffer
	session *session
	window  int
	silence time.Duration // how long the client may say nothing; 0 is for ever
}

func (p *peer) send(packet io.WriterTo) {
	if _, err := packet.WriteTo(&p.output); err != nil {
		panic(err) // The test published what MQTT can't carry.
	}
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// write has its own goroutine because a pipe has no buffer, and the client may not be reading.
func (b *Broker) write(p *peer) {
	defer func() { _ = p.socket.Close() }()
	for range p.wake {
		b.mutex.Lock()
		data := p.output.Bytes()
		p.output = bytes.Buffer{}
		b.mutex.Unlock()
		if len(data) == 0 {
			continue
		}
		if _, err := p.socket.Write(data); err != nil {
			return
		}
	}
}

func (b *Broker) read(p *peer) {
	input := bufio.NewReader(p.socket)
	for open := true; open; {
		packet, err := packets.ReadPacket(input)
		b.mutex.Lock()
		if open = err == nil && b.peers[p] && b.handle(p, packet.Content); !open {
			b.detach(p)
		}
		silence := p.silence
		b.mutex.Unlock()
		if silence > 0 {
			_ = p.socket.SetReadDeadline(time.Now().Add(silence))
		}
	}
	_ = p.socket.Close()
}

func (b *Broker) detach(p *peer) {
	if !b.peers[p] {
		return
	}
	delete(b.peers, p)
	close(p.wake)
	if s := p.session; s != nil {
		s.peer = nil
		if !s.persistent {
			delete(b.sessions, s.clientID)
		}
	}
}

// handle reports whether the connection goes on.
func (b *Broker) handle(p *peer, packet packets.Packet) bool {
	if p.session == nil {
		connect, ok := packet.(*packets.Connect)
		if ok = ok && connect.ProtocolVersion == 5; ok {
			b.connect(p, connect)
		}
		return ok
	}
	switch packet := packet.(type) {
	case *packets.Pingreq:
		p.send(&packets.Pingresp{})
	case *packets.Puback:
		if !b.dropAcks {
			p.session.acknowledge(packet.PacketID)
		}
	case *packets.Publish:
		message := Message{Topic: packet.Topic, Payload: packet.Payload, Retain: packet.Retain}
		b.published = append(b.published, Publication{message, time.Now()})
		b.route(message)
		if packet.QoS > 0 {
			p.send(&packets.Puback{PacketID: packet.PacketID, Properties: &packets.Properties{}})
		}
	case *packets.Subscribe:
		b.subscribe(p, packet)
	case *packets.Unsubscribe:
		p.session.filters = slices.DeleteFunc(p.session.filters, func(filter string) bool {
			return slices.Contains(packet.Topics, filter)
		})
		reasons := make([]byte, len(packet.Topics))
		p.send(&packets.Unsuback{PacketID: packet.PacketID, Reasons: reasons, Properties: &packets.Properties{}})
	default:
		return false
	}
	return true
}

func (b *Broker) connect(p *peer, connect *packets.Connect) {
	if old := b.sessions[connect.ClientID]; old != nil && old.peer != nil {
		_ = old.peer.socket.Close()
		b.detach(old.peer)
	}
	s, resumed := b.sessions[connect.ClientID]
	if resumed && connect.CleanStart {
		s.forget()
	}
	if resumed = resumed && !connect.CleanStart; !resumed {
		s = &session{clientID: connect.ClientID}
		b.sessions[connect.ClientID] = s
	}
	expiry := connect.Properties.SessionExpiryInterval
	s.peer, s.persistent, s.sent = p, expiry != nil && *expiry > 0, 0
	p.session, p.window = s, math.MaxUint16
	if limit := connect.Properties.ReceiveMaximum; limit != nil {
		p.window = int(*limit)
	}
	p.silence = time.Duration(connect.KeepAlive) * time.Second * 3 / 2
	p.send(&packets.Connack{SessionPresent: resumed, Properties: &packets.Properties{}})
	s.pump()
}

func (b *Broker) subscribe(p *peer, subscribe *packets.Subscribe) {
	s := p.session
	reasons := slices.Repeat([]byte{packets.SubackGrantedQoS1}, len(subscribe.Subscriptions))
	p.send(&packets.Suback{PacketID: subscribe.PacketID, Reasons: reasons, Properties: &packets.Properties{}})
	for _, subscription := range subscribe.Subscriptions {
		if !slices.Contains(s.filters, subscription.Topic) {
			s.filters = append(s.filters, subscription.Topic)
		}
		for _, topic := range slices.Sorted(maps.Keys(b.retained)) {
			if Matches(subscription.Topic, topic) {
				s.enqueue(b.retained[topic])
			}
		}
	}
	s.pump()
}
