package mqtttest

import (
	"math"
	"slices"
	"strings"

	"github.com/eclipse/paho.golang/packets"
)

// Step is a step of a message's way to one client.
type Step int

// The steps. Sent may come several times, and the last is Acknowledged or Forgotten.
const (
	Queued Step = iota + 1
	Sent
	Acknowledged
	Forgotten
)

// session is what the twin keeps for one client id.
type session struct {
	clientID   string
	persistent bool
	peer       *peer // nil while the client is away
	filters    []string
	queue      []Message
	inflight   []delivery
	sent       int // how many of inflight this peer was sent
	lastID     uint16
}

type delivery struct {
	Message
	packet *packets.Publish
}

func (s *session) tell(message Message, step Step) {
	if message.Watch != nil {
		message.Watch(s.clientID, step)
	}
}

func (s *session) enqueue(message Message) {
	s.queue = append(s.queue, message)
	s.tell(message, Queued)
}

// forget reports the end of all that the session holds.
func (s *session) forget() {
	for _, d := range s.inflight {
		s.tell(d.Message, Forgotten)
	}
	for _, message := range s.queue {
		s.tell(message, Forgotten)
	}
}

// pump fills the client's window: first with what an earlier connection left unacknowledged.
func (s *session) pump() {
	for s.peer != nil && s.sent < s.peer.window {
		if s.sent == len(s.inflight) {
			if len(s.queue) == 0 {
				return
			}
			message := s.queue[0]
			s.queue, s.lastID = s.queue[1:], s.lastID%math.MaxUint16+1
			s.inflight = append(s.inflight, delivery{message, &packets.Publish{
				Topic: message.Topic, Payload: message.Payload, Retain: message.Retain,
				QoS: 1, PacketID: s.lastID, Properties: &packets.Properties{},
			}})
		}
		next := s.inflight[s.sent]
		s.peer.send(next.packet)
		s.tell(next.Message, Sent)
		next.packet.Duplicate = true
		s.sent++
	}
}

func (s *session) acknowledge(id uint16) {
	i := slices.IndexFunc(s.inflight[:s.sent], func(d delivery) bool { return d.packet.PacketID == id })
	if i < 0 {
		return
	}
	s.tell(s.inflight[i].Message, Acknowledged)
	// Acknowledgements come in order, so closing the gap from the front moves the least.
	copy(s.inflight[1:], s.inflight[:i])
	s.inflight = s.inflight[1:]
	s.sent--
	s.pump()
}

// Matches reports whether a subscription gets a topic. A shared one has its group to itself.
func Matches(filter, topic string) bool {
	if rest, shared := strings.CutPrefix(filter, "$share/"); shared {
		_, filter, _ = strings.Cut(rest, "/")
	}
	if strings.HasPrefix(topic, "$") && !strings.HasPrefix(filter, "$") {
		return false
	}
	wanted, levels := strings.Split(filter, "/"), strings.Split(topic, "/")
	for i, level := range wanted {
		if level == "#" {
			return true
		}
		if i == len(levels) || level != "+" && level != levels[i] {
			return false
		}
	}
	return len(wanted) == len(levels)
}
