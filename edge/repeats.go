package edge

import (
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// maxRecent is several in-flight windows, as some brokers overshoot theirs. It is well below
	// 65,535, so a broker that counts its ids up never has one of them in here twice.
	maxRecent = 8192
	// maxTopics bounds the topics whose last message is remembered.
	maxTopics = 1 << 16
)

// repeats recognises the two ways in which a broker sends a message again: as a redelivery under
// the same id, when it missed the acknowledgement, and as a topic's retained message.
type repeats struct {
	recent []delivery        // oldest first
	last   map[uint64]uint64 // by a topic's hash, the hash of its last message
	ids    packetIDs
}

type delivery struct {
	id     uint16
	hash   uint64
	uptime time.Duration // zero if it is from an earlier run
}

func hashes(m *connectors.Message) (topic, whole uint64) {
	topic = xxhash.Sum64(m.Topic)
	return topic, bits.RotateLeft64(topic, 1) ^ xxhash.Sum64(m.Payload) + uint64(m.Size)
}

// admit remembers messages, and appends to fresh those that are not repeats.
func (r *repeats) admit(fresh, messages []connectors.Message, uptime time.Duration) []connectors.Message {
	for i := range messages {
		m := &messages[i]
		topic, whole := hashes(m)
		if m.Repeat && r.inFlight(m.ID, whole) || m.Retained && r.last[topic] == whole {
			r.addRecent(delivery{m.ID, whole, uptime})
			continue
		}
		r.remember(m, topic, whole, uptime)
		fresh = append(fresh, *m)
	}
	return fresh
}

// replay remembers messages that an earlier run admitted.
func (r *repeats) replay(messages []connectors.Message) {
	for i := range messages {
		topic, whole := hashes(&messages[i])
		r.remember(&messages[i], topic, whole, 0)
	}
}

func (r *repeats) inFlight(id uint16, hash uint64) bool {
	for _, d := range slices.Backward(r.recent) {
		if d.id == id {
			return d.hash == hash || d.hash == anyHash
		}
	}
	return false
}

func (r *repeats) remember(m *connectors.Message, topic, whole uint64, uptime time.Duration) {
	r.followID(m.ID)
	r.addRecent(delivery{m.ID, whole, uptime})
	if len(r.last) >= maxTopics {
		if _, known := r.last[topic]; !known && !m.Retained {
			return
		} else if !known {
			for other := range r.last { // a topic that is known to be retained displaces any other
				delete(r.last, other)
				break
			}
		}
	}
	r.last[topic] = whole
}

func (r *repeats) addRecent(d delivery) {
	if d.id == 0 {
		return
	}
	if len(r.recent) >= maxRecent+maxRecent/4 {
		r.recent = slices.Delete(r.recent, 0, len(r.recent)-maxRecent)
	}
	r.recent = append(r.recent, d)
}

func (r *repeats) forgetSession() { r.recent, r.ids = nil, packetIDs{} }

// forgetBefore drops deliveries whose acknowledgements the broker is known to have had.
func (r *repeats) forgetBefore(uptime time.Duration) {
	r.recent = slices.DeleteFunc(r.recent, func(d delivery) bool { return d.uptime < uptime })
}

func (r *repeats) save(into statecodec.Snapshot, key string) {
	var recent, last statecodec.Writer
	recent.Uint(uint64(r.ids.last))
	recent.Uint(r.ids.unproven)
	for _, d := range r.recent {
		recent.Uint(uint64(d.id))
		recent.Fixed(d.hash)
	}
	for _, topic := range slices.Sorted(maps.Keys(r.last)) {
		last.Fixed(topic)
		last.Fixed(r.last[topic])
	}
	into[key+"/recent"], into[key+"/topics"] = recent.Data, last.Data
}

func (r *repeats) load(from statecodec.Snapshot, key string) error {
	recent, last := statecodec.NewReader(from[key+"/recent"]), statecodec.NewReader(from[key+"/topics"])
	r.last = map[uint64]uint64{}
	if recent.Left() > 0 {
		r.ids = packetIDs{last: uint16(recent.Uint()), unproven: recent.Uint()}
	}
	for recent.Left() > 0 {
		r.recent = append(r.recent, delivery{id: uint16(recent.Uint()), hash: recent.Fixed()})
	}
	for last.Left() > 0 {
		topic := last.Fixed()
		r.last[topic] = last.Fixed()
	}
	if recent.Err() != nil {
		return recent.Err()
	}
	return last.Err()
}
