package sparkplug

import (
	"bytes"

	"github.com/blinklist/blinklist/statecodec"
)

// What a birth, and each of its metrics, take in memory besides the payload.
const birthMemory, metricMemory = 512, 160

// The places of metrics in a birth are their indexes, or one of these.
const (
	topLevel = -1
	unknown  = -2
)

// birth is the metrics of a node or of one of its devices. Aliases should be unique in a whole node, but
// some senders count from the start in each device and each template instance, so they are kept apart.
type birth struct {
	payload     []byte
	definitions []definition
	places      map[member]int
	size        int
}

// member is a metric of the instance at parent: by its name or, if that is empty, by its alias.
type member struct {
	parent int
	name   string
	alias  uint64
}

// newBirth keeps a copy of data, and leaves it parsed in p.
func newBirth(data []byte, p *payload) (*birth, error) {
	b := &birth{payload: bytes.Clone(data), places: map[member]int{}}
	if err := p.parse(b.payload); err != nil {
		return nil, err
	}
	b.definitions, b.size = make([]definition, len(p.metrics)), birthMemory+len(data)
	for i, m := range p.metrics {
		if b.definitions[i], b.size = m.definition, b.size+metricMemory+len(m.name); len(m.name) == 0 {
			continue
		}
		// A birth may bring several values of one metric.
		place, again := b.places[member{parent: m.parent, name: string(m.name)}]
		if !again {
			place, b.places[member{parent: m.parent, name: string(m.name)}] = i, i
		}
		if key := (member{parent: m.parent, alias: m.alias.value}); m.alias.set {
			if other, taken := b.places[key]; taken && other != place {
				place = unknown // no name is better than a wrong one
			}
			b.places[key] = place
		}
	}
	return b, nil
}

// resolver writes the references of notes.
type resolver struct {
	out statecodec.Writer
	// places has that of each metric so far, and numbers that of each definition in out.
	places  []int
	numbers map[reference]uint64
}

type reference struct {
	place int
	named bool
}

// resolve returns what a birth, which may be nil, adds to metrics, and whether it has them all.
// The bytes are valid until the next call.
func (r *resolver) resolve(b *birth, metrics []metric) (references []byte, whole bool) {
	if b == nil {
		return nil, false
	}
	if clear(r.numbers); r.numbers == nil {
		r.numbers = map[reference]uint64{}
	}
	r.out.Data, r.places, whole = r.out.Data[:0], r.places[:0], true
	for i := range metrics {
		m := &metrics[i]
		place := r.find(b, m)
		r.places, whole = append(r.places, place), whole && place != unknown
		key := reference{place, len(m.name) > 0}
		if number := r.numbers[key]; place == unknown || key.named && m.datatype != typeUnknown {
			r.out.Uint(0)
		} else if number > 0 {
			r.out.Uint(number)
		} else {
			r.define(key, b.definitions[place])
		}
	}
	if len(r.numbers) == 0 {
		return nil, whole
	}
	return r.out.Data, whole
}

func (r *resolver) find(b *birth, m *metric) int {
	parent := topLevel
	if m.parent >= 0 {
		parent = r.places[m.parent]
	}
	place, known := 0, false
	if len(m.name) > 0 {
		place, known = b.places[member{parent: parent, name: string(m.name)}]
	} else if m.alias.set {
		place, known = b.places[member{parent: parent, alias: m.alias.value}]
	}
	if !known {
		return unknown
	}
	return place
}

func (r *resolver) define(key reference, d definition) {
	number := uint64(len(r.numbers) + 1)
	if r.numbers[key] = number; key.named {
		d.name = nil
	}
	r.out.Uint(number)
	r.out.Uint(uint64(d.datatype))
	r.out.Bytes(d.name)
}
