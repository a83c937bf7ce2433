package sparkplug

import (
	"container/list"

	"github.com/blinklist/blinklist/connectors"
)

const (
	// maxMemoryBytes bounds all that is remembered of one table's nodes.
	maxMemoryBytes = 16 << 20
	nodeMemory     = 512
)

// annotator follows the sessions of edge nodes. But for its requests, its state is a function of the messages.
type annotator struct {
	nodes map[string]*node
	// heard has the nodes, from the one that has been silent for longest.
	heard list.List
	size  int

	mayRequest bool
	requests   requests
	parsed     payload
	resolver   resolver
}

type node struct {
	id string
	// seq and time are those of its last message, and bdSeq is that of its birth.
	seq, time, bdSeq optional
	// births has the devices' by their ids, and the node's own under "".
	births map[string]*birth
	place  *list.Element
}

// Annotate takes in a source's next message, and sets its note. reply may be nil.
func (a *annotator) Annotate(m *connectors.Message, reply func(topic string, payload []byte)) {
	m.Note = nil
	t, err := parseTopic(m.Topic)
	if err != nil || t.kind == hostState {
		return
	}
	readable := m.Size <= connectors.MaxPayloadBytes && a.parsed.parse(m.Payload) == nil
	var n note
	switch sender := a.nodes[t.nodeID()]; {
	case t.isCommand():
		if sender != nil && readable {
			n.references, _ = a.resolver.resolve(sender.births[string(t.device)], a.parsed.metrics)
		}
	case t.kind == nodeDeath:
		if sender != nil && readable {
			n = a.bury(sender)
		}
	default:
		if sender == nil {
			sender = a.add(t.nodeID())
		}
		var confused bool
		if n, confused = a.follow(sender, &t, m, readable); confused && a.mayRequest && reply != nil {
			a.requests.rebirth(&t, reply)
		}
		a.heard.MoveToBack(sender.place)
		for a.size > maxMemoryBytes {
			a.remove(a.heard.Front().Value.(*node))
		}
	}
	if m.Note = n.encode(); len(n.references) > 0 && len(m.Payload)+len(m.Note) > connectors.MaxPayloadBytes {
		n.references, n.overflow = nil, true
		m.Note = n.encode()
	}
}

// follow takes in a message that a node has numbered, and reports whether a rebirth would help.
func (a *annotator) follow(sender *node, t *topic, m *connectors.Message, readable bool) (n note, confused bool) {
	device := string(t.device)
	// Even a birth that can't be read ends the old aliases.
	switch t.kind {
	case nodeBirth:
		a.endSession(sender)
	case deviceBirth, deviceDeath:
		a.setBirth(sender, device, nil)
	}
	if !readable {
		return n, false
	}
	p := &a.parsed
	if p.time.set {
		sender.time = p.time
	}
	// A broker's retained copy is from any time, and so outside the sequence.
	if p.seq.set && !m.Retained {
		if due := uint8(sender.seq.value + 1); sender.seq.set && uint8(p.seq.value) != due {
			n.due = some(uint64(due))
		}
		sender.seq = p.seq
	}
	whole := true
	if t.isBirth() {
		born, _ := newBirth(m.Payload, p) // it has just been parsed
		if a.setBirth(sender, device, born); t.kind == nodeBirth {
			sender.bdSeq = p.bdSeq()
		}
	} else if !t.isDeath() {
		n.references, whole = a.resolver.resolve(sender.births[device], p.metrics)
	}
	return n, n.due.set || !whole
}

// bury takes in a node's death. The broker has held that since the node connected, so its own time is useless.
func (a *annotator) bury(dead *node) (n note) {
	if dead.time.set {
		n.time = some(dead.time.value + 1)
	}
	bdSeq := a.parsed.bdSeq()
	if n.stale = bdSeq.set && dead.bdSeq.set && bdSeq != dead.bdSeq; !n.stale {
		a.endSession(dead)
	}
	return n
}

func (a *annotator) add(id string) *node {
	added := &node{id: id, births: map[string]*birth{}}
	added.place, a.nodes[id], a.size = a.heard.PushBack(added), added, a.size+nodeMemory
	return added
}

func (a *annotator) remove(silent *node) {
	a.endSession(silent)
	a.heard.Remove(silent.place)
	delete(a.nodes, silent.id)
	a.size -= nodeMemory
}

func (a *annotator) endSession(of *node) {
	for device := range of.births {
		a.setBirth(of, device, nil)
	}
	of.seq, of.bdSeq = optional{}, optional{}
}

func (a *annotator) setBirth(of *node, device string, b *birth) {
	if old := of.births[device]; old != nil {
		a.size -= old.size
		delete(of.births, device)
	}
	if b != nil {
		of.births[device], a.size = b, a.size+b.size
	}
}
